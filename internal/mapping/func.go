package mapping

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/internal/panics"
	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
)

// A Func is a transform written in Go. Package transform describes it.
type Func func(ctx context.Context, m *Message) error

// call runs f, and turns a panic into an error that shows no data.
func (m *Message) call(f Func) (err error) {
	defer panics.Catch(&err, "the Go transform")
	switch err = f(m.ctx, m); {
	case err == nil, isReject(err):
		return err
	case errors.Is(err, record.ErrPassing), m.ctx.Err() != nil:
		return record.Retry(fmt.Errorf("the Go transform: %w", err))
	}
	// Only its text goes on, so that nothing takes its cause for one of Lockstep's own.
	return errors.New("the Go transform: " + err.Error())
}

// With returns a copy of object that has fields, each in the place of any that
// has exactly its name. A field whose kind is [record.Absent] is removed.
func With(object record.Value, fields ...record.Value) record.Value {
	var members []record.Value
	if object.Kind == record.Object {
		members = append(make([]record.Value, 0, len(object.Items)+len(fields)), object.Items...)
	}
	for _, field := range fields {
		if i := slices.IndexFunc(members, func(v record.Value) bool { return v.Name == field.Name }); i >= 0 {
			members[i] = field
		} else {
			members = append(members, field)
		}
	}
	return record.ObjectValue(slices.DeleteFunc(members, func(v record.Value) bool { return v.Kind == record.Absent })...)
}

// emitted is one row of a [Func].
type emitted struct {
	table   string
	row     record.Value
	removes bool
	// typed is set if row is yet to be made from value.
	typed bool
	value any
}

// Emit writes a row of fields to a table, in place of the configured mapping. To
// write an object, pass its Items. The rows of one record commit together or not
// at all, in the order in which they were emitted.
//
// The table is named as in the configuration. Its first entry there decides the
// mode, the key and how fields match columns; that entry's topics, where, from,
// each and columns are for records, and do not apply.
//
// A Func that emits only for some records calls [Message.Skip], unless the others
// should reach the mapping.
func (m *Message) Emit(table string, fields ...record.Value) { m.emit(table, fields, false) }

// Delete is like [Message.Emit], but deletes the row that has the key among
// fields, as the table's on_delete says. Its mode must be upsert or update.
func (m *Message) Delete(table string, fields ...record.Value) { m.emit(table, fields, true) }

func (m *Message) emit(table string, fields []record.Value, removes bool) {
	// The caller may use its slice again.
	start := len(m.fields)
	m.fields = append(m.fields, fields...)
	m.emissions = append(m.emissions, emitted{table: table, row: record.ObjectValue(m.fields[start:]...), removes: removes})
}

func (m *Mapper) routeEmissions() error {
	m.scope.Op, m.scope.Before, m.scope.Source = "", record.Value{}, record.Value{}
	for i := range m.message.emissions {
		if err := m.routeEmission(&m.message.emissions[i]); err != nil {
			return err
		}
	}
	return nil
}

func (m *Mapper) routeEmission(e *emitted) error {
	drafted := len(m.drafts)
	es, name, err := m.entryNamed(e.table)
	switch {
	case err != nil:
	case !e.removes:
		m.scope.Value = e.row
		err = m.draftWriteTo(es, name, &e.row, 0)
	case !es.mirrors():
		err = fmt.Errorf("the Go transform deletes from %s, whose mode is %s; make it upsert or update", es.place(), es.spec.Mode)
	case es.applies(emission):
		err = m.draftRemovalFrom(es, name, draft{item: &e.row})
	}
	if err != nil || len(m.drafts) == drafted {
		return err
	}
	if d := &m.drafts[drafted]; e.typed {
		if err := m.message.encodeRow(e, d.binding); err != nil {
			return rejects.Within(d.place(), err)
		}
	}
	if !e.removes {
		hideMarkers(&e.row)
	}
	return nil
}

// entryNamed returns the first entry that writes the table named by text.
func (m *Mapper) entryNamed(text string) (*entryState, sqlname.Name, error) {
	for i := range m.emitStates {
		if es := &m.emitStates[i]; es.spec.Name == text && text != "" {
			return es, es.name, nil
		}
	}
	var refusal error
	for i := range m.emitStates {
		if es := &m.emitStates[i]; es.allow != nil {
			var name sqlname.Name
			if name, refusal = es.allowed(text); refusal == nil {
				return es, name, nil
			}
		}
	}
	if refusal != nil {
		return nil, sqlname.Name{}, refusal
	}
	// The name may have come from the record, so is not logged.
	var names []string
	for _, e := range m.entries {
		names = append(names, e.spec.Name)
	}
	return nil, sqlname.Name{}, fmt.Errorf("the Go transform emits to a table that is not among %q; "+
		"spell it as the configuration does, or add it to tables", slices.Compact(names))
}
