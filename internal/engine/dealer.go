package engine

import (
	"slices"
	"sync"
	"time"

	"github.com/lockstep/lockstep/internal/engine/partition"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/offsets"
)

// revokeTimeout is how long a rebalance waits for what is in hand. It is well
// under any max.poll.interval.ms, past which the member would lose its place.
const revokeTimeout = 2 * time.Second

// A dealer spreads the instance's partitions over its workers.
type dealer struct {
	workers []*worker

	mu    sync.Mutex
	hands map[offsets.Partition]*worker
	sizes map[*worker]int
}

// deal gives each new partition to the worker that has the fewest. Partitions
// come in order, so each topic is spread too.
func (d *dealer) deal(partitions []offsets.Partition, force offsetstore.Force) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.hands == nil {
		d.hands, d.sizes = map[offsets.Partition]*worker{}, map[*worker]int{}
	}
	dealt := map[*worker][]offsets.Partition{}
	for _, partition := range slices.SortedFunc(slices.Values(partitions), offsets.Partition.Compare) {
		if d.hands[partition] == nil {
			w := slices.MinFunc(d.workers, func(a, b *worker) int { return d.sizes[a] - d.sizes[b] })
			d.hands[partition], dealt[w] = w, append(dealt[w], partition)
			d.sizes[w]++
		}
	}
	for w, partitions := range dealt {
		w.send(order{partitions: partitions, force: force})
	}
}

// Assigned displaces any owner, since the coordinator's word is the newest.
func (d *dealer) Assigned(partitions []offsets.Partition) {
	d.deal(partitions, offsetstore.DisplaceAny)
}

// Revoked waits for the workers to commit what is in hand, but not for a
// stalled database: the next owner's claim fences them anyway.
func (d *dealer) Revoked(partitions []offsets.Partition, lost bool) {
	d.mu.Lock()
	taken := map[*worker][]offsets.Partition{}
	for _, partition := range partitions {
		if w := d.hands[partition]; w != nil {
			taken[w] = append(taken[w], partition)
			d.sizes[w]--
			delete(d.hands, partition)
		}
	}
	waits := map[*worker]chan struct{}{}
	for w, partitions := range taken {
		waits[w] = make(chan struct{})
		w.send(order{partitions: partitions, released: waits[w], lost: lost})
	}
	d.mu.Unlock()

	deadline := time.After(revokeTimeout)
	for w, released := range waits {
		select {
		case <-released:
		case <-w.done:
		case <-deadline:
			return
		}
	}
}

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
			m = &member{Machine: partition.New(name, w.service.endOf(name), w.service.Kafka.MaxRatePerPartition), name: name}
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
