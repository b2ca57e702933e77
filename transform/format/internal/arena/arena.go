// Package arena lends decoders the Items of their values, so that a steady
// stream of records allocates none, and bounds what one record may take.
package arena

import "github.com/lockstep/lockstep/record"

const (
	// MaxValues bounds the members and elements of one record, in all.
	MaxValues = 1 << 20
	// Binary formats spend no bytes on some values, so a record may hold a few
	// for each of its bytes, and some besides.
	valuesPerByte, spareValues = 16, 1 << 16
	// keptValues is the most that stays allocated after an outsize record.
	keptValues = 1 << 15
)

// An Arena holds the values of one record. The zero Arena is ready for Reset.
//
// It has one slice for each depth. A container's items are therefore adjacent
// whatever is nested in them, and stay in place while that is decoded.
type Arena struct {
	levels   [][]record.Value
	capacity int
	left     int

	// slab is the unused end of a block of text. Text is never taken back.
	slab     []byte
	textLeft int
}

// Allowance is how many values a record of size bytes may hold.
func Allowance(size int) int { return min(MaxValues, spareValues+valuesPerByte*size) }

// Reset takes back every value, and readies a for a record of size bytes.
func (a *Arena) Reset(size int) {
	if a.capacity > keptValues {
		*a = Arena{}
	}
	for depth := range a.levels {
		a.levels[depth] = a.levels[depth][:0]
	}
	a.left = Allowance(size)
	a.textLeft = spareText + textPerByte*size
}

// A List gathers the items of one container. Only one may be open at a depth.
type List struct {
	arena        *Arena
	depth, start int
}

// Open starts a container that lies within depth others.
func (a *Arena) Open(depth int) (List, error) {
	if depth >= record.MaxDepth {
		return List{}, record.Rejectf("too_deep", "values are nested more than %d deep: flatten them, or read the record as bytes", record.MaxDepth)
	}
	for depth >= len(a.levels) {
		a.levels = append(a.levels, nil)
	}
	return List{a, depth, len(a.levels[depth])}, nil
}

// Add appends an Absent item. The pointer is good until the next Add to l.
func (l List) Add() (*record.Value, error) {
	a := l.arena
	level := &a.levels[l.depth]
	n := len(*level)
	if a.left--; a.left < 0 {
		return nil, TooMany()
	}
	if n == cap(*level) {
		*level = append(make([]record.Value, 0, max(4, 2*n)), *level...)
		a.capacity += cap(*level) - n
	}
	*level = (*level)[:n+1]
	item := &(*level)[n]
	*item = record.Value{}
	return item, nil
}

// Items returns the items added so far.
func (l List) Items() []record.Value {
	level := l.arena.levels[l.depth]
	return level[l.start:len(level):len(level)]
}

// TooMany rejects a record that has too many values.
func TooMany() error {
	return record.Rejectf("too_many_values", "the record has more members and elements than its size allows (%d at most): split it, or read it as bytes", MaxValues)
}
