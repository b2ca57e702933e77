package engine

import (
	"context"
	"slices"

	"github.com/lockstep/lockstep/internal/sequence"
	"github.com/lockstep/lockstep/offsets"
)

// fetchAgain takes some partitions' fetches back. What they have in hand before that stays.
func (w *worker) fetchAgain(positions []offsets.Position) {
	for _, from := range positions {
		m := w.members[from.Partition]
		w.queue.drop(func(p *piece) bool { return p.member == m })
		m.Dropped(from.Offset)
		w.update(m)
	}
}

// room is the bytes of the records that may wait for their turn. A fetch of each partition should fit, or they keep being stopped.
func (w *worker) room() int { return 2 * w.usual.pace.limit().bytes }

// shareRoom keeps the records that wait within their room. While the
// sequencer lacks some, it stops the partitions that are ahead, so that the others can be fetched.
func (w *worker) shareRoom(starved bool) {
	o, room, total := w.ordering, w.room(), 0
	sizes := make(map[*member]int, len(w.members))
	for _, m := range w.members {
		if joined, _ := o.sequencer.Has(m.name); joined {
			sizes[m] = o.sequencer.Size(m.name)
			total += sizes[m]
		}
	}
	o.full = total >= room && !starved && !o.spoilt
	scouting := o.patience(w.now) >= sequence.Scouting && o.sequencer.Awaits()
	for m, size := range sizes {
		resumeAt, suspended := o.suspended[m]
		switch {
		case suspended && (size <= resumeAt || scouting):
			delete(o.suspended, m)
		case !suspended && !scouting && total >= room && !o.full && size > room/len(sizes):
			o.suspended[m] = size / 2
		default:
			continue
		}
		m.Suspend(!suspended)
		w.update(m)
	}
}

// measureEnds finds out where the logs end, and which there are.
func (w *worker) measureEnds() {
	o, s := w.ordering, w.service
	if w.now.Before(o.measureAt) {
		w.wakeBy(o.measureAt)
		return
	}
	sequencer, known := o.sequencer, make([]offsets.Partition, 0, len(w.members))
	for name := range w.members {
		known = append(known, name)
	}
	o.measureAt = w.now.Add(choreTimeout)
	w.start(func() func() {
		ctx, cancel := context.WithTimeout(w.reading, choreTimeout)
		defer cancel()
		ends, err := s.endsOf(ctx, known)
		_ = s.blame("asking Kafka for offsets", offsets.Partition{}, err) // The claims find any fault that lasts.
		return func() {
			if o.sequencer != sequencer {
				return
			}
			if o.measureAt = w.now.Add(tick); err == nil {
				sequencer.SetEnds(ends)
			}
		}
	})
}

// endsOf measures some partitions, and any others that are then there to be read.
func (s *service) endsOf(ctx context.Context, partitions []offsets.Partition) (map[offsets.Partition]int64, error) {
	if s.Replay != nil {
		return s.until, nil // A replay ends where the group stands, between transactions.
	}
	for {
		logs, err := s.Cluster.Bounds(ctx, partitions, true)
		if err != nil {
			return nil, err
		}
		ends := make(map[offsets.Partition]int64, len(logs))
		for name, log := range logs {
			ends[name] = log.High
		}
		if !s.Until.IsZero() {
			return ends, nil
		}
		if _, partitions, err = s.Cluster.Discover(ctx, s.RelayTopic); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(partitions, func(name offsets.Partition) bool { _, found := ends[name]; return !found }) {
			return ends, nil
		}
	}
}
