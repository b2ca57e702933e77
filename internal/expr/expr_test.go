package expr_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/internal/expr"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

func scopeOf(tb testing.TB, value string, more ...record.Value) *expr.Scope {
	tb.Helper()
	v, err := json.Parse(value)
	if err != nil {
		tb.Fatal(err)
	}
	return &expr.Scope{
		Value: record.ObjectValue(append(more, v.Items...)...),
		Key:   record.StringValue("k1"),
		Item:  record.ObjectValue(record.IntValue(5).Named("n")),
		Index: 2,
		Record: &record.Record{
			Topic: "orders", Partition: 3, Offset: 42, Timestamp: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
			Headers: []record.Header{
				{Key: "trace-id", Value: []byte("old")}, {Key: "raw", Value: []byte{0xff}}, {Key: "none"},
				{Key: "trace-id", Value: []byte("abc")},
			},
		},
	}
}

// sample has a field of each kind.
func sample(tb testing.TB) *expr.Scope {
	return scopeOf(tb, `{"s": "héllo", "i": 6, "d": 1.50, "t": true, "n": null, "huge": 1e999999999, "tiny": 1e-1001,
		"exp": 1.2e1, "zone": "Asia/Dhaka", "re": "l+", "bad": "(", "o": {"a": {"b": 1}, "7": "x"}, "l": [1, 2.5, null],
		"mixed": [1, "a"], "secret": "MARKER"}`,
		record.Value{Name: "date", Kind: record.Date, Int: 20455},
		record.Value{Name: "ts", Kind: record.Timestamp, Int: -1, Nanos: 500},
		record.Value{Name: "never", Kind: record.Timestamp, Int: record.Infinity},
		record.Value{Name: "clock", Kind: record.Time, Int: record.MicrosPerHour},
		record.Value{Name: "doc", Kind: record.JSON, Text: `{"a": [1], "b": 2}`},
		record.Value{Name: "raw", Kind: record.Bytes, Text: "\xff"},
		record.Value{Name: "nan", Kind: record.Number, Text: "NaN"},
		record.Value{Name: "inf", Kind: record.Number, Text: "Infinity"},
		record.Value{Name: "toast", Kind: record.Unavailable},
	)
}

func compile(tb testing.TB, source string) *expr.Expr {
	tb.Helper()
	e, err := expr.Compile(source)
	if err != nil {
		tb.Fatalf("Compile(%s): %v", source, err)
	}
	return e
}

// outcome gives a result as JSON, "absent", "unavailable", or "rejected: " and the reason.
func outcome(source string, s *expr.Scope) string {
	e, err := expr.Compile(source)
	if fault, ok := errors.AsType[*setting.Error](err); ok {
		return "rejected: " + fault.Problem
	}
	v, err := e.Eval(s)
	if reject, ok := errors.AsType[*record.Reject](err); ok && reject.Code == "expression" {
		return "rejected: " + reject.Detail
	}
	switch {
	case err != nil:
		return "wrong kind of error: " + err.Error()
	case v.Kind == record.Absent, v.Kind == record.Unavailable:
		return v.Kind.String()
	}
	return string(valuetext.AppendJSON(nil, v))
}

// check runs lines of "expression => result". A result of "! words" is a rejection that has those words.
func check(t *testing.T, s *expr.Scope, table string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(table)) {
		source, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		got := outcome(source, s)
		words, fails := strings.CutPrefix(want, "! ")
		if got != want && !(fails && strings.HasPrefix(got, "rejected: ") && strings.Contains(got, words)) {
			t.Errorf("%s\n got %.200s\nwant %s", source, got, want)
		}
	}
}

func TestPaths(t *testing.T) {
	check(t, sample(t), `
		value.o.a.b => 1
		value["o"]["a"] => {"b": 1}
		value.o[7] => "x"
		value.l[1] => 2.5
		value.l[value.i - 6.0] => 1
		value.l[3] => absent
		value.l[-4] => absent
		value.l[value.n] => absent
		value.l[0.5] => ! cannot be indexed by a number
		value.l.x => ! value.l.x: an array has no field "x"
		value.n.x => absent
		value.x.y[0] => absent
		value.doc.a[0] => 1
		key => "k1"
		key.id => ! a string has no field "id"
		[topic, partition, offset, timestamp, item.n, index] => ["orders",3,42,"2026-01-02T03:04:05Z",5,2]
		op => absent
		before.id => absent
		source => absent
		headers => {"trace-id":"abc","raw":"/w==","none":null}
		headers["trace" + "-id"] => "abc"
		headers.none => null
		headers.x => absent
		kind(headers.raw) => "bytes"
		[has(headers.none), has(headers.x), has(value["n"]), has(value.l[9]), has(value.s.x)] => [true,false,true,false,false]
		{"a": 1}.b => null
		true ? value.x : 1 => null`)
}

func TestPathPassesTypedValuesUntouched(t *testing.T) {
	s := sample(t)
	for _, member := range s.Value.Items {
		got, err := compile(t, "value."+member.Name).Eval(s)
		if err != nil || !reflect.DeepEqual(got, member.Named("")) {
			t.Errorf("value.%s = %+v, %v; want %+v", member.Name, got, err, member)
		}
	}
}

func TestUnavailable(t *testing.T) {
	check(t, sample(t), `
		value.toast => unavailable
		value.toast.a[0] => unavailable
		has(value.toast) => true
		drop(value, "s").map(k, k).exists(k, k == "toast") => true
		value.toast == "x" || value.t => true
		has(value.toast.a) => ! REPLICA IDENTITY FULL
		value.toast == null => ! value.toast is unavailable
		coalesce(value.toast, 1) => ! REPLICA IDENTITY FULL
		value.t ? value.toast : 1 => ! REPLICA IDENTITY FULL
		to_json(value) => ! REPLICA IDENTITY FULL
		{"all": value} => ! REPLICA IDENTITY FULL
		value == value => ! REPLICA IDENTITY FULL
		entries(value).map(e, e.value) => ! REPLICA IDENTITY FULL`)
}

func TestLogic(t *testing.T) {
	check(t, sample(t), `
		[value.n && true, value.n && false, value.n || true, value.n || false, !value.n] => [null,false,true,null,null]
		1 / (value.i - 6) > 0 && false => false
		1 / (value.i - 6) > 0 && true => ! division by zero
		value.n || 1 / (value.i - 6) > 0 => ! division by zero
		value.i && true => ! needs a boolean, not a number
		value.s ? 1 : 2 => ! needs a boolean, not a string
		coalesce(value.i, 1 / (value.i - 6)) => 6
		[value.l.all(x, x > 0), value.l.all(x, x > 1), value.l.exists(x, x > 2), value.l.exists(x, x > 3)] => [null,false,true,null]
		value.mixed.exists(x, x == "a") => true
		value.x.map(e, e) => null
		value.i.map(e, e) => ! needs an object or an array
		[1, 2].map(value, [10, 20].map(y, y + value).filter(y, y > 11)) => [[21],[12,22]]
		[[1], [2]].filter(x, x.exists(x, x == 2)) => [[2]]`)
}

func TestComparison(t *testing.T) {
	check(t, sample(t), `
		[2 == 2.0, 2u == 2, value.d == 1.5, value.exp == 12, value.i >= 6.0, value.i <= 5.99] => [true,true,true,true,true,false]
		9007199254740993 == 9007199254740992.0 => false
		[value.nan == value.nan, value.nan > value.inf, value.inf > 1e300, value.nan == 1] => [true,true,true,false]
		[value.date == "2026-01-02", value.date < timestamp, value.never > timestamp, value.ts < "1970-01-01"] => [true,true,true,true]
		value.s > timestamp => ! is not a time
		value.s == 1 => ! cannot compare a string with an integer
		value.o < value.o => ! not an object
		[{"a": 1, "b": [2]} == {"b": [2.0], "a": 1}, {"a": 1} == {"b": 1}, [1] == ["1"], [1] == [1, 1]] => [true,false,false,false]
		value.doc == value.doc => true
		[2.50 in value.l, null in value.l, value.x in [1], "a" in value.o, 7 in value.o, value.x in value.o] => [true,true,false,true,true,false]
		["b" in value.mixed, 1 in [], 1 in value.x] => [false,false,null]
		value.s in [1, 2] => ! cannot compare a string with an integer`)
}

func TestNumbers(t *testing.T) {
	check(t, sample(t), `
		[0.1234567890123456789012345, -0.1, - 1.10, --2.5, .5, 1e3, 25e-2, 0x10, 18446744073709551615u] => [0.1234567890123456789012345,-0.1,-1.10,2.5,0.5,1000,0.25,16,18446744073709551615]
		"é😀".size() + 0.30 => 2.30
		-(-9223372036854775807 - 1) => 9223372036854775808
		[10.00 / 4, 6 / 2, 1 / 1024, 100 / 0.5, 0 / 3.0, 5.5 % 2] => [2.5,3,0.0009765625,200,0,1.5]
		1 / 3e30 => 0.00000000000000000000000000000033333333333333333333
		1e25 / 3 => 3333333333333333333333333.33333333333333333333
		value.i % 0 => ! division by zero
		value.huge + 1 => ! at most 1000 digits
		value.huge > 1 => ! at most 1000 digits
		value.tiny * 1 => ! at most 1000 digits
		1e300 * 1e300 * 1e300 * 1e300 => ! at most 1000 digits
		value.nan + 1 => ! not a finite number
		value.s * 2 => ! convert it with decimal()
		value.s + 2 => ! cannot add a string and an integer
		value.s - 2 => ! cannot subtract an integer from a string
		[round(-2.5), round(1.005, 2), round(2, 2), round(-0.4), ceil(-0.4), ceil(1e-30), round(15, -1)] => [-3,1.01,2.00,0,0,1,20]
		round(1, 0.5) => ! needs a whole number
		[sum(value.l), sum([]), least(value.l), greatest(null, null), abs(-3), abs(value.d)] => [3.5,0,1,null,3,1.50]
		sum(value.mixed) => ! each element needs a number, not a string
		least(value.mixed) => ! cannot compare`)
}

func TestCasts(t *testing.T) {
	check(t, sample(t), `
		[int(" 007 "), int(value.exp), int(2.0), int(true), decimal("+1."), decimal("-.5"), decimal(value.d)] => [7,12,2,1,1,-0.5,1.50]
		int("9223372036854775808") => ! not a whole number of 64 bits
		decimal("1,5") => ! not a number
		decimal("") => ! not a number
		decimal("NaN") => ! not a number
		decimal("1.-5") => ! not a number
		[bool("FALSE"), bool(1.0), bool(0), bool(true)] => [false,true,false,true]
		bool(2) => ! neither 1 nor 0
		bool("maybe") => ! neither true nor false
		[string(value.date), string(value.clock), string(value.t), string(value.n), string(b"a")] => ["2026-01-02","01:00:00","true",null,"a"]
		string(value.raw) => ! not UTF-8
		timestamp(value.i) => ! give its unit with from_epoch()`)
}

func TestStrings(t *testing.T) {
	check(t, sample(t), `
		[value.s.left(99), value.s.right(99), value.s.right(4), value.s.left(0)] => ["héllo","héllo","éllo",""]
		value.s.substring(2, 6) => ! from 0 to 5, not 6
		value.s.substring(3, 2) => ! before the start
		value.s.left(-1) => ! not -1
		[mask(value.s, 5), mask(value.s, 2, 1), mask("", 1)] => ["*****","hé**o",""]
		[[1], 2].join() => ! not an array
		value.i.upper() => ! convert it with string()
		["100%%".format([]), "%f".format([1]), "%s".format([value.n])] => ["100%","1.000000",null]
		"%s %s".format([1]) => ! more than the 1 values
		"%s".format([1, 2]) => ! no place for 1
		"%d".format([value.d]) => ! not a whole number
		"%x".format([1]) => ! may have only
		[extract(value.s, value.re), extract("b", "(a)|(b)"), extract(value.s, value.x)] => ["ll","b",null]
		value.s.matches(value.bad) => ! missing closing )
		replace_regex("ab", "(a)(x)?", r"[$0 \1 $2$$1 $x \\ $]") => "[a a $1 $x \\ $]b"
		replace_regex("é", "", "-") => "-é-"
		from_base64(value.s) => ! not base64
		from_hex("abc") => ! not pairs
		from_json(value.s) => ! from_json:
		to_hex(value.raw + b"\x01") => "ff01"`)
}

func TestTimes(t *testing.T) {
	check(t, sample(t), `
		[value.ts + duration("500ns"), value.ts - duration("501ns")] => ["1970-01-01T00:00:00Z","1969-12-31T23:59:59.999998999Z"]
		[duration("1h") + value.date, duration("-1d1h") - duration("1ns")] => ["2026-01-02T01:00:00Z","PT-90000.000000001S"]
		[to_epoch(value.ts, "nanos"), to_epoch(value.date, "days"), to_epoch(timestamp - value.date, "seconds")] => [-500,20455,11045]
		[from_epoch(-500, "nanos") == value.ts, from_epoch(-0.0000005, "seconds") == value.ts] => [true,true]
		from_epoch(1774794910250123456, "nanos") => "2026-03-29T14:35:10.250123456Z"
		from_epoch(0.5, "nanos") => ! below a nanosecond
		from_epoch(1774794910250123, "seconds") => ! out of range
		duration(value.i) => ! duration(90, "minutes")
		duration("5") => ! not a duration
		timestamp(value.never) => "infinity"
		value.never + duration("1s") => ! infinite
		date(value.never) => ! infinite
		to_epoch(value.never, "days") => ! infinite
		date(value.ts) => "1969-12-31"
		format_time(timestamp, "%H:%M", value.zone) => "09:04"
		date(timestamp, value.s) => ! not a zone
		parse_time("2026-01-02 03:04 +0100", "%F %R %z", "Asia/Dhaka") => "2026-01-02T02:04:00Z"
		parse_time("2026-03-08 02:30", "%F %R", "America/New_York") => "2026-03-08T07:30:00Z"
		parse_time("2026-03-29 02:30", "%F %R", "Europe/Berlin") => "2026-03-29T01:30:00Z"
		parse_time("2026-01-02 junk", "%F") => ! not a time of the layout
		[time_bucket("1s", value.ts), time_bucket(duration("7d"), value.ts)] => ["1969-12-31T23:59:59Z","1969-12-29T00:00:00Z"]
		time_bucket("quarter", "2026-06-30T23:00:00Z", "Europe/Berlin") => "2026-06-30T22:00:00Z"
		time_bucket("year", "2026-12-31") => "2026-01-01T00:00:00Z"
		time_bucket("hour", timestamp, "Asia/Kolkata") => "2026-01-02T02:30:00Z"
		time_bucket("hour", "2026-10-25T00:30:00Z", "Europe/Berlin") => "2026-10-25T00:00:00Z"
		time_bucket("hour", "2026-10-25T01:30:00Z", "Europe/Berlin") => "2026-10-25T01:00:00Z"
		time_bucket("day", "2018-11-04T15:00:00Z", "America/Sao_Paulo") => "2018-11-04T03:00:00Z"`)
}

func TestObjects(t *testing.T) {
	check(t, sample(t), `
		drop(value.o, "a.b", "x") => {"a":{},"7":"x"}
		drop({"a.b": 1, "ab": 2, "a": 3}, "a.b") => {"ab":2,"a":3}
		drop(pick(value, "doc"), "doc.a") => {"doc":{"b":2}}
		drop(value.doc, "a") => ! open it with from_json()
		flatten({"a": {"b": {"c": 1}, "e": {}}, "l": [{"x": 1}]}, ".") => {"a.b.c":1,"a.e":{},"l":[{"x":1}]}
		flatten({"a_b": 1, "a": {"b": 2}}) => ! two fields would be named "a_b"
		{value.s: value.x, 1: 2} => {"héllo":null,"1":2}
		{value.s: 1, "héllo": 2} => ! given twice
		{value.n: 1} => ! must be a string or an integer`)
}

func TestCostLimit(t *testing.T) {
	s := scopeOf(t, `{"l": [`+strings.Repeat("1,", 2000)+`1], "s": "`+strings.Repeat("a", 1<<20)+`"}`)
	check(t, s, `
		size(value.l.map(x, x + size(value.l))) => 2001
		size(upper(value.s) + lower(value.s)) => 2097152
		value.l.all(a, value.l.all(b, value.l.all(c, true))) => ! cost limit
		value.l.exists(a, value.l.exists(b, value.s.x)) => ! cost limit
		value.l.map(a, value.s) => ! cost limit
		value.l.all(a, value.s.startsWith("a")) => ! cost limit
		value.s.replace("a", value.s) => ! cost limit
		value.l.join(value.s) => ! cost limit
		value.s.split("") => ! cost limit
		replace_regex(value.s.left(1000), "a", value.s) => ! cost limit
		value.s.matches("a{999}b") => ! cost limit
		"a".matches(value.s) => ! cost limit
		[1]`+strings.Repeat(".map(x, [x, x, x, x])", 20)+` => ! cost limit
		["a"]`+strings.Repeat(".map(x, x + x)", 40)+` => ! cost limit
		size(value.l) => 2001`)
}

func TestCompileErrors(t *testing.T) {
	for source, want := range map[string]string{
		" ":                                  "1:1 the expression is empty",
		"value.a +":                          "1:10 Syntax error",
		`value.a = 1`:                        "1:9 CEL has == to compare",
		`value.a > 1 AND value.b`:            "1:13 CEL has && for AND",
		`value.a == “x”`:                     "1:12 straight quotes",
		"vaule.a":                            `1:1 did you mean "value"?`,
		"\"é\" +\n  amount":                  "2:3 a field is written value.amount",
		"1 + ruond(value.a)":                 `1:10 did you mean "round"?`,
		"now()":                              "1:4 unknown function now",
		"round()":                            "1:6 round takes 1 to 2 arguments, not 0",
		"value.a.trim(1)":                    "1:13 trim takes 1 argument, not 2",
		"drop(value)":                        "1:5 drop takes 2 or more arguments",
		"coalesce(value)":                    "1:9 coalesce takes 2 or more",
		"has(value)":                         "1:4 has takes one path",
		"value.l.map(1, 2)":                  "1:12 takes a name and an expression",
		"2 * topic":                          "1:5 *: needs a number, not a string",
		"topic + offset":                     "1:7 cannot add a string and a number",
		`headers["v"] == 2`:                  "1:14 cannot compare a string or bytes with an integer",
		"offset && true":                     "1:1 &&: needs a boolean",
		"offset.x":                           "1:7 a number has no fields",
		"value.a + 1 / 0":                    "1:13 division by zero",
		"a.B{c: 1}":                          "1:4 messages cannot be built",
		`value.a.matches("(")`:               "1:16 missing closing )",
		`replace_regex(topic, "a", "$1")`:    "1:14 no group 1",
		`date(timestamp, "Mars/Olympus")`:    "1:5 not a zone",
		`date(timestamp, "Local")`:           "1:5 not a zone",
		`format_time(value.a, "yyyy-MM-dd")`: "1:12 not a layout of strftime",
		`format_time(value.a, "%Y %q")`:      `1:12 "%q" is not a specifier`,
		`parse_time(value.a, "%F %Z")`:       "1:11 several zones",
		`parse_time(value.a, "%s")`:          "1:11 cannot be used to parse",
		`parse_time(value.a, "%b %d")`:       "1:11 no year",
		`from_epoch(value.a, "ms")`:          "1:11 not one of days",
		`time_bucket("0s", value.a)`:         "1:12 the width comes first",
		`hmac_sha256(value.a, "")`:           "1:12 the key is empty",
		`value.a > timestamp("01/02/03")`:    "1:20 not a time",
		`timestamp > "yesterday"`:            "1:11 not a time",
	} {
		_, err := expr.Compile(source)
		fault, ok := errors.AsType[*setting.Error](err)
		if !ok {
			t.Errorf("Compile(%s) = %v, want a *setting.Error", source, err)
			continue
		}
		at, words, _ := strings.Cut(want, " ")
		if got := fmt.Sprintf("%d:%d", fault.Line, fault.Column); got != at || !strings.Contains(fault.Problem, words) || fault.Path != nil {
			t.Errorf("Compile(%s)\n got %s %s\nwant %s", source, got, fault.Problem, want)
		}
	}
}

func TestTest(t *testing.T) {
	s := sample(t)
	for source, want := range map[string]bool{"value.t": true, "!value.t": false, "value.n": false, "value.x": false, "value.x > 1": false} {
		if got, err := compile(t, source).Test(s); got != want || err != nil {
			t.Errorf("Test(%s) = %v, %v; want %v", source, got, err, want)
		}
	}
	for _, source := range []string{"value.i", "value.toast", "value.secret", "int(value.secret) > 1"} {
		got, err := compile(t, source).Test(s)
		if _, ok := errors.AsType[*record.Reject](err); got || !ok || strings.Contains(err.Error(), "MARKER") {
			t.Errorf("Test(%s) = %v, %v; want a rejection that shows no data", source, got, err)
		}
	}
}

func TestReads(t *testing.T) {
	for source, want := range map[string]string{
		`1 + 2`:                              "[]",
		`value.a.b + value.a.b + offset`:     "[{value [{a false} {b false}]} {offset []}]",
		`has(value.a) ? headers["h"] : key`:  "[{value [{a false}]} {headers [{h true}]} {key []}]",
		`value.l[0].x + value.m[item.k].y`:   "[{value [{l false}]} {item [{k false}]} {value [{m false}]}]",
		`value.l.map(key, key.x + before.y)`: "[{value [{l false}]} {before [{y false}]}]",
		`drop(value, "a").b`:                 "[{value []}]",
	} {
		if got := fmt.Sprint(compile(t, source).Reads()); got != want {
			t.Errorf("Reads(%s) = %s, want %s", source, got, want)
		}
	}
}

func TestResultsOutliveLaterEvaluations(t *testing.T) {
	e := compile(t, `[offset * 0.5, topic + string(offset)].map(x, x)`)
	var group sync.WaitGroup
	for range 4 {
		s := sample(t)
		group.Go(func() {
			results := make([]record.Value, 2000)
			for i := range results {
				s.Record.Offset = 2 * int64(i)
				results[i], _ = e.Eval(s)
			}
			for i, result := range results {
				if got, want := string(valuetext.AppendJSON(nil, result)), fmt.Sprintf(`[%d.0,"orders%d"]`, i, 2*i); got != want {
					t.Errorf("got %s, want %s", got, want)
					return
				}
			}
		})
	}
	group.Wait()
}
