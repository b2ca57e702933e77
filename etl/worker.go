package etl

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/lockstep/lockstep/internal/catalog"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/transform"
	"github.com/lockstep/lockstep/txsink"
)

const (
	// tendInterval is how often a worker sees to its partitions.
	tendInterval = 50 * time.Millisecond
	// idleWait is how long it waits for a record when it has nothing else to do.
	idleWait = 100 * time.Millisecond
	// busyWait is how long it lets records gather while the writer works.
	busyWait = 2 * time.Millisecond
)

// A worker moves its own partitions. Its loop reads and maps records into the
// open batch while a second goroutine writes the one before. All its state
// belongs to the loop.
type worker struct {
	*service
	done chan struct{}

	inboxMu sync.Mutex
	inbox   []order
	// ordered ends a wait when the inbox has something.
	ordered chan struct{}
	// revokes wait for their partitions' records to be written.
	revokes []order

	partitions map[offsets.Partition]*partition
	// recent spares most records a look-up.
	recent *partition
	// reader is made when there is something to read.
	reader *kafka.Reader
	mapper *transform.Mapper
	tables txsink.Tables

	batcher
	writer  *txsink.Writer
	written chan txsink.Report

	tendedAt, surveyedAt time.Time
}

func newWorker(s *service) *worker {
	return &worker{
		service: s, done: make(chan struct{}), ordered: make(chan struct{}, 1), partitions: map[offsets.Partition]*partition{},
		mapper: s.program.NewMapper(s.formats), tables: txsink.Tables{Catalog: catalog.New(s.store, s.config.Tables)},
		batcher: newBatcher(s.config.Batch), writer: s.sink.NewWriter(), written: make(chan txsink.Report, 1),
	}
}

func (w *worker) send(o order) {
	w.inboxMu.Lock()
	defer w.inboxMu.Unlock()
	w.inbox = append(w.inbox, o)
	select {
	case w.ordered <- struct{}{}:
	default:
	}
}

// run works until stop, then writes what it has read. Ending ctx abandons that.
func (w *worker) run(ctx context.Context, stop <-chan struct{}) {
	defer close(w.done)
	defer w.closeReader()
	// Only writing is worth finishing after stop.
	reading, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-stop:
			cancel()
		case <-reading.Done():
		}
	}()

	for drained := true; reading.Err() == nil; {
		if time.Since(w.tendedAt) >= tendInterval {
			w.tend(reading)
		}
		var wait time.Duration
		if drained && w.idle() {
			wait = idleWait
		}
		if w.reader != nil && !w.full() {
			drained, wait = w.read(reading, wait), 0
		}
		if w.due(drained, time.Now()) {
			w.dispatch(ctx)
		}
		if w.full() {
			wait = tendInterval
		} else if drained && !w.idle() {
			wait = w.patience(time.Now())
		}
		w.collect(wait)
	}

	for !w.idle() {
		if w.writing == nil {
			w.dispatch(ctx)
		}
		w.settle(<-w.written)
	}
	w.saveHolds(ctx)
}

// collect waits up to wait for the writer, and settles its batch if it is done.
func (w *worker) collect(wait time.Duration) {
	if wait <= 0 && len(w.written) == 0 {
		return
	}
	select {
	case report := <-w.written:
		w.settle(report)
	case <-w.ordered:
		w.tendedAt = time.Time{}
	case <-time.After(wait):
	}
}

// tend takes orders, and brings each partition's phase up to date.
func (w *worker) tend(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, choreTimeout)
	defer cancel()
	w.takeOrders()
	w.release()
	w.saveHolds(ctx)
	if time.Since(w.surveyedAt) >= surveyInterval {
		w.survey(ctx)
		w.surveyedAt = time.Now()
	}
	var unclaimed, rested []*partition
	now := time.Now()
	for _, p := range w.partitions {
		if p.phase == Claiming && p.pending == 0 && !now.Before(p.wakeAt) {
			unclaimed = append(unclaimed, p)
		} else if p.phase == Throttled && !now.Before(p.wakeAt) {
			rested = append(rested, p)
		}
	}
	w.resume(append(rested, w.claim(ctx, unclaimed)...))
	w.tendedAt = time.Now()
}

func (w *worker) takeOrders() {
	w.inboxMu.Lock()
	orders := w.inbox
	w.inbox = nil
	w.inboxMu.Unlock()
	for _, o := range orders {
		if o.released != nil {
			w.revoke(o)
			continue
		}
		for _, name := range o.partitions {
			p := w.partitions[name]
			if p == nil {
				p = &partition{Partition: name, until: math.MaxInt64}
				w.partitions[name] = p
			}
			if until, ends := w.until[name]; ends {
				p.until = until
			}
			p.force = o.force
			w.enter(p, Claiming)
		}
	}
}

// revoke stops reading the partitions. What is in hand is still committed, unless they are lost.
func (w *worker) revoke(o order) {
	for _, name := range o.partitions {
		p := w.partitions[name]
		if o.lost && p.span != nil {
			p.span.Drop()
		}
		w.enter(p, leaving)
	}
	w.revokes = append(w.revokes, o)
}

// release lets go of the partitions of each revoke that has nothing left in
// hand. Their next owner takes the rows, or else a chore frees them.
func (w *worker) release() {
	for len(w.revokes) > 0 {
		var gone []offsets.Partition
		for _, name := range w.revokes[0].partitions {
			if p := w.partitions[name]; p != nil && p.phase == leaving {
				if p.pending > 0 {
					return
				}
				gone = append(gone, name)
			}
		}
		for _, name := range gone {
			delete(w.partitions, name)
		}
		w.monitor.forget(w, gone)
		w.log.Info("released", "partitions", len(gone), "lost", w.revokes[0].lost)
		close(w.revokes[0].released)
		w.revokes, w.recent = w.revokes[1:], nil
	}
}

// enter moves a partition to a phase, and ends its fetching if that is left behind.
func (w *worker) enter(p *partition, phase Phase) {
	if p.phase == Reading && phase != Reading && w.reader != nil {
		if err := w.reader.Stop(p.Partition); err != nil {
			w.warn("stopping a fetch", err)
		}
	}
	p.phase = phase
	w.monitor.setPhase(w, p)
}

// closeReader ends all fetching. Whatever was being read must be claimed again.
func (w *worker) closeReader() {
	if w.reader != nil {
		w.reader.Close()
		w.reader = nil
	}
}
