package plan

import (
	"encoding/binary"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/relation"
)

// appendCell appends a cell as Postgres takes it: NULL for every state.
func appendCell(dst []byte, cell relation.Cell) []byte {
	if cell.State() != relation.Present {
		return relation.AppendState(dst, relation.Null)
	}
	return append(dst, cell...)
}

// An Encoder turns steps into parameters, and reuses its memory.
type Encoder struct {
	params  [][]byte
	buffers [][]byte
	// fetched keeps the compiler from dropping the reads of fetch.
	fetched byte
}

// Params returns the step's binary parameters, in the order that its
// statement's source declares them. They last until the next call.
func (e *Encoder) Params(step *Step) [][]byte {
	s := step.shape
	if s == nil {
		return nil
	}
	listed, hasStates, many := s.listed(), s.hasStates, len(step.ops) > 1
	count := len(listed)
	if hasStates {
		count++
	}
	e.buffers = slices.Grow(e.buffers[:0], count)[:count]
	for n := range e.buffers {
		e.buffers[n] = e.buffers[n][:0]
		if element := uint32(pgtype.ByteaOID); many {
			if n < len(listed) {
				element, _, _ = s.columns[listed[n]].Type.Parameter()
			}
			e.buffers[n] = pg.AppendArrayHeader(e.buffers[n], element, len(step.ops))
		}
	}
	for block := range slices.Chunk(step.ops, fetchRows) {
		e.fetch(step.planner.ops, block)
		for _, i := range block {
			e.appendRow(s, step.planner.ops[i].cells)
		}
	}

	e.params = e.params[:0]
	for _, param := range e.buffers {
		if cell := relation.Cell(param); !many && cell.State() == relation.Present {
			param = cell.Bytes()
		} else if !many {
			param = nil
		}
		e.params = append(e.params, param)
	}
	if many {
		e.params = append(e.params, binary.BigEndian.AppendUint32(nil, uint32(len(step.ops))))
	}
	if s.move {
		e.params = append(e.params, []byte(s.Table.Name.String()), []byte(step.move))
	}
	return e.params
}

const fetchRows, cacheLine = 32, 64

// fetch reads the start of some rows into the cache. Sorted rows lie scattered,
// and these reads overlap, while a walk from cell to cell waits for each in turn.
func (e *Encoder) fetch(ops []op, block []int32) {
	var sum byte
	for _, i := range block {
		cells := ops[i].cells
		for at := min(len(cells), 4*cacheLine) - 1; at >= 0; at -= cacheLine {
			sum += cells[at] + cells[0]
		}
	}
	e.fetched = sum
}

// appendRow adds each listed cell to its parameter, and the row's pattern to the last if the shape has states.
func (e *Encoder) appendRow(s *shape, cells []byte) {
	buffers := e.buffers
	if s.hasStates {
		states := &buffers[len(buffers)-1]
		*states = binary.BigEndian.AppendUint32(*states, uint32(len(s.pattern)))
	}
	for i, given := range s.pattern {
		var cell relation.Cell
		if cell, cells = relation.Next(cells); isListed(given) {
			buffers[0] = appendCell(buffers[0], cell)
			buffers = buffers[1:]
		}
		if s.hasStates {
			states := &buffers[len(buffers)-1]
			*states = append(*states, letter(s.columns[i].state(cell)))
		}
	}
}
