package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink"
)

// A committer has one batch written at a time.
type committer struct {
	writer *txsink.Writer
	// troubled says which partitions it takes.
	troubled bool
	pace     pace
	busy     bool
	// overfull is set while its batch has the room of the next too, as one very large record does.
	overfull bool
	endedAt  time.Time
}

func newCommitter(s *service, troubled bool) committer {
	return committer{writer: s.Sink.NewWriter(), troubled: troubled, pace: newPace(s.Batch)}
}

func (c *committer) takes(m *member) bool { return !m.committing && m.Troubled() == c.troubled }

// overfull reports whether a batch has taken the room of the next.
func (w *worker) overfull() bool { return w.usual.overfull || w.troubled.overfull }

// commit hands a committer its next batch, if one is due.
func (w *worker) commit(c *committer) {
	if c.busy {
		return
	}
	ready := w.queue.ready(c.takes, w.now)
	if ready.pieces == 0 {
		return
	}
	fetchesMore := w.fetcher.backlog && !w.queue.load(w.now).reaches(w.usual.pace.limit())
	if due := c.pace.dueAt(ready, fetchesMore); due.After(w.now) && !w.stopping {
		w.wakeBy(due)
		return
	}
	batch := txsink.Batch{Chunks: w.queue.take(c.takes, c.pace.limit()), Cursors: map[offsets.Partition]txsink.Cursor{}}
	size := 0
	var members []*member
	for _, chunk := range batch.Chunks {
		size += chunk.Size()
		if m := w.members[chunk.Partition]; !m.committing {
			m.committing, batch.Cursors[m.name] = true, m.Cursor()
			members = append(members, m)
		}
	}
	c.busy, c.overfull, c.pace.startedAt = true, size > 2*w.service.Batch.MaxBytes, w.now
	w.start(func() func() {
		report := w.service.write(w.work, c.writer, batch)
		holds := w.service.blameOutcomes(report.Outcomes)
		return func() {
			c.busy, c.overfull, c.endedAt = false, false, w.now
			c.pace.learn(batch.Len(), report)
			for _, m := range members {
				w.committed(m, report.Outcomes[m.name], holds[m.name])
			}
		}
	})
}

// committed acts on a partition's outcome. After anything but a commit, only its row knows where it stands.
func (w *worker) committed(m *member, outcome txsink.Outcome, cause *hold.Error) {
	if from, log := m.Cursor().Offset, w.service.log; from < outcome.Cursor.Offset && log.Enabled(w.work, slog.LevelDebug) {
		log.Debug("committed", "partition", m.name.String(), "from", from, "to", outcome.Cursor.Offset)
	}
	m.committing = false
	m.Committed(outcome.Cursor)
	if outcome.Err != nil {
		w.queue.drop(func(p *piece) bool { return p.member == m })
		if isOutdated(outcome.Err) {
			m.Outdated()
		} else {
			m.Failed(cause, errors.Is(outcome.Err, errSuspectGap), w.now)
		}
	}
	w.update(m)
}

func isOutdated(err error) bool {
	_, fenced := errors.AsType[*offsetstore.FencedError](err)
	return fenced || errors.Is(err, txsink.ErrStale)
}

func (s *service) write(ctx context.Context, writer *txsink.Writer, batch txsink.Batch) txsink.Report {
	verified := sync.OnceValue(func() error { return s.verifyTopics(ctx, batch.Cursors) })
	go verified() //nolint:errcheck // Asked beside the writes; the commit waits for the answer.
	report := writer.Commit(ctx, batch, verified)
	_ = verified() // It must not outlive the client.

	s.monitor.metrics.observeWrite(batch, report)
	if len(report.Rejects) > 0 {
		s.warn("some records became dead letters; `lockstep dead-letters list` shows them", fmt.Errorf("%d of a batch, the first for %s%s",
			len(report.Rejects), report.Rejects[0], session.LikelyCause(report.Rejects[0], &record.Record{})))
	}
	return report
}

// blameOutcomes returns the hold of each partition that has one, and logs the passing failures.
func (s *service) blameOutcomes(outcomes map[offsets.Partition]txsink.Outcome) map[offsets.Partition]*hold.Error {
	holds, blamed := map[offsets.Partition]*hold.Error{}, map[string]*hold.Error{}
	for name, outcome := range outcomes {
		if outcome.Err == nil {
			continue
		}
		if text := outcome.Err.Error(); !isOutdated(outcome.Err) && !errors.Is(outcome.Err, errSuspectGap) {
			if _, found := blamed[text]; !found {
				blamed[text] = s.blame("writing to Postgres", name, outcome.Err)
			}
			holds[name] = blamed[text]
		}
		if cause := holds[name]; errors.Is(outcome.Err, txsink.ErrStale) || cause != nil && !cause.Reason.IsWait() {
			s.catalog.Forget() // A hold's remedy may be DDL.
		}
	}
	return holds
}

// verifyTopics checks, after records were fetched, that their topics are still those that were
// claimed. Records carry no topic id, and the client reads on in a topic that was deleted and made again.
func (s *service) verifyTopics(ctx context.Context, cursors map[offsets.Partition]txsink.Cursor) error {
	topics := list.Map(slices.Collect(maps.Keys(cursors)), func(name offsets.Partition) string { return name.Topic })
	topology, err := s.Cluster.Describe(ctx, topics)
	for _, cursor := range cursors {
		if err == nil {
			err = topology.CheckIdentity(cursor.Position)
		}
	}
	if err != nil {
		// Only the text: the next claim sorts out the cause.
		return record.Retry(errors.New("confirming the topics before a commit: " + err.Error()))
	}
	return nil
}

const (
	// firstLimit is small, since nothing is known yet of how slow the tables are.
	firstLimit = 2048
	// slowTransaction is the time past which batches shrink.
	slowTransaction = time.Second
	// longestFill is how long a batch may gather from a backlog before it goes, full or not.
	longestFill = 200 * time.Millisecond
	// overheadShare keeps what batches cost whatever their size to this part of the time. That
	// cost grows with a table's partitions, and while an old snapshot keeps every version of the offsets.
	overheadShare = 5
)

// A pace decides when a writer's next batch goes, and how large it may be. It does no I/O.
type pace struct {
	bounds session.Batch
	// records is the most in a batch, as long as transactions take what they do.
	records   int
	startedAt time.Time
	// fixed is the time that a transaction has been found to take however small it is.
	fixed time.Duration
	// overhead is what the latest batches have cost besides their rows. It rises slowly, so that a stall delays nothing.
	overhead time.Duration
	// shrunk is the batch after which the limit last shrank, until the next shows whether that helped.
	shrunk *slowBatch
}

type slowBatch struct {
	records, limit int
	took           time.Duration
}

func newPace(bounds session.Batch) pace {
	return pace{bounds: bounds, records: min(firstLimit, bounds.MaxRecords)}
}

func (p *pace) limit() load { return load{p.records, p.bounds.MaxBytes, mostPieces} }

// dueAt returns when what is ready should be written. While more is coming, a larger batch is cheaper.
func (p *pace) dueAt(ready readiness, backlog bool) time.Time {
	earliest := p.startedAt.Add(max(p.bounds.Interval, min(overheadShare*p.overhead, slowTransaction)))
	switch filled := ready.oldest.Add(longestFill); {
	case ready.reaches(p.limit()):
		return time.Time{}
	case (backlog || ready.growing) && filled.After(earliest):
		return filled
	}
	return earliest
}

// learn sizes the next batch by how one of some records went.
func (p *pace) learn(records int, report txsink.Report) {
	took, before := report.Slowest, p.shrunk
	p.shrunk = nil
	if report.Commits > 0 {
		p.fixed = min(p.fixed, took)
		p.overhead = min(report.Overhead, p.overhead*5/4+100*time.Microsecond)
	}
	switch slow := slowTransaction + 2*p.fixed; {
	case report.TimedOut && took < 4*slowTransaction:
		p.records = max(1, min(p.records, records/4))
	case took > slow && report.Failures == 0 && before != nil && records <= (before.records+1)/2 && took > before.took*3/4:
		// Half the records took as long, so the time is not theirs.
		p.fixed, p.records = took, before.limit
	case took > slow:
		p.shrunk = &slowBatch{records, p.records, took}
		p.records = max(1, int(float64(min(p.records, records))*min(0.5, float64(slow)/float64(took))))
	case records >= p.records && report.Commits > 0 && took < (slow+p.fixed)/2:
		p.records = min(p.bounds.MaxRecords, 2*p.records)
	}
}
