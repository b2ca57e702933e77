package table

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/internal/setting"
)

// A Reading says how to read a value whose format does not say. On an array, a
// range or a composite type it applies to the parts that it fits.
type Reading string

// The readings. Decimal and Bits also take a number, as in decimal(2).
const (
	EpochDays    Reading = "epoch_days"
	EpochSeconds Reading = "epoch_seconds"
	EpochMillis  Reading = "epoch_millis"
	EpochMicros  Reading = "epoch_micros"
	EpochNanos   Reading = "epoch_nanos"
	Seconds      Reading = "seconds"
	Millis       Reading = "millis"
	Micros       Reading = "micros"
	Nanos        Reading = "nanos"
	Base64       Reading = "base64"
	Hex          Reading = "hex"
	UTF8         Reading = "utf8"
	Decimal      Reading = "decimal"
	Bits         Reading = "bits"
	JSON         Reading = "json"
)

// readings lists each reading with the families that it fits.
var readings = []struct {
	names    []Reading
	families []family
	columns  string
}{
	{[]Reading{EpochDays, EpochSeconds, EpochMillis, EpochMicros, EpochNanos}, []family{dateFamily, timestampFamily}, "date and timestamp"},
	{[]Reading{Seconds, Millis, Micros, Nanos}, []family{timeFamily, intervalFamily}, "time and interval"},
	{[]Reading{Base64, Hex, UTF8}, []family{byteaFamily}, "bytea"},
	{[]Reading{Decimal}, []family{integerFamily, floatFamily, numericFamily, moneyFamily}, "number"},
	{[]Reading{Bits}, []family{bitFamily}, "bit"},
	{[]Reading{JSON}, []family{jsonFamily, hstoreFamily, vectorFamily, arrayFamily, rangeFamily, multirangeFamily, compositeFamily}, "json, hstore, vector, array, range and composite"},
}

// Check reports a reading that does not exist.
func (r Reading) Check() error {
	name, _, _ := r.split()
	var names []string
	for _, group := range readings {
		if slices.Contains(group.names, name) {
			return nil
		}
		for _, known := range group.names {
			names = append(names, string(known))
		}
	}
	return fmt.Errorf("%q is not one of %s, decimal(N), bits(N)%s", r, strings.Join(names, ", "), setting.Suggest(string(r), names))
}

// split separates decimal(2) into its name and its number.
func (r Reading) split() (name Reading, n int, hasNumber bool) {
	before, after, _ := strings.Cut(string(r), "(")
	digits, closed := strings.CutSuffix(after, ")")
	parsed, err := strconv.ParseInt(digits, 10, 16)
	if name = Reading(before); closed && err == nil && (name == Decimal || name == Bits && parsed > 0) {
		return name, int(parsed), true
	}
	return r, 0, false
}

// fits reports whether the reading means something for a family, and names the
// columns for which it does.
func (r Reading) fits(f family) (ok bool, columns string) {
	for _, group := range readings {
		if slices.Contains(group.names, r) {
			return slices.Contains(group.families, f), group.columns
		}
	}
	return false, ""
}

// exponent returns the power of ten that turns the reading's unit into
// microseconds. It is not for EpochDays.
func (r Reading) exponent() int {
	switch r {
	case EpochSeconds, Seconds:
		return 6
	case EpochMillis, Millis:
		return 3
	case EpochNanos, Nanos:
		return -3
	default:
		return 0
	}
}
