package format_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/transform/format/registry"
)

func TestDefaults(t *testing.T) {
	var c format.Config
	if err := c.Resolve(); err != nil || c.Value != format.JSON || c.Key != format.Auto || c.Envelope != format.NoEnvelope {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestConfigFaults(t *testing.T) {
	dir := t.TempDir()
	garbage := writeFile(t, dir, "garbage", "what")
	two := writeFile(t, dir, "two.proto", `syntax = "proto3"; message Order {} message Key {}`)
	withRegistry := func(c registry.Config) format.Config { return format.Config{Value: format.Registry, Registry: c} }
	const url = "https://registry.invalid"
	for _, c := range []struct {
		config format.Config
		want   string
	}{
		{format.Config{Value: "jsn"}, `did you mean "json"?`},
		{format.Config{Value: format.Auto}, `value: "auto" is not one of`},
		{format.Config{Value: format.Text, Envelope: format.Debezium}, "envelope: debezium cannot be read from text"},
		{format.Config{Registry: registry.Config{URL: url}}, "registry: has no meaning without value: registry"},
		{format.Config{SchemaFile: two}, "schema_file: has no meaning"},
		{format.Config{Value: format.Avro}, "schema_file: is required"},
		{format.Config{Key: format.Protobuf}, "key_schema_file: is required"},
		{format.Config{Value: format.CSV}, "csv.columns: is required"},
		{format.Config{Key: format.CSV}, "csv.key_columns: is required"},
		{csvConfig("a", "a"), "csv.columns.1: each field needs a name of its own"},
		{format.Config{Value: format.CSV, CSV: format.CSVConfig{Columns: []string{"a"}, Delimiter: `\t`}}, "csv.delimiter: must be one character"},
		{withRegistry(registry.Config{}), "registry.url: is required"},
		{withRegistry(registry.Config{URL: "me:secret@registry.invalid"}), "registry.url: must be a URL"},
		{withRegistry(registry.Config{URL: "http://registry.invalid", CAFile: garbage}), "write https://"},
		{withRegistry(registry.Config{URL: url, Password: "secret"}), "registry.password: needs username"},
		{withRegistry(registry.Config{URL: url, Username: "me", Token: "secret"}), "registry.token: cannot stand beside"},
		{withRegistry(registry.Config{URL: url, OAuth: registry.OAuth{TokenURL: "me:secret@host"}}), "registry.oauth.token_url: must be a URL"},
		{withRegistry(registry.Config{URL: url, OAuth: registry.OAuth{TokenURL: url}}), "registry.oauth.client_id: is required"},
		{withRegistry(registry.Config{URL: url, Token: "secret", OAuth: registry.OAuth{TokenURL: url}}), "registry.oauth: cannot stand beside"},
		{withRegistry(registry.Config{URL: url, Headers: map[string]string{"a b": "secret"}}), "registry.headers.a b: is not a header's name"},
		{withRegistry(registry.Config{URL: url, Headers: map[string]string{"a": "secret\n"}}), "registry.headers.a: has a line break"},
		{withRegistry(registry.Config{URL: url, Token: "secret", Headers: map[string]string{"authorization": "secret"}}), "cannot stand beside"},
		{withRegistry(registry.Config{URL: url, Timeout: -1}), "registry.timeout"},
		{withRegistry(registry.Config{URL: url, CertFile: garbage}), "registry.cert_file: needs key_file"},
		{withRegistry(registry.Config{URL: url, CertFile: garbage, KeyFile: garbage}), "registry.cert_file: cannot be loaded"},
		{withRegistry(registry.Config{URL: url, CAFile: garbage}), "holds no certificate"},
		{format.Config{Value: format.Avro, SchemaFile: filepath.Join(dir, "missing")}, "schema_file: open "},
		{format.Config{Key: format.Avro, KeySchemaFile: garbage}, "key_schema_file: " + garbage + ": an Avro schema must be JSON"},
		{avroConfig(t, avroRecord("R", "a", `"Missing"`)), "Missing"},
		{format.Config{Value: format.Protobuf, SchemaFile: garbage}, "garbage:1:1"},
		{protobufConfig(t, `syntax = "proto3"; import "a/b.proto";`), "set import_path"},
		{format.Config{Value: format.Protobuf, SchemaFile: two}, "message: must name one of the messages"},
		{format.Config{Value: format.Protobuf, SchemaFile: two, Message: "Ordr"}, `Order, Key; did you mean "Order"?`},
	} {
		_, err := format.Open(c.config)
		if _, located := errors.AsType[*setting.Error](err); !located || !strings.Contains(err.Error(), c.want) || quotesSecret(err) {
			t.Errorf("got %v\nwant %s", err, c.want)
		}
	}
}

func TestProtobufKeyAndImports(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir, "shop/v1/key.proto", `syntax = "proto3"; package shop; message Key { int32 id = 1; }`)
	c := format.Config{
		Value: format.Protobuf, Key: format.Protobuf, KeyMessage: "shop.Key", ImportPath: dir,
		SchemaFile: writeFile(t, dir, "shop/v1/order.proto", `syntax = "proto3"; package shop; import "shop/v1/key.proto"; message Order { Key key = 1; }`),
	}
	// The command resolves a configuration before it opens it.
	if err := c.Resolve(); err != nil {
		t.Fatal(err)
	}
	set := open(t, c)
	expect(t, set.Decoder(format.Protobuf, format.ValuePart), "\x0a\x02\x08\x07", "{key:{id:7}}")
	expect(t, set.Decoder(format.Protobuf, format.KeyPart), "\x08\x07", "{id:7}")
}

func TestKeyWithoutItsSchemaHolds(t *testing.T) {
	c := avroConfig(t, `"int"`)
	c.Envelope = format.Debezium
	expectFailure(t, open(t, c).Decoder(format.Avro, format.KeyPart), "\x02", false, "format.key_schema_file")
}
