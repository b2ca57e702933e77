package txsink

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
)

// A finding is something that a record has shown about its topic, in the mapper's words.
type finding struct{ topic, text string }

// Note has a finding stored with the records of the span.
func (t *Tables) Note(text string) {
	if t.Noted(text) {
		return
	}
	if t.noted == nil {
		t.noted = map[finding]bool{}
	}
	t.Span.findings = append(t.Span.findings, text)
	t.noted[finding{t.Span.Cursor.Topic, text}] = true
}

// Noted reports whether the span has a finding. Each span notes it anew, since
// the one before may never commit.
func (t *Tables) Noted(text string) bool { return slices.Contains(t.Span.findings, text) }

// Found reports whether a finding about the span's topic was noted here, or has
// been stored by anyone. It asks the database once for each batch.
func (t *Tables) Found(ctx context.Context, text string) (bool, error) {
	topic, batch := t.Span.Cursor.Topic, t.Span.batch
	if t.noted[finding{topic, text}] {
		return true, nil
	}
	stored, asked := batch.findings[topic]
	if !asked {
		var err error
		if stored, err = t.Findings(ctx, topic); err != nil {
			return false, err
		}
		if batch.findings == nil {
			batch.findings = map[string][]string{}
		}
		batch.findings[topic] = stored
	}
	return slices.Contains(stored, text), nil
}

// storeFindings queues the findings of the run's spans, whose rows the guard has locked.
func (w *Writer) storeFindings(statements *pgx.Batch, r *run) {
	for _, span := range r.spans {
		if len(span.findings) > 0 {
			w.Store.AddFindings(statements, span.Cursor.Partition, span.findings)
		}
	}
}
