package relation

import (
	"bytes"
	"fmt"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/lockstep/lockstep/record"
)

func sampleCell(t testing.TB, column, text string) Cell {
	t.Helper()
	v := record.StringValue(text)
	cell, err := sampleCodec(t, column, "", "").Append(nil, &v)
	if err != nil {
		t.Fatalf("%s into %s: %#v", text, column, err)
	}
	return cell
}

func TestAdd(t *testing.T) {
	for _, c := range []struct{ column, a, b, want string }{
		{"int2", "32766", "1", "32767"},
		{"int2", "32767", "1", ""},
		{"int8", "-9223372036854775808", "0", "-9223372036854775808"},
		{"int8", "-9223372036854775808", "-1", ""},
		{"float4", "0.5", "0.25", "0.75"},
		{"float4", "3e38", "3e38", ""},
		{"float8", "NaN", "1", ""},
		{"numeric(5,2)", "999.98", "0.01", "999.99"},
		{"numeric(5,2)", "-999.99", "-0.01", ""},
		{"numeric", "1.50", "-1.5", "0.00"},
		{"numeric", "9e131071", "1e131071", ""},
		{"numeric", "Infinity", "1", ""},
		{"interval", "1 day", "1 day", ""},
	} {
		want := []byte("kept")
		if c.want != "" {
			want = append(want, sampleCell(t, c.column, c.want)...)
		}
		got, ok := sampleTypes[c.column].Add([]byte("kept"), sampleCell(t, c.column, c.a), sampleCell(t, c.column, c.b))
		if ok != (c.want != "") || !bytes.Equal(got, want) {
			t.Errorf("%s + %s in %s: got %x, %t; want %x", c.a, c.b, c.column, got, ok, want)
		}
	}
}

func TestNumericArithmeticIsExact(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// Mostly 0 and 9, for long carries and borrows.
	digits := func() string {
		text := make([]byte, random.IntN(14))
		for i := range text {
			text[i] = "0009991"[random.IntN(7)]
		}
		return string(text)
	}
	number := func() (Cell, *big.Rat, int) {
		fraction := digits()
		text := fmt.Sprintf("%c0%s.%s", "+-"[random.IntN(2)], digits(), fraction)
		exact, _ := new(big.Rat).SetString(text)
		return sampleCell(t, "numeric", text), exact, len(fraction)
	}
	typ := sampleTypes["numeric"]
	for range 20_000 {
		a, x, xScale := number()
		b, y, yScale := number()
		want := sampleCell(t, "numeric", new(big.Rat).Add(x, y).FloatString(max(xScale, yScale)))
		if got, ok := typ.Add(nil, a, b); !ok || !bytes.Equal(got, want) {
			t.Fatalf("%s + %s: got %x, %t; want %x", x, y, got, ok, want)
		}
		if got, ok := typ.Compare(a, b); !ok || got != x.Cmp(y) {
			t.Fatalf("%s against %s: got %d, %t", x, y, got, ok)
		}
	}
}

func TestCompare(t *testing.T) {
	for column, ascending := range map[string][]string{
		"int2":      {"-1", "0", "256"},
		"float4":    {"-Infinity", "-1", "0", "Infinity", "NaN"},
		"numeric":   {"-Infinity", "-10000", "-0.1", "0", "0.0001", "2", "Infinity", "NaN"},
		"bool":      {"false", "true"},
		"date":      {"-infinity", "1999-12-31", "2000-01-01", "infinity"},
		"timestamp": {"-infinity", "1999-12-31", "2000-01-01", "infinity"},
		"bytea":     {``, `\x00`, `\x0000`, `\xff`},
	} {
		for i, a := range ascending {
			for j, b := range ascending {
				if got, ok := sampleTypes[column].Compare(sampleCell(t, column, a), sampleCell(t, column, b)); !ok || got != max(-1, min(1, i-j)) {
					t.Errorf("%s against %s in %s: got %d, %t", a, b, column, got, ok)
				}
			}
		}
	}
	if _, ok := sampleTypes["text"].Compare(sampleCell(t, "text", "a"), sampleCell(t, "text", "B")); ok {
		t.Error("text was ordered without its collation")
	}
}
