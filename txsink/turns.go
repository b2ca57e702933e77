package txsink

import (
	"slices"
	"sync/atomic"

	"github.com/lockstep/lockstep/txsink/table"
)

// turns decides when the group's writers must write one at a time. Sorting by
// key keeps single statements from deadlocking, but nothing orders the locks of
// several, or of the user's own.
type turns struct{ deadlocked atomic.Bool }

// needed holds for modes whose rows are shared between partitions by nature,
// and for any other once a deadlock has shown that they are.
func (t *turns) needed(targets []*table.Target) bool {
	return t.deadlocked.Load() || slices.ContainsFunc(targets, func(target *table.Target) bool {
		return target.Spec.Mode == table.Aggregate || target.Spec.Mode == table.SQL
	})
}
