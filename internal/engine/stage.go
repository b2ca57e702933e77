package engine

import (
	"context"
	"errors"
	"time"

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// largeChunk is the size past which a stager is not used again. It points into its last record and rows, and would keep them.
const largeChunk = 4 << 20

// stage starts on the runs that are due, on as many cores as there are.
func (w *worker) stage() {
	if w.overfull() {
		return
	}
	pieces, ahead := w.queue.toStage(w.service.cores, w.usual.pace.limit().bytes, w.now)
	for i, p := range pieces {
		m, stager := p.member, w.takeStager()
		job, safeUntil := stage.Job{Run: p.run, RejectThrough: m.Cursor().RejectThrough, Ahead: ahead[i]}, m.gapsSafeUntil
		ctx, cancel := context.WithCancel(w.reading)
		p.cancel, p.stagingAt = cancel, w.now
		w.start(func() func() {
			defer cancel()
			gap, stops := w.service.findSuspectGap(ctx, &job.Run, &safeUntil)
			if stops {
				job.Run = job.Within(job.From, gap)
			}
			chunk, rest := stager.Stage(ctx, job)
			if stops && (chunk.Err == nil || errors.Is(chunk.Err, stage.ErrAhead)) {
				chunk.Err = errSuspectGap
			}
			return func() {
				if len(w.stagers) < 2*w.service.cores && chunk.Size() < largeChunk {
					w.stagers = append(w.stagers, stager)
				}
				if w.queue.staged(p, chunk, rest) {
					m.gapsSafeUntil = safeUntil
					if chunk.Err != nil {
						m.StagingStopped()
						w.update(m)
					}
				}
			}
		})
	}
}

func (w *worker) takeStager() *stage.Stager {
	last := len(w.stagers) - 1
	if last < 0 {
		return w.service.NewStager(w.service.catalog)
	}
	stager := w.stagers[last]
	w.stagers = w.stagers[:last]
	return stager
}

// errSuspectGap sends a partition back to its row, whose claim finds out whether deletes were lost.
var errSuspectGap = record.Retry(errors.New("compaction may have removed deletes"))

// findSuspectGap returns where a run first has offsets without records, if those may hide a delete.
// safeUntil is the time up to which none can, and is renewed once it has passed.
func (s *service) findSuspectGap(ctx context.Context, run *kafka.Run, safeUntil *time.Time) (at int64, found bool) {
	at, _, found = run.FirstGap()
	if !found || time.Now().Before(*safeUntil) {
		return at, false
	}
	ctx, cancel := context.WithTimeout(ctx, choreTimeout)
	defer cancel()
	*safeUntil, _ = s.GapsSafeUntil(ctx, offsets.Position{Partition: run.Partition, Offset: at}) // A failure leaves it suspect.
	return at, !time.Now().Before(*safeUntil)
}

// makeRoom gives up the records that fill the queue while the usual writer gets none. They wait behind
// a stalled piece or a troubled commit, and are fetched again once that is over.
func (w *worker) makeRoom() {
	if w.ordering != nil || w.usual.busy || w.now.Sub(w.usual.endedAt) < stalledAfter || !w.queue.load(w.now).reaches(w.usual.pace.limit()) {
		return
	}
	stuck := map[*member]bool{}
	w.drop(func(p *piece) bool {
		behind := stuck[p.member] || p.member.committing || p.member.Troubled() && w.troubled.busy
		stuck[p.member] = behind || p.stalled(w.now)
		return behind
	})
}

// drop gives up some pieces, which must be the last of their partitions.
func (w *worker) drop(unwanted func(*piece) bool) {
	for m, from := range w.queue.drop(unwanted) {
		m.Dropped(from)
		w.update(m)
	}
}
