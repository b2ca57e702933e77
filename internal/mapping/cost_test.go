package mapping_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestEachDoesNotMultiplyTheRecord(t *testing.T) {
	const items = 2000
	large := value(`{"pad":"` + strings.Repeat("x", 1<<20) + `","items":[` + strings.Repeat(`"y",`, items-1) + `"y"]}`)
	entry := func(source string) *rig {
		return newRig(t, `tables: [{name: t, each: value.items, fields: none, columns: {found: '`+source+`'}}]`, "t(found bool)")
	}
	entry(`value.pad.contains("y")`).expect(large, slices.Repeat([]string{"t: found=false"}, items)...)

	r := entry(`value.pad.contains(item)`)
	r.rejects(large, "too_large", "cost limit")
	r.expect(value(`{"pad":"y","items":["x","y"]}`), "t: found=false", "t: found=true")
}

func TestItemsShareNothingWithTheRecordBefore(t *testing.T) {
	r := newRig(t, `tables: [{name: t, each: value.items, columns: {id: value.id}}]`, "t(id int8, v text)")
	r.expect(value(`{"id":1,"items":[{"v":"a"},{"v":"b"}]}`), "t: id=1 v=a", "t: id=1 v=b")
	r.expect(value(`{"items":[{"v":"a"},{"v":"b"}]}`), "t: v=a", "t: v=b")
}

func TestWideRowFindsItsValuesInBefore(t *testing.T) {
	const width = 50_000
	var before, after strings.Builder
	for i := range width {
		fmt.Fprintf(&before, `"f%d":"was %[1]d",`, width-1-i)
		fmt.Fprintf(&after, `"f%d":%s,`, i, marker)
	}
	r := newRig(t, debezium+`tables: [{name: t, unknown_fields: ignore}]`, "t(id int8 key, f0 text, f49999 text, v text)")
	r.expect(change("u", `{`+before.String()+`"id":1}`, `{`+after.String()+`"id":1,"v":`+marker+`}`),
		"t: id=1 f0=was 0 f49999=was 49999 v=UNAVAILABLE")
}

func TestAddColumnPassesOverNullsInLinearTime(t *testing.T) {
	const width = 100_000
	fields, nulls := make([]string, width), make([]string, width)
	for i := range width {
		fields[i], nulls[i] = fmt.Sprintf("a%06d int64", i), fmt.Sprintf(`"b%06d":null`, i)
	}
	r := newRig(t, connectJSON+`tables: [{name: t, unknown_fields: add_column}]`, "t(id int8)")
	wide := value(connect(structOf(fields...), `{`+strings.Join(nulls, ",")+`,"id":1,"a000007":null}`))
	began := cpuTime(t)
	r.expect(wide, "t: id=1 a000007=NULL")
	r.expectDDL("alter t(a000007 bigint)")
	// A search of the schema for each null would make 10^10 comparisons.
	if took := cpuTime(t) - began; took > 10*time.Second {
		t.Errorf("took %s of CPU time", took)
	}
}

// cpuTime is what this process has used so far. Unlike the clock, it stands still while others have the cores.
func cpuTime(t *testing.T) time.Duration {
	var usage syscall.Rusage
	must(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano())
}
