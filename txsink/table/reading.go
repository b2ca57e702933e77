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

var readings = []string{
	string(EpochDays), string(EpochSeconds), string(EpochMillis), string(EpochMicros), string(EpochNanos),
	string(Seconds), string(Millis), string(Micros), string(Nanos), string(Base64), string(Hex), string(UTF8), string(Decimal), string(Bits), string(JSON),
}

// Check reports a reading that does not exist.
func (r Reading) Check() error {
	if name, _, _ := r.Split(); slices.Contains(readings, string(name)) {
		return nil
	}
	return fmt.Errorf("%q is not one of %s, decimal(N), bits(N)%s", r, strings.Join(readings, ", "), setting.Suggest(string(r), readings))
}

// Split separates decimal(2) into its name and its number.
func (r Reading) Split() (name Reading, n int, hasNumber bool) {
	before, after, _ := strings.Cut(string(r), "(")
	digits, closed := strings.CutSuffix(after, ")")
	parsed, err := strconv.ParseInt(digits, 10, 16)
	if name = Reading(before); closed && err == nil && (name == Decimal || name == Bits && parsed > 0) {
		return name, int(parsed), true
	}
	return r, 0, false
}
