package integration

import "testing"

func TestARecordIsARepeatOnlyIfAllOfItsRowsAre(t *testing.T) {
	t.Parallel()
	mappingCase{
		ddl:    `CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE l (items int)`,
		config: `tables: [{name: t, each: value, on_conflict: skip_record}, {name: l, fields: none, columns: {items: size(value)}}]`,
		records: recordsOf(
			`[{"id":1},{"id":2}]`, `[{"id":2},{"id":3}]`, `[{"id":2},{"id":1}]`, `[{"id":4},{"id":4}]`, `[{"id":1}]`, `[{"id":5}]`),
		want: map[string][]string{
			`TABLE t ORDER BY id`: {"1", "2", "5"}, `TABLE l ORDER BY items`: {"1", "2"}, `SELECT skipped FROM kafka_offsets`: {"2"},
		},
		rejected: map[int]string{1: "on_conflict: ignore", 3: "on_conflict: ignore"},
	}.run(t)
}
