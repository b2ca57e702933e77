// Package mapping turns Kafka records into table rows: it opens envelopes,
// routes each record to the entries that take it, and matches fields to
// columns. It uses no database. docs/mapping.md describes the rules.
//
// [Compile] makes a [Program], and each goroutine maps records with a [Mapper] of its own.
package mapping

import (
	"context"
	"errors"
	"strconv"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink/table"
)

// The codes with which the mapping rejects a record.
const (
	codeUnmatched      = "unmatched"
	codeEnvelope       = "invalid_envelope"
	codeShape          = "wrong_shape"
	codeUnknownField   = "unknown_field"
	codeAmbiguousField = "ambiguous_field"
	codeMissingKey     = "missing_key"
	codeTableName      = "table_not_allowed"
	codeDelete         = "undeliverable_delete"
	codeUnreadChange   = "unread_change"
	codeIdentity       = "unknown_replica_identity"
	codeNewColumn      = "column_not_added"
	codeTooLarge       = "too_large"
)

// Config describes a mapping.
type Config struct {
	// Format and each of Tables are already resolved.
	Format format.Config
	Tables []table.Spec
	// OnUnmatched is [table.Skip] or [table.Reject], for a record that no entry takes.
	OnUnmatched table.Action
	// Func, if set, sees each record first.
	Func Func
}

// Tables finds and changes the tables of a mapping. An entry is an index into
// [Config.Tables].
type Tables interface {
	Findings
	// FollowsGap reports whether the offset before that of the record in hand had no record.
	FollowsGap(offset int64) bool
	// Target is called for each record, so is cheap. It returns the same pointer
	// until DDL changes the table. Its error wraps [relation.ErrNoTable] if the table
	// is missing.
	Target(ctx context.Context, entry int, name sqlname.Name) (*relation.Target, error)
	// Create makes a missing table. key, which may be empty, lists the columns of
	// its primary key as the catalog will spell them.
	Create(ctx context.Context, entry int, name sqlname.Name, columns []relation.Definition, key []string) (*relation.Target, error)
	// AddColumns adds those of columns that the table lacks.
	AddColumns(ctx context.Context, entry int, name sqlname.Name, columns []relation.Definition) (*relation.Target, error)
	// Follow makes a change, and returns the table as it then is. If that is as before, the record is mapped to it as it stands.
	Follow(ctx context.Context, entry int, name sqlname.Name, change relation.Change) (*relation.Target, error)
}

// A Program is a compiled mapping. Goroutines may share it.
type Program struct {
	config  Config
	entries []*entry
}

// Compile checks and compiles the expressions and patterns of c, without I/O.
// Its error joins every fault, each with a path such as tables.0.where.
func Compile(c Config) (*Program, error) {
	p := &Program{config: c}
	var faults []error
	for i := range c.Tables {
		e, err := compileEntry(i, &c.Tables[i], c.Format.Envelope)
		faults = append(faults, setting.Under(err, "tables", strconv.Itoa(i)))
		p.entries = append(p.entries, e)
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	for _, e := range p.entries {
		e.learnReads(p.entries)
	}
	return p, nil
}

// Check reports the faults of an entry that show once its table is known. Their
// paths are relative to the entry.
func (p *Program) Check(entry int, target *relation.Target) error {
	_, err := bind(p.entries[entry], target)
	return err
}

// Allows reports whether an entry's name_from may choose a table by this name.
func (p *Program) Allows(entry int, name sqlname.Name) bool { return p.entries[entry].allows(name) }
