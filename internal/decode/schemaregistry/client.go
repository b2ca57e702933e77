// Package schemaregistry reads Avro, Protobuf and JSON in Confluent's framing, and
// fetches their schemas from a schema registry.
package schemaregistry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/lockstep/lockstep/internal/decode/avro"
	"github.com/lockstep/lockstep/internal/decode/connect"
	"github.com/lockstep/lockstep/internal/decode/protobuf"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/transform/format/registry"
)

const cachedSchemas = 4096

// A Client fetches and compiles schemas, and keeps those used lately. It keeps
// no failure. Goroutines may share it.
type Client struct {
	api          *sr.Client
	ignoresRules bool
	schemas      *lru.Cache[schemaKey, *schema]
	// hasRead is set once the registry has given some schema for its id.
	hasRead atomic.Bool
}

// A schemaKey has a subject because each context of a registry numbers its own schemas.
type schemaKey struct {
	id      schemaID
	subject string
}

// A schema has one of its fields set, or none if it is a JSON Schema without Connect's types.
type schema struct {
	avro     *avro.Schema
	protobuf *protobuf.File
	connect  *connect.JSONSchema
}

// Open reads the certificates that c names. c must be resolved. It uses no network.
func Open(c registry.Config) (*Client, error) {
	toRegistry, err := newTransport(c, x509.NewCertPool)
	if err != nil {
		return nil, err
	}
	// The issuer of tokens may be a public one, beside a private registry.
	toIssuer, err := newTransport(c, systemAuthorities)
	if err != nil {
		return nil, err
	}
	return newClient(c, newSignIn(c, toRegistry, toIssuer))
}

func newClient(c registry.Config, transport http.RoundTripper) (*Client, error) {
	options := []sr.ClientOpt{
		sr.URLs(c.URLs()...), sr.UserAgent("lockstep"), sr.BearerToken(c.Token),
		sr.HTTPClient(&http.Client{Transport: transport, Timeout: c.Timeout}),
	}
	if c.Username != "" {
		options = append(options, sr.BasicAuth(c.Username, c.Password))
	}
	api, err := sr.NewClient(options...)
	if err != nil {
		return nil, err
	}
	schemas, err := lru.New[schemaKey, *schema](cachedSchemas)
	return &Client{api: api, ignoresRules: c.IgnoreRules, schemas: schemas}, err
}

func (c *Client) schema(ctx context.Context, id schemaID, subject string) (*schema, error) {
	key := schemaKey{id, subject}
	if id.isGUID {
		key.subject = ""
	}
	if known, found := c.schemas.Get(key); found {
		return known, nil
	}
	source, err := c.fetch(ctx, id, subject)
	if isMissing(err) {
		return nil, c.blameMissing(ctx, id, subject)
	} else if err = blame(source.Schema, err); err != nil {
		return nil, fmt.Errorf("fetching schema %s from the registry: %w", id, err)
	}
	c.hasRead.Store(true)
	compiled, err := c.compile(ctx, source)
	if err != nil {
		return nil, fmt.Errorf("schema %s in the registry: %w", id, err)
	}
	if earlier, found, _ := c.schemas.PeekOrAdd(key, compiled); found {
		return earlier, nil
	}
	return compiled, nil
}

func (c *Client) compile(ctx context.Context, source registered) (*schema, error) {
	if rule, found := source.transformingRule(); found && !c.ignoresRules {
		return nil, fmt.Errorf("its %s rule %q changes the values that a reader gets, and Lockstep applies no rules: "+
			"to store them as they are in Kafka, encrypted or not, set format.registry.ignore_rules: true", rule.Type, rule.Name)
	}
	imports := references{api: c.api, byName: map[string]string{}}
	if err := imports.gather(ctx, contextOf(source.Subject), source.References); err != nil {
		return nil, err
	}
	var compiled schema
	var err error
	switch source.Type {
	case sr.TypeJSON:
		compiled.connect, err = connect.CompileJSONSchema(source.Schema.Schema, imports.byName)
	case sr.TypeProtobuf:
		const root = "(registered).proto"
		imports.byName[root] = source.Schema.Schema
		compiled.protobuf, err = protobuf.Compile(ctx, root, imports.text)
	default:
		compiled.avro, err = avro.Compile(source.Schema.Schema, imports.ordered...)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot be used: %w", err)
	}
	return &compiled, nil
}

func systemAuthorities() *x509.CertPool {
	if pool, err := x509.SystemCertPool(); err == nil {
		return pool
	}
	return x509.NewCertPool()
}

// newTransport trusts the system's authorities or, if there is a ca_file, those of that and of besides.
func newTransport(c registry.Config, besides func() *x509.CertPool) (*http.Transport, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CAFile != "" {
		authorities, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, setting.Errorf("ca_file", "%v", err)
		}
		config.RootCAs = besides()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, setting.Errorf("ca_file", "%s holds no certificate in PEM", c.CAFile)
		}
	}
	if c.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, setting.Errorf("cert_file", "cannot be loaded with key_file: %v", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	// Look-ups are rare, so no connection is kept, and there is nothing to close.
	return &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableKeepAlives: true}, nil
}
