package txsink

import (
	"context"
	"errors"
	"slices"
	"time"
	"unsafe"

	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/catalog"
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
	// From is the first offset not yet committed, and End the one after the span.
	From, End int64
	endEpoch  int32
	// Err, after a write, says why the span fell short of End, or the reader stopped there.
	Err error
	// Oldest is the timestamp of the first record.
	Oldest time.Time
	// targets are those whose catalog entries shaped the records' fates.
	targets []*table.Target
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

type entry struct {
	record.Record
	span *Span
	// rows indexes the batch's.
	firstRow, endRow int32
	fate             fate
	// late is set on a rejection that a row from another partition could undo.
	late   bool
	reject *record.Reject
}

// dropped reports whether the entry's span has stopped before it.
func (e *entry) dropped() bool { return e.Offset >= e.span.End }

const chunkSize = 256 << 10

// A Batch holds records, in the order in which they were read, with their rows.
// Its memory is reused after Reset.
type Batch struct {
	Spans   []*Span
	entries []entry
	rows    []table.Row
	// chunks hold the rows' cells; the first `filled` are full.
	chunks [][]byte
	filled int
	size   int
}

// Open starts the batch's span of a partition, at the next offset that was read.
func (b *Batch) Open(cursor *Cursor, from int64) *Span {
	span := &Span{Cursor: cursor, From: from, End: from, endEpoch: offsets.NoEpoch}
	b.Spans = append(b.Spans, span)
	return span
}

// Add appends a record with a copy of its rows, or with its rejection. A record
// with neither is skipped.
func (b *Batch) Add(span *Span, rec *record.Record, rows []table.Row, reject *record.Reject) {
	e := entry{Record: *rec, span: span, firstRow: int32(len(b.rows)), reject: reject}
	b.size += int(unsafe.Sizeof(e)) + len(rec.Key) + len(rec.Value)
	for _, header := range rec.Headers {
		b.size += int(unsafe.Sizeof(header)) + len(header.Key) + len(header.Value)
	}
	if reject != nil {
		e.fate = rejected
	}
	for _, row := range rows {
		row.Cells = b.keep(row.Cells)
		b.rows = append(b.rows, row)
		b.size += int(unsafe.Sizeof(row)) + len(row.Cells)
	}
	e.endRow = int32(len(b.rows))
	b.entries = append(b.entries, e)
	if span.Oldest.IsZero() {
		span.Oldest = rec.Timestamp
	}
	span.Extend(rec.Offset+1, rec.LeaderEpoch)
}

func (b *Batch) keep(cells []byte) []byte {
	if len(cells) > chunkSize/8 {
		return slices.Clone(cells)
	}
	if b.filled < len(b.chunks) && len(b.chunks[b.filled])+len(cells) > chunkSize {
		b.filled++
	}
	if b.filled == len(b.chunks) {
		b.chunks = append(b.chunks, make([]byte, 0, chunkSize))
	}
	chunk := append(b.chunks[b.filled], cells...)
	b.chunks[b.filled] = chunk
	return chunk[len(chunk)-len(cells):]
}

// Len returns the number of records.
func (b *Batch) Len() int { return len(b.entries) }

// Size returns the bytes that the records and their rows take in memory.
func (b *Batch) Size() int { return b.size }

// Reset empties the batch.
func (b *Batch) Reset() {
	clear(b.entries)
	clear(b.rows)
	for i := range b.chunks {
		b.chunks[i] = b.chunks[i][:0]
	}
	*b = Batch{entries: b.entries[:0], rows: b.rows[:0], chunks: b.chunks}
}

func (b *Batch) rowsOf(e *entry) []table.Row { return b.rows[e.firstRow:e.endRow] }

// Tables hands a mapper its targets, and notes them in the span of the record
// being mapped: if one changes before the commit, so may that record's fate.
type Tables struct {
	*catalog.Catalog
	Span *Span
}

// Target is the catalog's.
func (t *Tables) Target(ctx context.Context, entry int, name table.Name) (*table.Target, error) {
	return t.note(t.Catalog.Target(ctx, entry, name))
}

// Create is the catalog's.
func (t *Tables) Create(ctx context.Context, entry int, name table.Name, columns []table.Definition, key []string) (*table.Target, error) {
	return t.note(t.Catalog.Create(ctx, entry, name, columns, key))
}

// AddColumns is the catalog's.
func (t *Tables) AddColumns(ctx context.Context, entry int, name table.Name, columns []table.Definition) (*table.Target, error) {
	return t.note(t.Catalog.AddColumns(ctx, entry, name, columns))
}

func (t *Tables) note(target *table.Target, err error) (*table.Target, error) {
	if err == nil && !slices.Contains(t.Span.targets, target) {
		t.Span.targets = append(t.Span.targets, target)
	}
	return target, err
}
