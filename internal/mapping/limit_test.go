package mapping_test

import (
	"strings"
	"testing"
)

func TestRowsThatRepeatTooMuchAreRefusedAtTheSecondItem(t *testing.T) {
	r := newRig(t, `tables: [{name: t, each: value.items, fields: none, columns: {n: item, pad: value.pad}}]`, "t(n int4, pad text)")
	// The third item is no number, which would be the reason if it were reached.
	withItems := func(count int) string {
		return `{"pad":"` + strings.Repeat("x", 1<<20) + `","items":[1,2,"three"` + strings.Repeat(",4", count-3) + `]}`
	}
	r.rejects(value(withItems(128)), "too_large", "128 MiB")
	r.rejects(value(withItems(127)), "invalid_value", "item 2")
}

func TestALargeItemIsNotTakenToRepeat(t *testing.T) {
	r := newRig(t, `tables: [{name: t, each: value.items, fields: none, columns: {pad: item.pad, n: item.n}}]`, "t(n int4, pad text)")
	large := `{"pad":"` + strings.Repeat("x", 1<<20) + `"},`
	r.rejects(value(`{"items":[`+large+large+strings.Repeat(`{},`, 500)+`{"n":"last"}]}`), "invalid_value", "item 502")
}
