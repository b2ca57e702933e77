// Package registry reads Avro, Protobuf and JSON in Confluent's framing, and
// fetches their schemas from a schema registry.
package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format/avro"
	"github.com/lockstep/lockstep/transform/format/protobuf"
)

const (
	cachedSchemas = 4096
	// missPause follows each answer that a schema does not exist. That answer is
	// never kept, so the pause is what spares the registry a flood of bad records.
	missPause = 10 * time.Millisecond
)

// A Client fetches and compiles schemas, and keeps those used lately. It keeps
// no failure. Goroutines may share it.
type Client struct {
	api     *sr.Client
	schemas *lru.Cache[schemaID, *schema]
}

// A schema has one of its fields set, or neither if it is a JSON Schema.
type schema struct {
	avro     *avro.Schema
	protobuf *protobuf.File
}

// Open reads the certificates that c names. c must be resolved. It uses no network.
func Open(c Config) (*Client, error) {
	security, err := c.readTLS()
	if err != nil {
		return nil, err
	}
	// Look-ups are rare, so no connection is kept, and there is nothing to close.
	return newClient(c, &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: security, DisableKeepAlives: true})
}

func newClient(c Config, transport http.RoundTripper) (*Client, error) {
	options := []sr.ClientOpt{
		sr.URLs(c.urls()...), sr.UserAgent("lockstep"), sr.BearerToken(c.Token),
		sr.HTTPClient(&http.Client{Transport: transport, Timeout: c.Timeout}),
	}
	if c.Username != "" {
		options = append(options, sr.BasicAuth(c.Username, c.Password))
	}
	api, err := sr.NewClient(options...)
	if err != nil {
		return nil, err
	}
	schemas, err := lru.New[schemaID, *schema](cachedSchemas)
	return &Client{api, schemas}, err
}

func (c *Client) schema(ctx context.Context, id schemaID) (*schema, error) {
	if known, found := c.schemas.Get(id); found {
		return known, nil
	}
	source, err := c.fetch(ctx, id)
	if err != nil {
		return nil, err
	}
	compiled, err := c.compile(ctx, source)
	if err != nil {
		return nil, fmt.Errorf("schema %s in the registry: %w", id, err)
	}
	if earlier, found, _ := c.schemas.PeekOrAdd(id, compiled); found {
		return earlier, nil
	}
	return compiled, nil
}

func (c *Client) fetch(ctx context.Context, id schemaID) (source sr.Schema, err error) {
	if id.isGUID {
		var registered sr.SubjectSchema
		registered, err = c.api.SchemaByGUID(ctx, id.String())
		source = registered.Schema
	} else {
		source, err = c.api.SchemaByID(ctx, int(id.number))
	}
	// Only the registry's own code tells its 404 from a proxy's, or a wrong URL's.
	if answer, ok := errors.AsType[*sr.ResponseError](err); ok && answer.ErrorCode == sr.ErrSchemaNotFound.Code && answer.StatusCode == http.StatusNotFound {
		select {
		case <-time.After(missPause):
		case <-ctx.Done():
		}
		return source, record.Rejectf("unknown_schema", "the registry has no schema %s: check that format.registry.url is the producer's registry", id)
	}
	if err = blame(source, err); err != nil {
		return source, fmt.Errorf("fetching schema %s from the registry: %w", id, err)
	}
	return source, nil
}

// blame says whose fault a failed look-up is. It quotes no answer, since a
// proxy's page may echo the request's credentials.
func blame(source sr.Schema, err error) error {
	if err == nil {
		if source.Schema == "" {
			return errors.New("the answer holds no schema: check format.registry.url")
		}
		return nil
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w: check format.registry.url and ca_file", err)
	}
	answer, answered := errors.AsType[*sr.ResponseError](err)
	if !answered {
		return record.Retry(err)
	}
	status := fmt.Errorf("%s answered %d %s", answer.URL, answer.StatusCode, http.StatusText(answer.StatusCode))
	switch code := answer.StatusCode; {
	case code >= 500, code == http.StatusTooManyRequests, code == http.StatusRequestTimeout:
		return record.Retry(status)
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return fmt.Errorf("%w: check the credentials in format.registry, and that they may read schemas", status)
	case sr.IsNotFoundError(answer.ErrorCode):
		return fmt.Errorf("%w: register it again", status)
	}
	return fmt.Errorf("%w: check format.registry.url", status)
}

func (c *Client) compile(ctx context.Context, source sr.Schema) (*schema, error) {
	if source.Type == sr.TypeJSON {
		return &schema{}, nil
	}
	imports := references{api: c.api, byName: map[string]string{}}
	if err := imports.gather(ctx, source.References); err != nil {
		return nil, err
	}
	var compiled schema
	var err error
	if source.Type == sr.TypeProtobuf {
		const root = "(registered).proto"
		imports.byName[root] = source.Schema
		compiled.protobuf, err = protobuf.Compile(ctx, root, imports.text)
	} else {
		compiled.avro, err = avro.Compile(source.Schema, imports.ordered...)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot be used: %w", err)
	}
	return &compiled, nil
}
