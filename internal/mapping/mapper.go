package mapping

import (
	"context"
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/internal/expr"
	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
)

// A Mapper maps one record after another, in one goroutine. What it makes of a
// record never depends on the records before it.
type Mapper struct {
	config  *Config
	entries []*entry
	states  []entryState
	// emitStates are those for the rows of a Func.
	emitStates []entryState

	// The record in hand.
	tables  Tables
	message Message
	change  change
	scope   expr.Scope

	// What has been made of it so far.
	drafts []draft
	rows   []relation.Row
	// cells is empty, and its room is the unused end of a block. What a row was given of that is never written again.
	cells     []byte
	additions []*addition
	// spent is the cost of that, and size the bytes of its rows.
	spent, size int
	before      beforeFields
	// computedKey, printed and compared are scratch for reading the Kafka key.
	printed     []record.Value
	compared    []byte
	computedKey record.Value
}

// A draft is a row whose table is known, and whose cells are not.
type draft struct {
	*binding
	state *entryState
	// table is the name by which the target was found.
	table sqlname.Name
	// item is the element under each, or the row that a Func emitted.
	item    *record.Value
	index   int
	removes bool
	// flagged is set if delete_when is why it removes.
	flagged bool
	// follows is set if the row before is another item's write, in the same binding.
	follows bool
}

// NewMapper returns a Mapper that decodes with formats.
func (p *Program) NewMapper(formats *format.Set) *Mapper {
	m := &Mapper{config: &p.config, entries: p.entries, message: newMessage(&p.config.Format, formats)}
	for _, e := range p.entries {
		m.states = append(m.states, entryState{entry: e})
		m.emitStates = append(m.emitStates, entryState{entry: e.forEmitted()})
	}
	return m
}

// Map returns all the rows of a record, in a slice that lasts until the next call. With no
// rows and no error the record is skipped. An error is a [record.Reject], is
// made by [record.Retry], or else is the operator's and quotes no contents.
func (m *Mapper) Map(ctx context.Context, rec *record.Record, tables Tables) ([]relation.Row, error) {
	m.tables, m.scope.Record = tables, rec
	m.message.reset(ctx, rec)
	if m.config.Func != nil {
		if err := m.message.call(m.config.Func); err != nil {
			return nil, err
		}
	}
	var err error
	switch {
	case len(m.message.emissions) > 0:
		m.change = change{kind: emission}
	case m.message.skipped:
		return nil, nil
	default:
		err = m.readChange()
	}
	if err == nil {
		err = m.mapChange()
	}
	if err == nil && len(m.additions) > 0 {
		err = m.addColumnsAndMapAgain()
	}
	if err != nil {
		clear(m.rows) // They may be large.
		return nil, err
	}
	return m.rows, nil
}

// mapChange makes the rows of the change in hand, or else notes the columns
// that they first need.
func (m *Mapper) mapChange() error {
	m.rows, m.additions, m.spent, m.size = m.rows[:0], nil, 0, 0
	switch m.change.kind {
	case nothing:
		return nil
	case update:
		for i := range m.states {
			m.states[i].move = ""
		}
		if err := m.pass(oldKey); err != nil {
			return err
		}
	}
	return m.pass(m.change.kind)
}

// pass routes the record as a kind of change, then builds its rows. Routing
// comes first because a field is not unknown if another taker uses it.
func (m *Mapper) pass(kind changeKind) error {
	m.drafts = m.drafts[:0]
	if err := m.route(kind); err != nil {
		return err
	}
	for i := range m.drafts {
		d := &m.drafts[i]
		d.follows = d.each != nil && i > 0 && m.drafts[i-1].binding == d.binding && !m.drafts[i-1].removes
		if err := m.build(d, kind); err != nil {
			return rejects.Within(d.place(), err)
		}
		if err := m.checkLimits(i); err != nil {
			return err
		}
	}
	return nil
}

// build makes a draft's row, unless the record shows that the table would be wrong.
func (m *Mapper) build(d *draft, kind changeKind) error {
	m.noteSnapshot(d)
	if d.target.Keyless() && kind != truncation {
		return m.buildKeyless(d)
	}
	checksKey, err := m.hasKeyToCheck(d)
	if err != nil {
		return err
	}
	if checksKey && kind != truncation {
		if err := m.checkSourceKey(d); err != nil {
			return err
		}
	}
	if d.removes {
		return m.buildRemoval(d, kind)
	}
	err = m.buildWrite(d)
	// A delete makes a poor row, so this explains any other fault.
	if unread := m.checkUnreadChange(d); unread != nil {
		return unread
	}
	if err == nil && checksKey {
		err = m.testGuesses(d)
	}
	return err
}

const blockSize = 64 << 10

// addRow adds a row, whose cells were appended to m.cells.
func (m *Mapper) addRow(d *draft, op relation.Op, cells []byte, move string) {
	m.rows = append(m.rows, relation.Row{Target: d.target, Op: op, Cells: cells, Move: move})
	size := len(cells)
	m.size, m.cells = m.size+size, cells[size:]
	// A row that outgrows the block is moved by append, so this need only guess.
	if cap(m.cells) < 2*size && size < blockSize/4 {
		m.cells = make([]byte, 0, blockSize)
	}
}

// rejectOpenly rejects with a detail that quotes nothing, so is kept wherever records are not.
func rejectOpenly(code, format string, args ...any) error {
	detail := fmt.Sprintf(format, args...)
	return &record.Reject{Code: code, Detail: detail, Place: detail}
}

func isReject(err error) bool {
	_, ok := errors.AsType[*record.Reject](err)
	return ok
}
