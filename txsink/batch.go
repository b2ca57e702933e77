package txsink

import (
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/internal/gate"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// A Cursor is one claim on a partition: its row as last committed, and its recent history of bad records.
type Cursor struct {
	offsetstore.Claim
	tolerance tolerance
}

// At returns the cursor of a new claim on the same partition.
func (c Cursor) At(row offsetstore.Claim) Cursor {
	c.Claim, c.tolerance.flooded = row, row.HoldReason == string(hold.MaxBad)
	return c
}

// A Batch is chunks in the order in which they were read. Those of a partition follow each other from its cursor on.
type Batch struct {
	Chunks  []*stage.Chunk
	Cursors map[offsets.Partition]Cursor
	// Waits says whether a record that lacks its parent stops its partition at that gate. If it is nil, none does.
	Waits func(offsets.Partition, *gate.Gate) bool
	// Rewinds are for a batch of one truncate: with it, the partitions that are past these marks go back to them.
	Rewinds []gate.Mark
}

// Len returns the number of records.
func (b Batch) Len() (records int) {
	for _, chunk := range b.Chunks {
		records += chunk.Len()
	}
	return records
}

// An Outcome is how far a partition of a batch got.
type Outcome struct {
	Cursor Cursor
	// Err is nil if all of its chunks are committed, or the gate that it stands at. Otherwise it must be claimed and read again.
	Err error
}

// A span is the writer's state of one partition of a batch.
type span struct {
	// cursor is at the first offset not yet committed, and end after the last that is to be.
	cursor   Cursor
	end      int64
	endEpoch int32
	// err says why nothing is to be committed past end.
	err error
	// targets and findings are those of its chunks.
	targets  []*relation.Target
	findings []string
	// undoubted is set once one of its entries that seemed to lack its parent has been written.
	undoubted bool
	// last is its last entry in the attempt in hand. step and tolerance are what that makes of the cursor.
	last      *entry
	step      offsetstore.Step
	tolerance tolerance
}

// stopAt cuts the span short of offset.
func (s *span) stopAt(offset int64, err error) {
	if offset <= s.end {
		s.end, s.endEpoch, s.err = offset, offsets.NoEpoch, err
	}
}

// A source is where some entries come from.
type source struct {
	span  *span
	chunk *stage.Chunk
}

// An entry is the writer's state of one record.
type entry struct {
	*source
	offset int64
	index  int32
	fate   stage.Fate
	// settled is set once nothing more is to be tried for the record: it is rejected, or a repeat.
	settled bool
	// coming is set if its parent is among the later entries of another partition.
	coming bool
	// refusal is why the database rejected it, if it did.
	refusal *refusal
	// original is the entry of the same batch that it is skipped as a repeat of, if any.
	original *entry
}

// load readies the writer for a batch.
func (w *Writer) load(batch Batch) {
	w.spans, w.entries, w.report = w.spans[:0], slices.Grow(w.entries[:0], batch.Len()), Report{}
	w.batch, w.doubts = batch, nil
	spans := make(map[offsets.Partition]*span, len(batch.Cursors))
	for _, chunk := range batch.Chunks {
		s := spans[chunk.Partition]
		if s == nil {
			s = &span{cursor: batch.Cursors[chunk.Partition], end: batch.Cursors[chunk.Partition].Offset}
			spans[chunk.Partition], w.spans = s, append(w.spans, s)
		}
		if s.err == nil && chunk.From != s.end {
			s.err = fmt.Errorf("a fault in Lockstep: records from offset %d on came after those up to %d; please report it", chunk.From, s.end)
		}
		if s.err != nil {
			continue
		}
		s.end, s.endEpoch, s.err = chunk.End, chunk.EndEpoch, chunk.Err
		s.targets, s.findings = union(s.targets, chunk.Targets), union(s.findings, chunk.Findings)
		from := &source{s, chunk}
		for i := range chunk.Len() {
			fate := chunk.Fate(i)
			w.entries = append(w.entries, entry{source: from, offset: chunk.Offset(i), index: int32(i), fate: fate, settled: fate == stage.Rejected})
		}
	}
}

// unload lets go of the batch's memory.
func (w *Writer) unload() {
	clear(w.entries)
	clear(w.spans)
	w.batch = Batch{}
	w.planner.End()
}

func union[T comparable](set, more []T) []T {
	for _, item := range more {
		if !slices.Contains(set, item) {
			set = append(set, item)
		}
	}
	return set
}

func (e *entry) rows() []relation.Row { return e.chunk.AppendRows(nil, int(e.index)) }

func (e *entry) record() record.Record { return e.chunk.Record(int(e.index)) }

func (e *entry) partition() offsets.Partition { return e.chunk.Partition }

// reject returns why a rejected entry is.
func (e *entry) reject() *record.Reject {
	if e.refusal != nil {
		return e.refusal.reject
	}
	return e.chunk.Reject(int(e.index))
}

// cause is why the entry was rejected, without anything of its record.
func (e *entry) cause() string {
	if reject := e.reject(); reject.Place != "" {
		return reject.Code + " in " + reject.Place
	}
	return e.reject().Code
}

// dropped reports whether the entry's span has stopped before it.
func (e *entry) dropped() bool { return e.offset >= e.span.end }

// isHeld reports whether the entry's partition has committed nothing since it was held.
func (e *entry) isHeld() bool { return e.span.cursor.HoldReason != "" }
