package mapping

import (
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/record"
)

// The bounds on the rows of one record, and on the cost of making them, which is
// counted as an expression's is. each multiplies both.
const (
	maxRecordBytes = 128 << 20
	maxRecordCost  = 512 << 20
)

// checkLimits rejects the record if, once draft i is built, it is sure to pass a bound.
func (m *Mapper) checkLimits(i int) error {
	size := m.size
	if m.drafts[i].follows && !m.drafts[i-1].follows {
		size += m.yetToRepeat(i)
	}
	switch {
	case size > maxRecordBytes:
		return record.Rejectf(codeTooLarge,
			"the rows of this record pass %d MiB; split it, or repeat less of it in each row", maxRecordBytes>>20)
	case m.spent > maxRecordCost:
		return tooCostly()
	}
	return nil
}

// yetToRepeat returns the bytes that the items after draft i will have in common with its row.
func (m *Mapper) yetToRepeat(i int) (size int) {
	d, items := &m.drafts[i], 0
	if d.removes || len(m.rows) == 0 || len(m.rows[len(m.rows)-1].Cells)*len(m.drafts) < maxRecordBytes/2 {
		return 0
	}
	for _, later := range m.drafts[i+1:] {
		if later.binding != d.binding || later.removes {
			break
		}
		items++
	}
	cells := relation.Split(nil, m.rows[len(m.rows)-1].Cells)
	for _, column := range d.computed {
		if !d.columns[column].formula.uses(needsItem) {
			size += items * len(cells[column])
		}
	}
	return size
}

func tooCostly() error {
	return record.Rejectf(codeTooLarge, "mapping this record passes the cost limit; split it, or read less of it for each item")
}
