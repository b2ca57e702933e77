package valuetext

import (
	"bytes"
	"math"
	"strconv"
	"time"

	"github.com/lockstep/lockstep/record"
)

const secondsPerDay = record.MicrosPerDay / record.MicrosPerSecond

// appendTemporal writes RFC 3339, or ISO 8601 for what that lacks: durations,
// and years outside 1 to 9999.
func appendTemporal(dst []byte, v *record.Value) []byte {
	switch {
	case v.Kind == record.Duration:
		return appendDuration(dst, v.Int, v.Nanos)
	case v.Kind == record.Time:
		return appendClock(dst, v.Int, v.Nanos)
	case v.Int == record.Infinity:
		return append(dst, "infinity"...)
	case v.Int == record.NegativeInfinity:
		return append(dst, "-infinity"...)
	case v.Kind == record.Date:
		return appendDate(dst, v.Int)
	}
	m := MomentAt(v.Int, v.Nanos)
	dst = append(appendDate(dst, m.Days), 'T')
	return append(appendClock(dst, m.Micros, m.Nanos), 'Z')
}

func appendDate(dst []byte, days int64) []byte {
	year, month, day := time.Unix(days*secondsPerDay, 0).UTC().Date()
	switch {
	case year < 0:
		dst, year = append(dst, '-'), -year
	case year == 0 || year > 9999:
		dst = append(dst, '+')
	}
	dst = append(appendPadded(dst, int64(year), 4), '-')
	dst = append(appendPadded(dst, int64(month), 2), '-')
	return appendPadded(dst, int64(day), 2)
}

func appendClock(dst []byte, micros int64, nanos uint16) []byte {
	dst, seconds, fraction := appendSign(dst, micros, nanos)
	dst = append(appendPadded(dst, seconds/3600, 2), ':')
	dst = append(appendPadded(dst, seconds/60%60, 2), ':')
	return appendFraction(appendPadded(dst, seconds%60, 2), fraction)
}

func appendDuration(dst []byte, micros int64, nanos uint16) []byte {
	dst, seconds, fraction := appendSign(append(dst, "PT"...), micros, nanos)
	return append(appendFraction(strconv.AppendInt(dst, seconds, 10), fraction), 'S')
}

// appendSign writes the minus of a negative length of time, and returns its
// size in seconds and nanoseconds.
func appendSign(dst []byte, micros int64, nanos uint16) (_ []byte, seconds, fraction int64) {
	seconds, fraction = micros/record.MicrosPerSecond, micros%record.MicrosPerSecond*1000+int64(nanos)
	if micros >= 0 {
		return dst, seconds, fraction
	}
	if fraction > 0 {
		seconds, fraction = seconds+1, fraction-int64(time.Second)
	}
	return append(dst, '-'), -seconds, -fraction
}

// appendFraction writes nanos as the fraction of a second, without trailing zeros.
func appendFraction(dst []byte, nanos int64) []byte {
	if nanos == 0 {
		return dst
	}
	return bytes.TrimRight(appendPadded(append(dst, '.'), nanos, 9), "0")
}

func appendPadded(dst []byte, n int64, width int) []byte {
	for limit := int64(10); width > 1; width, limit = width-1, limit*10 {
		if n < limit {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendInt(dst, n, 10)
}

// IsInfinite reports whether n, the Int of a Date or a Timestamp, is an infinity.
func IsInfinite(n int64) bool { return n == record.Infinity || n == record.NegativeInfinity }

// SentinelDate returns the infinity that Debezium means by a count of days. The
// count wraps around, in ways that vary with the version, the zone, and between
// a snapshot and the stream. None is a date that PostgreSQL has.
func SentinelDate(days int64) (infinity int64, found bool) {
	switch days {
	case 2146033979, -2147472692, -622191233, -622191234:
		return record.Infinity, true
	case -2147472691, -625821271, -625821272:
		return record.NegativeInfinity, true
	}
	return 0, false
}

// SentinelTimestamp returns the infinity that Debezium means by a count since
// the epoch, which is the same in every unit.
func SentinelTimestamp(count int64) (infinity int64, found bool) {
	switch count {
	case math.MaxInt64, 9223372036825200000:
		return record.Infinity, true
	case math.MinInt64, -9223372036832400000:
		return record.NegativeInfinity, true
	}
	return 0, false
}
