package mapping

import (
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// A binding is an entry applied to one version of one table, in one goroutine.
type binding struct {
	*entry
	target  *relation.Target
	columns []column
	// computed lists the columns that take no field.
	computed []int
	// into is the column that gathers unknown fields, or -1.
	into int
	// openKeys counts the key's columns that come from the value or the Kafka key.
	openKeys int
	// keyedByItem is set if columns takes a part of the key from item or index.
	keyedByItem bool
	fields      matcher
	schemas     schemaDirectory
	// link is nil until linkOf makes it.
	link *keyLink
	// unknown is the entry's, except that a table which create made takes new columns by default.
	unknown table.Action
	shapes  memo[shapeKey, shape]
	// shapeInHand is that of the record in hand.
	shapeInHand shape
	// objectSchema returns the schema of the object in the record in hand, or nil.
	objectSchema func() *record.Schema

	// picked has each column's value for the row being built, or nil.
	picked []*record.Value
	// gathered has the row's unknown fields.
	gathered []record.Value
	// fromValue holds what from gave for the row.
	fromValue record.Value
}

type column struct {
	codec *relation.Codec
	// formula gives the value in a write, and onDelete in a soft delete.
	formula, onDelete *formula
	counts            bool
	// filtered is set if the formula gives what exclude applies to, and toObject leads there within it.
	filtered bool
	toObject place
	// origin is set if the column tells where a row of batch came from.
	origin bool
	// guessed is set on a column of the key if the row being built has it from the Kafka key.
	guessed bool
	// missing is the cell of a write that has no value.
	missing relation.State
	// own holds a value that is not a part of the record.
	own record.Value
}

func bind(e *entry, target *relation.Target) (*binding, error) {
	if target.Keyless() && !e.debezium {
		return nil, target.NeedsKey()
	}
	n := len(target.Table.Columns)
	b := &binding{entry: e, target: target, into: -1, columns: make([]column, n), picked: make([]*record.Value, n)}
	b.unknown = e.unknown
	if b.created() && e.unknown == table.Reject && e.matches && e.spec.UnknownFields.Action == "" {
		b.unknown = table.AddColumn
	}
	for i := range b.columns {
		b.columns[i] = column{codec: target.Codecs[i], missing: relation.Absent}
		b.columns[i].counts = target.Functions != nil && target.Functions[i] == table.Count
		if e.spec.Absent == table.UseDefault && !target.Table.Columns[i].Identity && !b.isKey(i) {
			b.columns[i].missing = relation.Reset
		}
	}
	if err := errors.Join(b.bindFormulas(), b.bindOrigin(), b.bindInto()); err != nil {
		return nil, err
	}

	b.fields = newMatcher(e)
	for i, c := range b.columns {
		name := target.Table.Columns[i].Name
		if c.formula != nil || c.counts {
			b.computed = append(b.computed, i)
		}
		switch {
		case c.origin, i == b.into:
		case c.formula != nil || c.counts:
			b.fields.add(name, knownField)
		default:
			b.fields.add(name, role(i))
		}
	}
	for _, i := range target.Key {
		f := b.columns[i].formula
		if f == nil || f.uses(needsValue|needsKey) {
			b.openKeys++
		}
		b.keyedByItem = b.keyedByItem || f.uses(needsItem)
	}
	for _, name := range target.Table.Generated {
		b.fields.add(name, knownField)
	}
	if b.created() {
		b.bindFormerNames()
	}
	return b, nil
}

// created reports whether the entry's create made the table.
func (b *binding) created() bool {
	source := b.target.Table.Source
	return b.spec.Create && source != nil && source.Created
}

func (b *binding) isKey(column int) bool { return slices.Contains(b.target.Key, column) }

func (b *binding) bindFormulas() error {
	var faults []error
	for _, f := range b.entry.columns {
		i, err := b.target.Table.Find(f.column())
		if err == nil {
			b.columns[i].formula = f
			b.columns[i].toObject, b.columns[i].filtered = b.excludesWithin(f)
		}
		faults = append(faults, setting.Under(err, f.setting...))
	}
	for _, f := range b.set {
		i, err := b.target.Table.Find(f.column())
		switch {
		case err != nil:
		case b.isKey(i):
			err = errors.New("is part of the key, so a delete cannot change it")
		case i == b.target.Version:
			// Resetting it would make every write the oldest.
			b.columns[i].onDelete = f
		default:
			b.columns[i].onDelete, b.columns[i].missing = f, relation.Reset
		}
		faults = append(faults, setting.Under(err, f.setting...))
	}
	return errors.Join(faults...)
}

// bindOrigin fills each of batch's own columns from the variable of its name.
func (b *binding) bindOrigin() (err error) {
	if b.spec.Mode != table.SQL {
		return nil
	}
	declared := map[int]bool{}
	for name := range b.spec.Input {
		if i, err := b.target.Table.Find(name); err == nil {
			declared[i] = true
		}
	}
	for name := range relation.Origin {
		i := b.target.Table.Column(name)
		if i < 0 || declared[i] || b.columns[i].formula != nil {
			continue
		}
		b.columns[i].origin = true
		if b.columns[i].formula, err = compileFormula(name, name); err != nil {
			return err
		}
	}
	return nil
}

func (b *binding) bindInto() error {
	if b.spec.UnknownFields.Into == "" {
		return nil
	}
	i, err := b.target.Table.Find(b.spec.UnknownFields.Into)
	switch {
	case err != nil:
	case !slices.Contains([]string{"json", "jsonb"}, b.target.Table.Columns[i].Type.Name):
		err = fmt.Errorf("needs a json or jsonb column, and this one is %s", b.target.Table.Columns[i].Type.Name)
	case b.columns[i].formula != nil || b.isKey(i):
		err = errors.New("needs a column of its own, and this one is in columns or in the key")
	default:
		b.into = i
	}
	return setting.Under(err, "unknown_fields", "into")
}

// give makes v the value of a column in the row being built.
func (b *binding) give(column int, v record.Value) {
	b.columns[column].own = v
	b.picked[column] = &b.columns[column].own
}

// columnName spells a column for a message.
func (b *binding) columnName(column int) string {
	return sqlname.Spell(b.target.Table.Columns[column].Name)
}

// appendCell appends the picked value of a column, which has one.
func (b *binding) appendCell(dst []byte, column int) ([]byte, error) {
	v := b.picked[column]
	if v.Kind == record.Unavailable && !b.mirrors() {
		return dst, unavailable("column " + b.columnName(column))
	}
	codec := b.columns[column].codec
	dst, err := codec.Append(dst, v)
	if err != nil && !b.spec.Mode.Keyed() && hasMarker(v) {
		// A log keeps a document as it came, and overwrites nothing with it.
		document := withMarkers(*v)
		dst, err = codec.Append(dst, &document)
	}
	if err != nil && b.objectSchema != nil && isInteger(typeName(b.target.Table.Columns[column].Type)) {
		if count, found := debeziumCount(v, b.objectSchema().Field(v.Name)); found {
			dst, err = codec.Append(dst, &count)
		}
	}
	if err != nil {
		return dst, rejects.Within("column "+b.columnName(column), err)
	}
	return dst, nil
}
