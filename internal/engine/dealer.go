package engine

import (
	"slices"
	"sync"
	"time"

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

// gather moves some partitions to the first worker, and returns how many were another's.
func (d *dealer) gather(partitions []offsets.Partition) (moved int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	to := d.workers[0]
	for _, partition := range partitions {
		from := d.hands[partition]
		if from == nil || from == to {
			continue
		}
		d.hands[partition], d.sizes[from], d.sizes[to], moved = to, d.sizes[from]-1, d.sizes[to]+1, moved+1
		released := make(chan struct{})
		from.send(order{partitions: []offsets.Partition{partition}, released: released})
		go func() {
			select {
			case <-released:
			case <-from.done:
			}
			d.mu.Lock()
			defer d.mu.Unlock()
			if d.hands[partition] == to {
				to.send(order{partitions: []offsets.Partition{partition}})
			}
		}()
	}
	return moved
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
