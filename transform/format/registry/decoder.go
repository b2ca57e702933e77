package registry

import (
	"context"
	"encoding/binary"
	"strconv"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format/internal/arena"
	"github.com/lockstep/lockstep/transform/format/json"
	"github.com/lockstep/lockstep/transform/format/protobuf"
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
	Parse(body []byte) (record.Value, error)
	Schema() *record.Schema
}

// A binding is a schema with the readers that one Decoder has made for it.
type binding struct {
	id     schemaID
	schema *schema
	// first reads Avro, JSON, or the first message of a Protobuf file.
	first    reader
	messages map[*protobuf.Message]reader
}

// A Decoder decodes the keys or the values of one record after another, in one
// goroutine. Their schemas may differ from each to the next.
type Decoder struct {
	client *Client
	header string
	// All readers share arena and json.
	arena arena.Arena
	json  jsonReader

	bindings map[schemaID]*binding
	bound    *binding
	schema   *record.Schema
}

// Header names the header that may hold the schema id of a record's key or value.
func Header(part string) string { return "__" + part + "_schema_id" }

// NewDecoder returns a Decoder of a part of records: key or value.
func (c *Client) NewDecoder(part string) *Decoder {
	return &Decoder{client: c, header: Header(part), bindings: map[schemaID]*binding{}}
}

// Schema describes the value last decoded. It is nil for JSON.
func (d *Decoder) Schema() *record.Schema { return d.schema }

// Decode reads data, which must never change afterwards. The value's Items last
// until the next call.
func (d *Decoder) Decode(ctx context.Context, data []byte, headers []record.Header) (record.Value, error) {
	d.schema = nil
	frame, inHeader := record.LastHeader(headers, d.header)
	if !inHeader {
		frame = data
	}
	id, rest, ok := cutID(frame)
	if !ok {
		if inHeader {
			return record.Value{}, record.Rejectf(code, "the header %s holds no schema id: check the producer's serializer", d.header)
		}
		return record.Value{}, record.Rejectf(code, "there is no schema id at the start, nor a header %s: "+
			"if the producer uses no registry, name its format instead, such as json or text", d.header)
	}
	if d.bound == nil || d.bound.id != id {
		if err := d.bind(ctx, id); err != nil {
			return record.Value{}, err
		}
	}
	body := d.bound.first
	if d.bound.schema.protobuf != nil {
		var err error
		if body, rest, err = d.message(rest); err != nil {
			return record.Value{}, err
		}
	}
	if inHeader {
		rest = data
	}
	d.schema = body.Schema()
	return body.Parse(rest)
}

func (d *Decoder) bind(ctx context.Context, id schemaID) error {
	if known, found := d.bindings[id]; found {
		d.bound = known
		return nil
	}
	compiled, err := d.client.schema(ctx, id)
	if err != nil {
		return err
	}
	if len(d.bindings) == keptReaders {
		clear(d.bindings)
	}
	d.bound = &binding{id: id, schema: compiled}
	d.bindings[id] = d.bound
	switch {
	case compiled.protobuf != nil:
		d.bound.messages = map[*protobuf.Message]reader{}
	case compiled.avro == nil:
		d.bound.first = &d.json
	case compiled.avro.IsBytes():
		d.bound.first = rawBytes{compiled.avro.NewReader(&d.arena)}
	default:
		d.bound.first = compiled.avro.NewReader(&d.arena)
	}
	return nil
}

// message reads the message indexes at the start of data.
func (d *Decoder) message(data []byte) (body reader, rest []byte, err error) {
	b := d.bound
	isFirst := len(data) > 0 && data[0] == 0
	if isFirst && b.first != nil {
		return b.first, data[1:], nil
	}
	indexes, rest, err := new(sr.ConfluentHeader).DecodeIndex(data, record.MaxDepth)
	if err != nil {
		return nil, nil, record.Rejectf(code, "the message indexes after the schema id are malformed: check the producer's serializer")
	}
	message, err := b.schema.protobuf.At(indexes)
	if err != nil {
		return nil, nil, err
	}
	if body = b.messages[message]; body == nil {
		body = message.NewReader(&d.arena)
		b.messages[message] = body
	}
	if isFirst {
		b.first = body
	}
	return body, rest, nil
}

// jsonReader does not check a document against its JSON Schema: the table is the schema.
type jsonReader struct{ json.Parser }

func (*jsonReader) Schema() *record.Schema { return nil }

// rawBytes restores the length that Confluent's serializers leave out when the
// whole Avro schema is bytes.
type rawBytes struct{ reader }

func (r rawBytes) Parse(body []byte) (record.Value, error) {
	return r.reader.Parse(append(binary.AppendVarint(nil, int64(len(body))), body...))
}
