package expr_test

import (
	"testing"

	"github.com/lockstep/lockstep/record"
)

func TestDottedNamesIgnoreCaseAndUnderscores(t *testing.T) {
	s := scopeOf(t, `{"UnitPrice": 2, "a_b": 1, "AB": 2, "User": {"E_Mail": "x", "Zoë": 1}, "l": [{"Qty": 3}]}`,
		record.Value{Name: "Doc", Kind: record.JSON, Text: `{"InnerName": 1}`})
	s.Record.Headers = []record.Header{{Key: "TenantId", Value: []byte("old")}, {Key: "TenantId", Value: []byte("t")}, {Key: "X"}, {Key: "_x"}}
	check(t, s, `
		[value.unit_price, value.user.email, value.doc.inner_name, value.l[0].qty, value.l.map(i, i.qty)] => [2,"x",1,3,[3]]
		[value.a_b, value.AB, has(value.unitprice), has(value.unit)] => [1,2,true,false]
		[value["unit_price"], value["unit" + "price"], value.user["email"], "unit_price" in value] => [null,null,null,false]
		[headers.tenant_id, headers["tenant_id"]] => ["t",null]
		drop(value.user, "email", "ZOË") => {}
		pick(value, "user.email", "l.qty", "a_b") => {"a_b":1,"User":{"E_Mail":"x"},"l":[{"Qty":3}]}`)
	for _, source := range []string{`value.ab`, `value.ab.c + 1`, `has(value.ab)`, `headers.x`} {
		_, err := compile(t, source).Eval(s)
		if err == nil || err.Error() != "record rejected: ambiguous_field" {
			t.Errorf("%s: %v, want it rejected as ambiguous", source, err)
		}
	}
}
