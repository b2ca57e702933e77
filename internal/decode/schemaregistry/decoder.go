package schemaregistry

import (
	"context"
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/lockstep/lockstep/internal/decode/arena"
	"github.com/lockstep/lockstep/internal/decode/fault"
	"github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/internal/decode/protobuf"
	"github.com/lockstep/lockstep/record"
)

const (
	code = "invalid_framing"
	// keptReaders bounds what one Decoder holds, besides the Client's cache.
	keptReaders = 256
)

// A schemaID is a schema's number, or its GUID.
type schemaID struct {
	isGUID bool
	number uint32
	guid   uuid.UUID
}

func (id schemaID) String() string {
	if id.isGUID {
		return id.guid.String()
	}
	return strconv.FormatUint(uint64(id.number), 10)
}

func cutID(data []byte) (id schemaID, rest []byte, ok bool) {
	switch {
	case len(data) >= 5 && data[0] == 0:
		return schemaID{number: binary.BigEndian.Uint32(data[1:])}, data[5:], true
	case len(data) >= 17 && data[0] == 1:
		return schemaID{isGUID: true, guid: uuid.UUID(data[1:17])}, data[17:], true
	}
	return id, nil, false
}

// A reader parses the bodies that have one schema.
type reader interface {
	Parse(v *record.Value, body []byte) error
	Schema() *record.Schema
}

// An origin is a schema's id in the records of one topic.
type origin struct {
	id    schemaID
	topic string
}

// A binding is a schema with the readers that one Decoder has made for it.
type binding struct {
	origin
	schema *schema
	// first reads Avro, JSON, or the first message of a Protobuf file.
	first    reader
	messages map[*protobuf.Message]reader
}

// A Decoder decodes the keys or the values of one record after another, in one
// goroutine. Their schemas may differ from each to the next.
type Decoder struct {
	client *Client
	// part is key or value.
	part, header string
	// All readers share arena and json.
	arena arena.Arena
	json  jsonReader

	bindings map[origin]*binding
	bound    *binding
	schema   *record.Schema
}

// Header names the header that may hold the schema id of a record's key or value.
func Header(part string) string { return "__" + part + "_schema_id" }

// NewDecoder returns a Decoder of a part of records: key or value.
func (c *Client) NewDecoder(part string) *Decoder {
	return &Decoder{client: c, part: part, header: Header(part), bindings: map[origin]*binding{}}
}

// Schema describes the value last decoded. It is nil for JSON without Connect's types.
func (d *Decoder) Schema() *record.Schema { return d.schema }

// ForeignFraming names the framing of a key or a value, with the remedy, if it
// looks like that of a registry other than Confluent's.
func ForeignFraming(part string, data []byte, headers []record.Header) string {
	for _, header := range headers {
		if strings.HasPrefix(header.Key, "apicurio."+part+".") {
			return "this looks like Apicurio's framing, with the id in a header; " + fault.ApicurioRemedy
		}
	}
	return fault.ForeignFraming(data)
}

// Decode fills v, which is Absent, from data, which must never change. The value's Items last
// until the next call.
func (d *Decoder) Decode(ctx context.Context, v *record.Value, topic string, data []byte, headers []record.Header) error {
	d.schema = nil
	frame, _ := record.LastHeader(headers, d.header)
	inHeader := frame != nil
	if !inHeader {
		frame = data
	}
	id, rest, ok := cutID(frame)
	if !ok && inHeader {
		return record.Rejectf(code, "the header %s holds no schema id: check the producer's serializer", d.header)
	}
	if from := (origin{id, topic}); !ok || d.bound == nil || d.bound.origin != from {
		if foreign := ForeignFraming(d.part, data, headers); foreign != "" && !inHeader && id == (schemaID{}) {
			return record.Rejectf(code, "%s", foreign)
		}
		if !ok {
			return record.Rejectf(code, "there is no schema id at the start, nor a header %s: "+
				"if the producer uses no registry, name its format instead, such as json or text", d.header)
		}
		if err := d.bind(ctx, from); err != nil {
			return err
		}
	}
	body := d.bound.first
	var other reader
	if d.bound.schema.protobuf != nil {
		var err error
		if body, other, rest, err = d.message(rest); err != nil {
			return err
		}
	}
	if inHeader {
		rest = data
	}
	if other != nil && !fits(body, rest) && fits(other, rest) {
		body = other
	}
	d.schema = body.Schema()
	return body.Parse(v, rest)
}

// fits reports whether data is a Protobuf message with no field that r lacks.
func fits(r reader, data []byte) bool {
	var v record.Value
	return r.Parse(&v, data) == nil && v.Field(protobuf.UnknownFields).Kind == record.Absent
}

func (d *Decoder) bind(ctx context.Context, from origin) error {
	if known, found := d.bindings[from]; found {
		d.bound = known
		return nil
	}
	subject := ""
	if from.topic != "" {
		subject = from.topic + "-" + d.part
	}
	compiled, err := d.client.schema(ctx, from.id, subject)
	if err != nil {
		return err
	}
	if len(d.bindings) == keptReaders {
		clear(d.bindings)
	}
	d.bound = &binding{origin: from, schema: compiled}
	d.bindings[from] = d.bound
	switch {
	case compiled.protobuf != nil:
		d.bound.messages = map[*protobuf.Message]reader{}
	case compiled.connect != nil:
		d.bound.first = compiled.connect.NewReader(&d.json.Parser, &d.arena)
	case compiled.avro == nil:
		d.bound.first = &d.json
	case compiled.avro.IsBytes():
		d.bound.first = rawBytes{compiled.avro.NewReader(&d.arena)}
	default:
		d.bound.first = compiled.avro.NewReader(&d.arena)
	}
	return nil
}

// message reads the message indexes at the start of data. other is nil unless
// some serializers mean another message by them.
func (d *Decoder) message(data []byte) (body, other reader, rest []byte, err error) {
	b := d.bound
	isFirst := len(data) > 0 && data[0] == 0
	if isFirst && b.first != nil {
		return b.first, nil, data[1:], nil
	}
	indexes, rest, err := new(sr.ConfluentHeader).DecodeIndex(data, record.MaxDepth)
	if err != nil {
		return nil, nil, nil, record.Rejectf(code, "the message indexes after the schema id are malformed: check the producer's serializer")
	}
	message, alternative, err := b.schema.protobuf.At(indexes)
	if err != nil {
		return nil, nil, nil, err
	}
	body = d.readerOf(message)
	if alternative != nil {
		other = d.readerOf(alternative)
	}
	if isFirst {
		b.first = body
	}
	return body, other, rest, nil
}

func (d *Decoder) readerOf(message *protobuf.Message) reader {
	known := d.bound.messages[message]
	if known == nil {
		known = message.NewReader(&d.arena)
		d.bound.messages[message] = known
	}
	return known
}

// jsonReader does not check a document against its JSON Schema: the table is the schema.
type jsonReader struct{ json.Parser }

func (*jsonReader) Schema() *record.Schema { return nil }

// rawBytes restores the length that Confluent's serializers leave out when the
// whole Avro schema is bytes.
type rawBytes struct{ reader }

func (r rawBytes) Parse(v *record.Value, body []byte) error {
	return r.reader.Parse(v, append(binary.AppendVarint(nil, int64(len(body))), body...))
}
