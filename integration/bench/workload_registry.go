package main

import (
	"encoding/binary"
	"errors"
	"math/bits"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/orders"
	"github.com/lockstep/lockstep/integration/harness/registry"
)

// The schemas' ids: a fresh registry numbers them in the order of registerSchemas.
const (
	avroID = 1 + iota
	protobufID
)

const avroSchema = `{"type": "record", "name": "Order", "fields": [
	{"name": "id", "type": "long"},
	{"name": "user_id", "type": "long"},
	{"name": "status", "type": "string"},
	{"name": "country", "type": "string"},
	{"name": "amount", "type": {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}},
	{"name": "qty", "type": "int"},
	{"name": "paid", "type": "boolean"},
	{"name": "created_at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
	{"name": "note", "type": "string"}]}`

const protobufSchema = `syntax = "proto3";
import "google/protobuf/timestamp.proto";
message Order {
	int64 id = 1;
	int64 user_id = 2;
	string status = 3;
	string country = 4;
	string amount = 5;
	int32 qty = 6;
	bool paid = 7;
	google.protobuf.Timestamp created_at = 8;
	string note = 9;
}`

func registerSchemas(server *registry.Server) error {
	_, avroErr := server.Register("avro-value", registry.Avro, avroSchema)
	_, protobufErr := server.Register("protobuf-value", registry.Protobuf, protobufSchema)
	return errors.Join(avroErr, protobufErr)
}

func avroWorkload() workload { return registryWorkload("avro", avroID, appendAvro) }

func protobufWorkload() workload { return registryWorkload("protobuf", protobufID, appendProtobuf) }

// registryWorkload is append in another format, in Confluent's framing. The
// encoders are written out so that they share no code with Lockstep's decoders.
func registryWorkload(name string, schemaID uint32, encode func([]byte, orders.Order) []byte) workload {
	plain := appendWorkload()
	return workload{
		name:   name,
		schema: plain.schema,
		config: `format: {value: registry, registry: {url: "${REGISTRY_URL}"}}` + "\n" + plain.config,
		record: func(n int64, value []byte) broker.Record {
			o := orders.New(n)
			return keyed(o, encode(binary.BigEndian.AppendUint32(append(value, 0), schemaID), o))
		},
		expected: plain.expected,
		ceiling:  plain.ceiling,
	}
}

// appendAvro relies on Go's signed varints being Avro's.
func appendAvro(b []byte, o orders.Order) []byte {
	number := func(n int64) { b = binary.AppendVarint(b, n) }
	text := func(s string) {
		number(int64(len(s)))
		b = append(b, s...)
	}
	number(o.ID)
	number(o.UserID)
	text(o.Status)
	text(o.Country)
	text(string(unscaled(o.Cents)))
	number(o.Qty)
	b = append(b, byte(protowire.EncodeBool(o.Paid)))
	number(o.CreatedAt.UnixMilli())
	text(o.Note)
	return b
}

// unscaled returns a decimal's digits as Avro and Connect have them: in the fewest
// bytes that leave room for the sign.
func unscaled(cents int64) []byte {
	return binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(cents))[7-bits.Len64(uint64(cents))/8:]
}

func appendProtobuf(b []byte, o orders.Order) []byte {
	b = append(b, 0) // the message indexes: the file's first message
	b = appendNumberField(b, 1, o.ID)
	b = appendNumberField(b, 2, o.UserID)
	b = appendTextField(b, 3, o.Status)
	b = appendTextField(b, 4, o.Country)
	b = appendTextField(b, 5, money(o.Cents))
	b = appendNumberField(b, 6, o.Qty)
	b = appendNumberField(b, 7, int64(protowire.EncodeBool(o.Paid)))
	timestamp := appendNumberField(appendNumberField(nil, 1, o.CreatedAt.Unix()), 2, int64(o.CreatedAt.Nanosecond()))
	b = appendTextField(b, 8, string(timestamp))
	return appendTextField(b, 9, o.Note)
}

// appendNumberField leaves out a zero, as proto3 does.
func appendNumberField(b []byte, field protowire.Number, n int64) []byte {
	if n == 0 {
		return b
	}
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.VarintType), uint64(n))
}

func appendTextField(b []byte, field protowire.Number, s string) []byte {
	return protowire.AppendString(protowire.AppendTag(b, field, protowire.BytesType), s)
}
