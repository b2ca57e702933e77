package relation

import (
	"encoding/binary"
	"math"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// Postgres counts from 2000-01-01. Its dates run from 4714 BC to 5874897 AD.
const (
	epochDays   = 10_957
	epochMicros = epochDays * record.MicrosPerDay
	firstDay    = -2_440_588
	lastDay     = 2_145_042_905
)

const (
	takesTimestamp = "a date that starts with its year, such as 2023-11-14 or 2023-11-14T22:13:20Z"
	takesTime      = "a time of day, such as 22:13:20"
	epochReadings  = "epoch_seconds, epoch_millis, epoch_micros, epoch_nanos or epoch_days"
	unitReadings   = "seconds, millis, micros or nanos"
)

func (c *Codec) appendTimestamp(dst []byte, v *record.Value) ([]byte, error) {
	micros, nanos, ok := v.Int, v.Nanos, v.Kind == record.Timestamp
	if v.Kind == record.String {
		micros, ok = parseUsualTimestamp(v.Text)
	}
	if !ok {
		m, err := c.dated(v)
		if err != nil {
			return nil, err
		}
		t, ok := m.Timestamp()
		if !ok {
			return nil, c.outOfRange(v)
		}
		micros, nanos = t.Int, t.Nanos
	}
	if !valuetext.IsInfinite(micros) {
		if micros < firstDay*record.MicrosPerDay {
			return nil, c.outOfRange(v)
		}
		micros = roundToPrecision(roundNanos(micros, nanos)-epochMicros, int(c.typ.Modifier))
	}
	return binary.BigEndian.AppendUint64(dst, uint64(micros)), nil
}

func (c *Codec) appendDate(dst []byte, v *record.Value) ([]byte, error) {
	m, err := c.dated(v)
	switch {
	case err != nil:
		return nil, err
	case m.Micros != 0 || m.Nanos != 0:
		return nil, c.inexact(v, "a time of day", "cut it to its day in an expression, or make the column a timestamp")
	case m.Days == record.Infinity:
		m.Days = math.MaxInt32
	case m.Days == record.NegativeInfinity:
		m.Days = math.MinInt32
	case m.Days < firstDay || m.Days > lastDay:
		return nil, c.outOfRange(v)
	default:
		m.Days -= epochDays
	}
	return binary.BigEndian.AppendUint32(dst, uint32(m.Days)), nil
}

// dated reads v as a moment that has a date.
func (c *Codec) dated(v *record.Value) (valuetext.Moment, error) {
	switch v.Kind {
	case record.String:
		if m, ok := valuetext.ParseMoment(v.Text); ok && m.HasDate {
			return m, nil
		}
	case record.Date:
		return valuetext.Moment{Days: v.Int, HasDate: true}, nil
	case record.Timestamp:
		return valuetext.MomentAt(v.Int, v.Nanos), nil
	}
	var buffer intBuffer
	d, ok := parseDecimal(numberText(&buffer, v))
	switch {
	case !ok || d.form != finite:
		return valuetext.Moment{}, c.mismatch(v, takesTimestamp)
	case c.reading == "":
		return valuetext.Moment{}, c.ambiguous(v, epochReadings)
	case c.reading == table.EpochDays && !d.whole():
		return valuetext.Moment{}, c.mismatch(v, "whole days, as types says epoch_days")
	}
	n, ok := d.truncate()
	if infinity, found := sentinel(c.reading, n); ok && found {
		return valuetext.Moment{Days: infinity, HasDate: true}, nil
	}
	if c.reading == table.EpochDays && ok && !valuetext.IsInfinite(n) {
		return valuetext.Moment{Days: n, HasDate: true}, nil
	}
	micros, nanos, ok := d.micros(unitExponent(c.reading))
	if !ok || valuetext.IsInfinite(micros) {
		return valuetext.Moment{}, c.outOfRange(v)
	}
	return valuetext.MomentAt(micros, nanos), nil
}

// sentinel returns the infinity that Debezium means by n. In these units each
// such number lies over 290,000 years away.
func sentinel(r table.Reading, n int64) (infinity int64, found bool) {
	switch r {
	case table.EpochDays:
		return valuetext.SentinelDate(n)
	case table.EpochMillis, table.EpochMicros:
		return valuetext.SentinelTimestamp(n)
	default:
		return 0, false
	}
}

// micros returns d times 10^exponent as a Value holds it: whole microseconds,
// rounded down, and the nanoseconds above them.
func (d decimal) micros(exponent int) (micros int64, nanos uint16, ok bool) {
	d.point += exponent
	micros, ok = d.truncate()
	nanos = uint16(d.digit(d.point)*100 + d.digit(d.point+1)*10 + d.digit(d.point+2))
	if nanos == 500 && d.count > d.point+3 {
		nanos++ // Later digits lift it above the tie.
	}
	if d.negative && nanos > 0 {
		return micros - 1, 1000 - nanos, ok && micros > math.MinInt64
	}
	return micros, nanos, ok && d.storable()
}

// elapsed reads a Time, a Duration, or a number in the reading's unit.
func (c *Codec) elapsed(v *record.Value, takes string) (micros int64, nanos uint16, err error) {
	if v.Kind == record.Time || v.Kind == record.Duration {
		return v.Int, v.Nanos, nil
	}
	var buffer intBuffer
	d, ok := parseDecimal(numberText(&buffer, v))
	if !ok || d.form != finite {
		return 0, 0, c.mismatch(v, takes)
	}
	if c.reading == "" {
		return 0, 0, c.ambiguous(v, unitReadings)
	}
	if micros, nanos, ok = d.micros(unitExponent(c.reading)); !ok {
		return 0, 0, c.outOfRange(v)
	}
	return micros, nanos, nil
}

func (c *Codec) appendTime(dst []byte, v *record.Value) ([]byte, error) {
	m, ok := valuetext.ParseMoment(v.Text)
	if !ok || m.HasDate || v.Kind != record.String {
		micros, nanos, err := c.elapsed(v, takesTime)
		if err != nil {
			return nil, err
		}
		m = valuetext.Moment{Micros: micros, Nanos: nanos}
	}
	if m.Micros < 0 || m.Micros > record.MicrosPerDay || m.Micros == record.MicrosPerDay && m.Nanos > 0 {
		return nil, record.Rejectf(OutOfRange, "%s is not within a day, as %s needs; check its unit, "+
			"or for a length of time, such as MySQL's TIME, change the column's type to interval", describe(v), c.typ.label())
	}
	dst = binary.BigEndian.AppendUint64(dst, uint64(roundToPrecision(roundNanos(m.Micros, m.Nanos), int(c.typ.Modifier))))
	if c.typ.OID == pgtype.TimetzOID {
		// Postgres counts seconds west.
		return binary.BigEndian.AppendUint32(dst, uint32(-m.Offset)), nil
	}
	if m.Offset != 0 {
		return nil, c.inexact(v, "a zone", "send it in UTC, or make the column timetz")
	}
	return dst, nil
}

// roundNanos rounds to the nearest microsecond.
func roundNanos(micros int64, nanos uint16) int64 {
	if nanos != 500 {
		return micros + int64(nanos/500)
	}
	// Postgres reads a second's fraction as a double, whose error decides a tie.
	within := (micros%record.MicrosPerSecond + record.MicrosPerSecond) % record.MicrosPerSecond
	return micros - within + int64(math.RoundToEven(float64(within*1000+500)/1e9*1e6))
}

// roundToPrecision keeps the declared digits of a second, if there are any. A
// half goes away from zero, which for a timestamp is the year 2000.
func roundToPrecision(micros int64, digits int) int64 {
	if digits < 0 || digits >= 6 {
		return micros
	}
	unit := powersOfTen[6-digits]
	if micros < 0 {
		return (micros - unit/2) / unit * unit
	}
	return (micros + unit/2) / unit * unit
}
