package relation

import (
	"slices"

	"github.com/lockstep/lockstep/txsink/table"
)

// readings lists each reading with the families that it fits.
var readings = []struct {
	names    []table.Reading
	families []family
	columns  string
}{
	{
		[]table.Reading{table.EpochDays, table.EpochSeconds, table.EpochMillis, table.EpochMicros, table.EpochNanos},
		[]family{dateFamily, timestampFamily}, "date and timestamp",
	},
	{[]table.Reading{table.Seconds, table.Millis, table.Micros, table.Nanos}, []family{timeFamily, intervalFamily}, "time and interval"},
	{[]table.Reading{table.Base64, table.Hex, table.UTF8}, []family{byteaFamily}, "bytea"},
	{[]table.Reading{table.Decimal}, []family{integerFamily, floatFamily, numericFamily, moneyFamily}, "number"},
	{[]table.Reading{table.Bits}, []family{bitFamily}, "bit"},
	{
		[]table.Reading{table.JSON},
		[]family{jsonFamily, hstoreFamily, vectorFamily, arrayFamily, rangeFamily, multirangeFamily, compositeFamily},
		"json, hstore, vector, array, range and composite",
	},
}

// fits reports whether the reading means something for a family, and names the
// columns for which it does.
func fits(r table.Reading, f family) (ok bool, columns string) {
	for _, group := range readings {
		if slices.Contains(group.names, r) {
			return slices.Contains(group.families, f), group.columns
		}
	}
	return false, ""
}

// unitExponent returns the power of ten that turns the reading's unit into
// microseconds. It is not for EpochDays.
func unitExponent(r table.Reading) int {
	switch r {
	case table.EpochSeconds, table.Seconds:
		return 6
	case table.EpochMillis, table.Millis:
		return 3
	case table.EpochNanos, table.Nanos:
		return -3
	default:
		return 0
	}
}
