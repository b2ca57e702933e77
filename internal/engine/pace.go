package engine

import (
	"time"

	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/txsink"
)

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
