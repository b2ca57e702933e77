package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/engine/partition"
	"github.com/lockstep/lockstep/internal/gate"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink"
)

// joinsFor is how long a partition that lacks a parent goes into every batch, which may have that.
const joinsFor = time.Second

// hasGates is false where source transactions give all records one order.
func (s *service) hasGates() bool { return s.Kafka.TransactionTopic == "" }

// takeChunks removes a committer's next batch from the queue. Where parents are missing, each partition
// gets an equal share, so that the writer can put the records of one before their children in another.
func (w *worker) takeChunks(c *committer, takes func(*member) bool) (chunks []*stage.Chunk) {
	if len(w.gated) == 0 {
		return w.queue.take(takes, c.pace.limit())
	}
	retries := slices.ContainsFunc(w.queue.pieces, func(p *piece) bool { return p.member.Gated() && takes(p.member) })
	var joining []*member
	met := map[*member]bool{}
	for _, p := range w.queue.pieces {
		m := p.member
		wait, since := m.Wait()
		if !met[m] && (takes(m) || c.takes(m) && wait.Kind == gate.Parent && (retries || w.now.Sub(since) < joinsFor)) {
			met[m], joining = true, append(joining, m)
		}
	}
	if !slices.ContainsFunc(joining, (*member).Gated) {
		return w.queue.take(takes, c.pace.limit())
	}
	limit, size := c.pace.limit(), 0
	share := load{limit.records/len(joining) + 1, limit.bytes/len(joining) + 1, limit.pieces/len(joining) + 1}
	for _, m := range joining {
		if size >= limit.bytes {
			break
		}
		for _, chunk := range w.queue.take(func(other *member) bool { return other == m }, share) {
			chunks, size = append(chunks, chunk), size+chunk.Size()
		}
	}
	return chunks
}

// writeToGates commits a batch as far as its partitions' passes allow. The outcome of one that gets to a gate has that as its Err.
func (s *service) writeToGates(
	ctx context.Context, writer *txsink.Writer, batch txsink.Batch, passes map[offsets.Partition]gate.Pass,
) txsink.Report {
	topics, topology := map[string]kafka.Topic{}, s.topology.Load()
	for name := range batch.Cursors {
		topics[name.Topic] = topology.Topics[name.Topic]
	}
	growths, err := s.findCuts(ctx, topics)
	allowed, gates := cutAtGates(batch, passes, growths)
	if s.hasGates() {
		allowed.Waits = func(name offsets.Partition, at *gate.Gate) bool { return !passes[name].Allows(at) }
	}
	report := txsink.Report{Outcomes: map[offsets.Partition]txsink.Outcome{}}
	if err == nil && len(allowed.Chunks) > 0 {
		report = s.write(ctx, allowed, func(verified func() error) txsink.Report {
			return writer.Commit(ctx, allowed, func() error { return cmp.Or(verified(), s.checkGrowth(growths)) })
		})
	}
	for name, cursor := range batch.Cursors {
		outcome, written := report.Outcomes[name]
		if !written {
			outcome = txsink.Outcome{Cursor: cursor, Err: err}
		}
		if at := gates[name]; at != nil && outcome.Err == nil && outcome.Cursor.Offset == at.Offset {
			outcome.Err = at
		}
		report.Outcomes[name] = outcome
	}
	return report
}

// cutAtGates returns the part of a batch that comes before each partition's first closed gate, and those gates.
// A truncate that may go is a batch by itself.
func cutAtGates(
	batch txsink.Batch, passes map[offsets.Partition]gate.Pass, growths map[string]growth,
) (txsink.Batch, map[offsets.Partition]*gate.Gate) {
	allowed, gates := batch, map[offsets.Partition]*gate.Gate{}
	allowed.Chunks = nil
	for _, chunk := range batch.Chunks {
		if gates[chunk.Partition] != nil {
			continue
		}
		pass := passes[chunk.Partition]
		switch at := firstGate(chunk, pass, growths[chunk.Topic].cuts); {
		case at != nil:
			gates[chunk.Partition] = at
			if chunk.From < at.Offset {
				allowed.Chunks = append(allowed.Chunks, chunk.Within(chunk.From, at.Offset))
			}
		case chunk.Truncates:
			allowed.Chunks, allowed.Rewinds = []*stage.Chunk{chunk}, pass.Truncate.Marks
			return allowed, gates
		default:
			allowed.Chunks = append(allowed.Chunks, chunk)
		}
	}
	return allowed, gates
}

func firstGate(chunk *stage.Chunk, pass gate.Pass, cuts gate.Cuts) *gate.Gate {
	cuts = cuts.After(pass.Millis)
	for i := 0; len(cuts) > 0 && i < chunk.Len(); i++ {
		if millis := chunk.Timestamp(i).UnixMilli(); millis >= cuts[0] {
			if at := (gate.Gate{Kind: gate.Growth, Offset: chunk.Offset(i), Millis: cuts.Last(millis)}); !pass.Allows(&at) {
				return new(at)
			}
		}
	}
	if chunk.Truncates {
		if at := (&gate.Gate{Kind: gate.Truncate, Offset: chunk.Offset(0), Millis: chunk.Timestamp(0).UnixMilli()}); !pass.Allows(at) {
			return at
		}
	}
	return nil
}

func gateOf(err error) *gate.Gate {
	at, _ := errors.AsType[*gate.Gate](err)
	return at
}

// putBack returns to the queue what a batch has left, without a failure, of its partitions' chunks.
func (w *worker) putBack(batch txsink.Batch, outcomes map[offsets.Partition]txsink.Outcome) {
	var left []*piece
	for _, chunk := range batch.Chunks {
		outcome := outcomes[chunk.Partition]
		isLeft := chunk.End > outcome.Cursor.Offset || chunk.Err != nil
		if isLeft && (outcome.Err == nil || gateOf(outcome.Err) != nil) {
			rest := chunk.Within(max(chunk.From, outcome.Cursor.Offset), chunk.End)
			left = append(left, &piece{member: w.members[chunk.Partition], run: rest.Run, chunk: rest})
		}
	}
	w.queue.pieces = slices.Insert(w.queue.pieces, 0, left...)
}

// trimGated gives up the records behind gates that are more than a batch's worth, and those of partitions that are leaving.
func (w *worker) trimGated() {
	if len(w.gated) == 0 {
		return
	}
	limit, kept := w.usual.pace.limit(), map[*member]load{}
	var all load
	for _, p := range w.queue.pieces {
		if p.member.Gated() {
			all.add(p)
		}
	}
	isFull := all.bytes > limit.bytes || all.pieces > limit.pieces
	w.drop(func(p *piece) bool {
		m := p.member
		if !m.Gated() {
			return false
		}
		own := kept[m]
		overShare := own.bytes*len(w.gated) >= limit.bytes/2 || own.pieces*len(w.gated) >= limit.pieces/2
		own.add(p)
		kept[m] = own
		return isFull && overShare || m.Status().Phase == partition.Leaving
	})
}
