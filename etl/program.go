package etl

import (
	"context"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// Run is the whole of the usual program: it connects to the database at config.Postgres.URL, and does [Pipeline.Run].
// A program that has a pool of its own uses [New].
func Run(ctx context.Context, config Config) error {
	pool, err := config.Postgres.Connect(config.Workers)
	if err != nil {
		return session.WrongSetup(err)
	}
	defer pool.Close()
	pipeline, err := New(pool, config)
	if err != nil {
		return err
	}
	return pipeline.Run(ctx)
}

// Rejectf returns the error that makes a record a dead letter. The code is one of a few fixed words,
// and is logged. The rest is not, so may quote the record.
func Rejectf(code, format string, args ...any) error { return record.Rejectf(code, format, args...) }

// Retry marks err as passing, like a network fault: the record is tried again, with back-off and without limit.
func Retry(err error) error { return record.Retry(err) }

// Latest is the end of each partition, as it is at the start.
func Latest() Position { return source.Latest() }

// With these, the usual program imports no other package of Lockstep's.
type (
	// Reject is the error that [Rejectf] returns.
	Reject = record.Reject
	// Header is one header of a record.
	Header = record.Header
	// Function is what an aggregate does with a column: "count", "sum", "min", "max" or "last".
	Function = table.Function
)
