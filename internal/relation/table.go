// Package relation describes a PostgreSQL table as its catalog does, and turns
// values into the cells that its columns take. It does no I/O.
package relation

import (
	"slices"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/sqlname"
)

// A Table is a snapshot of one relation's catalog entries. It never changes:
// after DDL there is a new Table.
type Table struct {
	OID  uint32
	Name sqlname.Name
	// Version changes with any DDL that bears on the other fields.
	Version string
	// Relations are those that a write can reach: the table, its partitions, what a view is made of.
	Relations []int64
	// Columns are those that can be written, in the table's order.
	Columns []Column
	// Generated names the columns that only Postgres fills.
	Generated []string
	// Uniques are the unique indexes and exclusion constraints.
	Uniques     []Unique
	ForeignKeys []ForeignKey
	// Referenced lists the columns of each foreign key that points here.
	Referenced [][]int
	// Deferred names the constraints that are checked at commit, quoted.
	Deferred []string
	// Checks has the SQL of the CHECKs, if no other expression can refuse a row, and CheckColumns what they read.
	Checks       []string
	CheckColumns []int
	Traits
	// Source is nil unless an entry with create or name_from has met the table.
	Source *Source
}

// Traits are the facts that decide how a table may be written. Those of its
// partitions count as its own.
type Traits struct {
	// Undurable names an unlogged, temporary or foreign relation behind the table.
	Undurable string
	// View is set for a view, and for a table with rules.
	View bool
	// RowSecurity is set if policies apply to our role.
	RowSecurity bool
	// Checked is set if an expression can refuse a row: a CHECK, a generated
	// column, or an index on an expression or with a predicate.
	Checked bool
	// Triggers is set by any enabled row trigger of the user's.
	Triggers bool
	// BeforeInsert is set by a BEFORE INSERT row trigger.
	BeforeInsert bool
	// SeesStatement is set by a trigger or constraint that can tell one statement
	// of many rows from many of one: AFTER triggers and deferrable unique keys.
	SeesStatement bool
	// DeferredTriggers is set by a constraint trigger that may wait for the commit.
	DeferredTriggers bool
}

// A Column is a column that can be written.
type Column struct {
	Name    string
	Type    *Type
	NotNull bool
	// Number is the column's attnum, which a rename does not change.
	Number int16
	// Default is the SQL of the column's or its domain's default, if any.
	Default  string
	Identity bool
	// Volatile is set if the default depends on the order of rows, as a sequence does.
	Volatile bool
	// Loose is set if the collation can find different bytes equal.
	Loose bool
}

// HasDefault reports whether leaving the column out differs from writing NULL.
func (c *Column) HasDefault() bool { return c.Identity || c.Default != "" }

// A Unique is a unique index or an exclusion constraint.
type Unique struct {
	Name    string
	Columns []int
	Primary bool
	// Plain is set for a valid unique index on whole columns, without a predicate.
	Plain      bool
	Deferrable bool
}

// A ForeignKey leads from Columns to those of another table, or the same one.
type ForeignKey struct {
	Columns []int
	Parent  uint32
	// ParentColumns are names, since the parent has a snapshot of its own.
	ParentColumns []string
}

// Column returns the index of the column with this name, or -1.
func (t *Table) Column(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
}

// ColumnNames returns the names of the columns that can be written.
func (t *Table) ColumnNames() []string {
	return list.Map(t.Columns, func(c Column) string { return c.Name })
}
