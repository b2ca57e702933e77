package mapping_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform"
)

func TestFuncPrecedesTheMapping(t *testing.T) {
	r := newRigWith(t, func(_ context.Context, m *transform.Message) error {
		v, err := m.Value()
		if err != nil || v.Kind == record.Absent {
			return err
		}
		key, err := m.Key()
		switch {
		case v.Field("test").Int != 0:
			m.Skip()
		case key.Text == "mask":
			m.SetValue(transform.With(v, transform.Field("v", "***"), transform.Field("test", record.Value{})))
		case key.Text == "7":
			m.SetValue(v.Field("missing"))
		}
		return err
	}, `tables: [{name: t, mode: upsert}]`, keyed)
	r.expect(value(`{"id":1,"v":"x"}`), "t: id=1 v=x")
	r.expect(value(`{"id":1,"test":true}`))
	r.expect(tombstone("1"), "delete t: id=1")
	r.expect(value(`{"id":1,"v":"x","test":false}`).key("mask"), "t: id=1 v=***")
	r.rejects(value(`{"id":1}`).key("7"), "wrong_shape")
	r.rejects(value(`{`), "invalid_json")
}

func TestFuncReplacesTheMapping(t *testing.T) {
	r := newRigWith(t, func(_ context.Context, m *transform.Message) error {
		m.Skip()
		fields := make([]record.Value, 2)
		for word := range strings.FieldsSeq(string(m.Record.Value)) {
			name, id, _ := strings.Cut(word, ":")
			fields[0], fields[1] = transform.Field("ID", id), transform.Field("v", m.Topic)
			if name, removes := strings.CutPrefix(name, "-"); removes {
				m.Delete(name, fields[0])
			} else {
				m.Emit(name, fields...)
			}
		}
		return nil
	}, `
tables:
  - {name: t, mode: upsert, where: 'false', columns: {v: '"ignored"'}}
  - {name: soft, mode: upsert, on_delete: {set: {v: value.ID}}}
  - {name: narrow}
  - {name: other, mode: upsert}`, keyed, "soft(id int8 key, v text)", "narrow(id int8)", "other(n int8 key, id int8, v text)")
	r.expect(value("t:1 -t:2 t:3 -soft:4"), "t: id=1 v=events", "delete t: id=2", "t: id=3 v=events", "soft-delete soft: id=4 v=4")
	r.expect(value(""))
	r.rejects(value("t:1 t:x"), relation.InvalidValue, "column id")
	r.rejects(value("narrow:1"), "unknown_field")
	r.rejects(value("other:1").key("1"), "missing_key", "Go transform")
	r.holds(value("-narrow:1"), "mode is insert")
	if text := r.holds(value("secret:1"), `"narrow"`); strings.Contains(text, "secret") {
		t.Errorf("%q shows the record", text)
	}
}

func TestFuncObeysAllow(t *testing.T) {
	r := newRigWith(t, func(_ context.Context, m *transform.Message) error {
		m.Emit(string(m.Record.Value),
			transform.Field("a", true), transform.Field("b", int32(1)), transform.Field("c", m.Offset),
			transform.Field("d", []byte{0xff}), transform.Field("e", time.Unix(60, 0)), transform.Field("f", 2))
		return nil
	}, `tables: [{name_from: topic, allow: 't\d'}]`, "t1(a bool, b int8, c int8, d bytea, e timestamp, f int8)")
	r.expect(value("T1"), "t1: a=true b=1 c=40 d=ff e=1970-01-01 00:01:00 +0000 UTC f=2")
	r.rejects(value("u"), "table_not_allowed")
}

func TestFuncAssignsBlame(t *testing.T) {
	r := newRigWith(t, func(_ context.Context, m *transform.Message) error {
		m.Emit("t", transform.Field("id", 1))
		switch text := string(m.Record.Value); text {
		case "good":
			return nil
		case "bad":
			return record.Rejectf("fraud", "the card is stolen")
		case "later":
			return record.Retry(errors.New("the rate service is down"))
		case "broken":
			return errors.New("no API token")
		default:
			panic(text)
		}
	}, `tables: [{name: t}]`, keyed)
	r.rejects(value("bad"), "fraud", "stolen")
	r.holds(value("broken"), "the Go transform: no API token")
	if _, err := r.rows(value("later")); !errors.Is(err, record.ErrPassing) {
		t.Errorf("got %v, want a passing failure", err)
	}
	if text := r.holds(value("secret"), "panicked with a string", "func_test.go"); strings.Contains(text, "secret") {
		t.Errorf("%q shows the record", text)
	}
	r.expect(value("good"), "t: id=1")
}
