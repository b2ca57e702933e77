package mapping_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/relation"
)

func TestRouting(t *testing.T) {
	r := newRig(t, `
tables:
  - {name: a, where: value.kind == "a"}
  - {name: b, where: value.id > 5}
  - {name: c, topics: [audit]}
  - {name: rest, otherwise: true}`,
		"a(id int8)", "b(id int8)", "c(id int8)", "rest(id int8)")
	r.expect(value(`{"id":9,"kind":"a"}`), "a: id=9", "b: id=9")
	r.expect(value(`{"id":1,"kind":"z"}`), "rest: id=1")
	r.expect(value(`{"id":1}`).topic("audit"), "c: id=1")
	r.rejects(value(`{"id":[],"kind":"a"}`), "expression", "table b: where")
}

func TestUnmatched(t *testing.T) {
	const tables = `tables: [{name: t, topics: [events], where: value.id > 0}]`
	r := newRig(t, tables, "t(id int8)")
	r.expect(value(`{"id":0}`))
	r.expect(value(`not JSON`).topic("other"))

	r = newRig(t, "on_unmatched: reject\n"+tables, "t(id int8)")
	r.rejects(value(`{"id":0}`), "unmatched", "on_unmatched")
	r.rejects(tombstone("1").topic("other"), "unmatched")
	r.expect(tombstone("1"))
}

func TestAllRowsOrNone(t *testing.T) {
	r := newRig(t, `tables: [{name: a}, {name: b}]`, "a(v text)", "b(v int8)")
	r.rejects(value(`{"v":"x"}`), relation.InvalidValue, "table b: column v")
	r.expect(value(`{"v":"1"}`), "a: v=1", "b: v=1")
}

func TestEach(t *testing.T) {
	r := newRig(t, `
tables:
  - name: orders
  - {name: lines, each: value.items, where: item.qty > 0, columns: {order_id: value.id, line: index}}`,
		"orders(id int8)", "lines(order_id int8, line int8, sku text)")
	r.expect(value(`{"id":1,"items":[{"sku":"a","qty":1},{"sku":"b","qty":0},{"sku":"c","qty":2}]}`),
		"orders: id=1", "lines: order_id=1 line=0 sku=a", "lines: order_id=1 line=2 sku=c")
	for _, none := range []string{`,"items":[]`, `,"items":null`, ``} {
		r.expect(value(`{"id":1`+none+`}`), "orders: id=1")
	}
	r.rejects(value(`{"id":1,"items":{}}`), "wrong_shape", "each gives an object")
	r.rejects(value(`{"id":1,"items":[{"qty":1},{"qty":1,"size":2}]}`), "unknown_field", "item 1", `"size"`)
}

func TestEachOfScalars(t *testing.T) {
	r := newRig(t, `tables: [{name: t, each: value.tags, columns: {tag: item}}]`, "t(tag text)")
	r.expect(value(`{"tags":["a",null]}`), "t: tag=a", "t: tag=NULL")

	r = newRig(t, `tables: [{name: t, each: value}]`, "t(tag text)")
	r.expect(value(`[{"tag":"a"},{"tag":"b"}]`), "t: tag=a", "t: tag=b")
	r.rejects(value(`["a"]`), "wrong_shape", "{body: item}")
}

func TestEachCannotMultiplyWithoutBound(t *testing.T) {
	r := newRig(t, `tables: [{name: t, each: value.items, fields: none, columns: {v: value.v}}]`, "t(v text)")
	r.rejects(value(`{"v":"`+strings.Repeat("x", 4<<20)+`","items":[`+strings.Repeat("0,", 10000)+`0]}`), "too_large")
}

func TestNameFrom(t *testing.T) {
	r := newRig(t, `tables: [{name_from: value.table, allow: 'shop\.\w+|log'}]`, "shop.a(id int8)", "log(id int8)", "secret(id int8)", "logs(id int8)")
	to := func(name string) input { return value(fmt.Sprintf(`{"table":%q,"id":1}`, name)) }
	r.expect(to("shop.a"), "shop.a: id=1")
	r.expect(to(`SHOP."a"`), "shop.a: id=1")
	r.expect(to("log"), "log: id=1")
	for _, name := range []string{"secret", "logs", "a.log", `"shop.a"`, "log\n", "shop.a; DROP TABLE log", `shop."A"`, "", "shop." + strings.Repeat("a", 64)} {
		r.rejects(to(name), "table_not_allowed")
	}
	r.rejects(value(`{"id":1}`), "table_not_allowed", "name_from gives absent")
	r.holds(to("shop.b"), "no such table")
}

func TestManyTables(t *testing.T) {
	r := newRig(t, `tables: [{name_from: '"t" + topic', allow: 't\d+'}]`)
	const tables = 1100
	for i := range tables {
		must(t, r.define(fmt.Sprintf("t%d(id int8)", i)))
	}
	for i := range 2 * tables {
		r.expect(value(`{"id":1}`).topic(fmt.Sprint(i%tables)), fmt.Sprintf("t%d: id=1", i%tables))
	}
}
