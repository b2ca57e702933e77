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

	"github.com/lockstep/lockstep/internal/gate"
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
func (w *worker) overfull() bool {
	return w.usual.overfull || w.troubled.overfull || w.ordering != nil && w.ordering.full
}

// commit hands a committer its next batch, if one is due.
func (w *worker) commit(c *committer) {
	if c.busy {
		return
	}
	takes := func(m *member) bool { return c.takes(m) && m.MayCommit(w.now) }
	ready := w.queue.ready(takes, w.now)
	if ready.pieces == 0 {
		return
	}
	fetchesMore := w.fetcher.backlog && !w.queue.load(w.now).reaches(w.usual.pace.limit())
	if due := c.pace.dueAt(ready, fetchesMore); due.After(w.now) && !w.stopping {
		w.wakeBy(due)
		return
	}
	batch := txsink.Batch{Chunks: w.takeChunks(c, takes), Cursors: map[offsets.Partition]txsink.Cursor{}}
	size, passes := 0, map[offsets.Partition]gate.Pass{}
	var members []*member
	for _, chunk := range batch.Chunks {
		size += chunk.Size()
		if m := w.members[chunk.Partition]; !m.committing {
			m.committing, batch.Cursors[m.name], passes[m.name] = true, m.Cursor(), m.Trying()
			members = append(members, m)
		}
	}
	c.busy, c.overfull, c.pace.startedAt = true, size > 2*w.service.Batch.MaxBytes, w.now
	w.start(func() func() {
		report := w.service.writeToGates(w.work, c.writer, batch, passes)
		holds := w.service.blameOutcomes(report.Outcomes)
		return func() {
			c.busy, c.overfull, c.endedAt = false, false, w.now
			c.pace.learn(batch.Len(), report)
			w.putBack(batch, report.Outcomes)
			for _, m := range members {
				w.committed(m, report.Outcomes[m.name], holds[m.name])
			}
		}
	})
}

// committed acts on a partition's outcome. After a failure, only its row knows where it stands.
func (w *worker) committed(m *member, outcome txsink.Outcome, cause *hold.Error) {
	if from, log := m.Cursor().Offset, w.service.log; from < outcome.Cursor.Offset && log.Enabled(w.work, slog.LevelDebug) {
		log.Debug("committed", "partition", m.name.String(), "from", from, "to", outcome.Cursor.Offset)
	}
	m.committing = false
	m.Committed(outcome.Cursor)
	if at := gateOf(outcome.Err); at != nil {
		m.Stopped(at, w.now)
	} else if outcome.Err != nil {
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

func (s *service) write(ctx context.Context, batch txsink.Batch, commit func(verified func() error) txsink.Report) txsink.Report {
	verified := sync.OnceValue(func() error { return s.verifyTopics(ctx, batch.Cursors) })
	go verified() //nolint:errcheck // Asked beside the writes; the commit waits for the answer.
	report := commit(verified)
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
		if outcome.Err == nil || gateOf(outcome.Err) != nil {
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
	s.noteTopics(topology)
	return nil
}
