// Package format turns the bytes of a key or a value into a [record.Value]. It
// holds the configuration and picks the decoder; each format has its own package.
package format

import (
	"context"
	"fmt"

	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format/internal/sniff"
	"github.com/lockstep/lockstep/transform/format/json"
	"github.com/lockstep/lockstep/transform/format/plain"
)

// Part is the key or the value of a record.
type Part string

// The parts.
const (
	KeyPart   Part = "key"
	ValuePart Part = "value"
)

// A Decoder decodes one part of one record after another, in one goroutine.
type Decoder interface {
	// Decode reads data, which is not nil and never changes. The value's Items
	// last until the next Decode; its strings may be kept. An error is a
	// [record.Reject], is made by [record.Retry], or is the operator's.
	Decode(ctx context.Context, data []byte, headers []record.Header) (record.Value, error)
	// Schema describes the value last decoded, or is nil if the format has no
	// schemas. The same schema gives the same pointer.
	Schema() *record.Schema
}

// A Set makes the decoders of one configuration. Goroutines may share it.
type Set struct{}

// Open resolves c and reads the files that it names. It uses no network.
func Open(c Config) (*Set, error) {
	if err := c.Resolve(); err != nil {
		return nil, err
	}
	return &Set{}, nil
}

// Decoder returns a new decoder. If the configuration lacks what the format
// needs, its Decode returns an error that names the setting.
func (s *Set) Decoder(name Name, part Part) Decoder {
	setting := "format." + string(part)
	switch name {
	case JSON:
		return schemaless{new(json.Parser).Parse, setting}
	case Text:
		return schemaless{plain.Text, setting}
	case Bytes:
		return schemaless{plain.Bytes, setting}
	default:
		return schemaless{parse: func([]byte) (record.Value, error) {
			return record.Value{}, fmt.Errorf("%s: cannot be read as %s: name another format", setting, name)
		}}
	}
}

type schemaless struct {
	parse   func(data []byte) (record.Value, error)
	setting string
}

func (d schemaless) Decode(_ context.Context, data []byte, _ []record.Header) (record.Value, error) {
	v, err := d.parse(data)
	if err != nil {
		return record.Value{}, sniff.Explain(err, data, d.setting)
	}
	return v, nil
}

func (schemaless) Schema() *record.Schema { return nil }
