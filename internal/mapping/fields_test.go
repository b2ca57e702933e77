package mapping_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestNamesMatch(t *testing.T) {
	r := newRig(t, `tables: [{name: t}]`, "t(user_id int8, größe text, ab text, a_b text, total int8 generated)")
	r.expect(value(`{"userId":1,"GRÖßE":"m"}`), "t: user_id=1 größe=m")
	r.expect(value(`{"a_b":"x","USER_ID":2,"ab":"y","Total":9}`), "t: user_id=2 ab=y a_b=x")
	r.rejects(value(`{"aB":"x"}`), "ambiguous_field", `"aB"`, "several columns")
	r.rejects(value(`{"user_id":1,"userId":2}`), "ambiguous_field", `"user_id" and "userId"`, "columns")
	r.rejects(value(`{"user-id":1}`), "unknown_field")
	r.rejects(value(`{"user_id":1,"":2}`), "unknown_field")
	r.rejects(value(`{"user_id":1.5}`), "inexact_value", "table t: column user_id")
}

func TestAnExpressionSettlesTwins(t *testing.T) {
	r := newRig(t, `tables: [{name: t, columns: {mongo: value._id}}]`, "t(id int8, mongo text)")
	r.expect(value(`{"_id":"a","id":1}`), "t: id=1 mongo=a")
	r.expect(value(`{"id":1,"_id":"a"}`), "t: id=1 mongo=a")

	r = newRig(t, `tables: [{name: t, columns: {id: value.id}}]`, "t(id int8)")
	r.expect(value(`{"_id":"a","id":1}`), "t: id=1")
}

func TestAbsentIsNotNull(t *testing.T) {
	const t1 = "t(id int8 key, n int8 identity, a text, b text)"
	r := newRig(t, `tables: [{name: t, mode: upsert, columns: {b: value.other}}]`, t1)
	r.expect(value(`{"id":1,"a":null}`), "t: id=1 a=NULL")
	r.expect(value(`{"id":1,"other":null}`), "t: id=1 b=NULL")

	r = newRig(t, `tables: [{name: t, mode: upsert, absent: default, columns: {b: value.other}}]`, t1)
	r.expect(value(`{"id":1}`), "t: id=1 a=DEFAULT b=DEFAULT")
	r.expect(value(`{"a":null}`).key("2"), "t: id=2 a=NULL b=DEFAULT")
}

func TestShuffledAndWideRecords(t *testing.T) {
	r := newRig(t, `tables: [{name: t, unknown_fields: ignore}]`, "t(a int8, b int8, c int8)")
	r.expect(value(`{"a":1,"b":2,"c":3}`), "t: a=1 b=2 c=3")
	r.expect(value(`{"c":1,"a":2}`), "t: a=2 c=1")
	r.expect(value(`{"`+strings.Repeat("_", 300)+`a":1,"x":2,"y":3,"z":4,"b":5}`), "t: a=1 b=5")
	r.expect(value(`{`+manyFields("f", 5000)+`,"c":7}`), "t: c=7")
	r.expect(value(`{`+manyFields("f", 5000)+`,"b":8}`), "t: b=8")
}

// manyFields returns the members of a JSON object.
func manyFields(prefix string, n int) string {
	members := make([]string, n)
	for i := range members {
		members[i] = fmt.Sprintf(`"%s%d":%[2]d`, prefix, i)
	}
	return strings.Join(members, ",")
}

func TestValuesWithoutFields(t *testing.T) {
	r := newRig(t, `{format: {value: text}, tables: [{name: t}]}`, "t(body text)")
	r.rejects(value("hello"), "wrong_shape", "a string", "only through columns")

	r = newRig(t, `{format: {value: bytes}, tables: [{name: t, columns: {body: value, at: offset}}]}`, "t(body bytea, at int8)")
	r.expect(value("\xff\x00"), "t: body=ff00 at=40")

	r = newRig(t, `tables: [{name: t, mode: upsert, columns: {at: offset}}]`, "t(id int8 key, at int8)")
	r.rejects(value("null").key("1"), "wrong_shape")
	r.rejects(value("[1]").key("1"), "wrong_shape")
}

func TestFrom(t *testing.T) {
	r := newRig(t, `tables: [{name: t, from: value.data, columns: {kind: value.type, n: value.data.qty * 2}}]`, "t(id int8, kind text, n int8)")
	r.expect(value(`{"type":"a","trace":1,"data":{"id":1,"qty":2}}`), "t: id=1 kind=a n=4")
	r.rejects(value(`{"data":{"id":1,"type":"a"}}`), "unknown_field", `"type"`)
	r.rejects(value(`{"type":"a"}`), "wrong_shape", "from gives absent")
}

func TestNoFields(t *testing.T) {
	r := newRig(t, `tables: [{name: t, fields: none, columns: {v: value.name}}]`, "t(id int8, v text)")
	r.expect(value(`{"id":1,"name":"x","other":2}`), "t: v=x")
}

func TestExclude(t *testing.T) {
	r := newRig(t, `tables: [{name: t, exclude: [eMail, ssn], unknown_fields: {into: extra}, columns: {raw: value}}]`,
		"t(id int8, e_mail text, extra jsonb, raw jsonb)")
	r.expect(value(`{"id":1,"e_mail":"a","SSN":2,"x":3}`), `t: id=1 extra={"x":3} raw={"id":1,"x":3}`)
}

func TestAggregate(t *testing.T) {
	r := newRig(t, `
tables:
  - name: t
    mode: aggregate
    aggregate: {n: count, coupons: count, revenue: sum}
    columns: {coupons: value.coupon, revenue: value.amount}`,
		"t(country text key, n int8, coupons int8, revenue numeric, label text)")
	r.expect(value(`{"country":"BD","amount":1.50,"n":9,"note":"x"}`), "t: country=BD n=1 coupons=0 revenue=1.50")
	r.expect(value(`{"country":"BD","coupon":"a","label":"l"}`), "t: country=BD n=1 coupons=1 label=l")
	r.expect(value(`{"country":"BD","coupon":null,"amount":null}`), "t: country=BD n=1 coupons=0 revenue=NULL")
	r.rejects(value(`{"country":null}`), "missing_key")
	r.rejects(value(`{"amount":1}`).key("BD"), "missing_key", "key column country", "take it from key in columns")
	r.expect(tombstone("BD"))

	r = newRig(t, `tables: [{name: t, mode: aggregate, aggregate: {n: count}, columns: {country: key}}]`, "t(country text key, n int8)")
	r.expect(value(`{}`).key("BD"), "t: country=BD n=1")
}

func TestSQLOrigin(t *testing.T) {
	r := newRig(t, `tables: [{name: t, mode: sql, sql: SELECT 1, input: {id: bigint, topic: text}}]`,
		"t(id int8, topic text, partition int4, offset int8)")
	r.expect(value(`{"id":1,"topic":"own"}`), "t: id=1 topic=own partition=2 offset=40")
	r.rejects(value(`{"id":1,"offset":5}`), "unknown_field", `"offset"`)
	r.expect(tombstone("1"))
}
