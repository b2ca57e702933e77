package txsink

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/txsink/table"
)

// turns decides when the group's writers must write one at a time. Sorting by
// key keeps single statements from deadlocking, but nothing orders the locks of
// several, or of the user's own.
type turns struct {
	// sharedAt is when partitions were last seen to write the same rows.
	sharedAt atomic.Pointer[time.Time]
}

// turnsLast is long beside the second that Postgres takes to find a deadlock.
const turnsLast = time.Minute

func (t *turns) begin(now time.Time) { t.sharedAt.Store(&now) }

// needed holds for modes whose rows are shared between partitions by nature,
// and for any other for a while after that has shown.
func (t *turns) needed(targets []*relation.Target, now time.Time) bool {
	if at := t.sharedAt.Load(); at != nil && now.Sub(*at) < turnsLast {
		return true
	}
	return slices.ContainsFunc(targets, func(target *relation.Target) bool {
		return target.Spec.Mode == table.Aggregate || target.Spec.Mode == table.SQL
	})
}

// notePlan looks for a deadlock before it happens: records without a Kafka key
// bring one row's writes to any partition.
func (t *turns) notePlan(first *entry, targets []*relation.Target, statements int) {
	if statements > 1 && !first.chunk.HasKey(int(first.index)) &&
		slices.ContainsFunc(targets, func(target *relation.Target) bool { return target.Spec.Mode.Keyed() }) {
		t.begin(time.Now())
	}
}
