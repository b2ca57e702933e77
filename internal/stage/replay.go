package stage

import (
	"context"
	"errors"

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/record"
)

// A Replay makes records fare as they did when they were first read. Stagers share it.
type Replay interface {
	// Narrow returns a run without the records that were never read.
	Narrow(kafka.Run) kafka.Run
	// Recall reports whether a record was let through, and gives it the value that it then had.
	Recall(*record.Record) bool
	// Keep returns those of a record's rows that are to be written. It may change the slice.
	// inOrder says that the record's place among those of other partitions is the same at each reading.
	Keep(rec *record.Record, rows []relation.Row, inOrder bool) []relation.Row
}

// stampOmitted lets a change that a replay leaves out still count in its transaction.
func (s *Stager) stampOmitted(ctx context.Context) error {
	if s.TransactionTopic == "" {
		return nil
	}
	s.stamp = Stamp{}
	envelope, err := s.Mapper.Decode(ctx, &s.record)
	if errors.Is(err, record.ErrPassing) {
		return record.Retry(err)
	}
	if err != nil || s.stampChange(envelope) != nil || s.stamp.Role != Change {
		s.stamp = Stamp{Role: Filler}
	}
	return nil
}
