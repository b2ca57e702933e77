package mapping

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/internal/decode/schemaregistry"
	"github.com/lockstep/lockstep/internal/govalue"
	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
)

// A Message is one record on its way through a [Func], and lasts for that call.
//
// Its Topic, Partition, Offset, Timestamp and Headers are the Record's. The raw
// bytes are Record.Key and Record.Value. None of these may be modified.
type Message struct {
	*record.Record

	ctx   context.Context
	value part
	// key is in the configured format. Under auto that is text, and jsonKey is
	// the other choice.
	key, jsonKey part
	replaced     bool
	skipped      bool
	emissions    []emitted
	// fields is the room for the fields of emissions.
	fields  []record.Value
	encoder govalue.Encoder
	// kept goes with the record to the hook, and takes about keptSize bytes.
	kept     any
	keptSize int
}

// A part is a key or a value, which is decoded at most once.
type part struct {
	decoder format.Decoder
	decoded bool
	value   record.Value
	err     error
}

func newMessage(c *format.Config, formats *format.Set) Message {
	m := Message{value: part{decoder: formats.Decoder(c.Value, format.ValuePart)}}
	switch {
	case c.Key != format.Auto:
		m.key.decoder = formats.Decoder(c.Key, format.KeyPart)
	case c.Envelope != format.NoEnvelope:
		m.key.decoder = formats.Decoder(c.Value, format.KeyPart)
	default:
		m.key.decoder = formats.Decoder(format.Text, format.KeyPart)
		m.jsonKey.decoder = formats.Decoder(format.JSON, format.KeyPart)
	}
	return m
}

func (m *Message) reset(ctx context.Context, rec *record.Record) {
	m.ctx, m.Record = ctx, rec
	m.value.decoded, m.key.decoded, m.jsonKey.decoded = false, false, false
	m.replaced, m.skipped, m.kept, m.keptSize = false, false, nil, 0
	m.emissions, m.fields = m.emissions[:0], m.fields[:0]
}

// Value decodes the record's value in the configured format, on first use. Under
// an envelope it is the whole envelope. A tombstone's is [record.Absent]. The
// error already blames the right party: return it as it is.
func (m *Message) Value() (record.Value, error) {
	v, err := m.decodedValue()
	return *v, err
}

// Key decodes the record's key, on first use. A null key is [record.Null]. With
// no format configured and no envelope, it is text.
func (m *Message) Key() (record.Value, error) {
	key, err := m.keyAs(false)
	return *key, err
}

// SetValue replaces the value that the configured mapping sees. A dead letter
// still holds the record as it came.
func (m *Message) SetValue(v record.Value) {
	m.value.value, m.value.err, m.value.decoded, m.replaced = v, nil, true, true
}

// Skip keeps the record from the configured mapping. Unless rows are emitted for
// it, it counts as skipped.
func (m *Message) Skip() { m.skipped = true }

func (m *Message) decodedValue() (*record.Value, error) {
	if m.Record.Value == nil && !m.replaced {
		m.value.value = record.Value{}
		return &m.value.value, nil
	}
	m.decode(&m.value, m.Record.Value)
	return &m.value.value, m.value.err
}

func (m *Message) decode(p *part, data []byte) {
	if p.decoded {
		return
	}
	p.decoded, p.value = true, record.Value{}
	if p.err = p.decoder.Decode(m.ctx, &p.value, m.Topic, data, m.Headers); p.err != nil {
		p.value = record.Value{}
	}
}

// isTombstone never holds for a record that had a value, so that a replacement
// which is Absent by mistake deletes nothing.
func (m *Message) isTombstone() bool {
	return m.Record.Value == nil && (!m.replaced || m.value.value.Kind == record.Absent)
}

// These stand for a key that is null, and for a key or a field that cannot be had. Nothing writes to them.
var nullValue, absentValue = new(record.NullValue()), new(record.Value)

// keyAs decodes the key. hasFields makes the choice that auto leaves open.
func (m *Message) keyAs(hasFields bool) (*record.Value, error) {
	p, auto := &m.key, m.keyIsOpen()
	switch {
	case m.Record.Key == nil:
		return nullValue, nil
	case auto && m.keyLooksFramed(), auto && !hasFields && looksLikeJSON(m.Record.Key):
		return absentValue, cmp.Or(m.schemaInKey(), errJSONKey)
	case auto && hasFields:
		p = &m.jsonKey
	}
	m.decode(p, m.Record.Key)
	if p.err != nil {
		return absentValue, rejects.Within("the Kafka key", p.err)
	}
	return &p.value, nil
}

// valueSchema returns the schema of the decoded value, or nil.
func (m *Message) valueSchema() *record.Schema {
	if m.replaced || !m.value.decoded {
		return nil
	}
	return m.value.decoder.Schema()
}

// keySchema returns the schema of the key, or nil.
func (m *Message) keySchema() (*record.Schema, error) {
	if m.Record.Key == nil || m.keyIsOpen() {
		return nil, nil
	}
	_, err := m.keyAs(false)
	return m.key.decoder.Schema(), err
}

// The holds for a key that auto would misread. Each wraps errKeyFormat.
var (
	errKeyFormat = errors.New("format.key is auto")
	errFramedKey = fmt.Errorf("%w, and the record's key looks like a schema registry's framing; "+
		"set format.key to registry, or to text or bytes if it is not", errKeyFormat)
	errWrappedKey = fmt.Errorf("%w, and the record's key has Kafka Connect's schema and payload; "+
		"set format.key to connect-json, or to json to read those", errKeyFormat)
	errJSONKey = fmt.Errorf("%w, and the record's key looks like JSON where text was expected; "+
		"set format.key to json, or to text if it is", errKeyFormat)
)

// keyIsOpen reports whether auto has left the key's format open.
func (m *Message) keyIsOpen() bool { return m.jsonKey.decoder != nil }

// keyFor decodes the key for an entry. hasFields is as for [Message.keyAs].
func (m *Message) keyFor(e *entry, hasFields bool) (*record.Value, error) {
	key, err := m.keyAs(hasFields)
	if m.keyIsOpen() && e.needs&needsKeyWrapper == 0 && hasConnectWrapper(key) {
		// Its fields would all be absent.
		return absentValue, errWrappedKey
	}
	return key, err
}

// schemaInKey returns the hold for an open key that has a schema, or else nil.
func (m *Message) schemaInKey() error {
	if m.keyLooksFramed() {
		return errFramedKey
	}
	if looksLikeJSON(m.Record.Key) {
		m.decode(&m.jsonKey, m.Record.Key)
		if m.jsonKey.err == nil && hasConnectWrapper(&m.jsonKey.value) {
			return errWrappedKey
		}
	}
	return nil
}

var keySchemaHeader = schemaregistry.Header(string(format.KeyPart))

func (m *Message) keyLooksFramed() bool {
	const shortestFrame = 5
	frame, _ := record.LastHeader(m.Headers, keySchemaHeader)
	return frame != nil || len(m.Record.Key) >= shortestFrame && m.Record.Key[0] == 0
}

// looksLikeJSON recognises an object or a string. Taken as text, either would
// match no row.
func looksLikeJSON(key []byte) bool {
	key = bytes.TrimSpace(key)
	if len(key) < 2 {
		return false
	}
	first, last := key[0], key[len(key)-1]
	return first == '{' && last == '}' && bytes.IndexByte(key, '"') >= 0 || first == '"' && last == '"'
}
