package txsink

import (
	"fmt"
	"time"

	"github.com/lockstep/lockstep/txsink/table"
)

// Tolerance is a partition's recent history of bad records. It outlasts a claim.
type Tolerance struct {
	windowStart time.Time
	good, bad   int
	inARow      int
	// flooded keeps a flood's hold past its window, until a record is good again.
	flooded bool
	wait    wait
}

// A wait is the time for which one record's parent row has been missing.
type wait struct {
	offset  int64
	lasted  time.Duration
	triedAt time.Time
}

// longestStep is the most that one try adds to a wait. A longer silence is an
// outage, in which the parent could not have landed either.
const longestStep = 4 * time.Second

func (t *Tolerance) roll(policy *Policy, now time.Time) {
	if now.Sub(t.windowStart) > policy.MaxBad.Window {
		t.windowStart, t.good, t.bad = now, 0, 0
	}
}

func (t *Tolerance) noteGood() {
	if t.flooded {
		t.flooded, t.good, t.bad = false, 0, 0
	}
	t.good, t.inARow = t.good+1, 0
}

// admit counts a rejected record, or returns the hold that keeps it from
// becoming a dead letter. through is the partition's reject_through.
func (t *Tolerance) admit(policy *Policy, e *entry, through int64, now time.Time) *Hold {
	if e.Offset <= through {
		return nil
	}
	resolve := RejectCommand(e.partition(), e.Offset)
	preview := fmt.Sprintf("`lockstep preview --topic %s --partition %d --offset %d` shows why", e.partition().Topic, e.partition().Number, e.Offset)
	if e.late {
		if t.wait.offset != e.Offset || t.wait.triedAt.IsZero() {
			t.wait = wait{offset: e.Offset, triedAt: now}
		}
		t.wait.lasted, t.wait.triedAt = t.wait.lasted+min(now.Sub(t.wait.triedAt), longestStep), now
		if limit := *policy.ForeignKeyWait; t.wait.lasted < limit {
			return holdf(Waiting, "record %d needs a row that is not there (%s), and waits up to %s for it, as errors.foreign_key_wait says; %s rejects it now", e.Offset, e.cause(), limit, resolve)
		}
	}
	if policy.OnBadRecord == table.Hold {
		return holdf(BadRecord, "record %d is bad (%s), and errors.on_bad_record is hold; %s. Mend the table or the configuration, or make it a dead letter with %s", e.Offset, e.cause(), preview, resolve)
	}
	limit := policy.MaxBad
	if t.flooded || t.inARow >= limit.Records || t.bad >= limit.Records && float64(t.bad+1) > limit.Ratio*float64(t.bad+t.good+1) {
		return holdf(Flood, "too many records are bad for errors.max_bad, the next being %d (%s); %s. Mend the table or the configuration, or let them become dead letters with %s or a later offset", e.Offset, e.cause(), preview, resolve)
	}
	t.bad, t.inARow = t.bad+1, t.inARow+1
	return nil
}
