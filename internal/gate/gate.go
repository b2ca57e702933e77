// Package gate decides the order across partitions, with no I/O and no clock.
//
// A gate stops a partition before a record until certain others have committed up to their marks. It is
// judged from the rows of kafka_offsets alone, so it binds across workers, instances and restarts.
package gate

import (
	"fmt"
	"maps"

	"github.com/lockstep/lockstep/offsets"
)

// Kind says why a record must wait.
type Kind uint8

// The kinds.
const (
	// Growth is a record from after its topic may have gained partitions, which moves keys.
	Growth Kind = iota + 1
	// Truncate is a record that empties a table which other partitions feed too.
	Truncate
	// Parent is a record that was refused for a row which another partition may bring, or take away.
	Parent
)

// A Gate is a record that must wait. As an error, it says that its partition has been committed up to there.
type Gate struct {
	Kind   Kind
	Offset int64
	// Millis is the time of a [Growth]'s cut, and otherwise the record's timestamp.
	Millis int64

	// Cause names what a [Parent] was refused for, without anything of its record.
	Cause string
	// Constraint is the foreign key that it broke. It is nil if the record is the second half of a change of key.
	Constraint *Constraint
	// Coming is set if the parent has been seen among the records in hand of another partition.
	Coming bool
}

func (g *Gate) Error() string { return fmt.Sprintf("record %d waits for other partitions", g.Offset) }

// A Constraint is named as in PostgreSQL's errors.
type Constraint struct {
	Schema, Table, Name string
	// OnParent is set if it may be a change of the parent that broke it, while a child is still there.
	OnParent bool
}

// A Mark is the offset that a partition must have committed up to.
type Mark struct {
	offsets.Partition
	Offset int64 `json:"offset"`
}

// Untried is the Tried of a record that has not been tried since its marks were set.
const Untried = -1

// A Wait is a gate, and what has been found out about it.
type Wait struct {
	Gate
	// Marks count once Located is set.
	Marks   []Mark
	Located bool
	// Due says that the marks are all that is left to wait for. A [Parent] also has a deadline.
	Due bool
	// SharedBelow is the offset below which the partition's records share that deadline.
	SharedBelow int64
	// Tried is how far, in all, the others were from their marks before a [Parent] was last refused, or a [Growth] had no leeway.
	Tried int64
	// LeewayBelow, if set, opens a [Growth] only for the records below it, whose keys the others do not have before their marks.
	LeewayBelow int64
}

// A Pass is what a partition's opened gates have shown. It is never changed, so a writer can borrow it.
type Pass struct {
	// Millis is the time up to which every cut is passed.
	Millis int64
	// Leeway is the cut that some records may pass before the others have reached it, if any.
	Leeway *Wait
	// Truncate is the truncate that may go, if any.
	Truncate *Wait
	// Orphans has, by cause, the offset below which a record no longer waits.
	Orphans map[string]int64
}

// Allows reports whether a gate is open.
func (p Pass) Allows(g *Gate) bool {
	switch g.Kind {
	case Growth:
		return g.Millis <= p.Millis || p.Leeway != nil && g.Millis <= p.Leeway.Millis && g.Offset < p.Leeway.LeewayBelow
	case Truncate:
		return p.Truncate != nil && p.Truncate.Offset == g.Offset
	}
	return g.Offset < p.Orphans[g.Cause]
}

// With returns the pass after a gate has opened, for its own record alone or for all that share its deadline.
func (p Pass) With(w Wait, alone bool) Pass {
	switch w.Kind {
	case Growth:
		if w.LeewayBelow > 0 {
			p.Leeway = &w
		} else {
			p.Millis = w.Millis
		}
	case Truncate:
		p.Truncate = &w
	default:
		orphans := map[string]int64{}
		maps.Copy(orphans, p.Orphans)
		orphans[w.Cause] = w.SharedBelow
		if alone {
			orphans[w.Cause] = w.Offset + 1
		}
		p.Orphans = orphans
	}
	return p
}
