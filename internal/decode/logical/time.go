package logical

import (
	"math"

	"github.com/lockstep/lockstep/internal/decode/arena"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

// A Unit is a number of nanoseconds.
type Unit int64

// The units in which formats count time.
const (
	Nanos  Unit = 1
	Micros Unit = 1e3
	Millis Unit = 1e6
)

// Days converts an Int of days since 1970-01-01 to a Date.
func Days(v *record.Value, _ *arena.Arena) error {
	if v.Int < math.MinInt32 || v.Int > math.MaxInt32 {
		return record.Rejectf(code, "%d days is beyond any date: check the unit in the schema", v.Int)
	}
	v.Kind = record.Date
	return nil
}

// Count converts an Int of units to a Time, a Timestamp or a Duration.
func Count(kind record.Kind, unit Unit) Conversion {
	if unit == Nanos {
		return func(v *record.Value, _ *arena.Arena) error {
			v.Kind = kind
			v.Int, v.Nanos = splitNanos(v.Int)
			return nil
		}
	}
	factor := int64(unit / Micros)
	limit := (record.Infinity - 1) / factor
	return func(v *record.Value, _ *arena.Arena) error {
		if v.Int > limit || v.Int < -limit {
			return record.Rejectf(code, "%d is beyond the range of %s: check the unit in the schema", v.Int, kind)
		}
		v.Kind, v.Int = kind, v.Int*factor
		return nil
	}
}

// Seconds makes v a Time, a Timestamp or a Duration of seconds and nanoseconds.
func Seconds(v *record.Value, kind record.Kind, seconds, nanos int64) error {
	const limit = record.Infinity/1_000_000 - 1
	if seconds > limit || seconds < -limit || nanos >= 1e9 || nanos <= -1e9 {
		return record.Rejectf(code,
			"%d seconds and %d nanoseconds are beyond the range of %s: check the producer's units", seconds, nanos, kind)
	}
	micros, rest := splitNanos(nanos)
	*v = record.Value{Kind: kind, Name: v.Name, Int: seconds*1e6 + micros, Nanos: rest}
	return nil
}

// splitNanos rounds down, so that the rest is never negative.
func splitNanos(nanos int64) (micros int64, rest uint16) {
	micros, below := nanos/1000, nanos%1000
	if below < 0 {
		micros, below = micros-1, below+1000
	}
	return micros, uint16(below)
}

// debeziumDate is [Days] that knows the counts which stand for the infinities.
func debeziumDate(v *record.Value, a *arena.Arena) error {
	if infinity, found := valuetext.SentinelDate(v.Int); found {
		v.Kind, v.Int = record.Date, infinity
		return nil
	}
	return Days(v, a)
}

// debeziumTimestamp is [Count] that knows the counts which stand for the infinities.
func debeziumTimestamp(unit Unit) Conversion {
	finite := Count(record.Timestamp, unit)
	return func(v *record.Value, a *arena.Arena) error {
		if infinity, found := valuetext.SentinelTimestamp(v.Int); found {
			v.Kind, v.Int = record.Timestamp, infinity
			return nil
		}
		return finite(v, a)
	}
}
