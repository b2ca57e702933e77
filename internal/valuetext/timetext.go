package valuetext

import (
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
	width := 9
	for ; nanos%10 == 0; nanos /= 10 {
		width--
	}
	return appendPadded(append(dst, '.'), nanos, width)
}

func appendPadded(dst []byte, n int64, width int) []byte {
	for limit := int64(10); width > 1; width, limit = width-1, limit*10 {
		if n < limit {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendInt(dst, n, 10)
}
