//go:build long

package cdc

import (
	"fmt"
	"strings"
)

// A column has SQL expressions to draw its values from.
type column struct {
	sqlType string
	values  []string
}

func of(sqlType string, values ...string) column { return column{sqlType, values} }

const (
	word     = `md5(random()::text)`
	whole    = `floor(random() * 60000 - 30000)::int`
	fraction = `(random() * 2e5 - 1e5)::numeric`
	instant  = `timestamp '1900-01-01' + random() * interval '70000 days'`
	clock    = `time '00:00' + random() * interval '1 day'`
	// long is too large to stay in its row, and so is an array over many.
	long = `repeat(` + word + `, 80)`
	many = ` FROM generate_series(1, 700)`
)

// everyType leaves out the values that the manual lists as lost.
var everyType = []column{
	of("smallint", whole, "-32768"),
	of("int DEFAULT 7", whole, "2147483647"),
	of("bigint", whole, "9007199254740993", "-9223372036854775808"),
	of("real", "random()", "'NaN'", "'-Infinity'", "'1e-45'", "'3.4028235e38'"),
	of("float8", "random() * 1e300", "random()", "'NaN'", "'Infinity'", "'-0'", "'5e-324'"),
	of("numeric", "trim_scale("+fraction+")", "1e-40", "123456789012345678901234567890.5"),
	of("numeric(12, 2)", fraction, "-0.01", "2.55"),
	of("price", fraction),
	of("money", fraction, "'92233720368547758.07'"),
	of("boolean", "random() < 0.5"),
	of("char(5)", "'ab'", "left("+word+", 5)"),
	of("varchar(40)", word, "'trailing '"),
	of("text", word, "''", "'NULL'", `E'"Zoë" \\ 😀\n\t'`),
	of("citext", "upper("+word+")"),
	of("bytea", "decode("+word+", 'hex')", "''", `'\x00ff'`),
	of("uuid", word+"::uuid"),
	of("json", `'{"a": [1.50]}'`, "to_json("+word+")"),
	of("jsonb", "jsonb_build_object("+word+", "+fraction+")", "'null'", `'"123"'`, "'[9007199254740993]'"),
	of("xml", "xmlelement(name a, "+word+")"),
	of("date", instant, "'infinity'", "'-infinity'", "'0044-03-15 BC'", "'1582-10-10'", "'12345-01-01'"),
	of("timestamp", instant, "'infinity'", "'-infinity'", "'0044-03-15 12:00 BC'", "'1969-12-31 23:59:59.999999'"),
	of("timestamp(3)", instant, "'infinity'", "'-infinity'"),
	of("timestamptz", instant, "'infinity'", "'-infinity'", "'0044-03-15 12:00 BC'", "'12345-01-01 00:00+05:30'"),
	of("time", clock, "'24:00'"),
	of("time(3)", clock, "'24:00'"),
	of("timetz", clock),
	of("interval", "random() * interval '30 months'", "random() * interval '-1 hour'", "'-1 year 2 days -00:00:03.5'"),
	of("bit(1)", "B'0'", "B'1'"),
	of("bit(12)", whole+"::bit(12)"),
	of("varbit", "B'1' || "+whole+"::bit(9)"),
	of("inet", "inet '192.0.2.128' + "+whole+" % 100", "'2001:db8::1/64'"),
	of("cidr", "'192.0.2.0/24'"),
	of("macaddr", "left("+word+", 12)::macaddr"),
	of("mood", "'glad'", "'sad'"),
	of("ltree", "('top.' || "+word+")::ltree"),
	of("tsvector", "to_tsvector('simple', "+word+" || ' tea')"),
	of("hstore", "hstore("+word+", "+word+")", "'a=>NULL'", "''"),
	of("point", "point(random(), "+whole+")"),
	of("int4range", "int4range("+whole+", 40000)", "'empty'"),
	of("numrange", "numrange(NULL, "+fraction+", '(]')"),
	of("daterange", "daterange(("+instant+")::date, NULL)"),
	of("tstzrange", "tstzrange("+instant+", 'infinity')"),
	of("int[]", "ARRAY["+whole+", NULL]", "'{}'"),
	of("bigint[]", "ARRAY["+whole+", 9007199254740993]"),
	of("text[]", "ARRAY["+word+", NULL, 'NULL', '', 'a,\"b\\']"),
	of("boolean[]", "ARRAY[random() < 0.5, NULL]"),
	of("float8[]", "ARRAY[random(), 'NaN']"),
	of("numeric(12, 2)[]", "ARRAY["+fraction+"]"),
	of("uuid[]", "ARRAY["+word+"::uuid]"),
	of("date[]", "ARRAY["+instant+"]"),
	of("timestamptz[]", "ARRAY["+instant+"]"),
	of("mood[]", "'{glad,sad}'"),
}

var toasted = []column{
	of("int", whole),
	of("text", long, long, word),
	of("varchar", long),
	of("bytea", long+"::bytea"),
	of("jsonb", "jsonb_build_object('body', "+long+")"),
	of("xml", "xmlelement(name a, "+long+")"),
	of("hstore", "hstore('body', "+long+")"),
	of("text[]", "ARRAY["+long+", "+word+"]"),
	of("bytea[]", "ARRAY["+long+"::bytea]"),
	of("jsonb[]", "ARRAY[to_jsonb("+long+")]"),
	of("int[]", "ARRAY(SELECT "+whole+many+")"),
	of("bigint[]", "array_fill("+whole+", '{300}')"),
	of("uuid[]", "array_fill("+word+"::uuid, '{150}')"),
	of("date[]", "array_fill(("+instant+")::date, '{600}')"),
}

// A table has the key id, and the columns c0, c1 and so on.
type table struct {
	name string
	// key has an SQL type, and makes a value of it from the number in %d.
	keyType, key string
	columns      []column
	partitions   int
	// regional tables have a second column in their key.
	regional, fullIdentity bool
}

var tables = []table{
	{name: "kinds", keyType: "bigint", key: "%d", columns: everyType, partitions: 3},
	{name: "documents", keyType: "int", key: "%d", columns: toasted, partitions: 4},
	{name: "documents_full", keyType: "int", key: "%d", columns: toasted, partitions: 2, fullIdentity: true},
	{name: "by_uuid", keyType: "uuid", key: "md5('%d')::uuid", columns: toasted[:2], partitions: 3, regional: true},
	{name: "by_day", keyType: "date", key: "date '2026-01-01' + %d", columns: toasted[:2], partitions: 3},
	{name: "scratch", keyType: "text", key: "'key %d'", columns: toasted[:2], partitions: 1},
}

func (t table) definition() string {
	text, key := "id "+t.keyType, "id"
	if t.regional {
		text, key = text+", region text DEFAULT 'eu'", "region, id"
	}
	for i, c := range t.columns {
		text += fmt.Sprintf(", c%d %s", i, c.sqlType)
	}
	return text + ", PRIMARY KEY (" + key + ")"
}

// query selects a column, by key, as text that does not depend on whether it
// has the source's type or the one that `create` chooses.
func (t table) query(i int) string {
	sqlType, _, _ := strings.Cut(t.columns[i].sqlType, " DEFAULT")
	value := fmt.Sprintf("c%d::text::%s", i, sqlType)
	switch sqlType {
	case "hstore", "jsonb[]":
		value = fmt.Sprintf("to_jsonb(c%d)", i)
	case "bit(1)":
		value = fmt.Sprintf("c%d::int", i)
	case "point":
		value = fmt.Sprintf("CASE WHEN to_jsonb(c%d) ? 'x' THEN point((to_jsonb(c%[1]d)->'x')::float8, (to_jsonb(c%[1]d)->'y')::float8) ELSE c%[1]d::text::point END", i)
	}
	return fmt.Sprintf("SELECT id, %s FROM %s ORDER BY id", value, t.name)
}
