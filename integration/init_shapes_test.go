package integration

import (
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
)

// Each case's later record comes after the proposal, with a field that the samples lack.
func TestInitFindsTheRowsAndSurvivesANewField(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		records, flags, says []string
		later                string
		rows                 []string
	}{
		"arrays of events": {
			records: []string{`[{"id":1},{"id":2}]`, `[]`, `{"id":3}`}, later: `[{"id":4,"new":"x"}]`,
			rows: []string{"1|NULL", "2|NULL", "3|NULL", "4|x"},
		},
		"arrays with a key and tombstones": {
			records: []string{`a => [{"id":1},{"id":1}]`, `a => NULL`}, flags: []string{"--key", "id"}, later: `[{"id":2,"new":"x"}]`,
			says: []string{"each: value\n"}, rows: []string{"1|NULL", "2|x"},
		},
		"lines of JSON": {
			records: []string{"{\"id\":1}\r\n{\"id\":2}\n", `{"id":3}`, `{"id":4}`}, later: `{"id":5,"new":"x"}`,
			rows: []string{"1|NULL", "2|NULL", "3|NULL", "4|NULL", "5|x"},
		},
		"JSON inside a string": {records: []string{`"{\"id\":1}"`}, later: `"{\"id\":2,\"new\":\"x\"}"`, rows: []string{"1|NULL", "2|x"}},
		"JSON inside a field": {
			records: []string{`{"body":"{\"id\":1}"}`}, flags: []string{"--key", "body.id"}, later: `{"body":"{\"id\":1,\"n\":2}","new":"x"}`,
			rows: []string{`{"n": 2, "id": 1}|1|x`},
		},
		"a nested key": {
			records: []string{`a => {"data":{"object":{"id":"a"}}}`, `b => {"data":{"object":{"id":"b"}}}`, `b => NULL`},
			flags:   []string{"--key", "data.object.id"}, later: `a => {"data":{"object":{"id":"a","n":2}},"new":"x"}`,
			rows: []string{`{"object": {"n": 2, "id": "a"}}|a|x`},
		},
		"times with no zone": {
			records: []string{`{"at":"2026-01-01 10:00:00","zoned":"2026-01-01T10:00:00+02:00"}`}, later: `{"new":"x"}`,
			says: []string{"read as UTC: at."}, rows: []string{"2026-01-01 10:00:00+00|2026-01-01 08:00:00+00|NULL", "NULL|NULL|x"},
		},
		"flattened Debezium": {
			records: []string{
				`{"id":1} => {"id":1,"n":1,"__deleted":"false"}`, `{"id":2} => {"id":2,"n":2,"__deleted":"false"}`,
				`{"id":1} => {"id":1,"n":null,"__deleted":"true"}`,
			},
			later: `{"id":2} => {"id":2,"n":3,"new":"x","__deleted":"false"}`, says: []string{"delete_when"}, rows: []string{"2|3|x"},
		},
		"AWS DMS": {
			records: []string{
				`{"metadata":{"record-type":"control","operation":"create-table","table-name":"a"}}`,
				`1 => {"data":{"id":1},"metadata":{"operation":"load","partition-key-type":"primary-key","table-name":"a"}}`,
				`1 => {"data":{"id":1},"metadata":{"operation":"delete","partition-key-type":"primary-key","table-name":"a"}}`,
				`3 => {"data":{"id":3},"metadata":{"operation":"insert","partition-key-type":"primary-key","table-name":"b"}}`,
			},
			later: `2 => {"data":{"id":2,"new":"x"},"metadata":{"operation":"insert","table-name":"a"}}`, says: []string{"delete_when"}, rows: []string{"2|x"},
		},
		"AWS DMS with no key": {
			records: []string{`{"data":{"id":1},"metadata":{"operation":"delete"}}`}, later: `{"data":{"id":2,"new":"x"},"metadata":{"operation":"insert"}}`,
			says: []string{"--key", "delete_when"}, rows: []string{"1|delete|NULL", "2|insert|x"},
		},
		"AWS Glue's framing": {records: []string{"\x03\x000123456789abcdef"}, later: "\x01", says: []string{"AWS Glue"}, rows: []string{`\x01`, `\x030030313233343536373839616263646566`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := harness.New(t)
			topic := env.Topic(1)
			topic.Produce(recordsOf(c.records...)...)
			expectWords(t, startInit(env, topic.Name, c.flags...).ExpectExit(0).Stdout(), c.says...)
			topic.Produce(recordOf(c.later))
			followInit(t, env)
			env.DB.Expect(`TABLE t ORDER BY 1`, c.rows...)
		})
	}
}
