package session

import (
	"context"

	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/txsink/table"
)

// A Replay has a pipeline read what the live group has read, and write copies of its tables.
type Replay interface {
	stage.Replay
	// Place returns the name of a table's copy.
	Place(context.Context, sqlname.Name) (sqlname.Name, error)
}

// Writers returns a table's name with its schema, and the entries that may write it.
func (s *Session) Writers(ctx context.Context, written sqlname.Name) (name sqlname.Name, specs []*table.Spec, err error) {
	if name, err = qualify(ctx, s.Pool, written); err == nil {
		specs, err = s.writersOf(ctx, name)
	}
	return name, specs, err
}
