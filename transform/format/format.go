// Package format turns the bytes of a key or a value into a [record.Value]. It
// holds the configuration and picks the decoder; each format has its own package.
package format

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/lockstep/lockstep/internal/decode/arena"
	"github.com/lockstep/lockstep/internal/decode/avro"
	"github.com/lockstep/lockstep/internal/decode/connect"
	"github.com/lockstep/lockstep/internal/decode/csv"
	"github.com/lockstep/lockstep/internal/decode/fault"
	"github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/internal/decode/protobuf"
	"github.com/lockstep/lockstep/internal/decode/schemaregistry"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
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
	// Decode fills v, which is Absent, from data, which is not nil and never changes, of a
	// record of topic. The value's Items last until the next Decode; its strings may be kept.
	// An error is a [record.Reject], is made by [record.Retry], or is the operator's.
	Decode(ctx context.Context, v *record.Value, topic string, data []byte, headers []record.Header) error
	// Schema describes the value last decoded, or is nil if the format has no
	// schemas. The same schema gives the same pointer.
	Schema() *record.Schema
}

// A Set makes the decoders of one configuration, and holds the schemas that they
// have met. Goroutines may share it.
type Set struct {
	config   Config
	connect  *connect.Cache
	registry *schemaregistry.Client
	files    map[Part]schemaFile
}

// Open resolves c and reads the files that it names. It uses no network. Its
// faults have paths relative to the setting format, as those of Resolve do.
func Open(c Config) (*Set, error) {
	if err := c.Resolve(); err != nil {
		return nil, err
	}
	s := &Set{config: c, connect: connect.NewCache(), files: map[Part]schemaFile{}}
	var valueErr, keyErr, registryErr error
	if c.SchemaFile != "" {
		s.files[ValuePart], valueErr = openSchemaFile("", c.Value, c.SchemaFile, c.Message, c.ImportPath)
	}
	if c.KeySchemaFile != "" {
		s.files[KeyPart], keyErr = openSchemaFile("key_", c.keyFormat(), c.KeySchemaFile, c.KeyMessage, c.ImportPath)
	}
	if c.uses(Registry) {
		s.registry, registryErr = schemaregistry.Open(c.Registry)
	}
	if err := errors.Join(valueErr, keyErr, setting.Under(registryErr, "registry")); err != nil {
		return nil, err
	}
	return s, nil
}

// Decoder returns a new decoder. If the configuration lacks what the format
// needs, its Decode returns an error that names the setting.
func (s *Set) Decoder(name Name, part Part) Decoder {
	columns := s.config.CSV.Columns
	if part == KeyPart {
		columns = s.config.CSV.KeyColumns
	}
	d := &local{setting: "format." + string(part)}
	switch file := s.files[part]; {
	case name == JSON:
		d.parse = new(json.Parser).Parse
	case name == Text:
		d.parse = parseText
	case name == Bytes:
		d.parse = parseBytes
	case name == ConnectJSON:
		parser := connect.NewParser(s.connect)
		d.parse, d.schema = parser.Parse, parser.Schema
	case name == CSV && len(columns) > 0:
		delimiter, _ := utf8.DecodeRuneInString(s.config.CSV.Delimiter)
		d.parse = csv.NewParser(columns, delimiter, s.config.CSV.NullText).Parse
	case name == Avro && file.avro != nil:
		reader := file.avro.NewReader(new(arena.Arena))
		d.parse, d.schema = reader.Parse, reader.Schema
	case name == Protobuf && file.protobuf != nil:
		reader := file.protobuf.NewReader(new(arena.Arena))
		d.parse, d.schema = reader.Parse, reader.Schema
	case name == Registry && s.registry != nil:
		return s.registry.NewDecoder(string(part))
	default:
		d.parse = func(*record.Value, []byte) error { return unconfigured(name, part) }
	}
	return d
}

func unconfigured(name Name, part Part) error {
	if name.needsFile() && part == KeyPart {
		return fmt.Errorf("the key is read as %s, and has no schema: "+
			"set format.key_schema_file, or name another format in format.key", name)
	}
	return fmt.Errorf("the %s cannot be read as %s: name its format in format.%[1]s", part, name)
}

// local is the Decoder of a format that needs nothing but the record.
type local struct {
	parse   func(v *record.Value, data []byte) error
	schema  func() *record.Schema
	setting string
}

func (d *local) Decode(_ context.Context, v *record.Value, _ string, data []byte, _ []record.Header) error {
	if err := d.parse(v, data); err != nil {
		return fault.Explain(err, data, d.setting)
	}
	return nil
}

func (d *local) Schema() *record.Schema {
	if d.schema == nil {
		return nil
	}
	return d.schema()
}

// parseText borrows data as a String, exactly as it is.
func parseText(v *record.Value, data []byte) error {
	if !utf8.Valid(data) {
		return record.Rejectf("invalid_text", "the text is not UTF-8: have the producer write UTF-8, or use the format bytes")
	}
	v.Kind, v.Text = record.String, valuetext.Borrow(data)
	return nil
}

// parseBytes borrows data as Bytes.
func parseBytes(v *record.Value, data []byte) error {
	v.Kind, v.Text = record.Bytes, valuetext.Borrow(data)
	return nil
}

// A schemaFile has the field of its format set.
type schemaFile struct {
	avro     *avro.Schema
	protobuf *protobuf.Message
}

// openSchemaFile blames the settings whose names start with prefix.
func openSchemaFile(prefix string, name Name, path, message, importPath string) (file schemaFile, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return file, setting.Errorf(prefix+"schema_file", "%v", err)
	}
	if name == Avro {
		if file.avro, err = avro.Compile(string(text)); err != nil {
			return file, setting.Errorf(prefix+"schema_file", "%s: %v", path, err)
		}
		return file, nil
	}
	if importPath == "" {
		importPath = filepath.Dir(path)
	}
	compiled, err := protobuf.Compile(context.Background(), path, func(imported string) (string, error) {
		if imported == path {
			return string(text), nil
		}
		text, err := os.ReadFile(filepath.Join(importPath, imported))
		return string(text), err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return file, setting.Errorf(prefix+"schema_file", "%v: set import_path to the folder that its imports start from", err)
	} else if err != nil {
		return file, setting.Errorf(prefix+"schema_file", "%v", err)
	}
	if file.protobuf, err = compiled.Named(message); err != nil {
		return file, setting.Errorf(prefix+"message", "%v", err)
	}
	return file, nil
}
