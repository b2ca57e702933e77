package relation

import (
	"errors"
	"slices"
)

// ErrVanished matches the error for a table that the group has written, and that is gone.
var ErrVanished = errors.New("it has been dropped or renamed")

// A Source is what a group remembers of the records that fill a table.
type Source struct {
	// Created is set if create made the table, which then follows its records' schema.
	Created bool `json:"created,omitempty"`
	// Table names Debezium's source table.
	Table string `json:"table,omitempty"`
	// Fields are those of every schema so far, the newest schema's first. Since is where that was first met.
	Fields []SourceField `json:"fields,omitempty"`
	Since  Position      `json:"since,omitzero"`
}

// A Position orders a source table's changes across partitions: by the source's clock, its log, and Kafka's clock.
type Position [3]int64

// Before reports whether p is earlier than other.
func (p Position) Before(other Position) bool { return slices.Compare(p[:], other[:]) < 0 }

// A SourceField is a column of the source table.
type SourceField struct {
	Name string `json:"name"`
	// Type is the one that create would choose.
	Type string `json:"type"`
	// Column is the field's column, by the name that it has now, or "".
	Column string `json:"column,omitempty"`
	// Dropped is set if the newest schema lacks the field.
	Dropped bool `json:"dropped,omitempty"`
	// NoDefault is set if the column cannot give a row that is older than the field its value,
	// and Unfilled if there may be such a row.
	NoDefault bool `json:"no_default,omitempty"`
	Unfilled  bool `json:"unfilled,omitempty"`
}

// Field returns the field of this name, or nil.
func (s *Source) Field(name string) *SourceField {
	if i := slices.IndexFunc(s.Fields, func(f SourceField) bool { return f.Name == name }); i >= 0 {
		return &s.Fields[i]
	}
	return nil
}

// Feeds reports whether a field of the newest schema fills the column.
func (s *Source) Feeds(column string) bool {
	return slices.ContainsFunc(s.Fields, func(f SourceField) bool { return f.Column == column && !f.Dropped })
}

// A Change makes a table follow its source.
type Change struct {
	// From is the table for which the change was worked out. If that is no longer so, nothing is done.
	From *Table
	// Widened are the columns that get another type.
	Widened []Definition
	Source  *Source
}
