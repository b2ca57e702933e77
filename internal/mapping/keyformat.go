package mapping

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/internal/decode/schemaregistry"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
)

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
		if m.decode(&m.jsonKey, m.Record.Key); m.jsonKey.err == nil && hasConnectWrapper(&m.jsonKey.value) {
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
