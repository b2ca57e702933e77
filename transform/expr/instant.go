package expr

import (
	"cmp"
	"time"

	"github.com/lockstep/lockstep/record"
)

const microsPerDay = 24 * 60 * 60 * 1e6

func infinite(v *record.Value) bool {
	return instants.has(v.Kind) && (v.Int == record.Infinity || v.Int == record.NegativeInfinity)
}

func outOfRange() (record.Value, error) { return fail("the time is infinite or out of range") }

// toTimestamp reads a timestamp, a date as its midnight in UTC, or a string.
func toTimestamp(v *record.Value) (record.Value, error) {
	switch {
	case v.Kind == record.String:
		t, err := time.Parse(time.RFC3339, v.Text)
		if err != nil {
			return fail("%s is not a time", quoted(v.Text))
		}
		return record.TimestampValue(t), nil
	case v.Kind == record.Timestamp, infinite(v):
		return record.Value{Kind: record.Timestamp, Int: v.Int, Nanos: v.Nanos}, nil
	}
	micros, ok := multiplyInts(v.Int, microsPerDay)
	if !ok {
		return outOfRange()
	}
	return record.Value{Kind: record.Timestamp, Int: micros}, nil
}

// shift moves an instant or a duration by sign times a timestamp or a duration.
func shift(from, by *record.Value, sign int64) (v record.Value, err error) {
	if v = *from; v.Kind != record.Duration {
		if v, err = toTimestamp(from); err != nil {
			return v, err
		}
	}
	// The extra microsecond keeps the nanoseconds positive while they are carried.
	nanos := 1000 + int64(v.Nanos) + sign*int64(by.Nanos)
	step, stepOK := addInts(sign*by.Int, nanos/1000-1)
	micros, sumOK := addInts(v.Int, step)
	if !stepOK || !sumOK || infinite(&v) || infinite(by) || micros == record.Infinity {
		return outOfRange()
	}
	return record.Value{Kind: v.Kind, Int: micros, Nanos: uint16(nanos % 1000)}, nil
}

// elapsed is the duration from one instant to another.
func elapsed(to, from *record.Value) (record.Value, error) {
	end, endErr := toTimestamp(to)
	start, startErr := toTimestamp(from)
	if err := cmp.Or(endErr, startErr); err != nil {
		return record.Value{}, err
	}
	v, err := shift(&end, &start, -1)
	v.Kind = record.Duration
	return v, err
}
