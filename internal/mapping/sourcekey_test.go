package mapping_test

import "testing"

const (
	regional    = "t(id int8 key, region text)"
	regionalRow = `{"id":1,"region":"us"}`
)

func TestSourceKeyThatTheTableLacksHolds(t *testing.T) {
	create := change("c", "null", regionalRow)
	r := newRig(t, debezium+`tables: [{name: t}]`, regional)
	r.expect(create, "t: id=1 region=us")
	for _, in := range []input{
		create.key(regionalRow),
		create.key(`{"region":"us"}`),
		create.key(`Struct{id=1,region=us}`),
		create.key(`{"schema":{},"payload":` + regionalRow + `}`),
		change("u", "null", regionalRow).key(regionalRow),
		deleteOf(regionalRow).key(regionalRow),
		tombstone(regionalRow),
	} {
		r.holds(in, `"region"`, "key")
	}
	for _, entry := range []string{`mode: update`, `columns: {id: value.id}`, `replica_identity: full`} {
		newRig(t, debezium+`tables: [{name: t, `+entry+`}]`, regional).holds(create.key(regionalRow), `"region"`)
	}
}

func TestFlattenedSourceKeyThatTheTableLacksHolds(t *testing.T) {
	newRig(t, `tables: [{name: t, `+whenFlag+`}]`, regional).
		holds(value(`{"id":1,"region":"us","__deleted":"false"}`).key(regionalRow), `"region"`)

	key := connect(`"name":"shop.public.t.Key",`+structOf("id int64", "region string"), regionalRow)
	newRig(t, `{format: {key: connect-json}, tables: [{name: t, mode: upsert}]}`, regional).holds(value(regionalRow).key(key), `"region"`)
}

func TestSourceKeyThatIsAccountedForPasses(t *testing.T) {
	create := change("c", "null", regionalRow).key(regionalRow)
	for _, entry := range []string{
		`name: t, key: [id]`,
		`name: t, mode: insert`,
		`name_from: 'key.region == "us" ? "t" : "u"', allow: t`,
	} {
		newRig(t, debezium+`tables: [{`+entry+`}]`, regional).expect(create, "t: id=1 region=us")
	}
	newRig(t, debezium+`tables: [{name: t, columns: {zone: value.region}}]`, "t(id int8 key, zone text key)").expect(create, "t: id=1 zone=us")
	newRig(t, `{format: {key: json}, tables: [{name: t, mode: upsert}]}`, regional).
		expect(value(regionalRow).key(regionalRow), "t: id=1 region=us")
}
