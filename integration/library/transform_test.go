package library

import (
	"context"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/transform"
)

func TestATransformPrecedesTheMapping(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.config.Tables = []etl.Table{{Name: "l", Where: "value.size > 1", Columns: map[string]string{"n": "value.size * 10"}}}
	r.config.Transform = func(_ context.Context, m *etl.Message) error {
		value, err := m.Value()
		if err != nil {
			return err
		}
		switch word := value.Field("word").Text; word {
		case "":
		case "skip":
			m.Skip()
		default:
			m.SetValue(transform.With(value, transform.Field("size", len(word))))
		}
		return nil
	}
	r.config.Tables[0].Exclude = []string{"word"}
	r.topic.Send(`{"word":"tea"}`, `{"word":"a"}`, `{"word":"skip","size":9}`, `{"size":5}`, `{"word":`)
	must(t, r.drain())
	r.DB.Expect(`SELECT n FROM l ORDER BY n`, "30", "50")
	r.DB.Expect(`SELECT applied, skipped, rejected FROM kafka_offsets`, "2|2|1")
	r.DB.Expect(`SELECT "offset", code FROM kafka_dead_letters`, "4|invalid_json")
}

func TestATransformReplacesTheMapping(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.DB.Exec(`CREATE TABLE lists (name text PRIMARY KEY, size int)`)
	r.config.Tables = []etl.Table{{Name: "l"}, {Name: "lists", Mode: "upsert"}}
	r.config.Transform = func(_ context.Context, m *etl.Message) error {
		name := transform.Field("name", string(m.Record.Key))
		if m.Record.Value == nil {
			m.Delete("lists", name)
			return nil
		}
		numbers := strings.Fields(string(m.Record.Value))
		m.Emit("lists", name, transform.Field("size", len(numbers)))
		for _, n := range numbers {
			m.Emit("l", transform.Field("n", n))
		}
		return nil
	}
	list := func(name, numbers string) broker.Record {
		return broker.Record{Key: []byte(name), Value: []byte(numbers)}
	}
	r.topic.Produce(list("a", "1 2"), list("b", "3"), list("a", "4 5 6"), list("a", "7 eight"), broker.Record{Key: []byte("b")})
	must(t, r.drain())
	r.awaitOnce("l", 6)
	r.DB.Expect(`TABLE lists`, "a|3")
	r.DB.Expect(`SELECT "offset", code FROM kafka_dead_letters`, "3|invalid_value")
}
