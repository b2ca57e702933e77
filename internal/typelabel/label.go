// Package typelabel numbers the names that schemas give to the types of values.
package typelabel

import (
	"strings"
	"sync"
)

// A Label tells what a schema calls a decoded value. It is a number, so that it
// fits in the padding of a record.Value. The zero Label tells nothing.
type Label uint32

// A Branch is what a [Label] stands for.
type Branch struct {
	// Name is the full name of the value's type, such as shop.Opened or long. It is
	// empty for a member of a oneof that is not set.
	Name string
	// Oneof names the Protobuf oneof of which the value is a member, if any.
	Oneof string
}

var labels = struct {
	sync.RWMutex
	branches []Branch
	numbers  map[Branch]Label
}{branches: []Branch{{}}, numbers: map[Branch]Label{{}: 0}}

// Label returns the label for b, which is kept for good. So b comes from a
// schema, never from a record.
func (b Branch) Label() Label {
	labels.Lock()
	defer labels.Unlock()
	label, known := labels.numbers[b]
	if !known {
		label = Label(len(labels.branches))
		labels.branches, labels.numbers[b] = append(labels.branches, b), label
	}
	return label
}

// Branch undoes [Branch.Label].
func (l Label) Branch() Branch {
	labels.RLock()
	defer labels.RUnlock()
	return labels.branches[l]
}

// MarshalBinary writes the branch, since the number holds in this process alone.
func (l Label) MarshalBinary() ([]byte, error) {
	b := l.Branch()
	return []byte(b.Oneof + "\x00" + b.Name), nil
}

// UnmarshalBinary undoes [Label.MarshalBinary].
func (l *Label) UnmarshalBinary(data []byte) error {
	oneof, name, _ := strings.Cut(string(data), "\x00")
	*l = Branch{Name: name, Oneof: oneof}.Label()
	return nil
}
