package workload

import (
	"slices"
	"sync"
	"time"
)

const (
	placeBits = 16
	// MaxRound is the most records that a round can have.
	MaxRound = 1 << placeBits
	// Unacknowledged is the offset of a record that may or may not be in the log.
	Unacknowledged = -1
)

// An Outcome is what a producer knows of a round.
type Outcome int

// The outcomes.
const (
	// Plain records were sent outside any transaction.
	Plain Outcome = iota
	// Committed is a transaction whose commit was acknowledged.
	Committed
	// Aborted is one that never asked to commit.
	Aborted
	// InDoubt is one whose commit got no clear answer.
	InDoubt
)

// A Round is the records that one producer sent together, dealt over the
// partitions in turn.
type Round struct {
	Number     int
	Began      time.Time
	Partitions int
	Outcome    Outcome
	// Offsets has each record's, or Unacknowledged.
	Offsets []int64
}

// Transfer returns the record at a place in the round.
func (r *Round) Transfer(place int) Transfer {
	return Transfer{ID: int64(r.Number)<<placeBits | int64(place), Partition: int32(place % r.Partitions)}
}

// Locate returns the round and the place that an id stands for.
func Locate(id int64) (round, place int) { return int(id >> placeBits), int(id & (MaxRound - 1)) }

// Acknowledged reports whether every record has its offset.
func (r *Round) Acknowledged() bool { return !slices.Contains(r.Offsets, Unacknowledged) }

// History is the rounds of all producers. It is safe for concurrent use.
type History struct {
	mu      sync.Mutex
	rounds  []*Round
	marker  *Round
	visible int64
}

func (h *History) begin(size, partitions int) *Round {
	h.mu.Lock()
	defer h.mu.Unlock()
	round := &Round{
		Number: len(h.rounds), Began: time.Now(), Partitions: partitions,
		Offsets: slices.Repeat([]int64{Unacknowledged}, size),
	}
	h.rounds = append(h.rounds, round)
	return round
}

func (h *History) end(round *Round) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if round.Outcome > Committed || !round.Acknowledged() {
		return
	}
	h.visible += int64(len(round.Offsets))
	if round.Outcome == Plain {
		h.marker = round
	}
}

// Marker returns the latest plain round that was wholly acknowledged, or nil.
func (h *History) Marker() *Round {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.marker
}

// Visible returns how many records, at least, a consumer is owed so far.
func (h *History) Visible() int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.visible
}

// Rounds returns the rounds by number. The producers must be at rest.
func (h *History) Rounds() []*Round { return h.rounds }
