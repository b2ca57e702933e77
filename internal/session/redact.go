package session

import (
	"context"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/record"
)

func (s *Session) redact(ctx context.Context, rec *record.Record, targets []*relation.Target) (*rejects.Redaction, error) {
	redaction, err := s.Program.Redact(ctx, s.Formats, rec, targets)
	if err == nil && s.RunsGoCode() {
		redaction.NeedsKafka = true
	}
	return redaction, err
}
