package mapping

import (
	"fmt"

	"github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// A verdict says whether an entry takes a record.
type verdict uint8

const (
	no verdict = iota
	// maybe is for a delete, if it depends on the value that was deleted.
	maybe
	yes
)

// route drafts the rows of every entry that takes the record.
func (m *Mapper) route(kind changeKind) error {
	if kind == emission {
		return m.routeEmissions()
	}
	taken := no
	for i := range m.states {
		es := &m.states[i]
		es.writes = nil
		if !es.takesTopic(m.message.Topic) || es.spec.Otherwise && taken == yes {
			continue
		}
		var takes verdict
		var err error
		switch {
		case es.spec.Mode == table.Aggregate && m.altersRow(kind):
			takes, err = m.routeAlteration(es, kind)
		case kind.writesTo(es.entry):
			takes, err = m.routeWrite(es)
		default:
			takes, err = m.routeRemoval(es, kind)
		}
		if err != nil {
			return rejects.Within(es.place(), err)
		}
		taken = max(taken, takes)
	}
	if taken == no && kind.needsTaker() && m.config.OnUnmatched == table.Reject {
		return record.Rejectf(codeUnmatched,
			"no entry of tables takes this record; add one with otherwise: true, or set errors.on_unmatched: skip")
	}
	return nil
}

func (m *Mapper) routeWrite(es *entryState) (takes verdict, err error) {
	m.scope.Value = m.change.row
	forEachItem := es.where.uses(needsItem)
	if !forEachItem {
		if takes, err = m.admits(es.entry); takes == no {
			return no, err
		}
	}
	if es.each == nil {
		return takes, m.draftRow(es, nil, 0)
	}
	items, err := m.items(es.entry)
	if err != nil {
		return no, err
	}
	for i := range items {
		m.scope.Item, m.scope.Index = items[i], i
		admitted := takes
		if forEachItem {
			admitted, err = m.admits(es.entry)
		}
		if admitted != no {
			takes, err = max(takes, admitted), m.draftRow(es, &items[i], i)
		}
		if err != nil {
			return no, rejects.Within(fmt.Sprint("item ", i), err)
		}
	}
	return takes, nil
}

// items returns the elements that the entry's each gives.
func (m *Mapper) items(e *entry) ([]record.Value, error) {
	array, err := m.evalParsed(e, e.each)
	switch {
	case err != nil:
		return nil, err
	case array.Kind == record.Array:
		return array.Items, nil
	case array.Kind == record.Null, array.Kind == record.Absent:
		return nil, m.checkWithoutItems(e)
	case holdsJSON(&array, "["):
		return nil, record.Rejectf(codeShape, "each gives %s, not an array; open the JSON in it with from_json()", array.Kind)
	}
	return nil, record.Rejectf(codeShape, "each gives %s, not an array", array.Kind)
}

// evalParsed evaluates a formula whose result is taken apart.
func (m *Mapper) evalParsed(e *entry, f *formula) (record.Value, error) {
	v, err := m.eval(e, f)
	switch v.Kind {
	case record.JSON:
		m.spent += len(v.Text)
		v, err = json.Parse(v.Text)
		return v, f.blame(err)
	case record.Unavailable:
		return v, f.blame(unavailable("its value"))
	}
	return v, err
}

// draftRow drafts the write of the row in scope, or its delete.
func (m *Mapper) draftRow(es *entryState, item *record.Value, index int) error {
	if es.deleteWhen != nil {
		switch deletes, err := m.test(es.entry, es.deleteWhen); {
		case err != nil:
			return err
		case deletes:
			return m.draftFlagged(es, item, index)
		}
	}
	name, err := m.tableName(es)
	if err != nil {
		return err
	}
	return m.draftWriteTo(es, name, item, index)
}

func (m *Mapper) draftWriteTo(es *entryState, name sqlname.Name, item *record.Value, index int) error {
	b, err := m.binding(es, name)
	if es.lacksTable(err) {
		b, err = m.create(es, name)
	}
	if err != nil {
		return err
	}
	es.writes = b
	m.drafts = append(m.drafts, draft{binding: b, state: es, table: name, item: item, index: index})
	return nil
}

// place names the draft's row for a rejection.
func (d *draft) place() string {
	if d.each != nil {
		return fmt.Sprintf("table %s, item %d", d.target.Table.Name, d.index)
	}
	return "table " + d.target.Table.Name.String()
}
