package engine

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/stage"
)

const (
	// mostPieces keeps the queue quick to go through, however short its runs.
	mostPieces = 2048
	// stalledAfter is when staging is taken to wait for something outside. It would have ended a chunk by then.
	stalledAfter = 250 * time.Millisecond
)

// A piece is a run of records on its way from the reader to a writer.
type piece struct {
	member    *member
	run       kafka.Run
	fetchedAt time.Time
	// cancel is set while it is being staged, since stagingAt.
	cancel    context.CancelFunc
	stagingAt time.Time
	// waitsTurn is set if it can be staged only after the partition's earlier pieces.
	waitsTurn bool
	// chunk is set once it is staged.
	chunk *stage.Chunk
}

func (p *piece) size() int {
	if p.chunk != nil {
		return p.chunk.Size()
	}
	return p.run.Size()
}

func (p *piece) stalled(now time.Time) bool {
	return p.cancel != nil && now.Sub(p.stagingAt) > stalledAfter
}

func (p *piece) waits(now time.Time) bool { return p.stalled(now) || p.member.Gated() }

// A queue has a worker's pieces in the order in which they were fetched. It does no I/O.
type queue struct {
	pieces []*piece
	// walks numbers the walks through it, so that each can mark the members that it has met.
	walks int
	// frozen is set while a transaction stays open between batches, so that staging may change no table.
	frozen bool
}

type load struct{ records, bytes, pieces int }

func (l *load) add(p *piece) {
	l.records, l.bytes, l.pieces = l.records+p.run.Len(), l.bytes+p.size(), l.pieces+1
}

func (l load) reaches(limit load) bool {
	return l.records >= limit.records || l.bytes >= limit.bytes || l.pieces >= limit.pieces
}

// load returns what the queue holds, but for the pieces that are stalled or behind a gate, which must not keep others from being read.
func (q *queue) load(now time.Time) (l load) {
	for _, p := range q.pieces {
		if !p.waits(now) {
			l.add(p)
		}
	}
	return l
}

// all yields each piece, and whether an earlier one of its partition is not staged yet.
func (q *queue) all() iter.Seq2[*piece, bool] {
	return func(yield func(*piece, bool) bool) {
		q.walks++
		for _, p := range q.pieces {
			ahead := p.member.unstagedIn == q.walks
			if p.chunk == nil {
				p.member.unstagedIn = q.walks
			}
			if !yield(p, ahead) {
				return
			}
		}
	}
}

// toStage returns the jobs to start, so that some cores are busy and the chunks stay within about a batch's bytes.
func (q *queue) toStage(cores, bytes int, now time.Time) (pieces []*piece, ahead []bool) {
	free := cores
	stalled := map[*member]bool{}
	for _, p := range q.pieces {
		if p.stalled(now) {
			// One that waits uses no core. More may be about to, so each makes room for two.
			free, stalled[p.member] = free+2, true
		} else if p.cancel != nil {
			free--
		}
	}
	for p, isAhead := range q.all() {
		if free <= len(pieces) || bytes <= 0 {
			break
		}
		if isAhead = isAhead || q.frozen; p.chunk == nil && p.cancel == nil && !(isAhead && (p.waitsTurn || stalled[p.member])) {
			pieces, ahead = append(pieces, p), append(ahead, isAhead)
		}
		if !p.waits(now) {
			bytes -= p.size()
		}
	}
	return pieces, ahead
}

// staged puts a chunk and the rest of its run in the place of their piece. It reports false if that has been dropped.
func (q *queue) staged(p *piece, chunk *stage.Chunk, rest kafka.Run) bool {
	i := slices.Index(q.pieces, p)
	if i < 0 {
		return false
	}
	var parts []*piece
	waitsTurn := chunk.Err == stage.ErrAhead //nolint:errorlint // It is never wrapped.
	if waitsTurn {
		chunk.Err = nil
	}
	if !chunk.Empty() || chunk.Err != nil {
		parts = append(parts, &piece{member: p.member, run: chunk.Run, fetchedAt: p.fetchedAt, chunk: chunk})
	}
	if !rest.Empty() && chunk.Err == nil {
		parts = append(parts, &piece{member: p.member, run: rest, fetchedAt: p.fetchedAt, waitsTurn: waitsTurn})
	}
	q.pieces = slices.Replace(q.pieces, i, i+1, parts...)
	if chunk.Err != nil {
		q.drop(func(later *piece) bool { return later.member == p.member && later.run.From > chunk.End })
	}
	return true
}

// drop removes some pieces, and returns where each partition's first of them began.
func (q *queue) drop(unwanted func(*piece) bool) map[*member]int64 {
	from := map[*member]int64{}
	q.pieces = slices.DeleteFunc(q.pieces, func(p *piece) bool {
		if !unwanted(p) {
			return false
		}
		if _, found := from[p.member]; !found {
			from[p.member] = p.run.From
		}
		if p.cancel != nil {
			p.cancel()
		}
		return true
	})
	return from
}

// A readiness is what a writer could commit now.
type readiness struct {
	load
	// oldest is when the first of it was fetched.
	oldest time.Time
	// growing is set if more is about to be staged.
	growing bool
}

// ready sums up the chunks of the partitions that a writer takes.
func (q *queue) ready(takes func(*member) bool, now time.Time) (r readiness) {
	for p, ahead := range q.all() {
		switch {
		case ahead || !takes(p.member):
		case p.chunk == nil:
			r.growing = r.growing || !p.stalled(now)
		default:
			if r.pieces == 0 {
				r.oldest = p.fetchedAt
			}
			r.add(p)
		}
	}
	return r
}

// take removes and returns those chunks, up to a limit.
func (q *queue) take(takes func(*member) bool, limit load) (chunks []*stage.Chunk) {
	var taken load
	for p, ahead := range q.all() {
		if ahead || p.chunk == nil || !takes(p.member) {
			continue
		}
		if room := limit.records - taken.records; p.chunk.Len() > room {
			first, rest := p.chunk.Cut(room)
			chunks, p.chunk, p.run = append(chunks, first), rest, rest.Run
			break
		}
		taken.add(p)
		chunks, p.member = append(chunks, p.chunk), nil
		if taken.reaches(limit) {
			break
		}
	}
	q.pieces = slices.DeleteFunc(q.pieces, func(p *piece) bool { return p.member == nil })
	return chunks
}
