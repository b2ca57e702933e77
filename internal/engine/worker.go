package engine

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lockstep/lockstep/internal/engine/partition"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/offsets"
)

const (
	// tick is how often a worker looks at whatever waits for a time.
	tick = 50 * time.Millisecond
	// longestSleep ends only while the database does not answer: a chore wakes each worker every second.
	longestSleep = 1500 * time.Millisecond
)

// A worker moves its own partitions: it fetches runs of records, stages them, and commits the
// chunks. Its state belongs to its loop, which does no I/O and leaves each such step to a goroutine.
type worker struct {
	service *service
	// work lasts until what is in hand is abandoned, and reading until the stop.
	work, reading context.Context
	done          chan struct{}

	inboxMu sync.Mutex
	inbox   []order
	// ordered ends a wait when the inbox has something.
	ordered chan struct{}
	// revokes wait for their partitions to be released.
	revokes []order

	// finished brings the loop what a step has left for it. steps counts those under way.
	finished chan func()
	steps    int
	now      time.Time
	// wakeAt is when the loop must look again, if nothing happens before.
	wakeAt time.Time

	members map[offsets.Partition]*member
	// resting are the members that wait for a time, and tickedAt when they were last asked.
	resting  map[*member]bool
	tickedAt time.Time
	// gated are those that stand at a gate.
	gated    map[*member]bool
	stopping bool
	// behind is set while it counts among the backlogs.
	behind bool

	fetcher fetcher
	queue   queue
	// stagers are those that are free.
	stagers []*stage.Stager
	// usual commits for most partitions. Those in trouble have a writer of their own, so that they delay no other.
	usual, troubled committer
	claimer         claimer
	judge           judge
	// ordering is set if there is a transaction topic. It then commits, as the usual committer.
	ordering *ordering
}

// A member is one of a worker's partitions.
type member struct {
	*partition.Machine
	name offsets.Partition
	// shown is the status as last published.
	shown partition.Status
	// committing is set while a writer has some of its chunks.
	committing bool
	// gapsSafeUntil is the time up to which offsets without records can be passed unexamined.
	gapsSafeUntil time.Time
	// unstagedIn is the queue's last walk that met a piece of it which is not staged.
	unstagedIn int
}

func newWorker(s *service) *worker {
	return &worker{
		service: s, done: make(chan struct{}), ordered: make(chan struct{}, 1), finished: make(chan func(), 64),
		members: map[offsets.Partition]*member{}, resting: map[*member]bool{}, gated: map[*member]bool{},
		usual: newCommitter(s, false), troubled: newCommitter(s, true), ordering: newOrdering(s),
	}
}

// run works until reading ends, then commits what is in hand. Ending work abandons that.
func (w *worker) run(work, reading context.Context) {
	defer close(w.done)
	w.work, w.reading = work, reading
	timer, stop := time.NewTimer(0), reading.Done()
	defer timer.Stop()
	for {
		w.now = time.Now()
		w.startSteps()
		if w.stopping && len(w.members) == 0 && w.steps == 0 {
			return
		}
		timer.Reset(w.wakeAt.Sub(w.now))
		select {
		case finish := <-w.finished:
			w.finish(finish)
		case <-w.ordered:
			w.takeOrders()
		case <-stop:
			stop, w.stopping = nil, true
			w.revoke(order{partitions: slices.Collect(maps.Keys(w.members))})
		case <-timer.C:
		}
	}
}

// startSteps starts whatever can be started, in the order in which a record passes.
func (w *worker) startSteps() {
	w.wakeAt = w.now.Add(longestSleep)
	if w.now.Sub(w.tickedAt) >= tick {
		w.tickedAt = w.now
		for m := range w.resting {
			w.update(m)
		}
		w.makeRoom()
	}
	w.shareMemory()
	w.trimGated()
	w.stage()
	if w.ordering != nil {
		w.commitInOrder()
	} else {
		w.commit(&w.usual)
		w.commit(&w.troubled)
	}
	w.fetch()
	w.claim()
	w.judgeGates()
	if len(w.resting) > 0 || len(w.queue.pieces) > 0 {
		w.wakeBy(w.tickedAt.Add(tick))
	}
}

func (w *worker) wakeBy(at time.Time) {
	if at.Before(w.wakeAt) {
		w.wakeAt = at
	}
}

// start runs a step in a goroutine, where it must not touch the worker's state. The loop then runs what it returns.
func (w *worker) start(step func() (finish func())) {
	w.steps++
	go func() { w.finished <- step() }()
}

// finish ends a step, and any others that are waiting to.
func (w *worker) finish(first func()) {
	w.now = time.Now()
	w.steps--
	first()
	for range len(w.finished) {
		w.steps--
		(<-w.finished)()
	}
}

// update follows each event: it publishes a partition's status, and lines up what it needs.
func (w *worker) update(m *member) {
	for action := m.Next(w.now); action != partition.Nothing; action = m.Next(w.now) {
		switch action {
		case partition.Claim:
			w.claimer.claims = append(w.claimer.claims, m)
		case partition.SaveHold:
			w.claimer.holds = append(w.claimer.holds, m.storedHold())
		case partition.StartFetch:
			w.fetcher.starts = append(w.fetcher.starts, m)
		case partition.StopFetch:
			w.fetcher.stops = append(w.fetcher.stops, m.name)
		case partition.Release:
			w.publish(m)
			w.release(m)
			return
		}
	}
	w.publish(m)
	if m.Gated() {
		w.gated[m] = true
	} else {
		delete(w.gated, m)
	}
	if phase := m.Status().Phase; phase == partition.Claiming || phase == partition.Throttled {
		w.resting[m] = true
	} else {
		delete(w.resting, m)
	}
}
