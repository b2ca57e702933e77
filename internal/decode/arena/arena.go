// Package arena lends decoders the Items of their values, so that a steady
// stream of records allocates none, and bounds what one record may take.
package arena

import (
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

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
	levels []*level
	// used is how many levels this record has opened, and left how many more values it may have.
	used, left int

	// slab is the unused end of a block of text. Text is never taken back.
	slab     []byte
	textLeft int
}

type level struct{ items []record.Value }

// Reset takes back every value, and readies a for a record of size bytes.
func (a *Arena) Reset(size int) {
	room := 0
	for _, level := range a.levels[:a.used] {
		level.items = level.items[:0]
		room += cap(level.items)
	}
	if room > keptValues {
		a.levels = nil
	}
	a.used, a.left = 0, min(MaxValues, spareValues+valuesPerByte*size)
	a.textLeft = spareText + textPerByte*size
}

// A List gathers the items of one container. Only one may be open at a depth.
type List struct {
	*level
	left  *int
	start int
}

// Open starts a container that lies within depth others.
func (a *Arena) Open(depth int) (List, error) {
	if depth >= record.MaxDepth {
		return List{}, errTooDeep
	}
	for depth >= len(a.levels) {
		a.levels = append(a.levels, new(level))
	}
	a.used = max(a.used, depth+1)
	return List{a.levels[depth], &a.left, len(a.levels[depth].items)}, nil
}

// Add appends an Absent item. The pointer is good until the next Add to l.
func (l List) Add() (*record.Value, error) {
	*l.left--
	if *l.left < 0 {
		return nil, errTooMany
	}
	n := len(l.items)
	l.items = append(l.items, record.Value{})
	return &l.items[n], nil
}

// Items returns the items added so far.
func (l List) Items() []record.Value { return l.items[l.start:len(l.items):len(l.items)] }

// TooMany rejects a record that has too many values.
func TooMany() error { return errTooMany }

// These are made once, which keeps Open and Add small enough to be inlined.
var (
	errTooDeep = record.Rejectf("too_deep",
		"values are nested more than %d deep: flatten them, or read the record as bytes", record.MaxDepth)
	errTooMany = record.Rejectf("too_many_values",
		"the record has more members and elements than its size allows (%d at most): split it, or read it as bytes", MaxValues)
)

const (
	slabSize = 2 << 10
	// A schema can make much text of few bytes, so that is bounded as values are.
	textPerByte, spareText = 32, 1 << 20
)

// Text returns an empty buffer with room for size bytes. It is never lent
// again, so a string that borrows it may be kept. Small ones share an allocation.
func (a *Arena) Text(size int) ([]byte, error) {
	a.textLeft -= size
	if a.textLeft < 0 {
		return nil, record.Rejectf("too_many_values",
			"the record decodes to more than %d times its size: split it, or read it as bytes", textPerByte)
	}
	if size > slabSize/4 {
		return make([]byte, 0, size), nil
	}
	if size > len(a.slab) {
		a.slab = make([]byte, slabSize)
	}
	text := a.slab[:0:size]
	a.slab = a.slab[size:]
	return text, nil
}

// Keep returns a copy of text that may be kept.
func (a *Arena) Keep(text []byte) (string, error) {
	kept, err := a.Text(len(text))
	if err != nil {
		return "", err
	}
	return valuetext.Borrow(append(kept, text...)), nil
}
