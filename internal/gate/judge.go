package gate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/offsets"
)

// A Row is what kafka_offsets says of a partition.
type Row struct {
	Offset int64
	Reason hold.Reason
	// Notice is nil unless the partition waits at a gate.
	Notice *Notice
	Paused bool
	// Unread is set if neither this instance nor any that runs reads the partition.
	Unread bool
}

// Rows are those of a group. A partition that has none yet stands at 0.
type Rows map[offsets.Partition]Row

// A Notice is what a partition leaves in its row, so that the others can tell a cycle of waits.
type Notice struct {
	Offset int64 `json:"offset"`
	// Marks are those not reached.
	Marks []Mark `json:"marks"`
	// Parent is set if the record is of that kind, and so can be given up, and Cut if it is a [Growth]. The rest is as in its [Wait].
	Parent bool  `json:"parent"`
	Cut    bool  `json:"cut"`
	Tried  int64 `json:"tried"`
	Coming bool  `json:"coming"`
	Millis int64 `json:"millis"`
}

// A Verdict is what the rows say about a wait.
type Verdict struct {
	// Open lets the record go. Alone says that this is only to end a cycle, and so for no later record.
	Open, Alone bool
	// Left is how far, in all, the others are from their marks.
	Left int64
	// Hold and Notice are for the row of a partition that waits on.
	Hold   *hold.Error
	Notice *Notice
	// Mutual lists the partitions that wait for each other, if this is one of them.
	Mutual []offsets.Partition
	// SeeksLeeway is set at a cut that the others cannot reach for want of a parent, which may lie past it.
	SeeksLeeway bool
}

// Judge returns the verdict on a partition's wait, whose marks are located.
func (rows Rows) Judge(p offsets.Partition, w Wait) Verdict {
	behind, left := rows.behind(w.Marks)
	if left == 0 && w.Due {
		return Verdict{Open: true}
	}
	v := Verdict{Left: left, Hold: w.describe(p, behind)}
	v.Notice = &Notice{
		Offset: w.Offset, Marks: behind, Parent: w.Kind == Parent, Cut: w.Kind == Growth, Tried: Untried, Coming: w.Coming, Millis: w.Millis,
	}
	if w.Due {
		v.Notice.Tried = w.Tried
	}
	awaited := rows.awaited(behind)
	if i := slices.IndexFunc(awaited, func(q offsets.Partition) bool { return q != p && rows.isHeld(q) }); i >= 0 {
		v.Hold = hold.Errorf(hold.BehindHold, "record %d waits for %s, which is held for %s; it goes on by itself once that hold ends",
			w.Offset, awaited[i], rows[awaited[i]].Reason)
	} else if i := slices.IndexFunc(awaited, func(q offsets.Partition) bool { return q != p && rows[q].Paused }); i >= 0 {
		v.Hold = hold.Errorf(hold.BehindHold, "record %d waits for %s, which is paused; it goes on after `lockstep resume`", w.Offset, awaited[i])
	} else if i := slices.IndexFunc(awaited, func(q offsets.Partition) bool { return rows[q].Unread }); i >= 0 {
		v.Hold = hold.Errorf(hold.BehindHold, "record %d waits for %s, which no instance reads now; run one that has it in "+
			"kafka.partitions, or skip its records with `lockstep offsets set` under such a configuration", w.Offset, awaited[i])
	}
	v.SeeksLeeway = w.Kind == Growth && w.Tried != left &&
		!slices.ContainsFunc(behind, func(mark Mark) bool { return rows[mark.Partition].Notice == nil }) &&
		slices.ContainsFunc(awaited, func(q offsets.Partition) bool { return rows[q].Notice != nil && rows[q].Notice.Parent })
	if slices.Contains(awaited, p) {
		v.Mutual = awaited
		// By the stored notices only, so that every instance picks the same record.
		v.Open = w.Kind == Parent && v.Notice.Tried == left && rows.isCycle(p, awaited) && rows.weakest(awaited) == p
		v.Alone = v.Open
	}
	return v
}

func (rows Rows) behind(marks []Mark) (behind []Mark, left int64) {
	for _, mark := range marks {
		if at := rows[mark.Partition].Offset; at < mark.Offset {
			behind, left = append(behind, mark), left+mark.Offset-at
		}
	}
	return behind, left
}

// awaited returns the partitions that are short of some marks, and those that they wait for in turn, the nearest first.
func (rows Rows) awaited(marks []Mark) (awaited []offsets.Partition) {
	met := map[offsets.Partition]bool{}
	add := func(marks []Mark) {
		for _, mark := range marks {
			if !met[mark.Partition] && rows[mark.Partition].Offset < mark.Offset {
				met[mark.Partition], awaited = true, append(awaited, mark.Partition)
			}
		}
	}
	add(marks)
	for i := 0; i < len(awaited); i++ {
		if notice := rows[awaited[i]].Notice; notice != nil {
			add(notice.Marks)
		}
	}
	return awaited
}

// isHeld leaves out a partition that is only behind a hold, whose row may say so for a moment after that has ended.
func (rows Rows) isHeld(p offsets.Partition) bool {
	reason := rows[p].Reason
	return reason != "" && reason != hold.BehindHold && !reason.IsWait()
}

// isCycle reports whether all that p waits for wait for p, and none of them can move.
func (rows Rows) isCycle(p offsets.Partition, awaited []offsets.Partition) bool {
	mayMove := func(q offsets.Partition) bool {
		notice := rows[q].Notice
		if notice == nil {
			return true
		}
		_, left := rows.behind(notice.Marks)
		return left == 0 || (notice.Parent || notice.Cut) && notice.Tried != left
	}
	leadsElsewhere := func(q offsets.Partition) bool { return !slices.Contains(rows.awaited(rows[q].Notice.Marks), p) }
	return !slices.ContainsFunc(awaited, mayMove) && !slices.ContainsFunc(awaited, leadsElsewhere)
}

// weakest returns the partition whose record is given up to end a cycle. That is the earliest, since parents
// are sent before their children, but rather one whose parent is nowhere in sight. A cut has given way as far as it can.
func (rows Rows) weakest(cycle []offsets.Partition) offsets.Partition {
	rank := func(n *Notice) int {
		switch {
		case !n.Parent:
			return 2
		case n.Coming:
			return 1
		}
		return 0
	}
	return slices.MinFunc(cycle, func(p, q offsets.Partition) int {
		a, b := rows[p].Notice, rows[q].Notice
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Millis, b.Millis), p.Compare(q))
	})
}

func (w *Wait) describe(p offsets.Partition, behind []Mark) *hold.Error {
	var until string
	if len(behind) > 0 {
		until = fmt.Sprintf("%s has reached offset %d", behind[0].Partition, behind[0].Offset)
	}
	if len(behind) > 1 {
		until += fmt.Sprintf(", and %d more have caught up", len(behind)-1)
	}
	switch {
	case w.Kind == Growth:
		return hold.Errorf(hold.OrderWait, "the topic may have gained partitions, which moves keys, so record %d waits until %s", w.Offset, until)
	case w.Kind == Truncate:
		return hold.Errorf(hold.OrderWait, "record %d truncates a table, and waits until %s", w.Offset, until)
	case until == "":
		until = "errors.foreign_key_wait has passed"
	case !w.Due:
		until = "errors.foreign_key_wait has passed, and " + until
	}
	return hold.Errorf(hold.ForeignKeyWait, "record %d needs a row that is not there (%s), and waits for it until %s; %s rejects it now",
		w.Offset, w.Cause, until, hold.RejectCommand(p, w.Offset))
}
