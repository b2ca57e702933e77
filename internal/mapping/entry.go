package mapping

import (
	"errors"
	"maps"
	"regexp"
	"slices"

	"github.com/lockstep/lockstep/internal/expr"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink/table"
)

// An entry is one compiled [table.Spec].
type entry struct {
	index int
	spec  *table.Spec
	// name is the table, unless nameFrom gives it.
	name  sqlname.Name
	allow *regexp.Regexp

	// Each of these is nil if it is not set.
	nameFrom, where, from, each, deleteWhen *formula
	// columns and set are in the order of their columns' names.
	columns, set []*formula
	needs        needs

	// matches is set if fields are matched to columns by name.
	matches bool
	// object is where those fields are.
	object place
	// excluded has the folded names of exclude.
	excluded map[string]bool
	// read has the fields that some expression reads.
	read []expr.Field
	// consulted has what the entry's own expressions read, and stored what those of its columns do.
	consulted, stored []place
	// unknown is the action for an unknown field, or "" to gather it.
	unknown table.Action
	// emitted is set if rows come from a [Func], not from the record.
	emitted bool
	// debezium is set under Debezium's envelope.
	debezium bool
	// remembers is set if the group remembers the sources of the entry's tables.
	remembers bool
}

func compileEntry(index int, spec *table.Spec, envelope format.Envelope) (*entry, error) {
	e := &entry{index: index, spec: spec, matches: spec.Fields != table.NoFields, unknown: spec.UnknownFields.Default()}
	e.debezium = envelope == format.Debezium
	e.remembers = spec.Create || e.debezium && spec.NameFrom != "" && e.mirrors()
	var faults []error
	compile := func(source string, path ...string) *formula {
		f, err := compileFormula(source, path...)
		if err == nil {
			e.needs |= f.needs
			err = e.checkVariables(f, envelope)
		}
		faults = append(faults, setting.Under(err, path...))
		return f
	}
	optional := func(source, name string) *formula {
		if source == "" {
			return nil
		}
		return compile(source, name)
	}
	e.nameFrom, e.where = optional(spec.NameFrom, "name_from"), optional(spec.Where, "where")
	e.from, e.each = optional(spec.From, "from"), optional(spec.Each, "each")
	e.deleteWhen = optional(spec.DeleteWhen, "delete_when")
	for _, column := range slices.Sorted(maps.Keys(spec.Columns)) {
		e.columns = append(e.columns, compile(spec.Columns[column], "columns", column))
	}
	for _, column := range slices.Sorted(maps.Keys(spec.OnDelete.Set)) {
		e.set = append(e.set, compile(spec.OnDelete.Set[column], "on_delete", "set", column))
	}
	declared := spec.ReplicaIdentity == table.DefaultIdentity || spec.ReplicaIdentity == table.FullIdentity
	if declared && envelope != format.Debezium && spec.DeleteWhen == "" {
		faults = append(faults,
			setting.Errorf("replica_identity", "has no meaning without format.envelope: debezium or delete_when; remove it"))
	}
	if err := errors.Join(append(faults, e.compileName(), e.checkFields())...); err != nil {
		return nil, err
	}

	e.excluded = map[string]bool{}
	for _, field := range spec.Exclude {
		e.excluded[sqlname.Fold(field)] = true
	}
	switch {
	case e.from != nil:
		e.object = e.placeOfFormula(e.from, spec.From)
	case e.each != nil:
		e.object = e.placeOf(expr.Path{Variable: "item"})
	default:
		e.object = variable("value")
	}
	e.consulted, e.stored = e.placesRead(e.formulas()), e.placesRead(e.columns)
	// An aggregate reads only a few fields by its nature.
	if e.unknown == table.Reject && (e.stores(e.object) || spec.Mode == table.Aggregate) {
		e.unknown = table.Ignore
	}
	return e, nil
}

// checkVariables refuses a variable that would never have a value.
func (e *entry) checkVariables(f *formula, envelope format.Envelope) error {
	switch {
	case f.uses(needsEnvelope) && envelope != format.Debezium:
		return errors.New("op, before and source exist only under format.envelope: debezium; a field of that name is value.NAME")
	case f.uses(needsItem) && e.spec.Each == "":
		return errors.New("item and index exist only in an entry that has each")
	case f.uses(needsItem) && f.setting[0] == "each":
		return errors.New("gives the elements, so cannot read item or index")
	}
	return nil
}

func (e *entry) compileName() (err error) {
	if e.spec.NameFrom == "" {
		e.name, err = sqlname.ParseName(e.spec.Name)
		return setting.Under(err, "name")
	}
	// Alone first: anchored, a pattern such as a)|(b would compile, and escape.
	if _, err = regexp.Compile(e.spec.Allow); err == nil {
		e.allow, err = regexp.Compile(`^(?:` + e.spec.Allow + `)$`)
	}
	return setting.Under(err, "allow")
}

func (e *entry) checkFields() error {
	gathers := e.spec.UnknownFields.Into != "" || e.unknown == table.AddColumn
	switch {
	case e.matches:
		return nil
	case gathers:
		return setting.Errorf("unknown_fields", "has no effect with fields: none, under which no field is unknown: remove one of them")
	case e.from != nil:
		return setting.Errorf("from", "has no effect with fields: none, under which no field is matched: remove one of them")
	case len(e.columns) == 0 && e.spec.Mode != table.Aggregate && e.spec.Mode != table.SQL:
		return setting.Errorf("fields", "none needs columns, or the rows would be empty")
	}
	return nil
}

// learnReads notes the fields that the expressions of all entries account for.
func (e *entry) learnReads(entries []*entry) {
	for _, other := range entries {
		if !e.sharesTopic(other) {
			continue
		}
		for _, at := range other.consulted {
			if len(at) > len(e.object) && e.object.contains(at) {
				e.read = append(e.read, at[len(e.object)])
			}
		}
	}
}

// readsField reports whether some expression reads one of an object's fields.
func (e *entry) readsField(object *record.Value, name string) bool {
	return slices.ContainsFunc(e.read, func(f expr.Field) bool { return f.Selects(object.Items, name) })
}

// formulas lists all the expressions of the entry.
func (e *entry) formulas() []*formula {
	all := slices.Concat([]*formula{e.nameFrom, e.where, e.from, e.each, e.deleteWhen}, e.columns, e.set)
	return slices.DeleteFunc(all, func(f *formula) bool { return f == nil })
}

// stores reports whether one of the entry's columns reads all of an object.
func (e *entry) stores(object place) bool {
	return slices.ContainsFunc(e.stored, func(at place) bool { return at.contains(object) })
}

func (e *entry) takesTopic(topic string) bool {
	return len(e.spec.Topics) == 0 || slices.Contains(e.spec.Topics, topic)
}

func (e *entry) sharesTopic(other *entry) bool {
	return len(e.spec.Topics) == 0 || slices.ContainsFunc(e.spec.Topics, other.takesTopic)
}

// mirrors reports whether the entry keeps one row for each key, so that a delete
// removes it and an unavailable value leaves it alone.
func (e *entry) mirrors() bool { return e.spec.Mode == table.Upsert || e.spec.Mode == table.Update }

// forEmitted returns the entry as it applies to the rows of a [Func], whose
// fields are the columns, whatever the entry says of records.
func (e *entry) forEmitted() *entry {
	return &entry{
		index: e.index, spec: e.spec, name: e.name, allow: e.allow, set: e.set, needs: e.needs,
		matches: true, excluded: e.excluded, unknown: e.spec.UnknownFields.Default(), emitted: true,
	}
}
