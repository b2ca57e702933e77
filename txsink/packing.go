package txsink

import (
	"encoding/binary"
	"slices"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/record"
)

const chunkSize = 256 << 10

// A packing holds the bytes of a batch's records and rows in a few large chunks.
// As objects of their own they would double the garbage collector's work, and
// take a third more memory.
//
// A record is its rows, then its key, its value and its headers. Each run of
// bytes is laid out as a cell is.
type packing struct {
	// chunks are in use, and spare ones empty. Small records go into chunks[open].
	chunks, spare [][]byte
	open          int
	// targets are those that rows name by number.
	targets []*relation.Target
	numbers map[*relation.Target]uint32
}

// A place is where a record was packed.
type place struct{ chunk, at, rows, headers uint32 }

// rowHead is the bytes of a row's op, its Whole and its target's number.
const rowHead = 6

// pack copies a record and its rows, and returns how many bytes that took.
func (p *packing) pack(rec *record.Record, rows []relation.Row) (place, int) {
	const lengths = 8 // Each of these has two runs.
	size := lengths + len(rec.Key) + len(rec.Value)
	for i := range rows {
		size += rowHead + lengths + len(rows[i].Cells) + len(rows[i].Move)
	}
	for _, header := range rec.Headers {
		size += lengths + len(header.Key) + len(header.Value)
	}
	chunk := p.makeRoom(size)
	b := p.chunks[chunk]
	at := place{uint32(chunk), uint32(len(b)), uint32(len(rows)), uint32(len(rec.Headers))}
	for i := range rows {
		row := &rows[i]
		b = binary.BigEndian.AppendUint32(append(b, byte(row.Op), byte(record.BoolValue(row.Whole).Int)), p.number(row.Target))
		b = appendRun(appendRun(b, row.Cells), row.Move)
	}
	b = appendNullable(appendNullable(b, rec.Key), rec.Value)
	for _, header := range rec.Headers {
		b = appendNullable(appendRun(b, header.Key), header.Value)
	}
	p.chunks[chunk] = b
	return at, size
}

// makeRoom returns the chunk that takes size more bytes.
func (p *packing) makeRoom(size int) int {
	switch spare := len(p.spare) - 1; {
	case size > chunkSize/8:
		// It would leave much of a shared chunk unused.
		p.chunks = append(p.chunks, make([]byte, 0, size))
		return len(p.chunks) - 1
	case p.open < len(p.chunks) && len(p.chunks[p.open])+size <= cap(p.chunks[p.open]):
		return p.open
	case spare >= 0:
		p.chunks, p.spare = append(p.chunks, p.spare[spare]), slices.Delete(p.spare, spare, spare+1)
	default:
		p.chunks = append(p.chunks, make([]byte, 0, chunkSize))
	}
	p.open = len(p.chunks) - 1
	return p.open
}

func (p *packing) number(target *relation.Target) uint32 {
	// Most batches have one or two targets, which spares the map.
	if i := slices.Index(p.targets[:min(2, len(p.targets))], target); i >= 0 {
		return uint32(i)
	}
	n, found := p.numbers[target]
	if !found {
		if p.numbers == nil {
			p.numbers = map[*relation.Target]uint32{}
		}
		n, p.targets = uint32(len(p.targets)), append(p.targets, target)
		p.numbers[target] = n
	}
	return n
}

// rows appends a record's rows to dst, and returns what follows them. Their cells last until reset.
func (p *packing) rows(dst []relation.Row, at place) (_ []relation.Row, rest []byte) {
	rest = p.chunks[at.chunk][at.at:]
	for range at.rows {
		row := relation.Row{Op: relation.Op(rest[0]), Whole: rest[1] == 1, Target: p.targets[binary.BigEndian.Uint32(rest[2:])]}
		var move []byte
		row.Cells, rest = cutRun(rest[rowHead:])
		move, rest = cutRun(rest)
		row.Move = string(move)
		dst = append(dst, row)
	}
	return dst, rest
}

// contents returns a copy of a record's key, value and headers.
func (p *packing) contents(at place) (key, value []byte, headers []record.Header) {
	var room [4]relation.Row
	_, rest := p.rows(room[:0], at)
	next := func() (run []byte) {
		run, rest = cutRun(rest)
		return slices.Clone(run)
	}
	key, value = next(), next()
	for range at.headers {
		headers = append(headers, record.Header{Key: string(next()), Value: next()})
	}
	return key, value, headers
}

// reset empties p. It keeps the shared chunks that were in use, and no others.
func (p *packing) reset() {
	var spare [][]byte
	for _, chunk := range p.chunks {
		if cap(chunk) == chunkSize {
			spare = append(spare, chunk[:0])
		}
	}
	*p = packing{spare: spare}
}

func appendRun[Run []byte | string](dst []byte, run Run) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(run))), run...)
}

// appendNullable tells nil from no bytes, as Kafka does.
func appendNullable(dst, run []byte) []byte {
	if run == nil {
		return relation.AppendState(dst, relation.Null)
	}
	return appendRun(dst, run)
}

func cutRun(b []byte) (run, rest []byte) {
	cell, rest := relation.Next(b)
	if cell.State() == relation.Null {
		return nil, rest
	}
	return cell.Bytes(), rest
}
