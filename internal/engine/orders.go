package engine

import (
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/engine/partition"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/offsets"
)

// An order changes what a worker has.
type order struct {
	partitions []offsets.Partition
	force      offsetstore.Force
	// released makes it a revoke, and is closed once the partitions are given up.
	released chan struct{}
	// lost partitions are another's already, so what is in hand is not worth committing.
	lost bool
}

// send never waits, since the group's client calls it.
func (w *worker) send(o order) {
	w.inboxMu.Lock()
	defer w.inboxMu.Unlock()
	w.inbox = append(w.inbox, o)
	w.wake()
}

func (w *worker) wake() {
	select {
	case w.ordered <- struct{}{}:
	default:
	}
}

func (w *worker) takeOrders() {
	w.inboxMu.Lock()
	orders := w.inbox
	w.inbox = nil
	w.inboxMu.Unlock()
	w.now = time.Now()
	for _, o := range orders {
		if o.released != nil {
			w.revoke(o)
			w.revokes = append(w.revokes, o)
		} else if !w.stopping {
			w.assign(o)
		}
		w.answerRevokes()
	}
}

func (w *worker) assign(o order) {
	for _, name := range o.partitions {
		m := w.members[name]
		if m == nil {
			until := w.service.endOf(name)
			if w.ordering != nil && w.service.Replay == nil {
				// A transaction that ends before the run does may have changes past it. A replay must do without them, as its group has.
				until = partition.NoEnd
			}
			m = &member{Machine: partition.New(name, until, w.service.Kafka.MaxRatePerPartition), name: name}
			m.Keeps = w.ordering != nil
			w.members[name] = m
		}
		m.Assigned(o.force)
		w.update(m)
	}
}

func (w *worker) revoke(o order) {
	if o.lost {
		w.drop(func(p *piece) bool { return slices.Contains(o.partitions, p.member.name) })
	}
	for _, name := range o.partitions {
		if m := w.members[name]; m != nil {
			m.Revoked()
			w.update(m)
		}
	}
}

// release lets go of a partition. Its next owner takes the row, or else a chore frees it.
func (w *worker) release(m *member) {
	delete(w.members, m.name)
	delete(w.resting, m)
	delete(w.gated, m)
	if !w.stopping {
		w.service.monitor.forget(w, m.name)
	}
	w.answerRevokes()
}

func (w *worker) answerRevokes() {
	isLeaving := func(name offsets.Partition) bool {
		return w.members[name] != nil && w.members[name].Status().Phase == partition.Leaving
	}
	w.revokes = slices.DeleteFunc(w.revokes, func(o order) bool {
		if slices.ContainsFunc(o.partitions, isLeaving) {
			return false
		}
		w.service.log.Info("released", "partitions", len(o.partitions), "lost", o.lost)
		close(o.released)
		return true
	})
}
