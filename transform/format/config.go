package format

import (
	"errors"

	"github.com/lockstep/lockstep/internal/setting"
)

// Name names a format.
type Name string

// The formats.
const (
	// Auto, for keys only, leaves the choice to the table that uses the key.
	Auto        Name = "auto"
	JSON        Name = "json"
	ConnectJSON Name = "connect-json"
	Registry    Name = "registry"
	Avro        Name = "avro"
	Protobuf    Name = "protobuf"
	CSV         Name = "csv"
	Text        Name = "text"
	Bytes       Name = "bytes"
)

// Envelope names what wraps the row in a record's value.
type Envelope string

// The envelopes.
const (
	NoEnvelope Envelope = "none"
	Debezium   Envelope = "debezium"
)

// Config says how keys and values are decoded. The zero Config reads JSON.
type Config struct {
	// Value is json (the default), connect-json, registry, avro, protobuf, csv,
	// text or bytes.
	Value Name `yaml:"value"`
	// Key has the same choices, and is decoded only if it is used. The default,
	// auto, is the value's format under an envelope; otherwise text for a key of
	// one column, and JSON for several.
	Key Name `yaml:"key"`
	// Envelope is none (the default) or debezium.
	Envelope Envelope `yaml:"envelope"`
}

// Resolve fills in the defaults, and reports every fault that shows without
// reading a file.
func (c *Config) Resolve() error {
	return errors.Join(
		setting.Choose("value", &c.Value, JSON, ConnectJSON, Registry, Avro, Protobuf, CSV, Text, Bytes),
		setting.Choose("key", &c.Key, Auto, JSON, ConnectJSON, Registry, Avro, Protobuf, CSV, Text, Bytes),
		setting.Choose("envelope", &c.Envelope, NoEnvelope, Debezium),
	)
}
