package mapping

import (
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/snapshot"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// buildKeyless makes the row for a mirror without a key, in which a row is known only by all its values.
func (m *Mapper) buildKeyless(d *draft) error {
	if m.message.Record.Key != nil {
		return fmt.Errorf("the source table has a key: %w", d.target.NeedsKey())
	}
	if m.scope.Op == "u" && m.change.kind != update || d.removes && m.change.before.Kind != record.Object {
		return rejectOpenly(codeIdentity, "the change has neither a key nor the row as it was; set REPLICA IDENTITY FULL on the source table")
	}
	if d.removes {
		return m.buildKeylessDelete(d)
	}
	// A snapshot begins as a truncate does, since nothing else keeps a second one from doubling the rows.
	if m.snapshotKind() == snapshot.First {
		if d.spec.OnTruncate == table.TruncateRows {
			m.addRow(d, relation.Truncate, m.cells, "")
		} else if d.spec.OnTruncate == table.Hold && m.message.Offset > 0 {
			return fmt.Errorf("%s: a new snapshot of a table without a key begins here, and would double its rows; "+
				"set on_truncate to truncate, which empties this table first, or to skip", d.place())
		}
	}
	return m.buildWrite(d)
}

// buildKeylessDelete gives the row every cell that its write can have had.
func (m *Mapper) buildKeylessDelete(d *draft) (err error) {
	m.scope.Value = m.change.before
	if d.where.uses(needsValue) && !d.where.uses(needsEnvelope|needsPosition) {
		if written, err := m.passes(d.entry); !written {
			return err
		}
	}
	object, err := m.object(d)
	if err != nil {
		return err
	}
	if err := m.pickFields(d, object, false); err != nil {
		return err
	}
	cells := m.cells
	for i := range d.columns {
		if f := d.columns[i].formula; f != nil && !f.uses(needsEnvelope|needsPosition|needsHeaders) {
			if err := m.compute(d.binding, i); err != nil {
				return err
			}
		}
		if v := d.picked[i]; v == nil || v.Kind == record.Unavailable || d.isUnfilled(i) {
			cells = relation.AppendState(cells, relation.Absent)
		} else if cells, err = d.appendCell(cells, i); err != nil {
			return err
		}
	}
	m.addRow(d, relation.Delete, cells, "")
	return nil
}

// isUnfilled reports whether stored rows may lack the source's value of a column.
func (b *binding) isUnfilled(column int) bool {
	t := b.target.Table
	return t.Source != nil && slices.ContainsFunc(t.Source.Fields, func(f relation.SourceField) bool {
		return f.Unfilled && f.Column == t.Columns[column].Name
	})
}
