package relation

import (
	"bytes"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/record"
)

// FuzzUsualForms compares each first branch with the general reader, which a leading space leads to.
func FuzzUsualForms(f *testing.F) {
	for _, seed := range strings.Fields(`0 -0.00 7 -512.07 999.994 999.995 -0.005 .5 5. 1.2.3 - 10000 0.00010000 100000000.0001 32768
		999999999999999 1000000000000000 999999999999999999 0.00000000000000001 00012.50
		2023-11-14T22:13:20Z 1000-01-01T00:00:00 9999-12-31T23:59:59.999999-15:59 2024-02-29T00:00:00.5Z 2023-02-29T00:00:00Z
		2100-03-01T01:02:03.0000005+05:30 2023-04-31T00:00:00Z 2023-11-14T24:00:00Z 2023-11-14T22:13:20.Z 2023-11-14T22:13:20+16:00
		2023-11-14T22-13:20Z 2023,11-14T22:13:20Z 0000-11-14T22:13:20Z 2023-13-01T22:13:20Z 2023-11-14T22:1::20Z`) {
		f.Add(seed)
	}
	var codecs []*Codec
	for _, column := range []string{"int4", "int8", "numeric", "numeric(5,2)", "money", "timestamptz"} {
		codecs = append(codecs, sampleCodec(f, column, "", ""))
	}
	for _, declared := range [][2]int32{{3, 0}, {3, 5}, {30, 9}, {4, -1}} {
		codecs = append(codecs, newCodec(&Type{OID: pgtype.NumericOID, Modifier: declared[0]<<16 | declared[1]&0x7ff + modifierBias}, "", ""))
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, codec := range codecs {
			got, err := codec.Append(nil, new(record.StringValue(text)))
			want, wantErr := codec.Append(nil, new(record.StringValue(" "+text)))
			if !bytes.Equal(got, want) || (err == nil) != (wantErr == nil) {
				t.Errorf("%q into %s: got %x, %v; want %x, %v", text, codec.typ.label(), got, err, want, wantErr)
			}
		}
	})
}

func TestAnExponentIsFoundAnywhereInADocument(t *testing.T) {
	codec := sampleCodec(t, "jsonb", "", "")
	for before := range 20 {
		for _, number := range []string{"1e999999", "1.0E-99999"} {
			v := record.Value{Kind: record.Array, Text: "[" + strings.Repeat(" ", before) + number + "]"}
			if _, err := codec.Append(nil, &v); err == nil {
				t.Errorf("%s was taken", v.Text)
			}
		}
	}
}
