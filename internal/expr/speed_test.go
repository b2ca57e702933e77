package expr_test

import "testing"

const order = `{"id":1,"status":"paid","amount":512.07,"qty":3,"created_at":"2026-01-01T00:00:00.001Z","day":"29/03/2026",
	"user":{"id":734021,"country":"bd","email":"a@example.com"},"extra":"{\"a\":1}",
	"items":[{"sku":"A-1","qty":2,"price":9.99},{"sku":"B-2","qty":1,"price":100.00},{"sku":"C-3","qty":4,"price":0.25}]}`

func TestEverydayExpressionsDoNotAllocate(t *testing.T) {
	s := scopeOf(t, order)
	for _, source := range []string{
		`value.user.id`, `value["status"]`, `value.items[1].sku`, `offset`, `item`, `headers["trace-id"]`, `timestamp`,
		`{"a": [1.5]}`, `value.status != "test" && value.amount > 10`, `value.status in ["paid", "sent"]`,
		`value.qty * 2 + 1`, `time_bucket("1h", value.created_at)`, `value.items.exists(i, i.qty > 3)`,
	} {
		e := compile(t, source)
		allocations := testing.AllocsPerRun(10, func() {
			if _, err := e.Eval(s); err != nil {
				t.Fatal(err)
			}
		})
		if allocations > 0 {
			t.Errorf("%s allocates %v times", source, allocations)
		}
	}
}

func BenchmarkEval(b *testing.B) {
	s := scopeOf(b, order)
	for _, bench := range [][2]string{
		{"constant", `"web"`},
		{"path", `value.user.id`},
		{"filter", `value.status != "test"`},
		{"two_tests", `value.status != "test" && value.amount > 10`},
		{"multiply", `value.qty * value.amount`},
		{"round", `round(value.qty * value.amount * 1.19, 2)`},
		{"divide", `round(value.amount / value.qty / 7, 2)`},
		{"upper", `upper(value.user.country)`},
		{"concatenate", `value.status + "-" + string(value.id)`},
		{"time_bucket", `time_bucket("1h", value.created_at)`},
		{"sum", `sum(value.items.map(i, i.qty * i.price))`},
		{"extract", `extract(value.user.email, "@(.+)")`},
		{"sha256", `sha256(value.user.email)`},
		{"hmac_sha256", `hmac_sha256(value.user.email, "key")`},
		{"from_json", `from_json(value.extra).a`},
		{"to_json", `to_json(value.user)`},
		{"header", `headers["trace-id"]`},
		{"in", `value.status in ["new", "paid", "sent"]`},
		{"choice", `value.qty > 10 ? "bulk" : "retail"`},
		{"coalesce", `coalesce(value.discount, 0)`},
		{"remainder", `"orders_" + string(value.user.id % 40)`},
		{"cast", `int(value.qty) + decimal("1.50")`},
		{"split", `value.user.email.split("@")[1]`},
		{"format", `"%s: %d".format([value.status, value.qty])`},
		{"matches", `value.user.email.matches("@example[.]com$")`},
		{"replace_regex", `replace_regex(value.user.email, "(.+)@(.+)", "$2")`},
		{"mask", `mask(value.user.email, 4)`},
		{"base64", `to_base64(value.user.email)`},
		{"add_duration", `value.created_at + duration("1d12h")`},
		{"date_in_zone", `date(value.created_at, "Europe/Berlin")`},
		{"format_time", `format_time(value.created_at, "%Y%m%d")`},
		{"parse_time", `parse_time(value.day, "%d/%m/%Y")`},
		{"from_epoch", `from_epoch(value.user.id, "seconds")`},
		{"exists", `value.items.exists(i, i.qty > 3)`},
		{"pick", `pick(value, "id", "items.sku")`},
		{"flatten", `flatten(value)`},
		{"merge", `merge(value.user, {"channel": "web"})`},
	} {
		e := compile(b, bench[1])
		b.Run(bench[0], func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := e.Eval(s); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
