package mapping_test

import "testing"

const microTime = `"type":"int64","name":"io.debezium.time.MicroTime"`

func TestTimeOfMySQLGetsAnIntervalColumn(t *testing.T) {
	schema := structOf("op string", "after "+structOf("at "+microTime), "source "+structOf("connector string"))
	for connector, want := range map[string]string{"mysql": "interval", "mariadb": "interval", "postgresql": "time"} {
		r := newRig(t, `
format: {value: connect-json, envelope: debezium}
tables:
  - {name: made, mode: insert, create: true, columns: {copy: value.at}}
  - {name: whole, mode: insert, create: true}`)
		in := value(connect(schema, `{"op":"c","after":{"at":1},"source":{"connector":"`+connector+`"}}`))
		_, err := r.rows(in)
		must(t, err)
		r.expectDDL("create made(copy "+want+")", "create whole(at "+want+")")

		r = newRig(t, "format: {value: connect-json, envelope: debezium}\ntables: [{name: t, mode: insert, unknown_fields: add_column}]", "t(id int8)")
		_, err = r.rows(in)
		must(t, err)
		r.expectDDL("alter t(at " + want + ")")
	}
}

func TestTimeOutsideADayGetsAnIntervalColumn(t *testing.T) {
	r := newRig(t, connectJSON+`tables: [{name: t, create: true}]`)
	r.expect(value(connect(structOf("at "+microTime), `{"at":360000000000}`)), "t: at=100:00:00")
	r.expectDDL("create t(at interval)")
}
