package json

import (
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

// guess returns the first member whose prefix agrees with two words, as far as they go.
func (c *choices) guess(low, high uint64) (m *member) {
	if c != nil {
		for m = c.head; m != nil && (low^m.words[0])&m.masks[0]|(high^m.words[1])&m.masks[1] != 0; {
			m = m.other
		}
	}
	return m
}

// find returns the member with whose prefix text begins, among m and the choices after it.
func (m *member) find(text string) *member {
	for m != nil && !strings.HasPrefix(text, m.prefix) {
		m = m.other
	}
	return m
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
	for i := range min(len(prefix), 16) {
		m.words[i/8] |= uint64(prefix[i]) << (i % 8 * 8)
		m.masks[i/8] |= 0xff << (i % 8 * 8)
	}
	*last = m
	l.members++
	return m
}
