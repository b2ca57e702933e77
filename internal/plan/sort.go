package plan

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"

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
	case rows < 2 || s.exact() || s.form == check:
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
	keyCell := func(op int32, column int) []byte { return cellAt(p.ops[op].cells, column).Bytes() }
	rows := slices.Grow(p.sorted[:0], len(step.ops))
	for _, op := range step.ops {
		rows = append(rows, sortable{prefixOf(keyCell(op, key[0])), op})
	}
	rows, p.spare = sortByPrefix(rows, slices.Grow(p.spare[:0], len(rows))[:len(rows)])
	p.sorted = rows
	for n := range rows {
		step.ops[n] = rows[n].op
	}
	if step.shape.form == insert {
		return // New rows need no order for their locks, so a rough one will do.
	}
	byKey := func(a, b int32) int {
		for _, column := range key {
			if order := bytes.Compare(keyCell(a, column), keyCell(b, column)); order != 0 {
				return order
			}
		}
		return cmp.Compare(a, b)
	}
	for start, end := 0, 1; start < len(rows); end++ {
		if end < len(rows) && rows[end].prefix == rows[start].prefix {
			continue
		}
		if end-start > 1 {
			slices.SortFunc(step.ops[start:end], byKey)
		}
		start = end
	}
}

func prefixOf(value []byte) uint64 {
	if len(value) >= 8 {
		return binary.BigEndian.Uint64(value)
	}
	var prefix uint64
	for i, b := range value {
		prefix |= uint64(b) << (56 - 8*i)
	}
	return prefix
}

// sortByPrefix is a stable radix sort, which passes over the bits that all rows share.
// It returns the one of rows and spare that has the result, and the other.
func sortByPrefix(rows, spare []sortable) (sorted, other []sortable) {
	const digitBits = 11
	const mask = 1<<digitBits - 1
	var differing uint64
	for _, row := range rows {
		differing |= row.prefix ^ rows[0].prefix
	}
	for differing != 0 {
		shift := bits.TrailingZeros64(differing)
		differing &^= mask << shift
		var places [mask + 1]int32
		for _, row := range rows {
			places[row.prefix>>shift&mask]++
		}
		var start int32
		for digit, count := range &places {
			places[digit], start = start, start+count
		}
		for _, row := range rows {
			place := &places[row.prefix>>shift&mask]
			spare[*place] = row
			*place++
		}
		rows, spare = spare, rows
	}
	return rows, spare
}
