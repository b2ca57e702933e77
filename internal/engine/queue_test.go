package engine

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/engine/partition"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/record"
)

func newMember() *member { return &member{Machine: &partition.Machine{}} }

func anyMember(*member) bool { return true }

// push adds a run of one record of a topic, which stands for its partition.
func (q *queue) push(m *member, topic string, offset int64) *piece {
	p := &piece{member: m, run: kafka.RunOf(record.Record{Topic: topic, Offset: offset})}
	q.pieces = append(q.pieces, p)
	return p
}

func (q *queue) finishStaging(p *piece, err error) {
	first, rest := p.run.Cut(1)
	if err != nil {
		first, rest = p.run.Cut(0)
	}
	q.staged(p, &stage.Chunk{Run: first, Err: err}, rest)
}

func expectTaken(t *testing.T, q *queue, want string) {
	t.Helper()
	var got []string
	for _, chunk := range q.take(anyMember, load{100, 1 << 20, 100}) {
		got = append(got, fmt.Sprintf("%s%d-%d", chunk.Topic, chunk.From, chunk.End))
	}
	if strings.Join(got, " ") != want {
		t.Errorf("took %v, want %s", got, want)
	}
}

func TestChunksCommitInOrderHoweverTheyAreStaged(t *testing.T) {
	var q queue
	a, b := newMember(), newMember()
	a0, b0, a1 := q.push(a, "a", 0), q.push(b, "b", 0), q.push(a, "a", 1)
	if pieces, ahead := q.toStage(3, 1<<20, time.Now()); len(pieces) != 3 || fmt.Sprint(ahead) != "[false false true]" {
		t.Fatalf("%d jobs, ahead: %v", len(pieces), ahead)
	}
	q.finishStaging(a1, nil)
	q.finishStaging(b0, nil)
	expectTaken(t, &q, "b0-1")
	q.finishStaging(a0, nil)
	expectTaken(t, &q, "a0-1 a1-2")
}

func TestAFailureDropsWhatFollowsIt(t *testing.T) {
	var q queue
	a := newMember()
	a0, a1, a2 := q.push(a, "a", 0), q.push(a, "a", 1), q.push(a, "a", 2)
	q.finishStaging(a2, nil)
	q.finishStaging(a1, record.ErrPassing)
	q.finishStaging(a0, nil)
	expectTaken(t, &q, "a0-1 a1-1")
}

func TestARecordThatAltersATableWaitsItsTurn(t *testing.T) {
	var q queue
	a, now := newMember(), time.Now()
	a0, a1 := q.push(a, "a", 0), q.push(a, "a", 1)
	a0.cancel, a0.stagingAt = func() {}, now
	q.finishStaging(a1, stage.ErrAhead)
	if pieces, _ := q.toStage(4, 1<<20, now); len(pieces) != 0 {
		t.Error("it is staged before its turn")
	}
	q.finishStaging(a0, nil)
	if pieces, ahead := q.toStage(4, 1<<20, now); len(pieces) != 1 || ahead[0] {
		t.Error("it is not staged in its turn")
	}
}

func TestAStalledPartitionTakesNoCoreAndNoRoom(t *testing.T) {
	var q queue
	a, b, now := newMember(), newMember(), time.Now()
	a0, _, b0 := q.push(a, "a", 0), q.push(a, "a", 1), q.push(b, "b", 0)
	a0.cancel, a0.stagingAt = func() {}, now
	if pieces, _ := q.toStage(1, 1<<20, now); len(pieces) != 0 {
		t.Error("one core has two jobs")
	}
	later := now.Add(2 * stalledAfter)
	if pieces, _ := q.toStage(1, 1<<20, later); len(pieces) != 1 || pieces[0] != b0 || q.load(later).pieces != 2 {
		t.Errorf("%d jobs beside a stalled one, and a load of %v", len(pieces), q.load(later))
	}
}
