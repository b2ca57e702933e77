package relation

import (
	"math"
	"math/big"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// everyCodec returns a codec for each sample type under each reading that fits it.
func everyCodec() (codecs []*Codec) {
	names := []table.Reading{"", "decimal(2)", "bits(9)"}
	for _, group := range readings {
		names = append(names, group.names...)
	}
	for _, typ := range sampleTypes {
		for _, name := range names {
			if codec, err := NewCodec(typ, name, table.Strip); err == nil {
				codecs = append(codecs, codec)
			}
		}
	}
	return codecs
}

// checkEveryCodec demands a clean rejection, or else a cell whose text is storable
// and in proportion to the input.
func checkEveryCodec(t *testing.T, codecs []*Codec, v record.Value, inputSize int) {
	for _, codec := range codecs {
		got := convert(t, codec, v)
		if len(got) > 100*(inputSize+1) || !utf8.ValidString(got) || strings.Contains(got, "\x00") {
			t.Fatalf("%s made %d bytes: %.200q", codec.typ.label(), len(got), got)
		}
	}
}

func FuzzAppendText(f *testing.F) {
	for _, seed := range []string{
		`-1.5e3`, `1e131071`, `[1e131071,1e-16383]`, `2023-11-05 01:30:00.0000005-04`, `P1Y2.5DT-3S`, `@ 1 mon 2 03:04:05 ago`, `\x00ff`,
		`[0:1]={{"a\"",NULL}}`, `{[1,3),empty}`, `(1,2023-11-05,"{a}")`, `{"scale":3,"value":"MDk="}`, `{"a\u0000":["\ud83d\ude00"]}`,
	} {
		f.Add(seed)
	}
	codecs := everyCodec()
	f.Fuzz(func(t *testing.T, text string) {
		checkEveryCodec(t, codecs, record.BytesValue([]byte(text)), len(text))
		if utf8.ValidString(text) {
			checkEveryCodec(t, codecs, record.StringValue(text), len(text))
		}
		if v, err := json.Parse(text); err == nil {
			checkEveryCodec(t, codecs, v, len(text))
			checkEveryCodec(t, codecs, document(text), len(text))
		}
	})
}

func FuzzAppendTyped(f *testing.F) {
	for _, seed := range []int64{0, -1, record.MicrosPerDay, math.MaxInt64, math.MaxInt64 - 1, math.MinInt64, math.MinInt64 + 1} {
		f.Add(seed, uint16(500))
	}
	codecs := everyCodec()
	f.Fuzz(func(t *testing.T, n int64, nanos uint16) {
		for _, kind := range []record.Kind{record.Int, record.Date, record.Time, record.Timestamp, record.Duration} {
			checkEveryCodec(t, codecs, record.Value{Kind: kind, Int: n, Nanos: nanos % 1000}, 8)
		}
	})
}

func FuzzNumbersAreExact(f *testing.F) {
	for _, seed := range []string{"-0.00120e5", "9223372036854775807", "999.995", ".5"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, column := range []string{"int8", "numeric", "numeric(5,2)"} {
			got, finite := new(big.Rat).SetString(convert(t, sampleCodec(t, column, "", ""), record.StringValue(text)))
			if !finite {
				continue
			}
			want, ok := new(big.Rat).SetString(strings.TrimSpace(text))
			if ok && column == "numeric(5,2)" {
				want.SetString(want.FloatString(2))
			}
			if !ok || got.Cmp(want) != 0 {
				t.Errorf("%q into %s: got %s, want %s", text, column, got, want)
			}
		}
	})
}
