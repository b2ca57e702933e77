package integration

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

func TestInitMirrorsAConnectorsTopics(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// hr is the schema that has its own table t, and hrTopic what its topic calls it.
		hr, hrTopic string
		markers     int
		note        string
	}{
		"with transactions":            {"Hr", "Hr", 1, "interval.handling.mode=string"},
		"without transactions":         {"Hr", "Hr", 0, "provide.transaction.metadata=true"},
		"with markers out of order":    {"Hr", "Hr", 2, "has several partitions"},
		"with a name that topics lack": {"h r", "h_r", 0, "skipped.operations=none"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, prefix := harness.New(t), broker.UniqueName("shop")
			for topic, schema := range map[string]string{"public": "public", c.hrTopic: c.hr} {
				source := tableOf("name string", `took int64 "name":"io.debezium.time.MicroDuration"`)
				source.schema = schema
				record := source.change(0, "r last", "", fmt.Sprintf("1|%q|null", schema))
				record.Value = bytes.Replace(record.Value, []byte(`"connector"`), fmt.Appendf(nil, `"name":%q,"connector"`, prefix), 1)
				broker.NewNamedTopic(t, env.Brokers, prefix+"."+topic+".t", 2).Produce(record)
			}
			broker.NewNamedTopic(t, env.Brokers, prefix, 1).Send(`{"schema":null,"payload":{"ddl":"CREATE TABLE t"}}`)
			if c.markers > 0 {
				broker.NewNamedTopic(t, env.Brokers, prefix+".transaction", c.markers)
			}

			printed := env.Start("init", "--brokers", env.Brokers, "--topic-pattern", prefix+".*").ExpectExit(0).Stdout()
			expectWords(t, printed, c.note)
			if config := writtenByInit(t, env, "lockstep.yaml"); strings.Contains(config, "transaction_topic: "+prefix) != (c.markers == 1) {
				t.Errorf("with %d partitions of markers, init wrote:\n%s", c.markers, config)
			}
			env.Vars = append(env.Vars, "DATABASE_URL="+env.DB.URL, "LOCKSTEP_HTTP_LISTEN=")
			env.Start("run", "--until", "latest").ExpectExit(0)
			env.DB.Expect(fmt.Sprintf(`SELECT a.name, b.name FROM public.t a, %q.t b`, c.hr), "public|"+c.hr)
		})
	}
}

func TestInitRefusesAPatternWithoutChanges(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	topic := env.Topic(1)
	topic.Send(`{"id":1}`)
	for _, pattern := range []string{topic.Name, topic.Name + "x"} {
		expectWords(t, env.Start("init", "--brokers", env.Brokers, "--topic-pattern", pattern).ExpectExit(exitSetup).Log(), "Debezium's envelope")
	}
}
