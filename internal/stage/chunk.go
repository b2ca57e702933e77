package stage

import (
	"slices"
	"time"
	"unsafe"

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/record"
)

// Fate is what becomes of a record, unless the database refuses it.
type Fate uint8

// The fates.
const (
	Applied Fate = iota
	Skipped
	Rejected
)

// A Chunk is a run of records with their fates and their rows. It never changes, and may be cut after any record.
type Chunk struct {
	kafka.Run
	// Targets are those whose catalog entries shaped the fates: if one changes before the commit, so may they.
	Targets []*relation.Target
	// Stamps has one for each record, if there is a transaction topic.
	Stamps []Stamp
	// Findings are what its records have shown about their topic.
	Findings []string
	// Err says why the partition cannot go on past End: it is passing, or a [hold.Error].
	Err error
	// Truncates is set if its only record empties a table, and must be placed among those of other partitions.
	Truncates bool
	// Took is the time that staging took.
	Took time.Duration

	results []result
	rows    packedRows
	// rejects has the reasons of the rejected records, by offset.
	rejects map[int64]*record.Reject
	// kept has what a handler keeps for the hook, by record. It ends at the last record that has any.
	kept []any
}

// A result places a record's rows among the chunk's.
type result struct {
	first, end uint32
	// sizeBefore is the bytes of the rows before its own, and size includes these.
	sizeBefore, size uint32
	fate             Fate
}

// Fate returns that of record i.
func (c *Chunk) Fate(i int) Fate { return c.results[i].fate }

// AppendRows appends those of record i.
func (c *Chunk) AppendRows(rows []relation.Row, i int) []relation.Row {
	return c.rows.appendTo(rows, c.results[i].first, c.results[i].end)
}

// Reject returns why record i is rejected, or nil.
func (c *Chunk) Reject(i int) *record.Reject { return c.rejects[c.Offset(i)] }

// Kept returns what a handler has kept of record i for the hook, or nil.
func (c *Chunk) Kept(i int) any {
	if i >= len(c.kept) {
		return nil
	}
	return c.kept[i]
}

// Size returns the bytes that the records and their rows take in memory, until they are committed.
func (c *Chunk) Size() int {
	if len(c.results) == 0 {
		return 0
	}
	return c.Run.Size() + len(c.Stamps)*int(unsafe.Sizeof(Stamp{})) + int(c.results[len(c.results)-1].size-c.results[0].sizeBefore)
}

// Cut returns the first n records, and the rest.
func (c Chunk) Cut(n int) (first, rest *Chunk) {
	first, rest = new(c), new(c)
	first.Run, rest.Run = c.Run.Cut(n)
	first.results, rest.results = c.results[:n], c.results[n:]
	rest.kept = c.kept[min(n, len(c.kept)):]
	if c.Stamps != nil {
		first.Stamps, rest.Stamps = c.Stamps[:n], c.Stamps[n:]
	}
	first.Err, rest.Took = nil, 0
	return first, rest
}

// Within returns the part from one offset up to another.
func (c Chunk) Within(from, until int64) *Chunk {
	later, run := c.Run.Within(from, c.End), c.Run.Within(from, until)
	_, rest := c.Cut(c.Len() - later.Len())
	part, _ := rest.Cut(run.Len())
	part.Run, part.Truncates = run, c.Truncates && run.Len() > 0
	if until == c.End {
		part.Err = c.Err
	}
	return part
}

// Result returns what a chunk of one record came to: its rows, or else its Err or its rejection.
func (c *Chunk) Result() ([]relation.Row, error) {
	switch {
	case c.Err != nil:
		return nil, c.Err
	case c.Fate(0) == Rejected:
		return nil, c.Reject(0)
	}
	return c.AppendRows(nil, 0), nil
}

// writerBytes is about what planning and sending a row takes. Left uncounted, it would fill the room
// that the heap needs between collections, and the collector would never rest.
const writerBytes = 192

// add appends a record's result to a chunk whose rows have size bytes, and returns their new size.
func (c *Chunk) add(rows []relation.Row, reject *record.Reject, offset int64, hookOnly bool, size int) int {
	r := result{first: uint32(len(c.rows.places)), end: uint32(len(c.rows.places) + len(rows)), sizeBefore: uint32(size)}
	size += int(unsafe.Sizeof(r))
	switch {
	case reject != nil:
		if c.rejects == nil {
			c.rejects = map[int64]*record.Reject{}
		}
		r.fate, c.rejects[offset], size = Rejected, reject, size+len(reject.Detail)
	case len(rows) == 0 && !hookOnly:
		r.fate = Skipped
	}
	for i := range rows {
		c.rows.add(&rows[i])
		size += len(rows[i].Cells) + int(unsafe.Sizeof(place{})) + writerBytes
	}
	r.size = uint32(size)
	c.results = append(c.results, r)
	return size
}

// keep gives the last record a value of about size bytes, and returns the new size of the rows.
func (c *Chunk) keep(value any, size int) int {
	last := len(c.results) - 1
	if c.kept == nil {
		c.kept = make([]any, 0, cap(c.results))
	}
	c.kept = append(slices.Grow(c.kept, last-len(c.kept))[:last], value)
	c.results[last].size += uint32(size)
	return int(c.results[last].size)
}
