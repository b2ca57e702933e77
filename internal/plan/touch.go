package plan

import (
	"math/bits"
	"slices"
)

// A touch is how the plan last used one row of one table.
type touch struct {
	// identity is the row's hash, made odd. It is 0 in a free slot.
	identity uint64
	// op wrote it, or is none. next is the first step after its readers.
	op, next int32
}

// touches is a hash table in which one search finds or adds a row, and gives
// its place to change. A map would take three for that.
type touches struct {
	slots, moving []touch
	used          int
}

const minSlots = 64

// reset empties the table, and leaves room for as many rows as it had.
func (t *touches) reset() {
	clear(t.slots)
	t.slots, t.used = t.slots[:min(len(t.slots), slotsFor(t.used))], 0
}

func slotsFor(rows int) int { return max(minSlots, 1<<bits.Len(uint(2*rows))) }

// reserve makes room for more rows. Until the next call no touch moves.
func (t *touches) reserve(more int) {
	if 2*(t.used+more) <= len(t.slots) {
		return
	}
	t.moving = append(t.moving[:0], t.slots...)
	clear(t.slots)
	size := slotsFor(t.used + more)
	t.slots, t.used = slices.Grow(t.slots[:0], size)[:size], 0
	for _, row := range t.moving {
		if row.identity != 0 {
			*t.of(row.identity) = row
		}
	}
}

func (t *touches) of(identity uint64) *touch {
	identity |= 1
	for i := identity >> 1; ; i++ {
		slot := &t.slots[i&uint64(len(t.slots)-1)]
		if slot.identity == 0 {
			*slot = touch{identity: identity, op: none}
			t.used++
		}
		if slot.identity == identity {
			return slot
		}
	}
}
