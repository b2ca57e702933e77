package relation

import (
	"errors"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

func TestHintFitsTheValue(t *testing.T) {
	for _, c := range []struct {
		column     string
		value      record.Value
		has, lacks string
	}{
		{"int4", parsed(`"n/a"`), `nullif(value.FIELD, "n/a")`, "base64"},
		{"numeric", parsed(`"NULL"`), `nullif(value.FIELD, "NULL")`, "base64"},
		{"numeric", parsed(`"free"`), "nullif()", "base64"},
		{"numeric", parsed(`"$1,234.50"`), "replace()", "base64"},
		{"float8", parsed(`"12 kg"`), "extract()", "base64"},
		{"int4", parsed(`true`), "int()", "base64"},
		{"int8", typed(record.Timestamp, 1), "to_epoch()", "base64"},
		{"numeric", parsed(`"AeJA"`), "set types to decimal", "nullif"},
		{"numeric", parsed(`{"scale":1,"value":"AQ=="}`), "set types to decimal", "nullif"},
		{"date", parsed(`"04/03/2019"`), `"%d/%m/%Y" or "%m/%d/%Y"`, "nullif"},
		{"timestamptz", parsed(`"4 March 2019"`), "parse_time()", "nullif"},
		{"date", parsed(`""`), `nullif(value.FIELD, "")`, "parse_time"},
		{"uuid", parsed(`""`), `nullif(value.FIELD, "")`, "types"},
		{"int4[]", parsed(`"[1]"`), "set types to json", "nullif"},
		{"int4[]", parsed(`"1;2"`), "an array", "json"},
		{"sparsevec", parsed(`{"dimensions":3,"vector":[[1,0.5]]}`), "make the column jsonb", "types"},
		{"time", typed(record.Time, 100*record.MicrosPerHour), "interval", "widen"},
	} {
		_, err := sampleCodec(t, c.column, "", "").Append(nil, &c.value)
		if reject, ok := errors.AsType[*record.Reject](err); !ok || !strings.Contains(reject.Detail, c.has) || strings.Contains(reject.Detail, c.lacks) {
			t.Errorf("%s into %s: %#v; want %q and no %q", valuetext.AppendJSON(nil, c.value), c.column, err, c.has, c.lacks)
		}
	}
}
