package types_test

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/lockstep/lockstep/record"
)

// A sample is a value, and the text with which an INSERT would say the same.
type sample struct {
	value   record.Value
	literal string
}

type generator func(*rand.Rand) sample

func verbatim(text string) sample { return sample{record.StringValue(text), text} }

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func oneOf(generators ...generator) generator {
	return func(r *rand.Rand) sample { return pick(r, generators...)(r) }
}

func among(texts ...string) generator {
	return func(r *rand.Rand) sample { return verbatim(pick(r, texts...)) }
}

// repeat joins from least to most of the pieces.
func repeat(r *rand.Rand, least, most int, pieces ...string) string {
	var text strings.Builder
	for range least + r.IntN(most-least+1) {
		text.WriteString(pick(r, pieces...))
	}
	return text.String()
}

// digits favours those that make ties and long carries.
func digits(r *rand.Rand, least, most int) string {
	return repeat(r, least, most, strings.Split("000455999123678", "")...)
}

func numberOrString(r *rand.Rand, text string) record.Value {
	return pick(r, record.NumberValue, record.StringValue)(text)
}

// integers makes numbers of up to this many bits, the sign included.
func integers(bits int) generator {
	return func(r *rand.Rand) sample {
		n := int64(r.Uint64()) >> (64 - pick(r, bits, bits, 1+r.IntN(bits)))
		literal := fmt.Sprint(n)
		return sample{pick(r, record.IntValue(n), numberOrString(r, literal+pick(r, "", "", ".00", "e0", ".0e+00"))), literal}
	}
}

func decimals(mostDigits int, exponents ...string) generator {
	return func(r *rand.Rand) sample {
		text := pick(r, "", "-") + pick(r, "0", "9"+digits(r, 0, mostDigits-1), "1"+digits(r, 0, mostDigits-1)) +
			pick(r, "", "."+digits(r, 1, mostDigits), "."+digits(r, 1, mostDigits)) + pick(r, append(exponents, "", "")...)
		return sample{numberOrString(r, text), text}
	}
}

var nonFinite = among("NaN", "NAN", "Infinity", "-Infinity", "inf", " -0.0 ", "+.5", "5.")

func booleans(r *rand.Rand) sample {
	b := r.IntN(2) == 0
	return pick(r, sample{record.BoolValue(b), fmt.Sprint(b)}, verbatim(pick(r, "t", "F", "yes", "No", "on", "off", "1", "0", " true ")))
}

// texts are made of what literals must escape. They never end in a space, which
// varchar(n) would drop where Lockstep rejects.
func texts(r *rand.Rand) sample {
	return verbatim(strings.TrimRight(repeat(r, 0, 5, "a", "B", "é", "😀", " ", `"`, `\`, "'", ",", ";", "{", "}", "(", ")", "]", "\n", "\t", "NULL", "=>", `\N`), " "))
}

func randomBytes(r *rand.Rand, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = pick(r, 0, 0xff, '\\', byte(r.Uint32()))
	}
	return b
}

func byteStrings(r *rand.Rand) sample {
	b := randomBytes(r, r.IntN(6))
	literal := `\x` + hex.EncodeToString(b)
	return pick(r, sample{record.BytesValue(b), literal}, verbatim(literal))
}

func uuids(r *rand.Rand) sample {
	b := randomBytes(r, 16)
	literal := fmt.Sprintf("%x-%X-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
	return pick(r, sample{record.BytesValue(b), literal}, verbatim(literal), verbatim("{"+literal+"}"), verbatim(hex.EncodeToString(b)))
}

func bitStrings(r *rand.Rand) sample { return verbatim(repeat(r, 2, 5, "0", "1")) }

func documents(r *rand.Rand) sample {
	atom := func() string {
		return pick(r, decimals(30, "e5", "E-400")(r).literal, pick(r, "true", "null", "1e999999"),
			`"`+repeat(r, 0, 3, "a", `\"`, `\\`, `\\u0000`, `\u00e9`, `\ud83d\ude00`, "1e999999", "😀", "]", pick(r, `\udc00`, `\ud83d`, `\u0000`, "b", "c", "d"))+`"`)
	}
	text := pick(r, atom(), "[ "+atom()+","+atom()+"]", `{"a":`+atom()+`, "b":{"c":[`+atom()+`]}}`)
	return pick(r, sample{record.Value{Kind: record.JSON, Text: text}, text}, sample{record.StringValue("123"), `"123"`})
}

func dateText(r *rand.Rand) string {
	return fmt.Sprintf("%04d-%02d-%02d", pick(r, 1+r.IntN(2400), 1969+r.IntN(60), 1999, 12345), 1+r.IntN(12), 1+r.IntN(31))
}

// fraction often ends in half a microsecond, where rounding is hardest to match.
func fraction(r *rand.Rand) string {
	return pick(r, "", "."+digits(r, 1, 12), "."+digits(r, 6, 6)+"5", "."+digits(r, 6, 6)+"5", "."+digits(r, 6, 6)+"50001")
}

func clockText(r *rand.Rand) string {
	minute := fmt.Sprintf("%02d:%02d", pick(r, r.IntN(24), 23), pick(r, r.IntN(60), 59))
	return pick(r, minute, minute+":59"+fraction(r), fmt.Sprintf("%s:%02d%s", minute, r.IntN(60), fraction(r)))
}

func zoneText(r *rand.Rand) string {
	return pick(r, "", "", "Z", " UTC", "-04", "+0530", "-07:52:58", " +14:00")
}

func dates(r *rand.Rand) sample {
	days := r.Int64N(100_000) - 50_000
	return pick(r, verbatim(dateText(r)), verbatim(dateText(r)+pick(r, " BC", "T00:00:00+09:00")), verbatim(pick(r, "infinity", "-infinity", "5874897-12-31", "5874898-01-01", "4714-11-24 BC", "4714-11-23 BC")),
		sample{record.Value{Kind: record.Date, Int: days}, time.Unix(days*86400, 0).UTC().Format(time.DateOnly)})
}

func times(r *rand.Rand) sample {
	return verbatim(pick(r, clockText(r), clockText(r), clockText(r)+"Z", "24:00:00"))
}

func zonedTimes(r *rand.Rand) sample { return verbatim(clockText(r) + zoneText(r)) }

// timestamps gives an offset only if zoned, since Postgres would drop it from a
// timestamp where Lockstep converts.
func timestamps(zoned bool) generator {
	return func(r *rand.Rand) sample {
		text := dateText(r) + pick(r, "T", " ") + clockText(r)
		if zoned {
			text += zoneText(r)
		}
		t := time.Unix(r.Int64N(1<<33)-1<<32, r.Int64N(2_000_000)*500).UTC()
		return pick(r, verbatim(text), verbatim(text), verbatim(pick(r, text+" BC", "infinity", "-infinity", "2023-11-05", "2023-11-05T01:30:00")),
			sample{record.TimestampValue(t), t.Format(time.RFC3339Nano)})
	}
}

func intervals(r *rand.Rand) sample {
	term := func(unit string, fractions ...string) string {
		return pick(r, "", fmt.Sprintf("%s%d%s%s", pick(r, "", "-"), r.IntN(100), pick(r, append(fractions, "")...), unit))
	}
	clock := fmt.Sprintf("%s%d:%02d:%02d%s", pick(r, "-", "+"), r.IntN(1000), r.IntN(60), r.IntN(60), fraction(r))
	micros := r.Int64N(1<<36) - 1<<35
	return pick(r,
		verbatim("P"+term("Y", ".5")+term("M", ".25")+term("W", ".5")+term("D", ".75")+"T"+term("H", ".5")+term("M")+"1."+digits(r, 1, 6)+pick(r, "", "1", "9")+"S"),
		verbatim(term(" years ", ".25")+term(" mons ", ".5")+term(" days ")+clock),
		verbatim("@ 1 week "+term(" hours ", ".5")+term("m ")+term(" secs ")+"3 ms"+pick(r, "", " ago")),
		verbatim(pick(r, "1-6 ", "-1-6 ", "")+pick(r, "3 ", "+3 ")+clock),
		sample{record.Value{Kind: record.Duration, Int: micros}, fmt.Sprint(micros/1e6, " seconds ", micros%1e6, " microseconds")})
}

var quoteEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// part makes a value within a container, which is sometimes null.
func part(r *rand.Rand, generate generator, null string) sample {
	if r.IntN(6) == 0 {
		return sample{record.NullValue(), null}
	}
	s := generate(r)
	return sample{s.value, `"` + quoteEscapes.Replace(s.literal) + `"`}
}

// container sends either the structured value or its literal.
func container(r *rand.Rand, kind record.Kind, parts []sample, open, separator, end string) sample {
	value := record.Value{Kind: kind}
	var literals []string
	for _, p := range parts {
		value.Items, literals = append(value.Items, p.value), append(literals, p.literal)
	}
	literal := open + strings.Join(literals, separator) + end
	return pick(r, sample{value, literal}, verbatim(literal))
}

func arrays(element generator, delimiter string) generator {
	return func(r *rand.Rand) sample {
		parts := make([]sample, r.IntN(4))
		for i := range parts {
			parts[i] = part(r, element, "NULL")
		}
		return container(r, record.Array, parts, "{", delimiter, "}")
	}
}

func matrices(r *rand.Rand) sample {
	rows := make([]sample, 1+r.IntN(2))
	for i := range rows {
		a, b := part(r, texts, "null"), part(r, texts, "NULL")
		rows[i] = sample{record.ArrayValue(a.value, b.value), "{ " + a.literal + " ," + b.literal + "}"}
	}
	return container(r, record.Array, rows, " {", ", ", "} ")
}

func ranges(bound generator) generator {
	return func(r *rand.Rand) sample {
		lower, upper, bounds := part(r, bound, ""), part(r, bound, ""), pick(r, "[)", "[]", "(]", "()")
		literal := bounds[:1] + lower.literal + "," + upper.literal + bounds[1:]
		object := record.ObjectValue(lower.value.Named("lower"), upper.value.Named("upper"), record.StringValue(bounds).Named("bounds"))
		return pick(r, sample{object, literal}, sample{object, literal}, verbatim(literal), verbatim(literal), verbatim("empty"))
	}
}

func multiranges(bound generator) generator {
	return func(r *rand.Rand) sample {
		parts := make([]sample, r.IntN(3))
		for i := range parts {
			parts[i] = ranges(bound)(r)
		}
		return container(r, record.Array, parts, "{", ",", "}")
	}
}

func visits(r *rand.Rand) sample {
	parts := []sample{part(r, texts, ""), part(r, timestamps(true), ""), part(r, arrays(texts, ","), ""), part(r, decimals(2), "")}
	for i, name := range []string{"note", "seenAt", "tags", "price"} {
		parts[i].value.Name = name
	}
	return container(r, record.Object, parts, "(", ",", ")")
}

func hstores(r *rand.Rand) sample {
	parts := make([]sample, r.IntN(3))
	for i := range parts {
		key, value := texts(r).literal+fmt.Sprint(i), part(r, texts, "NULL")
		parts[i] = sample{value.value.Named(key), `"` + quoteEscapes.Replace(key) + `"=>` + value.literal}
	}
	return container(r, record.Object, parts, "", ", ", "")
}
