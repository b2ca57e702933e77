package expr_test

import (
	"strings"
	"testing"
)

func TestDurationsAndTimesConvertAsInCEL(t *testing.T) {
	check(t, sample(t), `
		[string(duration("90m")), string(duration("-1.5s")), "%s".format([duration("1ms")])] => ["5400s","-1.5s","0.001s"]
		duration(string(duration("90m"))) == duration("1h30m") => true
		[duration("PT-1.5S"), duration("P0Y0M1DT2H3M4.5S"), duration("P2D")] => ["PT-1.5S","PT93784.5S","PT172800S"]
		duration("P1M") => ! not a duration
		[int(timestamp), int(value.ts), int(value.date)] => [1767323045,-1,1767312000]
		int(value.never) => ! infinite
		int("2026-01-02T03:04:05Z") => ! to_epoch()
		int(duration("1s")) => ! to_epoch()
		[duration("25h30m").getHours(), duration("25h30m").getMinutes(), duration("61.5s").getSeconds()] => [25,1530,61]
		[duration("1.5s").getMilliseconds(), duration("-90m").getHours(), duration("-999999999ns").getSeconds()] => [1500,-1,0]`)
}

func TestFlattenOpensArrays(t *testing.T) {
	check(t, sample(t), `
		[[1, [2]], [], 3, null].flatten() => [1,[2],3,null]
		[[[1, [2]]].flatten(2), [[1]].flatten(0), [].flatten()] => [[1,2],[[1]],[]]
		[[1]].flatten(-1) => ! from 0
		[[1]].flatten("_") => ! takes a depth
		value.o.flatten(1) => ! takes a separator`)
}

func TestNullifTakesAPlaceholderAmongOtherKinds(t *testing.T) {
	check(t, sample(t), `
		[nullif(value.i, "n/a"), nullif(value.t, ""), nullif(value.l, "-"), nullif(value.nan, "NaN")] => [6,true,[1, 2.5, null],null]
		nullif(value.s, 0) => ! cannot compare`)
}

func TestUnknownFunctionNamesWhatToWrite(t *testing.T) {
	s := sample(t)
	check(t, s, `
		dyn(value.i) => ! leave it out
		type(value.i) => ! kind()
		value.s.map(x, x) => ! from_json()`)
	for _, source := range []string{`dyn(1)`, `fin(1)`, `zz(1)`, `z(1)`, `_z_(1)`} {
		_, suggestion, _ := strings.Cut(outcome(source, s), "did you mean")
		if strings.ContainsAny(suggestion, "@_") {
			t.Errorf("%s suggests%s", source, suggestion)
		}
	}
}
