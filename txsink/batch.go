package txsink

import (
	"context"
	"errors"
	"slices"
	"time"
	"unsafe"

	"github.com/lockstep/lockstep/internal/catalog"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// A Cursor is one claim on a partition. While a batch that has a span of it is
// unwritten, it belongs to the writer.
type Cursor struct {
	// Claim is the partition's row, kept up to date by each commit.
	offsets.Claim
	Tolerance
	// stopped is set once a span fell short, so that those behind it are not tried.
	stopped bool
}

// NewCursor returns a cursor at a claim. tolerance is that of the partition's
// last cursor, or the zero one.
func NewCursor(claim offsets.Claim, tolerance Tolerance) *Cursor {
	tolerance.flooded = claim.HoldReason == string(Flood)
	return &Cursor{Claim: claim, Tolerance: tolerance}
}

// A Span is a batch's unbroken run of offsets in one partition.
type Span struct {
	Cursor *Cursor
	batch  *Batch
	// From is the first offset not yet committed, and End the one after the span.
	From, End int64
	endEpoch  int32
	// Err, after a write, says why the span fell short of End, or the reader stopped there.
	Err error
	// Oldest is the timestamp of the first record.
	Oldest time.Time
	// targets are those whose catalog entries shaped the records' fates.
	targets []*relation.Target
	// findings are what its records have shown about their topic.
	findings []string
	// step is scratch for one transaction.
	step offsets.Step
}

// Extend ends the span at next, past offsets that hold no record.
func (s *Span) Extend(next int64, leaderEpoch int32) { s.End, s.endEpoch = next, leaderEpoch }

// Drop gives up the span's records, unwritten.
func (s *Span) Drop() { s.stopAt(s.From, ErrDropped) }

// ErrDropped is the Err of a span that was given up.
var ErrDropped = errors.New("the partition was given up")

// stopAt cuts the span short of offset.
func (s *Span) stopAt(offset int64, err error) {
	if offset <= s.End {
		s.End, s.endEpoch, s.Err = offset, offsets.NoEpoch, err
	}
}

type fate uint8

const (
	// pending records have rows to write or a hook to meet, so can still fail.
	pending fate = iota
	// duplicate is a record that on_conflict skips.
	duplicate
	rejected
)

// An entry is a record of a batch.
type entry struct {
	span   *Span
	Offset int64
	// millis is the timestamp, as Kafka has it.
	millis int64
	place
	LeaderEpoch int32
	keyless     bool
	fate        fate
	// late is set on a rejection that a row from another partition could undo.
	late   bool
	reject *record.Reject
	// constraint names the one that it broke, if any.
	constraint string
}

// cause is why the entry was rejected, without anything of its record.
func (e *entry) cause() string {
	switch {
	case e.constraint != "":
		return e.reject.Code + " of " + table.Quote(e.constraint)
	case e.reject.Place != "":
		return e.reject.Code + " in " + e.reject.Place
	}
	return e.reject.Code
}

// dropped reports whether the entry's span has stopped before it.
func (e *entry) dropped() bool { return e.Offset >= e.span.End }

// isHeld reports whether the entry's partition has committed nothing since it was held.
func (e *entry) isHeld() bool { return e.span.Cursor.HoldReason != "" }

func (e *entry) partition() offsets.Partition { return e.span.Cursor.Partition }

func (e *entry) timestamp() time.Time {
	if t := time.UnixMilli(e.millis); !t.IsZero() {
		return t
	}
	return time.Time{}
}

// A Batch holds records, in the order in which they were read, with their rows.
// Its memory is reused after Reset.
type Batch struct {
	Spans   []*Span
	entries []entry
	packed  packing
	size    int
	// findings has, by topic, the stored ones that were read while it filled.
	findings map[string][]string
}

// Open starts the batch's span of a partition, at the next offset that was read.
func (b *Batch) Open(cursor *Cursor, from int64) *Span {
	span := &Span{Cursor: cursor, batch: b, From: from, End: from, endEpoch: offsets.NoEpoch}
	b.Spans = append(b.Spans, span)
	return span
}

// Add appends a copy of a record of the span's partition, with its rows or its
// rejection. A record with neither is skipped.
func (b *Batch) Add(span *Span, rec *record.Record, rows []relation.Row, reject *record.Reject) {
	at, size := b.packed.pack(rec, rows)
	e := entry{
		span: span, Offset: rec.Offset, millis: rec.Timestamp.UnixMilli(), place: at,
		LeaderEpoch: rec.LeaderEpoch, keyless: rec.Key == nil, reject: reject,
	}
	if reject != nil {
		e.fate = rejected
	}
	b.entries, b.size = append(b.entries, e), b.size+int(unsafe.Sizeof(e))+size
	if span.Oldest.IsZero() {
		span.Oldest = rec.Timestamp
	}
	span.Extend(rec.Offset+1, rec.LeaderEpoch)
}

// record returns an entry's record as it came, in memory of its own.
func (b *Batch) record(e *entry) record.Record {
	rec := record.Record{
		Topic: e.partition().Topic, Partition: e.partition().Number, Offset: e.Offset, LeaderEpoch: e.LeaderEpoch, Timestamp: e.timestamp(),
	}
	rec.Key, rec.Value, rec.Headers = b.packed.contents(e.place)
	return rec
}

// Len returns the number of records.
func (b *Batch) Len() int { return len(b.entries) }

// Size returns the bytes that the records and their rows take in memory.
func (b *Batch) Size() int { return b.size }

// Reset empties the batch.
func (b *Batch) Reset() {
	clear(b.entries)
	clear(b.findings)
	b.packed.reset()
	b.Spans, b.entries, b.size = nil, b.entries[:0], 0
}

// Tables hands a mapper its targets, and notes them in the span of the record
// being mapped: if one changes before the commit, so may that record's fate.
type Tables struct {
	*catalog.Catalog
	Span *Span
	// noted has the findings of every span so far.
	noted map[finding]bool
}

// FollowsGap reports whether the span has no record just before offset.
func (t *Tables) FollowsGap(offset int64) bool { return offset > t.Span.End }

// Target is the catalog's.
func (t *Tables) Target(ctx context.Context, entry int, name table.Name) (*relation.Target, error) {
	return t.note(t.Catalog.Target(ctx, entry, name))
}

// Create is the catalog's.
func (t *Tables) Create(ctx context.Context, entry int, name table.Name, columns []relation.Definition, key []string) (*relation.Target, error) {
	return t.note(t.Catalog.Create(ctx, entry, name, columns, key))
}

// AddColumns is the catalog's.
func (t *Tables) AddColumns(ctx context.Context, entry int, name table.Name, columns []relation.Definition) (*relation.Target, error) {
	return t.note(t.Catalog.AddColumns(ctx, entry, name, columns))
}

func (t *Tables) note(target *relation.Target, err error) (*relation.Target, error) {
	if err == nil && !slices.Contains(t.Span.targets, target) {
		t.Span.targets = append(t.Span.targets, target)
	}
	return target, err
}
