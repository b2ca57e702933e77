// Package admin does what an operator asks of a pipeline, beside any run of it:
// check, preview, status, moves and imports of offsets, and the care of dead letters.
package admin

import (
	"context"
	"errors"

	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// An Admin has the operations that the library and the lockstep command share.
type Admin struct{ pipeline *session.Pipeline }

// New does no I/O.
func New(pipeline *session.Pipeline) *Admin { return &Admin{pipeline} }

// A Console adds the operations that the lockstep command has, and the library does not.
type Console struct{ *Admin }

// Schema returns the schema of Lockstep's own tables, as the catalog spells it.
func (a Console) Schema() string { return a.pipeline.Schema }

// Ping reports whether the database can be reached, with the remedy if not.
func (a Console) Ping(ctx context.Context) error { return a.pipeline.Ping(ctx) }

// An operation is one command's session.
type operation struct{ *session.Session }

func (a *Admin) open() (operation, error) {
	s, err := a.pipeline.Open()
	return operation{s}, err
}

// openStore returns an operation that has only the database.
func (a *Admin) openStore() operation { return operation{a.pipeline.OpenStore()} }

func partitionOf(rec record.Record) offsets.Partition {
	return offsets.Partition{Topic: rec.Topic, Number: rec.Partition}
}

// asReject returns the rejection that err is, or nil.
func asReject(err error) *record.Reject {
	reject, _ := errors.AsType[*record.Reject](err)
	return reject
}
