package plan

import (
	"bytes"
	"slices"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/txsink/table"
)

// form is the kind of statement.
type form byte

const (
	insert form = iota
	// upsert is INSERT ... ON CONFLICT DO UPDATE, which takes its rows in order.
	upsert
	// amend is an UPDATE, in no order, and then what `missing` says for the rest.
	amend
	softDelete
	remove
	// removeOne deletes one row that has all the supplied values.
	removeOne
	truncate
	script
	// check writes nothing, and finds the first row of an amend that would break a CHECK.
	check
)

// missing is what an amend does about a key that no stored row has.
type missing byte

const (
	insertMissing missing = iota
	skipMissing
	rejectMissing
)

// A shape is a kind of row: those that one statement can write together.
type shape struct {
	*profile
	form    form
	missing missing
	pattern pattern
	// hasStates is set if each row brings its own pattern along.
	hasStates bool
	// move is set for a half of a change of key.
	move bool
	// parameters and statements, for one row and for many, are built on first use.
	parameters []int
	statements [2]*Statement
	// steps lists its steps in the plan of this generation.
	steps      []int32
	generation uint64
}

// maxShapes bounds the cache for a table whose triggers need exact column lists.
const maxShapes = 1024

func (p *profile) shape(f form, m missing, letters pattern, move bool) *shape {
	var moves byte
	if move {
		moves = 1
	}
	key := append(letters, byte(f), byte(m), moves) // letters has the room, and keeps its length.
	s := p.shapes[string(key)]
	if s == nil {
		if len(p.shapes) >= maxShapes {
			clear(p.shapes)
		}
		s = &shape{profile: p, form: f, missing: m, pattern: slices.Clone(letters), hasStates: slices.Contains(letters, masked), move: move}
		p.shapes[string(key)] = s
	}
	return s
}

// exact reports whether statements must name only the columns that a row
// writes: a trigger can fire on the list, and a view's defaults are not ours to see.
func (p *profile) exact() bool { return p.Table.Triggers || p.Table.View }

// choose returns the shape for a row of pattern own. scratch is as long as own.
func (p *profile) choose(row *relation.Row, own, scratch pattern, f facts) *shape {
	move := row.Move != ""
	switch {
	case row.Op == relation.Truncate:
		return p.shape(truncate, 0, scratch[:0], false)
	case p.Spec.Mode == table.SQL:
		for i := range own {
			own[i] = supplied
		}
		return p.shape(script, 0, own, false)
	case p.Keyless() && row.Op == relation.Delete:
		return p.shape(removeOne, 0, own, false)
	case p.Spec.Mode == table.Insert:
		return p.chooseInsert(own, scratch)
	case row.Op == relation.Write:
		return p.chooseWrite(own, scratch, f, move && f.unavailable)
	}
	for i := range own {
		if p.columns[i].key || i == p.Version && row.Op == relation.Delete {
			own[i] = supplied
		} else if row.Op == relation.Delete {
			own[i] = omitted
		}
	}
	if row.Op == relation.Delete {
		return p.shape(remove, 0, own, move)
	}
	return p.shape(softDelete, skipMissing, own, move)
}

// chooseInsert gives a table's first rows their own pattern, which COPY can
// take, and masks the rest once they differ.
func (p *profile) chooseInsert(own, scratch pattern) *shape {
	for i := range own {
		if own[i] == supplied {
			p.usual[i] = supplied
		} else if own[i] = omitted; !p.columns[i].HasDefault() && !p.Table.View {
			own[i] = p.usual[i] // Leaving it out is writing NULL.
		}
	}
	last := p.order.shape
	follows := last != nil && last.profile == p && last.form == insert
	switch {
	case follows && last.pattern.carries(own):
		return last
	case !follows || p.Table.View:
		return p.shape(insert, 0, own, false)
	}
	for i := range own {
		if scratch[i] = own[i]; p.usual[i] == supplied && p.columns[i].Default != "" {
			scratch[i] = masked
		}
	}
	return p.shape(insert, 0, scratch, false)
}

func (p *profile) chooseWrite(own, scratch pattern, f facts, move bool) *shape {
	m := insertMissing
	switch {
	case p.Spec.OnMissing == table.Skip:
		m = skipMissing
	case p.Spec.OnMissing == table.Reject, f.unavailable && !move:
		m = rejectMissing
	}
	if move {
		return p.shape(amend, m, own, true)
	}
	for i, letter := range own {
		// An identity's default cannot be spelled, so it is never masked.
		if letter == supplied || p.columns[i].Identity || letter == defaulted && p.usual[i] == omitted {
			p.usual[i] = letter
		}
	}
	complete := bytes.Equal(own, p.usual)
	if complete && m == insertMissing && p.canPropose(own, f) {
		return p.shape(upsert, m, own, false)
	}
	if complete || p.exact() {
		return p.shape(amend, m, own, false)
	}
	for i, letter := range p.usual {
		if scratch[i] = letter; letter != omitted && !p.columns[i].key && !p.columns[i].Identity {
			scratch[i] = masked
		}
	}
	return p.shape(amend, m, scratch, false)
}

// canPropose reports whether ON CONFLICT may be used. It builds and checks a
// whole new row before it looks for the stored one, which must neither fail
// where the update would not, nor use up a sequence.
func (p *profile) canPropose(own pattern, f facts) bool {
	if !p.arbiter || f.incomplete || !f.safe && p.Version >= 0 || p.aggregates && (!f.safe || p.Table.Checked) {
		return false
	}
	for i, letter := range own {
		if c := &p.columns[i]; letter == omitted && (p.Table.Checked || c.Volatile || c.Identity) {
			return false
		}
	}
	return true
}

// inOrder reports whether the statement writes its rows one after another.
func (s *shape) inOrder() bool { return s.form == insert || s.form == upsert }
