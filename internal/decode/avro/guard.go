package avro

import (
	"encoding/binary"
	"slices"

	"github.com/lockstep/lockstep/internal/decode/arena"
	"github.com/lockstep/lockstep/record"
)

// A guard steps over a datum, allocating nothing, to see that its counts are true.
//
// The library allocates for an array's count at once, if the rest of the datum
// could hold that many. Arrays within arrays can each claim the same rest, so
// that a megabyte would take gigabytes.
type guard struct {
	rest   []byte
	values int
}

func checkCounts(root *node, data []byte) error {
	g := guard{rest: data, values: arena.Allowance(len(data))}
	switch {
	case g.skip(root, 0):
		return nil
	case g.values < 0:
		return arena.TooMany()
	}
	return record.Rejectf(code, "the datum is cut short, malformed or nested too deep near byte %d: %s", len(data)-len(g.rest), remedy)
}

func (g *guard) skip(n *node, depth int) (ok bool) {
	if g.values--; g.values < 0 || depth > record.MaxDepth {
		return false
	}
	switch {
	case n.kind == recordKind:
		return !slices.ContainsFunc(n.children, func(field *node) bool { return !g.skip(field, depth+1) })
	case n.kind == arrayKind, n.kind == mapKind:
		return g.blocks(n, depth)
	case n.size != variable:
		return g.advance(int64(n.size))
	}
	number, ok := g.long()
	switch {
	case !ok, n.kind == intKind, n.isEnum:
		return ok
	case n.kind == unionKind:
		g.values++
		return number >= 0 && number < int64(len(n.children)) && g.skip(n.children[number], depth)
	}
	return g.advance(number)
}

func (g *guard) blocks(n *node, depth int) bool {
	for {
		count, ok := g.long()
		if ok && count < 0 {
			// The block's size follows, which may lie as well.
			count = -count
			_, ok = g.long()
		}
		if !ok || count <= 0 {
			return ok && count == 0
		}
		for range count {
			if n.kind == mapKind {
				if size, ok := g.long(); !ok || !g.advance(size) {
					return false
				}
			}
			if !g.skip(n.children[0], depth+1) {
				return false
			}
		}
	}
}

func (g *guard) long() (number int64, ok bool) {
	number, size := binary.Varint(g.rest)
	return number, size > 0 && g.advance(int64(size))
}

func (g *guard) advance(size int64) bool {
	if size < 0 || size > int64(len(g.rest)) {
		return false
	}
	g.rest = g.rest[size:]
	return true
}
