package engine

import (
	"time"

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/offsets"
)

const (
	// idleWait is how long a fetch waits for a record. Anything else that the reader must do wakes it.
	idleWait = 5 * time.Second
	// backlogWait is the silence after which a backlog counts as read.
	backlogWait = 20 * time.Millisecond
)

// A fetcher has a worker's reader do one thing at a time, so that each record is known to come after the last start of its partition.
type fetcher struct {
	// reader is made when there is something to read.
	reader *kafka.Reader
	busy   bool
	// waiting is set while a fetch is under way that has not been woken.
	waiting bool
	// backlog says that Kafka had more records at hand.
	backlog bool

	starts []*member
	stops  []offsets.Partition
	// spoilt is set if the reader must be replaced.
	spoilt bool
}

// fetch gives the reader its next step: closing, starting and stopping, or else fetching while there is room.
func (w *worker) fetch() {
	f := &w.fetcher
	closes := f.spoilt || w.stopping && f.reader != nil
	changes := len(f.starts)+len(f.stops) > 0
	switch {
	case f.busy:
		if f.waiting && (closes || changes) {
			f.waiting = false
			f.reader.Wake()
		}
	case closes:
		w.closeReader(false)
	case changes:
		w.changeReader()
	case f.reader != nil && !w.overfull() && !w.queue.load(w.now).reaches(w.usual.pace.limit()):
		reader, wait := f.reader, idleWait
		if f.backlog {
			wait = backlogWait
		}
		f.busy, f.waiting = true, true
		w.start(func() func() {
			fetched := reader.Fetch(wait)
			return func() { w.fetched(fetched) }
		})
	}
}

func (w *worker) fetched(fetched kafka.Fetched) {
	w.fetcher.busy, w.fetcher.waiting, w.fetcher.backlog = false, false, fetched.Backlog
	for _, run := range fetched.Runs {
		w.service.monitor.reaches(run.Partition, run.End)
		if m := w.members[run.Partition]; m != nil {
			if run, ok := m.Fetched(run, w.now); ok {
				w.queue.pieces = append(w.queue.pieces, &piece{member: m, run: run, fetchedAt: w.now})
			}
			w.update(m)
		}
	}
	if fetched.Trouble != nil {
		w.service.warn("reading from Kafka", fetched.Trouble)
	}
	if fetched.Fault != nil {
		w.service.retrying("reading from Kafka has stopped", fetched.Fault)
		w.closeReader(fetched.Fault.NeedsProbe())
	}
}

func (w *worker) changeReader() {
	f := &w.fetcher
	reader, starts, stops := f.reader, f.starts, f.stops
	positions := list.Map(starts, func(m *member) offsets.Position { return m.FetchFrom() })
	f.busy, f.starts, f.stops = true, nil, nil
	w.start(func() func() {
		var stopErr, err error
		if reader != nil && len(stops) > 0 {
			stopErr = reader.Stop(stops...)
		}
		if reader == nil && len(starts) > 0 {
			reader, err = kafka.NewReader(w.service.Kafka)
		}
		if err == nil && len(starts) > 0 {
			err = reader.Read(positions)
		}
		cause := w.service.blame("starting to read", offsets.Partition{}, err)
		return func() {
			f.busy, f.reader = false, reader
			if stopErr != nil {
				w.service.warn("stopping a fetch", stopErr)
				f.spoilt = true
			}
			for _, m := range starts {
				if err == nil {
					m.FetchStarted()
				} else {
					m.FetchFailed(cause, false, w.now)
				}
				w.update(m)
			}
		}
	})
}

// closeReader ends all fetching. Whatever was being read is claimed again, which finds any partition at fault.
func (w *worker) closeReader(probe bool) {
	if reader := w.fetcher.reader; reader != nil {
		w.start(func() func() {
			reader.Close()
			return func() {}
		})
	}
	w.fetcher = fetcher{}
	for _, m := range w.members {
		m.FetchFailed(nil, probe, w.now)
		w.update(m)
	}
}
