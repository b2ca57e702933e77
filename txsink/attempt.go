package txsink

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/record"
)

// An attempt is the part of a batch that one transaction tries to commit.
type attempt struct {
	// start and end bound its entries.
	start, end int
	// spans are those that move, each with its step.
	spans   []*span
	targets []*relation.Target
	// letters become dead letters. reread may have one from an earlier reading.
	letters, reread []*entry
	// approve, if set, runs before the writes, and can forbid them.
	approve func(context.Context, pgx.Tx) error
	// rows, if set, are written in place of the records' own, and meet no hook.
	rows []relation.Row
}

// commit writes the entries in [start, end) with their offsets and dead
// letters. An attempt that ends the batch also takes each span to its end.
func (w *Writer) commit(ctx context.Context, start, end int) error {
	a := w.tally(start, end)
	if len(a.spans) == 0 {
		return nil
	}
	steps := list.Map(a.spans, func(s *span) offsetstore.Step { return s.step })
	err := w.transact(ctx, a,
		func(statements *pgx.Batch) { w.Store.Advance(statements, w.Owner, steps) },
		func(ctx context.Context, tx pgx.Tx) error {
			if err := w.storeLetters(ctx, tx, a); err != nil {
				return w.holdLetters(err, a)
			}
			return w.verify()
		})
	if err != nil {
		return err
	}
	for _, s := range a.spans {
		cursor, step := &s.cursor, s.step
		cursor.Offset, cursor.LeaderEpoch, cursor.Counts = step.To, step.LeaderEpoch, cursor.Plus(step.Counts)
		cursor.tolerance, cursor.HoldReason, cursor.HoldDetail = s.tolerance, "", ""
		if !step.RecordTime.IsZero() {
			cursor.RecordTime = &step.RecordTime
		}
	}
	for _, e := range a.letters {
		w.report.Rejects = append(w.report.Rejects, e.reject().Code)
	}
	return nil
}

// tally works out what an attempt does to each partition, and stops a partition
// at the first bad record that the policy will not let pass.
func (w *Writer) tally(start, end int) *attempt {
	a := &attempt{start: start, end: end}
	now := time.Now()
	for _, s := range w.spans {
		s.step, s.last = offsetstore.Step{Partition: s.cursor.Partition, From: s.cursor.Offset, To: s.cursor.Offset}, nil
		s.tolerance = s.cursor.tolerance
		s.tolerance.roll(&w.Policy, now)
	}
	for i := start; i < end; i++ {
		e := &w.entries[i]
		e.reconsider()
		s := e.span
		switch {
		case e.dropped():
			continue
		case e.fate == stage.Applied:
			s.step.Applied++
			s.tolerance.noteGood()
		case e.fate == stage.Skipped:
			s.step.Skipped++
		default:
			if cause := s.tolerance.admit(&w.Policy, e, now); cause != nil {
				s.cursor.tolerance.wait = s.tolerance.wait
				s.stopAt(e.offset, cause)
				continue
			}
			s.step.Rejected++
			a.letters = append(a.letters, e)
		}
		if e.offset <= s.cursor.LastDeadLetter {
			a.reread = append(a.reread, e)
		}
		s.last = e
	}
	for _, s := range w.spans {
		if e := s.last; e != nil {
			s.step.To, s.step.LeaderEpoch, s.step.RecordTime = e.offset+1, e.chunk.Epoch(int(e.index)), e.chunk.Timestamp(int(e.index))
		}
		if _, held := errors.AsType[*hold.Error](s.err); end == len(w.entries) && s.step.To < s.end && !held {
			s.step.To, s.step.LeaderEpoch = s.end, s.endEpoch
		}
		if s.step.To > s.cursor.Offset {
			a.spans, a.targets = append(a.spans, s), union(a.targets, s.targets)
		}
	}
	return a
}

// holdLetters stops the partitions whose dead letters cannot be stored.
func (w *Writer) holdLetters(err error, a *attempt) error {
	if pg.Passing(err) || errors.Is(err, record.ErrPassing) {
		return err
	}
	cause := hold.Errorf(hold.Database, "storing a dead letter in kafka_dead_letters: %w", databaseHold(err, nil))
	for _, e := range slices.Concat(a.letters, a.reread) {
		e.span.stopAt(e.offset, cause)
	}
	return errSpansStopped
}

// maxReason bounds a dead letter's reason, in which Postgres may quote a whole row.
const maxReason = 4000

var letterColumns = []string{
	"consumer_group", "topic", "partition", "offset", "topic_id", "leader_epoch", "key", "value", "headers", "timestamp", "code", "reason",
	"redacted", "needs_kafka", "key_digest",
}

// storeLetters writes the attempt's dead letters, in place of any that its records
// got when they were read before.
func (w *Writer) storeLetters(ctx context.Context, tx pgx.Tx, a *attempt) (err error) {
	if reread := a.reread; len(reread) > 0 {
		_, err := tx.Exec(ctx, w.Store.SQL(`
			DELETE FROM {schema}.kafka_dead_letters WHERE consumer_group = $1 AND (topic, topic_id, partition, leader_epoch, "offset") IN
				(SELECT unnest($2::text[]), unnest($3::text[]), unnest($4::int[]), unnest($5::int[]), unnest($6::bigint[]))`),
			w.Store.Group,
			list.Map(reread, func(e *entry) string { return e.chunk.Topic }),
			list.Map(reread, func(e *entry) string { return e.span.cursor.TopicID }),
			list.Map(reread, func(e *entry) int32 { return e.chunk.Number }),
			list.Map(reread, func(e *entry) int32 { return e.chunk.Epoch(int(e.index)) }),
			list.Map(reread, func(e *entry) int64 { return e.offset }))
		if err != nil {
			return err
		}
	}
	if len(a.letters) == 0 {
		return nil
	}
	rows := make([][]any, len(a.letters))
	for i, e := range a.letters {
		if rows[i], err = w.letterRow(ctx, tx, e); err != nil {
			return err
		}
	}
	_, err = tx.CopyFrom(ctx, w.Store.Table("kafka_dead_letters"), letterColumns, pgx.CopyFromRows(rows))
	return err
}

// letterRow returns the values of letterColumns for a rejected record.
func (w *Writer) letterRow(ctx context.Context, tx pgx.Tx, e *entry) (_ []any, err error) {
	rec, reason := e.record(), e.reject().Detail
	stored := &rejects.Redaction{Key: rec.Key, Value: rec.Value, Headers: rec.Headers}
	if w.Redact != nil {
		if stored, err = w.Redact(ctx, &rec, e.span.targets); err != nil {
			return nil, err
		}
		reason = rejects.RedactedReason(e.reject(), e.partition(), e.offset)
	}
	var keyDigest []byte
	if !bytes.Equal(stored.Key, rec.Key) {
		digest := sha256.Sum256(append(binary.BigEndian.AppendUint64(nil, uint64(rec.Offset)), rec.Key...))
		keyDigest = digest[:]
	}
	headers := make([][]byte, 0, 2*len(stored.Headers))
	for _, header := range stored.Headers {
		headers = append(headers, []byte(header.Key), header.Value)
	}
	return []any{
		w.Store.Group, rec.Topic, rec.Partition, rec.Offset, e.span.cursor.TopicID, rec.LeaderEpoch,
		stored.Key, stored.Value, headers, offsetstore.Timestamp(rec.Timestamp),
		pg.Storable(tx, shortened(e.reject().Code)), pg.Storable(tx, shortened(reason)),
		stored.Kept, stored.NeedsKafka, keyDigest,
	}, nil
}

func shortened(text string) string {
	if len(text) > maxReason {
		return text[:maxReason] + "..."
	}
	return text
}
