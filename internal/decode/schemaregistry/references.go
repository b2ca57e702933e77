package schemaregistry

import (
	"context"
	"fmt"
	"io/fs"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"
)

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
