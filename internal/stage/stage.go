// Package stage turns runs of records into chunks. It alone decides whether a record is
// applied, skipped or rejected before the database does, and so does it alike for every command.
package stage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/mapping"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

const (
	// A chunk ends at this size or time, so that records which multiply or crawl are committed as they go.
	fullSize = 1 << 20
	fullTime = 100 * time.Millisecond
	// clockEvery is how many records are staged between two looks at the clock, once it is known that they are quick.
	clockEvery = 64
)

// A Stager stages one run at a time.
type Stager struct {
	Mapper  *mapping.Mapper
	Catalog Catalog
	// Partitions returns how many a topic has.
	Partitions func(ctx context.Context, topic string) (int32, error)
	// CheckTruncate says whether a truncate on one of several must be placed among the others, and fails if it cannot be.
	CheckTruncate func(topic string, rows []relation.Row) (gated bool, err error)
	// HookOnly is set if there are no tables, so that the hook is all that applies a record.
	HookOnly bool
	// Replay is nil unless the records have been read before.
	Replay Replay
	// TransactionTopic, if set, gives each record a stamp.
	TransactionTopic string

	record record.Record
	// stamp is that of the record in hand, and table the last source table that was named.
	stamp  Stamp
	table  string
	tables chunkTables
}

// A Job is a run to stage.
type Job struct {
	kafka.Run
	// RejectThrough is the offset up to which a record that would hold its partition is rejected instead.
	RejectThrough int64
	// Ahead is set if earlier records of the partition are not staged yet. Whatever they could
	// change must then wait: the first record decides a new column's type, and writes tell whether to trust a tombstone.
	Ahead bool
}

// ErrAhead is the Err of a chunk that ends at a record which depends on those before it.
var ErrAhead = errors.New("earlier records must be staged first")

// Stage returns the chunk of the job's first records, and the rest of its run.
func (s *Stager) Stage(ctx context.Context, job Job) (chunk *Chunk, rest kafka.Run) {
	began := time.Now()
	if s.Replay != nil {
		job.Run = s.Replay.Narrow(job.Run)
	}
	chunk = &Chunk{results: make([]result, 0, job.Len()), rows: packedRows{places: make([]place, 0, job.Len())}}
	s.tables = chunkTables{
		catalog: s.Catalog, chunk: chunk, topic: job.Topic, ahead: job.Ahead, next: job.From, known: map[use]*relation.Target{},
	}
	size := 0
	for i := 0; i < job.Len() && size < fullSize && !chunk.Truncates; i++ {
		if i&(i-1) == 0 || i%clockEvery == 0 {
			if ctx.Err() != nil {
				chunk.Err = record.Retry(ctx.Err())
			}
			if chunk.Err != nil || i > 0 && time.Since(began) > fullTime {
				break
			}
		}
		job.Load(&s.record, i)
		rows, reject, err := s.decide(ctx, job.RejectThrough)
		if err != nil {
			chunk.Err = err
			break
		}
		if chunk.Truncates && i > 0 {
			chunk.Truncates = false // It gets a chunk of its own.
			break
		}
		size = chunk.add(rows, reject, s.record.Offset, s.HookOnly, size)
		if value, takes := s.Mapper.Kept(); value != nil && reject == nil {
			size = chunk.keep(value, takes)
		}
		s.tables.next = s.record.Offset + 1
		if s.TransactionTopic != "" {
			chunk.Stamps = append(slices.Grow(chunk.Stamps, job.Len()-i), s.stamp)
		}
	}
	chunk.Run, rest = job.Cut(len(chunk.results))
	chunk.Took, s.record, s.tables = time.Since(began), record.Record{}, chunkTables{}
	return chunk, rest
}

// decide returns the rows of the record in hand, its rejection, or what stops its partition.
func (s *Stager) decide(ctx context.Context, rejectThrough int64) ([]relation.Row, *record.Reject, error) {
	rec := &s.record
	if s.Replay != nil && !s.Replay.Recall(rec) {
		return nil, nil, s.stampOmitted(ctx)
	}
	rows, err := s.mapRecord(ctx)
	if err == nil && s.TransactionTopic == "" &&
		slices.ContainsFunc(rows, func(row relation.Row) bool { return row.Op == relation.Truncate }) {
		err = s.checkTruncate(ctx, rows, rejectThrough)
	}
	if err == nil && s.Replay != nil {
		rows = s.Replay.Keep(rec, rows, s.stamp.Role == Change)
	}
	if err == nil {
		return rows, nil, nil
	}
	if reject, ok := errors.AsType[*record.Reject](err); ok {
		return nil, reject, nil
	}
	if errors.Is(err, ErrAhead) {
		return nil, nil, ErrAhead
	}
	if errors.Is(err, record.ErrPassing) || ctx.Err() != nil {
		return nil, nil, record.Retry(fmt.Errorf("record %d: %w", rec.Offset, err))
	}
	if wait, ok := errors.AsType[*hold.Error](err); ok && wait.Reason.IsWait() {
		return nil, nil, wait
	}
	cause := &hold.Error{Reason: hold.Setup, Err: err}
	if rec.Offset <= rejectThrough {
		return nil, cause.Reject(), nil
	}
	return nil, nil, cause.At(offsets.Partition{Topic: rec.Topic, Number: rec.Partition}, rec.Offset)
}

func (s *Stager) checkTruncate(ctx context.Context, rows []relation.Row, rejectThrough int64) error {
	partitions, err := s.Partitions(ctx, s.record.Topic)
	if err != nil || partitions <= 1 {
		return err
	}
	gated, err := s.CheckTruncate(s.record.Topic, rows)
	if gated && s.record.Offset <= rejectThrough {
		return errors.New("it truncates a table, and waited for other partitions")
	}
	s.tables.chunk.Truncates = gated
	return err
}

// StageOne returns the chunk of a record by itself. It has no record if it has an Err.
func (s *Stager) StageOne(ctx context.Context, rec *record.Record) *Chunk {
	chunk, _ := s.Stage(ctx, Job{Run: kafka.RunOf(*rec), RejectThrough: -1})
	return chunk
}
