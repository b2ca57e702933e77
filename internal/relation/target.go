package relation

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/txsink/table"
)

// A Target is a [table.Spec] bound to the columns of one [Table].
type Target struct {
	Spec *table.Spec
	// Table is the target's snapshot. In SQL mode its Columns are those of the
	// relation batch: the spec's Input, then those of [Origin] that it lacks.
	Table *Table
	// Key lists the key's columns in a keyed mode, unless the target is keyless.
	Key []int
	// Version is the version's column, or -1.
	Version int
	// Functions has, in Aggregate mode, each column's function or "".
	Functions []table.Function
	// Codecs has each column's encoder.
	Codecs []*Codec
}

// Origin gives the types of the columns by which batch tells where a row came from.
var Origin = map[string]string{"topic": "text", "partition": "integer", "offset": "bigint"}

// ErrNoTable matches the error for a table that does not exist.
var ErrNoTable = errors.New("no such table")

// A Definition describes a column to add or create.
type Definition struct {
	// Name is as the catalog will spell it.
	Name string
	// Type is SQL chosen by Lockstep, never taken from a record.
	Type    string
	NotNull bool
	// Default is a quoted literal, or "".
	Default string
}

// SQL returns the definition as a statement has it.
func (d Definition) SQL() string {
	sql := sqlname.Quote(d.Name) + " " + d.Type
	if d.NotNull {
		sql += " NOT NULL"
	}
	if d.Default != "" {
		sql += " DEFAULT " + d.Default
	}
	return sql
}

// Bind checks a resolved spec against its table.
func Bind(spec *table.Spec, t *Table) (*Target, error) {
	target := &Target{Spec: spec, Table: t, Version: -1}
	faults := []error{target.checkTable(), target.bindCodecs()}
	if spec.Mode.Keyed() {
		faults = append(faults, target.bindKey())
	}
	if spec.Version != "" {
		var err error
		target.Version, err = t.Find(spec.Version)
		faults = append(faults, setting.Under(err, "version"))
	}
	if spec.Mode == table.Aggregate {
		faults = append(faults, target.bindFunctions())
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	return target, nil
}

// Find returns the index of the column that a setting names.
func (t *Table) Find(written string) (int, error) {
	name, err := sqlname.ParseIdentifier(written)
	if err != nil {
		return -1, err
	}
	if i := t.Column(name); i >= 0 {
		return i, nil
	}
	if slices.Contains(t.Generated, name) {
		return -1, fmt.Errorf("column %s of %s is generated, so cannot be written", sqlname.Spell(name), t.Name)
	}
	names := list.Map(t.ColumnNames(), sqlname.Spell)
	return -1, fmt.Errorf("%s has no column %s%s", t.Name, sqlname.Spell(name), setting.Suggest(name, names))
}

func (t *Target) checkTable() error {
	switch {
	case t.Table.Undurable != "":
		return setting.Errorf("name", "%s is unlogged, temporary or foreign, so its rows would not commit and survive with the offsets; "+
			"use a logged table (ALTER TABLE %[1]s SET LOGGED)", t.Table.Undurable)
	case t.Table.RowSecurity && t.Spec.Mode.Keyed():
		return setting.Errorf("name", "row security on %s could hide a row from an update or a delete; "+
			"give the role BYPASSRLS, or make it the table's owner", t.Table.Name)
	}
	return nil
}

func (t *Target) bindCodecs() error {
	var faults []error
	readings := make([]table.Reading, len(t.Table.Columns))
	written := make([]string, len(t.Table.Columns))
	for _, name := range slices.Sorted(maps.Keys(t.Spec.Types)) {
		if i, err := t.Table.Find(name); err == nil {
			readings[i], written[i] = t.Spec.Types[name], name
		} else if t.Spec.NameFrom == "" && t.Spec.UnknownFields.Action != table.AddColumn && !t.Spec.Create {
			// Otherwise the column may be another table's, or yet to be added.
			faults = append(faults, setting.Under(err, "types", name))
		}
	}
	for i, column := range t.Table.Columns {
		codec, err := NewCodec(column.Type, readings[i], t.Spec.Nul)
		faults = append(faults, setting.Under(err, "types", written[i]))
		t.Codecs = append(t.Codecs, codec)
	}
	return errors.Join(faults...)
}

func (t *Target) bindKey() error {
	for _, name := range t.Spec.Key {
		i, err := t.Table.Find(name)
		if err != nil {
			return setting.Under(err, "key")
		}
		t.Key = append(t.Key, i)
	}
	for _, unique := range t.Table.Uniques {
		if t.Key == nil && unique.Primary && unique.Plain {
			t.Key = unique.Columns
		}
	}
	switch {
	case t.Key == nil && t.Spec.MayLackKey() && !t.Table.View:
		// Whether the records have whole rows is for the mapping to say.
	case t.Key == nil:
		return t.NeedsKey()
	case !t.Table.View && !slices.ContainsFunc(t.Table.Uniques, t.IsKey):
		return setting.Errorf("key", "no unique index covers exactly these columns in every row; run: CREATE UNIQUE INDEX ON %s (%s)",
			t.Table.Name, strings.Join(t.Spec.Key, ", "))
	}
	return nil
}

// Keyless reports whether the target mirrors a table without a key. A Write then inserts, and a Delete
// removes one row that equals its supplied cells.
func (t *Target) Keyless() bool { return t.Key == nil && t.Spec.Mode == table.Upsert }

// NeedsKey returns the fault of a target that cannot do without a key.
func (t *Target) NeedsKey() error {
	return setting.Errorf("mode", "%s needs a key, and %s has no primary key of writable columns; add one, or set key",
		t.Spec.Mode, t.Table.Name)
}

// IsKey reports whether unique enforces the target's key, and nothing else.
func (t *Target) IsKey(unique Unique) bool {
	return unique.Plain && slices.Equal(slices.Sorted(slices.Values(unique.Columns)), slices.Sorted(slices.Values(t.Key)))
}

func (t *Target) bindFunctions() error {
	var faults []error
	t.Functions = make([]table.Function, len(t.Table.Columns))
	for _, name := range slices.Sorted(maps.Keys(t.Spec.Aggregate)) {
		function := t.Spec.Aggregate[name]
		i, err := t.Table.Find(name)
		switch {
		case err != nil:
		case slices.Contains(t.Key, i):
			err = errors.New("is part of the key, so cannot be aggregated")
		case (function == table.Count || function == table.Sum) && !t.Table.Columns[i].Type.Summable():
			err = fmt.Errorf("%s needs a column of numbers, not %s", function, t.Table.Columns[i].Type.Name)
		default:
			t.Functions[i] = function
			if function != table.Last && t.Codecs[i] != nil {
				t.Codecs[i].requireFinite()
			}
		}
		faults = append(faults, setting.Under(err, "aggregate", name))
	}
	return errors.Join(faults...)
}
