package sequence

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/offsets"
)

// A Fault is why no step can be made, and the partition to show it on.
type Fault struct {
	offsets.Partition
	Err error
}

// Stuck returns why the last Advance has starved, if more input cannot be expected to help.
func (s *Sequencer) Stuck() *Fault {
	if s.fault != nil {
		return s.fault
	}
	for _, l := range s.lanes {
		if l.err != nil && l.head == nil && !l.scouted && (l.passed < l.until || s.open != nil && s.open.overruns) {
			return &Fault{l.Partition, l.err}
		}
	}
	switch t := s.open; {
	case s.patience < Overdue || s.anyLoose:
	case t == nil:
		return s.findUnmarked()
	case t.end != nil && s.seesAll(s.markers.Partition, t.offset):
		s.renumbered = strings.Clone(t.id) // That may be why, and the next try allows for it.
		return s.findUnmet()
	}
	return nil
}

// findUnmet names a table that lacks a change. One whose next change is there most likely only waits for another.
func (s *Sequencer) findUnmet() *Fault {
	t, lacking := s.open, -1
	for i := range t.end.Counts {
		isNext := func(l *lane) bool {
			return l.head != nil && l.head.Transaction == t.id && t.countOf(l.head) == i && l.head.TableOrder == t.byTable[i]+1
		}
		if s.awaits(i) && (lacking < 0 || !slices.ContainsFunc(s.lanes[1:], isNext)) {
			lacking = i
		}
	}
	lack := "more changes than its END counts"
	if lacking >= 0 {
		count := t.end.Counts[lacking]
		lack = fmt.Sprintf("%d changes of %s, and change %d has not come", count.Changes, count.Table, t.byTable[lacking]+1)
	}
	return &Fault{s.markers.Partition, hold.Errorf(hold.IncompleteTransaction,
		"transaction %s has %s; everything goes on by itself once Debezium sends the rest. If retention, compaction or a transform "+
			"has removed it, apply what there is with %s, and take a new snapshot of the table",
		t.id, lack, hold.RejectCommand(s.markers.Partition, t.offset))}
}

// findUnmarked looks for a change whose transaction has not even begun.
func (s *Sequencer) findUnmarked() *Fault {
	if len(s.state.Begun) > 0 || s.markers.passed >= s.markers.until {
		return nil
	}
	for _, l := range s.lanes[1:] {
		if l.head != nil && l.head.Role == stage.Change && l.offset() < l.until && s.seesAll(l.Partition, l.offset()) {
			return &Fault{l.Partition, hold.Errorf(hold.IncompleteTransaction,
				"record %d is a change of %s in transaction %s, of which %s has no word; everything goes on by itself once Debezium "+
					"sends another transaction. If it does not, see that kafka.transaction_topic is this connector's",
				l.offset(), l.head.Table, l.head.Transaction, s.markers.Topic)}
		}
	}
	return nil
}

func wentBack(markers *lane) *Fault {
	return &Fault{markers.Partition, hold.Errorf(hold.IncompleteTransaction,
		"transaction %s is newer than all before it, yet lies earlier in the source's log, so the source has been restored or replaced; "+
			"go on with %s, and take a new snapshot", markers.head.Transaction, hold.RejectCommand(markers.Partition, markers.offset()))}
}
