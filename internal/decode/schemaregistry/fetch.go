package schemaregistry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/lockstep/lockstep/record"
)

// missPause follows each answer that a schema does not exist. That answer is
// never kept, so the pause is what spares the registry a flood of bad records.
const missPause = 10 * time.Millisecond

// registered is the registry's answer to a look-up.
type registered struct {
	sr.Schema
	Subject string `json:"subject"`
	// RuleSet replaces that of sr.Schema, which lacks the rules that encrypt a whole record.
	RuleSet struct {
		Domain   []rule `json:"domainRules"`
		Encoding []rule `json:"encodingRules"`
	} `json:"ruleSet"`
}

type rule struct {
	Name, Type, Kind, Mode string
	Disabled               bool
}

// transformingRule returns a rule that Confluent's deserializers would apply to the values.
func (r *registered) transformingRule() (rule, bool) {
	for _, rule := range slices.Concat(r.RuleSet.Domain, r.RuleSet.Encoding) {
		if rule.Kind == "TRANSFORM" && rule.Mode != "WRITE" && !rule.Disabled {
			return rule, true
		}
	}
	return rule{}, false
}

// fetch asks for a number in the context that has it under subject, and else in
// that of the URL, since a producer may name its subjects otherwise.
func (c *Client) fetch(ctx context.Context, id schemaID, subject string) (source registered, err error) {
	if id.isGUID {
		return c.fetchByGUID(ctx, id.String())
	}
	path := "/schemas/ids/" + id.String()
	err = c.api.Do(sr.WithParams(ctx, sr.Subject(subject)), http.MethodGet, path, nil, &source)
	if isMissing(err) {
		err = c.api.Do(ctx, http.MethodGet, path, nil, &source)
	}
	return source, err
}

func (c *Client) fetchByGUID(ctx context.Context, guid string) (source registered, err error) {
	err = c.api.Do(ctx, http.MethodGet, "/schemas/guids/"+guid, nil, &source)
	if err != nil || len(source.References) == 0 {
		return source, err
	}
	// The answer names no subject, whose context its references would share.
	places, err := c.api.SchemaIDsByGUID(ctx, guid)
	if len(places) > 0 && places[0].Context != "." {
		source.Subject = ":" + places[0].Context + ":"
	}
	return source, err
}

// isMissing goes by the registry's own code, which tells its 404 from a proxy's, or a wrong URL's.
func isMissing(err error) bool {
	answer, answered := errors.AsType[*sr.ResponseError](err)
	return answered && answer.StatusCode == http.StatusNotFound && answer.ErrorCode == sr.ErrSchemaNotFound.Code
}

// blameMissing blames the record only if the registry gives other schemas:
// Karapace also calls missing what its user may not read. No schema has the id 0.
func (c *Client) blameMissing(ctx context.Context, id schemaID, subject string) error {
	remedy := "check that format.registry.url is the producer's registry, and that its user may read the subject " + subject
	if id != (schemaID{}) && !c.hasRead.Load() && !c.readsLatest(ctx, subject) {
		return fmt.Errorf("the registry says that it has no schema %s, and has given no other yet: %s", id, remedy)
	}
	select {
	case <-time.After(missPause):
	case <-ctx.Done():
	}
	return record.Rejectf("unknown_schema", "the registry has no schema %s: %s", id, remedy)
}

// readsLatest tries the subject's newest schema, so that a bad id does not hold
// its partition only because it came first.
func (c *Client) readsLatest(ctx context.Context, subject string) bool {
	latest, err := c.api.SchemaByVersion(ctx, subject, -1)
	if err != nil {
		return false
	}
	if _, err := c.fetch(ctx, schemaID{number: uint32(latest.ID)}, subject); err != nil {
		return false
	}
	c.hasRead.Store(true)
	return true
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
	if blamed, ok := errors.AsType[signInError](err); ok {
		return blamed.error
	}
	if isUntrusted(err) {
		return fmt.Errorf("%w: check format.registry.url and ca_file", err)
	}
	answer, answered := errors.AsType[*sr.ResponseError](err)
	if !answered {
		return record.Retry(err)
	}
	status := fmt.Errorf("%s answered %d %s", answer.URL, answer.StatusCode, http.StatusText(answer.StatusCode))
	switch code := answer.StatusCode; {
	case isPassing(code):
		return record.Retry(status)
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return fmt.Errorf("%w: check the credentials in format.registry, and that they may read schemas", status)
	case sr.IsNotFoundError(answer.ErrorCode):
		return fmt.Errorf("%w: register it again, or let the user of format.registry read it", status)
	}
	return fmt.Errorf("%w: check format.registry.url", status)
}

func isUntrusted(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted
}

func isPassing(status int) bool {
	return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

const maxReferences = 1000

// references gathers the schemas that one schema needs, at any remove.
type references struct {
	api    *sr.Client
	byName map[string]string
	// ordered has each text once, after those that it needs.
	ordered []string
}

// contextPrefix matches the :.name: by which a subject names its context.
var contextPrefix = regexp.MustCompile(`^:\.[^:]*:`)

func contextOf(subject string) string { return contextPrefix.FindString(subject) }

// gather takes the first version that it meets of each name. A subject that
// names no context lies in that of the schema which needs it.
func (r *references) gather(ctx context.Context, inContext string, needed []sr.SchemaReference) error {
	for _, reference := range needed {
		if _, seen := r.byName[reference.Name]; seen {
			continue
		}
		if len(r.byName) == maxReferences {
			return fmt.Errorf("it has more than %d references: merge some", maxReferences)
		}
		if contextOf(reference.Subject) == "" {
			reference.Subject = inContext + reference.Subject
		}
		// Records outlive the soft delete of what their schema refers to.
		registered, err := r.api.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
		if err = blame(registered.Schema, err); err != nil {
			return fmt.Errorf("fetching its reference to version %d of %s: %w", reference.Version, reference.Subject, err)
		}
		text := registered.Schema.Schema
		r.byName[reference.Name] = text
		if err := r.gather(ctx, contextOf(reference.Subject), registered.References); err != nil {
			return err
		}
		if !slices.Contains(r.ordered, text) {
			r.ordered = append(r.ordered, text)
		}
	}
	return nil
}

func (r *references) text(name string) (string, error) {
	text, found := r.byName[name]
	if !found {
		return "", fmt.Errorf("%s is not among its references: %w", name, fs.ErrNotExist)
	}
	return text, nil
}
