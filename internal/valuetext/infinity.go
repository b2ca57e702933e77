package valuetext

import (
	"math"

	"github.com/lockstep/lockstep/record"
)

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
