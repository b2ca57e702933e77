package stage

import (
	"slices"

	"github.com/lockstep/lockstep/internal/relation"
)

// packedRows are rows with no pointer for each, which the garbage collector would spend a tenth of the time following.
type packedRows struct {
	places []place
	// blocks are those of the mapper that have the cells.
	blocks [][]byte
	// kinds are the different things that the rows do. last is the number of the latest row's.
	kinds   []kind
	numbers map[kind]uint32
	last    uint32
}

// A place is a row's kind, and where its cells are.
type place struct{ kind, block, start, end uint32 }

// A kind is a row without its cells.
type kind struct {
	target *relation.Target
	op     relation.Op
	whole  bool
	move   string
}

func (p *packedRows) add(row *relation.Row) {
	if k := (kind{row.Target, row.Op, row.Whole, row.Move}); len(p.kinds) == 0 || p.kinds[p.last] != k {
		p.last = p.number(k)
	}
	// Cells have the rest of their block as their capacity, so those of one block end at one address.
	n := len(p.blocks) - 1
	if n < 0 || cap(row.Cells) > len(p.blocks[n]) || lastByte(row.Cells) != lastByte(p.blocks[n]) {
		p.blocks, n = append(p.blocks, row.Cells[:cap(row.Cells)]), n+1
	}
	start := uint32(len(p.blocks[n]) - cap(row.Cells))
	p.places = append(p.places, place{p.last, uint32(n), start, start + uint32(len(row.Cells))})
}

func lastByte(b []byte) *byte {
	if cap(b) == 0 {
		return nil
	}
	return &b[:cap(b)][cap(b)-1]
}

func (p *packedRows) number(k kind) uint32 {
	// Most chunks have one or two kinds, which spares the map.
	if i := slices.Index(p.kinds[:min(4, len(p.kinds))], k); i >= 0 {
		return uint32(i)
	}
	n, found := p.numbers[k]
	if !found {
		if p.numbers == nil {
			p.numbers = map[kind]uint32{}
		}
		n, p.kinds = uint32(len(p.kinds)), append(p.kinds, k)
		p.numbers[k] = n
	}
	return n
}

// appendTo appends the rows from first up to end.
func (p *packedRows) appendTo(rows []relation.Row, first, end uint32) []relation.Row {
	for _, at := range p.places[first:end] {
		k := &p.kinds[at.kind]
		rows = append(rows, relation.Row{
			Target: k.target, Op: k.op, Whole: k.whole, Move: k.move, Cells: p.blocks[at.block][at.start:at.end:at.end],
		})
	}
	return rows
}
