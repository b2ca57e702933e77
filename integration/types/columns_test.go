package types_test

const customTypes = `
CREATE EXTENSION citext;
CREATE EXTENSION hstore;
CREATE EXTENSION ltree;
CREATE SCHEMA "Other";
CREATE TYPE "Other".mood AS ENUM ('glad', 'so, so', 'NULL');
CREATE DOMAIN code AS varchar(3);
CREATE DOMAIN nibble AS bit(4);
CREATE DOMAIN price AS numeric(5,2) CHECK (VALUE >= 0);
CREATE DOMAIN stamps AS timestamptz(1)[];
CREATE DOMAIN good_mood AS "Other".mood CHECK (VALUE <> 'NULL');
CREATE TYPE visit AS (note varchar(8), seen_at timestamptz, tags text[], price numeric(4,1));
CREATE TYPE textrange AS RANGE (subtype = text);
`

var (
	moods  = among("glad", "so, so", "NULL", "unknown")
	boxes  = among("(1,2),(3.5,-4)", "0,0,1e10,1", "(1,2)")
	floats = oneOf(decimals(25, "e30", "e-44", "e300", "e-330"), decimals(9), integers(64), nonFinite)
	// Unquoted elements, escapes and bounds, which the generated literals lack.
	bareArrays = among(`{ a b , c\ ,\"x}`, `{null,nUlL ,\null}`, `[0:1]={a,b}`, `[1:3]={a}`, `{a,}`, `{{a},{b,c}}`, `{a`, `{ }`)
)

// columns has values for each type. Postgres takes most and refuses some, and
// Lockstep must take and refuse the same.
var columns = map[string]generator{
	"smallint":         integers(17),
	"integer":          integers(33),
	"bigint":           oneOf(integers(64), among("9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809")),
	"real":             floats,
	"double precision": floats,
	"numeric":          oneOf(decimals(40, "e7", "e-9", "E+300", "e-20000"), decimals(9), among("1e999999", "123456789012345678901234"), nonFinite),
	"numeric(5,2)":     oneOf(decimals(4, "e1", "e-3"), decimals(3), nonFinite),
	"numeric(30,9)":    decimals(22),
	"numeric(4,4)":     decimals(6, "e-6", "e-7", "e-9"),
	"money":            decimals(8),
	"oid":              among("0", "4294967295", "4294967296", "16"),
	"boolean":          booleans,

	"text":       texts,
	"varchar(3)": texts,
	"char(3)":    oneOf(texts, among("abc  ", "a ", " ")),
	"bpchar":     oneOf(texts, among("a ")),
	"name":       texts,
	`"char"`:     among("a", ""),
	"citext":     texts,
	"bytea":      byteStrings,
	"uuid":       uuids,
	"json":       documents,
	"jsonb":      documents,
	"bit(4)":     bitStrings,
	"varbit(4)":  bitStrings,

	"date":                         dates,
	"time":                         times,
	"time(2)":                      times,
	"timetz":                       zonedTimes,
	"timestamp":                    timestamps(false),
	"timestamp(0)":                 timestamps(false),
	"timestamptz":                  timestamps(true),
	"timestamptz(3)":               timestamps(true),
	"interval":                     intervals,
	"interval(2)":                  intervals,
	"interval year to month":       among("1-6", "P2Y", "-3 mons"),
	"interval minute to second(1)": among("1:30", "1:30:15.55", "-0:05"),

	"inet":     among("192.0.2.1", "192.0.2.1/24", "2001:db8::1", "192.0.2.256"),
	"cidr":     among("192.0.2.0/24", "2001:db8::/32", "192.0.2.1/24"),
	"macaddr":  among("08:00:2b:01:02:03", "0800.2b01.0203", "08:00"),
	"point":    among("(1,2)", "1e-5, 3", "(1)"),
	"box":      boxes,
	"xml":      among("<a b='c'>d</a>", "text", "<a>"),
	"tsvector": among("a:1 'b c':2A", "", "'a"),
	"ltree":    among("a.b.c", "", "a..b"),
	"hstore":   hstores,

	`"Other".mood`: moods,
	"good_mood":    moods,
	"code":         texts,
	"nibble":       bitStrings,
	"price":        decimals(3),
	"stamps":       arrays(timestamps(true), ","),
	"visit":        visits,

	"text[]":         oneOf(arrays(texts, ","), matrices, bareArrays),
	"bigint[]":       arrays(integers(64), ","),
	"real[]":         arrays(floats, ","),
	"numeric[]":      arrays(oneOf(decimals(20, "e9", "e-9"), nonFinite), ","),
	"numeric(5,2)[]": arrays(decimals(3), ","),
	"money[]":        arrays(decimals(8), ","),
	"boolean[]":      arrays(booleans, ","),
	"varchar(3)[]":   arrays(texts, ","),
	"char(3)[]":      arrays(texts, ","),
	"citext[]":       arrays(texts, ","),
	"bytea[]":        arrays(byteStrings, ","),
	"uuid[]":         arrays(uuids, ","),
	"jsonb[]":        arrays(documents, ","),
	"bit(4)[]":       arrays(bitStrings, ","),
	"date[]":         arrays(dates, ","),
	"timetz[]":       arrays(zonedTimes, ","),
	"timestamp(0)[]": arrays(timestamps(false), ","),
	"timestamptz[]":  arrays(timestamps(true), ","),
	"interval[]":     arrays(intervals, ","),
	"box[]":          arrays(boxes, ";"),
	"hstore[]":       arrays(hstores, ","),
	`"Other".mood[]`: arrays(moods, ","),
	"code[]":         arrays(texts, ","),
	"visit[]":        arrays(visits, ","),
	"tstzrange[]":    arrays(ranges(timestamps(true)), ","),

	"int4range":      ranges(integers(32)),
	"numrange":       ranges(decimals(9)),
	"daterange":      ranges(dates),
	"tsrange":        ranges(timestamps(false)),
	"tstzrange":      ranges(timestamps(true)),
	"textrange":      oneOf(ranges(texts), among(`[a""b,"c""d")`, `( a,\) ]`, `[a,b,c)`)),
	"int8multirange": multiranges(integers(40)),
	"tstzmultirange": multiranges(timestamps(true)),
}
