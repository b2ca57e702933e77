package txsink

import (
	"time"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/txsink/table"
)

// tolerance is a partition's recent history of bad records. It outlasts a claim.
type tolerance struct {
	windowStart time.Time
	good, bad   int
	inARow      int
	// flooded keeps a flood's hold past its window, until a record is good again.
	flooded bool
}

func (t *tolerance) roll(policy *Policy, now time.Time) {
	if now.Sub(t.windowStart) > policy.MaxBad.Window {
		t.windowStart, t.good, t.bad = now, 0, 0
	}
}

func (t *tolerance) noteGood() {
	if t.flooded {
		t.flooded, t.good, t.bad = false, 0, 0
	}
	t.good, t.inARow = t.good+1, 0
}

// admit counts a rejected record, or returns the hold that keeps it from
// becoming a dead letter.
func (t *tolerance) admit(policy *Policy, e *entry) *hold.Error {
	if e.offset <= e.span.cursor.RejectThrough {
		return nil
	}
	resolve := hold.RejectCommand(e.partition(), e.offset)
	preview := hold.PreviewCommand(e.chunk.Topic, e.chunk.Number, e.offset) + " shows why"
	if policy.OnBadRecord == table.Hold {
		return hold.Errorf(hold.BadRecord, "record %d is bad (%s), and errors.on_bad_record is hold; %s. Mend the table or the configuration, or make it a dead letter with %s", e.offset, e.cause(), preview, resolve)
	}
	limit := policy.MaxBad
	if t.flooded || t.inARow >= limit.Records || t.bad >= limit.Records && float64(t.bad+1) > limit.Ratio*float64(t.bad+t.good+1) {
		return hold.Errorf(hold.MaxBad, "too many records are bad for errors.max_bad, the next being %d (%s); %s. Mend the table or the configuration, or let them become dead letters with %s or a later offset", e.offset, e.cause(), preview, resolve)
	}
	t.bad, t.inARow = t.bad+1, t.inARow+1
	return nil
}
