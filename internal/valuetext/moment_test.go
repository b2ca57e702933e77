package valuetext_test

import (
	"testing"

	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

func TestParseTimestamp(t *testing.T) {
	for text, want := range map[string]string{
		"2023-11-05":                              "2023-11-05T00:00:00Z",
		"2023-11-05Z":                             "2023-11-05T00:00:00Z",
		" 2023/11/05 01:30 ":                      "2023-11-05T01:30:00Z",
		"2023-11-05T01:30:00":                     "2023-11-05T01:30:00Z",
		"2023-11-05t01:30:00z":                    "2023-11-05T01:30:00Z",
		"2023-11-05 01:30:00-04":                  "2023-11-05T05:30:00Z",
		"2023-11-05 01:30:00,25 UTC":              "2023-11-05T01:30:00.25Z",
		"2023-11-05T01:30:00.123456789+0530":      "2023-11-04T20:00:00.123456789Z",
		"2023-11-05 01:30:00 +0100 CET":           "2023-11-05T00:30:00Z",
		"2023-11-05T01:30:00+01:00[Europe/Paris]": "2023-11-05T00:30:00Z",
		"1880-01-01 00:00:00-07:52:58":            "1880-01-01T07:52:58Z",
		"2016-12-31T23:59:60Z":                    "2017-01-01T00:00:00Z",
		"2024-02-29T24:00:00":                     "2024-03-01T00:00:00Z",
		"0044-03-15 12:00:00+00 BC":               "-0043-03-15T12:00:00Z",
		"+12345-01-01T00:00:00Z":                  "+12345-01-01T00:00:00Z",
		"Infinity":                                "infinity",
		"-infinity":                               "-infinity",
	} {
		v, ok := valuetext.ParseTimestamp(text)
		if got := string(valuetext.AppendText(nil, v)); !ok || v.Kind != record.Timestamp || got != want {
			t.Errorf("%q is %s, %t; want %s", text, got, ok, want)
		}
	}
}

func TestParseTimestampRefusesWhatItWouldHaveToGuess(t *testing.T) {
	for _, text := range []string{
		"", "now", "epoch", "01/02/03", "01/02/2003", "0000-00-00", "0000-01-01", "20231105", "1700000000", "01:30:00",
		"2023-02-29", "2023-13-01", "2023-11-00", "2023-11/05", "2023-11-05T", "2023-11-05T01", "2023-11-05T24:00:01",
		"2023-11-05T01:60:00", "2023-11-05T01:30:00.", "2023-11-05 01:30:00 PST", "2023-11-05 01:30:00 PM",
		"2023-11-05T01:30:00+16:00", "2023-11-05T01:30:00[Europe/Paris]", "2023-11-05T01:30:00Zx", "9999999-01-01",
		"2023-11-05 01:30:00+01 PM", "-0044-03-15 12:00:00+00 BC",
	} {
		if v, ok := valuetext.ParseTimestamp(text); ok {
			t.Errorf("%q was read as %s", text, valuetext.AppendText(nil, v))
		}
	}
}

func FuzzParseTimestamp(f *testing.F) {
	f.Add("2023-11-05T01:30:00.123456789+05:30")
	f.Add("0044-03-15 12:00 BC")
	f.Fuzz(func(t *testing.T, text string) {
		if v, ok := valuetext.ParseTimestamp(text); ok {
			printed := string(valuetext.AppendText(nil, v))
			if back, ok := valuetext.ParseTimestamp(printed); ok && (back.Int != v.Int || back.Nanos != v.Nanos) {
				t.Errorf("%q is %+v, but its text %s is %+v", text, v, printed, back)
			}
		}
	})
}
