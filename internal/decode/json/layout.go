package json

import (
	"encoding/binary"
	"strings"

	"github.com/lockstep/lockstep/record"
)

// The bounds on what a Parser remembers. Other names are read and checked each time.
const (
	maxMembers, maxChoices, maxPrefix = 4096, 12, 128
	// maxMisses is how many such names it reads before it starts afresh, in case the documents have changed.
	maxMisses = 256 * maxMembers
)

// layouts remembers the objects of earlier documents as a tree, in which each
// path spells the names of one object in order. No path repeats a name, so an
// object that follows one needs no more than a comparison for each member.
type layouts struct {
	root            *member
	members, misses int
}

// A member is a name as it was written after certain others. A nil member is one that is not remembered.
type member struct {
	// words and masks are the first 16 bytes of prefix.
	words, masks [2]uint64
	// prefix is the text from the value before, or from the brace, up to this member's value.
	prefix, name string
	// next are the members that have followed it, and first those that have begun an object in its value.
	next, first choices
	// other is the next choice in the list that it belongs to.
	other *member
}

// choices lists the members that have been seen at one place.
type choices struct{ head *member }

// document returns the member that stands for the next document. It is nil the
// first time, since a Parser that reads only one would gain nothing.
func (l *layouts) document() *member {
	if l.root == nil || l.misses > maxMisses {
		*l = layouts{root: new(member)}
		return nil
	}
	return l.root
}

func (m *member) inside() *choices {
	if m == nil {
		return nil
	}
	return &m.first
}

func (m *member) after() *choices {
	if m == nil {
		return nil
	}
	return &m.next
}

// find returns the member whose prefix is in text at at, or nil.
func (c *choices) find(text string, at int) *member {
	if c == nil {
		return nil
	}
	var low, high uint64
	if at+16 <= len(text) {
		low, high = word(text, at), word(text, at+8)
	} else {
		low, high = paddedWords(text[at:])
	}
	for m := c.head; m != nil; m = m.other {
		if (low^m.words[0])&m.masks[0]|(high^m.words[1])&m.masks[1] == 0 && (len(m.prefix) <= 16 || strings.HasPrefix(text[at:], m.prefix)) {
			return m
		}
	}
	return nil
}

// paddedWords returns the first 16 bytes of text, with zeros for those that it lacks. No prefix holds a zero.
func paddedWords(text string) (low, high uint64) {
	var padded [16]byte
	copy(padded[:], text)
	return binary.LittleEndian.Uint64(padded[:]), binary.LittleEndian.Uint64(padded[8:])
}

// remember adds to c the member that comes after earlier. It returns nil if there is no room, or if the name is repeated.
func (l *layouts) remember(c *choices, prefix, name string, earlier []record.Value) *member {
	l.misses++
	if c == nil || l.members == maxMembers || len(prefix) > maxPrefix {
		return nil
	}
	last := &c.head
	for count := 1; *last != nil; count++ {
		if last = &(*last).other; count == maxChoices {
			return nil
		}
	}
	for i := range earlier {
		if earlier[i].Name == name {
			return nil
		}
	}
	// The copies keep no record in memory.
	m := &member{prefix: strings.Clone(prefix), name: strings.Clone(name)}
	m.words[0], m.words[1] = paddedWords(prefix)
	m.masks[0], m.masks[1] = paddedWords(strings.Repeat("\xff", len(prefix)))
	*last = m
	l.members++
	return m
}
