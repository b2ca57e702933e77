package integration

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
)

func TestPathsFindRespelledFieldsAndCheckNamesTheRest(t *testing.T) {
	t.Parallel()
	const key = `ab\t"cd`
	env := harness.New(t)
	env.Vars = append(env.Vars, "KEY="+key)
	env.DB.Exec(`CREATE TABLE t (total numeric, hash text, note text, extra jsonb)`)
	env.Topic(1).Send(`{"UnitPrice":2.55,"Quantity":6,"Email":"a@b.c","n":1}`)
	const config = `
tables:
  - name: t
    unknown_fields: {into: extra}
    columns:
      total: value.unit_price * value.quantity
      hash: hmac_sha256(value.email, "${KEY}")
      note: value.remrak`
	report := printedBy(env, 0, config, "check")
	expectWords(t, report, "tables[0].columns.note: no sampled record has value.remrak")
	if strings.Count(report, "no sampled record") != 1 {
		t.Errorf("the check names other paths too:\n%s", report)
	}
	env.Drain(config)
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte("a@b.c"))
	env.DB.Expect(`SELECT total, hash, extra FROM t`, fmt.Sprintf(`15.30|%x|{"n": 1}`, mac.Sum(nil)))
}

func TestNoRecordMakesAnAggregateNonFinite(t *testing.T) {
	t.Parallel()
	mappingCase{
		ddl:    `CREATE TABLE t (id int PRIMARY KEY, total numeric, most float8, huge float8)`,
		config: `tables: [{name: t, mode: aggregate, aggregate: {total: sum, most: max, huge: sum}}]`,
		records: recordsOf(`{"id":1,"total":1,"most":1,"huge":1e308}`, `{"id":1,"total":"NaN"}`, `{"id":1,"most":"NaN"}`,
			`{"id":1,"total":"-Infinity"}`, `{"id":1,"huge":1e308}`, `{"id":1,"total":2,"most":2}`),
		want:     map[string][]string{`TABLE t`: {"1|3|2|1e+308"}},
		rejected: map[int]string{1: "not finite", 2: "not finite", 3: "not finite", 4: "overflow"},
	}.run(t)
}

func TestMySQLTimesKeepTheirSignAndLength(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE texts (at text)`)
	topic := env.Topic(1)
	for _, micros := range []int64{1_000_000, -1_000_000, 360_000_000_000} {
		topic.Send(fmt.Sprintf(`{"schema":{"type":"struct","fields":[{"field":"op","type":"string"},
			{"field":"after","type":"struct","fields":[{"field":"at","type":"int64","name":"io.debezium.time.MicroTime"}]},
			{"field":"source","type":"struct","fields":[{"field":"connector","type":"string"}]}]},
			"payload":{"op":"c","after":{"at":%d},"source":{"connector":"mysql"}}}`, micros))
	}
	env.Drain(`
format: {value: connect-json, envelope: debezium}
tables: [{name: made, mode: insert, create: true}, {name: texts, mode: insert}]`)
	env.DB.Expect(`TABLE made ORDER BY at`, "-00:00:01", "00:00:01", "100:00:00")
	env.DB.Expect(`TABLE texts ORDER BY at COLLATE "C"`, "-00:00:01", "00:00:01", "100:00:00")
}
