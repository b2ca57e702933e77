package plan

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/txsink/table"
)

// minSortedInserts keeps short runs in the records' order. They gain little, and
// where records are often refused it is the first bad one that must be found.
const minSortedInserts = 4096

// sortKey returns the columns to sort a step of so many rows by, or nil if it
// keeps the records' order. Sorted rows walk the index in order, which is faster,
// and workers then lock rows in one order, so that they do not deadlock.
func (s *shape) sortKey(rows int) []int {
	switch {
	case rows < 2 || s.exact():
		return nil
	case !s.ordered:
		return s.Key
	case s.form != insert || rows < minSortedInserts || s.Spec.OnConflict == table.Ignore:
		return nil
	}
	for i, letter := range s.pattern {
		if c := &s.columns[i]; letter != supplied && (c.Identity || c.Volatile) {
			return nil
		}
	}
	for _, unique := range s.Table.Uniques {
		if unique.Primary {
			return unique.Columns
		}
	}
	return nil
}

// A sortable is an op with the first bytes of its key, which mostly decide.
type sortable struct {
	prefix uint64
	op     int32
}

func (p *Planner) sort(step *Step, key []int) {
	keyCell := func(op int32, column int) []byte {
		cell, rest := relation.Next(p.ops[op].cells)
		for range column {
			cell, rest = relation.Next(rest)
		}
		return cell.Bytes()
	}
	rows := p.sorted[:0]
	for _, op := range step.ops {
		var prefix [8]byte
		copy(prefix[:], keyCell(op, key[0]))
		rows = append(rows, sortable{binary.BigEndian.Uint64(prefix[:]), op})
	}
	if step.shape.form == insert {
		key = nil // New rows need no order for their locks, so a rough one will do.
	}
	slices.SortFunc(rows, func(a, b sortable) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		for _, column := range key {
			if order := bytes.Compare(keyCell(a.op, column), keyCell(b.op, column)); order != 0 {
				return order
			}
		}
		return cmp.Compare(a.op, b.op)
	})
	for n := range rows {
		step.ops[n] = rows[n].op
	}
	p.sorted = rows
}
