package mapping

import (
	"strings"

	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

// debeziumCount returns the number as which one of Debezium's times was sent. Sinks that
// do not know these types, such as Confluent's, have made columns for that number.
func debeziumCount(v *record.Value, schema *record.Schema) (count record.Value, found bool) {
	if schema == nil || v.Kind != record.Date && v.Kind != record.Time && v.Kind != record.Timestamp && v.Kind != record.Duration {
		return count, false
	}
	name, found := strings.CutPrefix(schema.Name, "io.debezium.time.")
	switch {
	case v.Kind == record.Date, valuetext.IsInfinite(v.Int), strings.HasPrefix(name, "Micro"):
		return record.IntValue(v.Int), found
	case strings.HasPrefix(name, "Nano"):
		return record.IntValue(v.Int*1000 + int64(v.Nanos)), found
	}
	return record.IntValue(v.Int / 1000), found
}
