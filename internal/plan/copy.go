package plan

import (
	"encoding/binary"
	"io"
	"net"
	"sync"

	"github.com/lockstep/lockstep/internal/relation"
)

// LendRows gives send the step's rows in COPY's binary format. They are encoded as they are read, so a refusal stops the
// work. The reader ends with the call: pgx goes on reading after a lost connection, when the planner has other rows.
func (s *Step) LendRows(send func(io.Reader) error) error {
	const header = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	columns := binary.BigEndian.AppendUint16(nil, uint16(len(s.shape.listed())))
	reader := &copyReader{step: s, ops: s.ops, columns: columns, pending: net.Buffers{[]byte(header)}}
	defer reader.close()
	return send(reader)
}

var copyNull, copyTrailer = relation.AppendState(nil, relation.Null), []byte{0xff, 0xff}

type copyReader struct {
	mu     sync.Mutex
	closed bool

	step *Step
	ops  []int32
	// columns is their number, with which each row begins.
	columns []byte
	// room is the rest of the buffer in hand, and pending what did not fit. That is not copied, since a row may be very large.
	room    []byte
	pending net.Buffers
}

// close waits for a Read that is under way.
func (r *copyReader) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
}

func (r *copyReader) Read(buffer []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return 0, io.ErrClosedPipe
	}
	if len(r.pending) == 0 && len(r.ops) == 0 {
		return 0, io.EOF
	}
	n, _ := r.pending.Read(buffer) // Its only error is its end.
	for r.room = buffer[n:]; len(r.room) > 0 && len(r.ops) > 0; {
		r.putRow(&r.step.planner.ops[r.ops[0]])
		if r.ops = r.ops[1:]; len(r.ops) == 0 {
			r.put(copyTrailer)
		}
	}
	return len(buffer) - len(r.room), nil
}

func (r *copyReader) putRow(row *op) {
	r.put(r.columns)
	if row.verbatim {
		r.put(row.cells)
		return
	}
	rest := row.cells
	for _, letter := range r.step.shape.pattern {
		var cell relation.Cell
		switch cell, rest = relation.Next(rest); {
		case letter != supplied:
		case cell.State() == relation.Present:
			r.put(cell)
		default:
			r.put(copyNull)
		}
	}
}

func (r *copyReader) put(part []byte) {
	n := copy(r.room, part)
	if r.room = r.room[n:]; n < len(part) {
		r.pending = append(r.pending, part[n:])
	}
}
