package format

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/transform/format/registry"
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
	// Key has the same choices. The default, auto, is the value's format under an
	// envelope; otherwise text for a key of one column, and JSON for several.
	Key Name `yaml:"key"`
	// Envelope is none (the default) or debezium.
	Envelope Envelope `yaml:"envelope"`
	// Registry says how to reach the schema registry, for the format registry.
	Registry registry.Config `yaml:"registry"`
	// SchemaFile is the value's .avsc or .proto file, for avro and protobuf.
	SchemaFile string `yaml:"schema_file" path:"true"`
	// KeySchemaFile is the key's .avsc or .proto file. With KeyMessage, the
	// default is SchemaFile.
	KeySchemaFile string `yaml:"key_schema_file" path:"true"`
	// Message names the value's Protobuf message, if its file has several.
	Message string `yaml:"message"`
	// KeyMessage names the key's Protobuf message, if its file has several.
	KeyMessage string `yaml:"key_message"`
	// ImportPath is the folder from which .proto files are imported. The default
	// is the schema file's own.
	ImportPath string `yaml:"import_path" path:"true"`
	// CSV describes the rows of the format csv.
	CSV CSVConfig `yaml:"csv"`
}

// CSVConfig describes rows of delimited text, one in each record.
type CSVConfig struct {
	// Columns names the value's fields, in order.
	Columns []string `yaml:"columns"`
	// KeyColumns names the key's fields, in order.
	KeyColumns []string `yaml:"key_columns"`
	// Delimiter is the character between fields. The default is a comma; a tab
	// is "\t", in double quotes.
	Delimiter string `yaml:"delimiter"`
	// NullText is unquoted text that means NULL, such as \N. An unquoted empty
	// field always does.
	NullText string `yaml:"null_text"`
}

// Resolve fills in the defaults, and reports every fault that shows without
// reading a file.
func (c *Config) Resolve() error {
	if err := errors.Join(
		setting.Choose("value", &c.Value, JSON, ConnectJSON, Registry, Avro, Protobuf, CSV, Text, Bytes),
		setting.Choose("key", &c.Key, Auto, JSON, ConnectJSON, Registry, Avro, Protobuf, CSV, Text, Bytes),
		setting.Choose("envelope", &c.Envelope, NoEnvelope, Debezium),
	); err != nil {
		return err
	}
	if c.KeySchemaFile == "" && c.KeyMessage != "" && c.Value == Protobuf && c.keyFormat() == Protobuf {
		c.KeySchemaFile = c.SchemaFile
	}
	faults := c.checkPresence()
	if c.Envelope == Debezium && (c.Value == CSV || c.Value == Text || c.Value == Bytes) {
		faults = append(faults,
			setting.Errorf("envelope", "debezium cannot be read from %s: set value to json, connect-json or registry", c.Value))
	}
	if c.uses(Registry) {
		faults = append(faults, setting.Under(c.Registry.Resolve(), "registry"))
	}
	if c.uses(CSV) {
		faults = append(faults, setting.Under(c.CSV.resolve(), "csv"))
	}
	return errors.Join(faults...)
}

// keyFormat is the key's format as far as the configuration alone decides it.
func (c *Config) keyFormat() Name {
	if c.Key == Auto && c.Envelope != NoEnvelope {
		return c.Value
	}
	return c.Key
}

func (c *Config) uses(name Name) bool { return c.Value == name || c.Key == name }

func (n Name) needsFile() bool { return n == Avro || n == Protobuf }

// checkPresence finds settings that a format lacks, and those that none reads:
// a registry beside the default format is a forgotten `value: registry`.
func (c *Config) checkPresence() (faults []error) {
	key := c.keyFormat()
	for _, s := range []struct {
		path                      string
		isSet, isUsed, isRequired bool
		user                      string
	}{
		{"registry", !reflect.ValueOf(c.Registry).IsZero(), c.uses(Registry), false, "value: registry or key: registry"},
		{"schema_file", c.SchemaFile != "", c.Value.needsFile(), c.Value.needsFile(), "value: avro or protobuf"},
		{"key_schema_file", c.KeySchemaFile != "", key.needsFile(), c.Key.needsFile(), "key: avro or protobuf"},
		{"message", c.Message != "", c.Value == Protobuf, false, "value: protobuf"},
		{"key_message", c.KeyMessage != "", key == Protobuf, false, "key: protobuf"},
		{"import_path", c.ImportPath != "", c.uses(Protobuf), false, "value: protobuf or key: protobuf"},
		{"csv.columns", len(c.CSV.Columns) > 0, c.Value == CSV, c.Value == CSV, "value: csv"},
		{"csv.key_columns", len(c.CSV.KeyColumns) > 0, c.Key == CSV, c.Key == CSV, "key: csv"},
		{"csv.delimiter", c.CSV.Delimiter != "", c.uses(CSV), false, "value: csv or key: csv"},
		{"csv.null_text", c.CSV.NullText != "", c.uses(CSV), false, "value: csv or key: csv"},
	} {
		if s.isSet && !s.isUsed {
			faults = append(faults, setting.Errorf(s.path, "has no meaning without %s: set that, or remove this", s.user))
		} else if s.isRequired && !s.isSet {
			faults = append(faults, setting.Errorf(s.path, "is required by %s", s.user))
		}
	}
	return faults
}

func (c *CSVConfig) resolve() error {
	if c.Delimiter == "" {
		c.Delimiter = ","
	}
	faults := []error{checkColumns("columns", c.Columns), checkColumns("key_columns", c.KeyColumns)}
	if utf8.RuneCountInString(c.Delimiter) != 1 || strings.ContainsAny(c.Delimiter, "\"\r\n\x00\uFFFD") {
		faults = append(faults,
			setting.Errorf("delimiter", `must be one character, and no quote or line break; a tab is "\t", in double quotes`))
	}
	return errors.Join(faults...)
}

func checkColumns(path string, names []string) error {
	for i, name := range names {
		if name == "" || slices.Contains(names[:i], name) {
			return setting.Errorf(path+"."+strconv.Itoa(i), "each field needs a name of its own")
		}
	}
	return nil
}
