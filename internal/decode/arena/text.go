package arena

import (
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

const (
	slabSize = 2 << 10
	// A schema can make much text of few bytes, so that is bounded as values are.
	textPerByte, spareText = 32, 1 << 20
)

// Text returns an empty buffer with room for size bytes. It is never lent
// again, so a string that borrows it may be kept. Small ones share an allocation.
func (a *Arena) Text(size int) ([]byte, error) {
	if a.textLeft -= size; a.textLeft < 0 {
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
