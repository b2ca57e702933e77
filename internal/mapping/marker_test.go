package mapping_test

import (
	"context"
	"testing"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/transform"
)

const flattened = `{"id":1,"v":` + marker + `}`

func TestMarkerWithoutAnEnvelopeKeepsTheValue(t *testing.T) {
	for _, c := range []struct{ entry, value string }{
		{`mode: upsert`, flattened},
		{`mode: update, absent: default`, flattened},
		{`mode: upsert, from: value.row`, `{"row":` + flattened + `}`},
		{`mode: upsert, each: value`, `[` + flattened + `]`},
		{`mode: upsert, columns: {id: value.row.id, v: value.row.v}`, `{"row":` + flattened + `}`},
		{`mode: upsert`, `{"id":1,"v":[` + marker + `]}`},
		{`mode: upsert`, `{"id":1,"v":"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="}`},
	} {
		newRig(t, `tables: [{name: t, `+c.entry+`}]`, keyed).expect(value(c.value), "t: id=1 v=UNAVAILABLE")
	}

	emit := func(_ context.Context, m *transform.Message) error {
		row, err := m.Value()
		m.Emit("t", row.Items...)
		return err
	}
	newRigWith(t, emit, `tables: [{name: t, mode: upsert}]`, keyed).expect(value(flattened), "t: id=1 v=UNAVAILABLE")
}

func TestMarkerWithoutAnEnvelopeIsNeverAValue(t *testing.T) {
	for _, c := range []struct{ entry, code string }{
		{`columns: {w: value.v}`, relation.UnavailableValue},
		{`columns: {w: size(value.v)}`, "expression"},
		{`mode: upsert, columns: {w: value}`, relation.UnavailableValue},
		{`mode: upsert, unknown_fields: {into: w}`, relation.UnavailableValue},
		{`mode: upsert, where: value.v != "x"`, "expression"},
		{`mode: aggregate, aggregate: {w: last}, columns: {w: value.v}`, relation.UnavailableValue},
	} {
		newRig(t, `tables: [{name: t, `+c.entry+`}]`, "t(id int8 key, w jsonb)").rejects(value(flattened), c.code, "REPLICA IDENTITY FULL")
	}
}

func TestLogKeepsADocumentWithItsMarkers(t *testing.T) {
	const envelope = `{"op":"u","after":` + flattened + `}`
	newRig(t, `tables: [{name: t, columns: {body: value}}]`, "t(after jsonb, body jsonb)").
		expect(value(envelope), "t: after="+flattened+" body="+envelope)
}
