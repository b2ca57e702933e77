package record

import "math"

// The Int of an infinite Date or Timestamp.
const (
	Infinity         = math.MaxInt64
	NegativeInfinity = math.MinInt64
)

// IsInfinite reports whether n, the Int of a Date or a Timestamp, is an infinity.
func IsInfinite(n int64) bool { return n == Infinity || n == NegativeInfinity }

// SentinelDate returns the infinity that Debezium means by a count of days. The
// count wraps around, in ways that vary with the version, the zone, and between
// a snapshot and the stream. None is a date that PostgreSQL has.
func SentinelDate(days int64) (infinity int64, found bool) {
	switch days {
	case 2146033979, -2147472692, -622191233, -622191234:
		return Infinity, true
	case -2147472691, -625821271, -625821272:
		return NegativeInfinity, true
	}
	return 0, false
}

// SentinelTimestamp returns the infinity that Debezium means by a count since
// the epoch, which is the same in every unit.
func SentinelTimestamp(count int64) (infinity int64, found bool) {
	switch count {
	case math.MaxInt64, 9223372036825200000:
		return Infinity, true
	case math.MinInt64, -9223372036832400000:
		return NegativeInfinity, true
	}
	return 0, false
}
