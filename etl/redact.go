package etl

import (
	"context"
	"slices"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/deadletter"
)

// redacts reports whether dead letters are stored without their secrets.
func (p *Pipeline) redacts() bool {
	store := p.config.Errors.Store
	return store == StoreRedacted || store == StoreAuto && p.program.HasSecrets()
}

func (p *Pipeline) runsGoCode() bool { return p.config.Transform != nil || p.config.Hook != nil }

func (s *session) redact(ctx context.Context, rec *record.Record, targets []*relation.Target) (*record.Redaction, error) {
	redaction, err := s.program.Redact(ctx, s.formats, rec, targets)
	if err == nil && s.runsGoCode() {
		redaction.NeedsKafka = true
	}
	return redaction, err
}

// withDigests has a filter also find the hashes that redacted dead letters keep in place of its texts.
func (p *Pipeline) withDigests(filter deadletter.Filter) deadletter.Filter {
	for _, text := range filter.Containing {
		filter.Containing = slices.Concat(filter.Containing, p.program.Digests(text))
	}
	return filter
}

func (s *service) countLettersInKafka(ctx context.Context) error {
	counts, err := deadletter.New(s.store).Counts(ctx, deadletter.Filter{NeedsKafka: true})
	if err != nil {
		return err
	}
	var total int64
	for _, count := range counts {
		total += count.Count
	}
	s.monitor.metrics.lettersInKafka.Set(float64(total))
	return nil
}
