package format_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness/registry"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
)

func registryConfig(url string) format.Config {
	c := format.Config{Value: format.Registry}
	c.Registry.URL = url
	return c
}

func framed(s registry.Schema, body string) string { return string(s.Frame([]byte(body))) }

const nestedMessages = `syntax = "proto3"; message A { int32 a = 1; } message B { message C { int32 c = 1; } int32 b = 1; map<int32, int32> m = 2; }`

func TestRegistryFraming(t *testing.T) {
	server := registry.New(t, registry.Options{})
	set := open(t, registryConfig(server.URL))
	d := set.Decoder(format.Registry, format.ValuePart)
	avro := server.Add(t, "a", registry.Avro, avroRecord("R", "n", `"int"`))
	raw := server.Add(t, "r", registry.Avro, `"bytes"`)
	json := server.Add(t, "j", registry.JSON, `{"type":"object"}`)
	proto := server.Add(t, "p", registry.Protobuf, nestedMessages)

	for _, c := range [][2]string{
		{framed(avro, "\x02"), "{n:1}"},
		{string(avro.Header()) + "\x02", "{n:1}"},
		{framed(raw, "\xff\x00"), "xff00"},
		{framed(json, `{"n":1}`), "{n:#1}"},
		{framed(proto, "\x00\x08\x01"), "{a:1}"},
		{framed(proto, "\x00"), "{a:0}"},
		{framed(proto, "\x02\x00\x08\x01"), "{a:1}"},
		{framed(proto, "\x02\x02\x08\x01"), "{b:1 m:{}}"},
		{framed(proto, "\x04\x02\x00\x08\x01"), "{c:1}"},

		{framed(proto, "\x02\x0a\x08\x01"), "!indexes [5] lead to no message"},
		{framed(proto, "\x02\x01"), "!indexes [-1] lead to no message"},
		{framed(proto, "\x04\x02\x02"), "!lead to no message"},
		{framed(proto, "\x01"), "!malformed"},
		{framed(proto, "\xfe\xff\xff\xff\x0f"), "!malformed"},
		{framed(proto, ""), "!malformed"},
		{framed(avro, ""), "!invalid_avro"},
		{framed(json, "{"), "!invalid_json"},
		{`{"n":1}`, "!no schema id at the start"},
		{"\x00\x00", "!no schema id"},
		{"", "!no schema id"},
	} {
		expect(t, d, c[0], c[1])
	}

	header := func(value []byte) record.Header { return record.Header{Key: "__value_schema_id", Value: value} }
	expect(t, d, "\x02", "{n:1}", header(json.Header()), header(avro.Header()))
	expect(t, d, "\x02", "{n:1}", header(avro.Frame(nil)))
	expect(t, d, "\x08\x01", "{c:1}", header(append(proto.Header(), 4, 2, 0)))
	expect(t, d, framed(avro, "\x02"), "!the header __value_schema_id holds no schema id", header([]byte{1, 2}))
	key := set.Decoder(format.Registry, format.KeyPart)
	expect(t, key, "\x02", "{n:1}", header(json.Header()), record.Header{Key: "__key_schema_id", Value: avro.Header()})
}

func TestRegistrySchemasChangeFromRecordToRecord(t *testing.T) {
	server := registry.New(t, registry.Options{})
	set := open(t, registryConfig(server.URL))
	// More than one decoder keeps at hand.
	versions := make([]registry.Schema, 300)
	for i := range versions {
		versions[i] = server.Add(t, "s", registry.Avro, avroRecord("R", fmt.Sprint("f", i), `"int"`))
	}
	pass := func() (described []*record.Schema) {
		d := set.Decoder(format.Registry, format.ValuePart)
		for i := range 2 * len(versions) {
			expect(t, d, framed(versions[i%len(versions)], "\x02"), fmt.Sprintf("{f%d:1}", i%len(versions)))
			described = append(described, d.Schema())
		}
		return described
	}
	var one, other []*record.Schema
	var workers sync.WaitGroup
	workers.Go(func() { one = pass() })
	workers.Go(func() { other = pass() })
	workers.Wait()
	asked := server.Requests()
	if third := pass(); !slices.Equal(one, other) || !slices.Equal(one, third) {
		t.Error("decoders describe one schema by different pointers")
	}
	if server.Requests() != asked {
		t.Errorf("known schemas took %d more requests", server.Requests()-asked)
	}
}

func TestRegistryReferences(t *testing.T) {
	server := registry.New(t, registry.Options{})
	d := valueDecoder(t, registryConfig(server.URL))

	money := server.Add(t, "money", registry.Avro, avroRecord("c.Money", "amount", avroDecimal))
	line := server.Add(t, "line", registry.Avro, avroRecord("c.Line", "price", `"Money"`), money.As("c.Money"))
	order := server.Add(t, "order", registry.Avro, avroRecord("Order", "line", `"c.Line"`, "total", `["null","c.Money"]`), line.As("c.Line"), money.As("c.Money"))
	expect(t, d, framed(order, datum("\x01", 1, "\x02")), "{line:{price:{amount:#0.01}} total:{amount:#0.02}}")
	either := server.Add(t, "either", registry.Avro, `["c.Line","c.Money"]`, line.As("c.Line"), money.As("c.Money"))
	expect(t, d, framed(either, datum(1, "\x03")), "{amount:#0.03}")

	id := server.Add(t, "c/id.proto", registry.Protobuf, `syntax = "proto3"; package c; message ID { int32 n = 1; }`)
	user := server.Add(t, "c/user.proto", registry.Protobuf, `syntax = "proto3"; package c; import "c/id.proto"; message User { ID id = 1; }`, id.As("c/id.proto"))
	visit := server.Add(t, "visit", registry.Protobuf, `syntax = "proto3"; import "c/user.proto"; message Visit { c.User user = 1; }`, user.As("c/user.proto"))
	expect(t, d, framed(visit, "\x00\x0a\x04\x0a\x02\x08\x07"), "{user:{id:{n:7}}}")
}

func TestRegistryFailuresAreNotTheRecords(t *testing.T) {
	server := registry.New(t, registry.Options{})
	schema := server.Add(t, "s", registry.Avro, `"int"`)
	data := framed(schema, "\x02")
	d := valueDecoder(t, registryConfig(strings.Replace(server.URL, "//", "//me:secret@", 1)))
	for _, c := range []struct {
		fault   registry.Fault
		passing bool
		want    string
	}{
		{registry.Drop, true, "fetching schema 1"},
		{registry.Answer(http.StatusServiceUnavailable, "secret"), true, "503"},
		{registry.Answer(http.StatusTooManyRequests, ""), true, "429"},
		{registry.Answer(http.StatusOK, "<html>secret</html>"), true, "fetching schema 1"},
		{registry.Answer(http.StatusUnauthorized, `{"error_code":401,"message":"secret"}`), false, "check the credentials"},
		{registry.Answer(http.StatusNotFound, "<html>"), false, "check format.registry.url"},
		{registry.Answer(http.StatusNotFound, `{"error_code":404}`), false, "check format.registry.url"},
		{registry.Answer(http.StatusOK, "{}"), false, "holds no schema"},
		{registry.Answer(http.StatusOK, `{"schema":"\"what\""}`), false, "cannot be used"},
		{registry.Answer(http.StatusOK, `{"schemaType":"PROTOBUF","schema":"import \"a.proto\";"}`), false, "a.proto is not among its references"},
	} {
		server.Fail(c.fault)
		expectFailure(t, d, data, c.passing, c.want)
	}
	server.Heal()
	expect(t, d, data, "1")

	next := "\x00\x00\x00\x00\x02\x02x"
	expect(t, d, next, "!unknown_schema: the registry has no schema 2")
	expect(t, d, "\x01"+strings.Repeat("\x00", 16), "!no schema 00000000-0000-0000-0000-000000000000")
	server.Add(t, "s", registry.Avro, `"string"`)
	expect(t, d, next, `"x"`)
}

func TestRegistryLackingAReferenceHolds(t *testing.T) {
	server := registry.New(t, registry.Options{})
	server.Fail(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/schemas/") {
			registry.Answer(http.StatusOK, `{"schema":"\"R\"","references":[{"name":"R","subject":"r","version":3}]}`)(w, r)
		} else {
			registry.Answer(http.StatusNotFound, `{"error_code":40403}`)(w, r)
		}
	})
	expectFailure(t, valueDecoder(t, registryConfig(server.URL)), "\x00\x00\x00\x00\x01", false, "reference to version 3 of r")
}

func TestRegistryTimeoutAndSecondURL(t *testing.T) {
	broken, working := registry.New(t, registry.Options{}), registry.New(t, registry.Options{})
	data := framed(working.Add(t, "s", registry.Avro, `"int"`), "\x02")

	broken.Fail(registry.Hang)
	c := registryConfig(broken.URL)
	c.Registry.Timeout = time.Millisecond
	expectFailure(t, valueDecoder(t, c), data, true, "fetching schema 1")

	broken.Fail(registry.Drop)
	expect(t, valueDecoder(t, registryConfig(broken.URL+", "+working.URL)), data, "1")
}

func TestRegistryAuthentication(t *testing.T) {
	for header, grant := range map[string]func(*format.Config){
		"Basic bWU6c2VjcmV0": func(c *format.Config) { c.Registry.Username, c.Registry.Password = "me", "secret" },
		"Bearer secret":      func(c *format.Config) { c.Registry.Token = "secret" },
	} {
		server := registry.New(t, registry.Options{Authorization: header})
		data, c := framed(server.Add(t, "s", registry.Avro, `"int"`), "\x02"), registryConfig(server.URL)
		expectFailure(t, valueDecoder(t, c), data, false, "check the credentials")
		grant(&c)
		expect(t, valueDecoder(t, c), data, "1")
	}
}

func TestRegistryTLS(t *testing.T) {
	// One self-signed certificate serves as authority, server and client.
	public, private, keyErr := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback}, NotAfter: time.Now().Add(time.Hour)}
	certificate, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, marshalErr := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(keyErr, certErr, marshalErr); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	certFile := writeFile(t, dir, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	keyFile := writeFile(t, dir, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	server := registry.New(t, registry.Options{TLS: &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:   tls.RequireAnyClientCert,
	}})

	data, c := framed(server.Add(t, "s", registry.Avro, `"int"`), "\x02"), registryConfig(server.URL)
	expectFailure(t, valueDecoder(t, c), data, false, "ca_file")
	c.Registry.CAFile = certFile
	expectFailure(t, valueDecoder(t, c), data, true, "fetching schema 1")
	c.Registry.CertFile, c.Registry.KeyFile = certFile, keyFile
	expect(t, valueDecoder(t, c), data, "1")
}
