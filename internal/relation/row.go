package relation

import "encoding/binary"

// Op is what a [Row] does to its table.
type Op uint8

// The operations.
const (
	// Write inserts, updates or adds the row, as the target's mode says.
	Write Op = iota
	// Delete removes the row with the key. Only the key and version cells count.
	Delete
	// SoftDelete sets the supplied cells in the row with the key, if there is one.
	SoftDelete
	// Truncate empties the table. It has no cells.
	Truncate
)

// A Row is one record's effect on one row of a table.
type Row struct {
	Target *Target
	Op     Op
	// Whole promises that no cell is Absent or Reset, which spares a look at each.
	Whole bool
	// Cells holds one [Cell] for each of the table's Columns, in their order. What lies past its length is other rows'.
	Cells []byte
	// Move is set on both halves of a change of key, to the same text: on the
	// Delete of the old row, and on the Write of the new one. That Write takes its
	// Unavailable cells from the row that the Delete removed.
	Move string
}

// A Cell is a 32-bit big-endian length and that many bytes, as in binary COPY
// and in a binary array. A negative length is a [State], and has no bytes.
type Cell []byte

// State says what a cell holds.
type State int32

// The states of a cell.
const (
	// Present is a value.
	Present State = 0
	// Null writes NULL.
	Null State = -1
	// Absent gives a new row the column's DEFAULT, and leaves a stored value alone.
	Absent State = -2
	// Reset gives a new or a stored row the column's DEFAULT.
	Reset State = -3
	// Unavailable leaves a stored value alone, and rejects the record if there is none.
	Unavailable State = -4
)

// Supplied reports whether the cell carries what to write: a value or NULL.
func (s State) Supplied() bool { return s >= Null }

// AppendState appends a cell without a value.
func AppendState(dst []byte, state State) []byte {
	return binary.BigEndian.AppendUint32(dst, uint32(state))
}

// Next splits the first cell from cells.
func Next(cells []byte) (cell Cell, rest []byte) {
	end := 4 + max(0, int(int32(binary.BigEndian.Uint32(cells))))
	return cells[:end:end], cells[end:]
}

// Split appends each of cells to dst.
func Split(dst []Cell, cells []byte) []Cell {
	for len(cells) > 0 {
		var cell Cell
		cell, cells = Next(cells)
		dst = append(dst, cell)
	}
	return dst
}

// State returns what the cell holds.
func (c Cell) State() State { return min(Present, State(binary.BigEndian.Uint32(c))) }

// Bytes returns the value of a Present cell.
func (c Cell) Bytes() []byte { return c[4:] }
