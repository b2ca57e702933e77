package stage

import (
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/record"
)

// A Replay makes records fare as they did when they were first read. Stagers share it.
type Replay interface {
	// Narrow returns a run without the records that were never read.
	Narrow(kafka.Run) kafka.Run
	// Recall reports whether a record was let through, and gives it the value that it then had.
	Recall(*record.Record) bool
	// Keep returns those of a record's rows that are to be written. It may change the slice.
	Keep(*record.Record, []relation.Row) []relation.Row
}
