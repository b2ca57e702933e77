package integration

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/integration/harness/broker"
)

func relayingTo(topic string) string {
	return fmt.Sprintf("%s\nerrors: {topic: %s, max_bad: {records: 100000}}", intoL, topic)
}

// readRelayed returns all that a topic of one partition has.
func readRelayed(t *testing.T, topic *broker.Topic) []*kafka.Message {
	t.Helper()
	reader := joinAsFormerJob(t, topic)
	defer reader.stop()
	return reader.consume(int(topic.Ends()[0]))
}

func relayedHeaders(message *kafka.Message) string {
	var text strings.Builder
	for _, header := range message.Headers {
		fmt.Fprintf(&text, "%s=%s\n", header.Key, header.Value)
	}
	return text.String()
}

const unrelayedSQL = `SELECT count(*), count(*) FILTER (WHERE NOT relayed) FROM kafka_dead_letters`

func TestRelayCopiesDeadLettersBeforeARunEnds(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1, "retention.ms=-1")
	dead := broker.NewTopic(t, env.Brokers, 1)
	topic.Produce(broker.Record{
		Key: []byte("\xff"), Value: []byte("\x00bad"), Timestamp: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
		Headers: []kafka.Header{{Key: "trace", Value: []byte("a\xffb")}, {Key: "null"}},
	})
	topic.Send(slices.Repeat([]string{`{`}, 1200)...)
	env.Drain(relayingTo(dead.Name))
	env.DB.Expect(unrelayedSQL, "1201|0")

	relayed := readRelayed(t, dead)
	first := relayed[0]
	if len(relayed) != 1201 || string(first.Key) != "\xff" || string(first.Value) != "\x00bad" || first.Headers[1].Value != nil || relayed[1].Key != nil {
		t.Errorf("relayed %d, the first %q => %q with %v", len(relayed), first.Key, first.Value, first.Headers)
	}
	expectWords(t, relayedHeaders(first), "trace=a\xffb\nnull=\nlockstep.group="+env.Group, "lockstep.topic="+topic.Name, "lockstep.partition=0\n", "lockstep.offset=0\n",
		"lockstep.code=invalid_json", "lockstep.timestamp=2026-01-01T00:00:00Z", "lockstep.reason="+env.DB.Text(`SELECT reason FROM kafka_dead_letters WHERE "offset" = 0`))
}

func TestRelayWaitsForItsTopicAndInstancesTakeTurns(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	name := broker.UniqueName("dead")
	topic.Send(append(slices.Repeat([]string{`{`}, 2000), `{"n":1}`)...)
	expectWords(t, env.Drain(relayingTo(name)).Log(), "were not relayed", "has no topic "+name)

	first, second := env.Run(relayingTo(name)), env.Run(relayingTo(name))
	first.AwaitLog("has no topic")
	second.AwaitLog("has no topic")
	topic.Send(`{"n":2}`)
	awaitOnce(env, 2)
	env.DB.Expect(unrelayedSQL, "2000|2000")

	dead := broker.NewNamedTopic(t, env.Brokers, name, 1)
	env.DB.Await(unrelayedSQL, "2000|0")
	first.Term()
	second.Term()
	if end := dead.Ends()[0]; end != 2000 {
		t.Errorf("2000 dead letters were relayed as %d records", end)
	}
}

func TestRelaySendsANoticeForARecordThatTheTopicRefuses(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	dead := broker.NewTopic(t, env.Brokers, 1, "max.message.bytes=10000", "cleanup.policy=compact")
	topic.Produce(
		broker.Record{Key: []byte("before"), Value: []byte("{")},
		broker.Record{Key: []byte("large"), Value: bytes.Repeat([]byte("x"), 20000)},
		broker.Record{Value: []byte("{")},
		broker.Record{Key: []byte("after"), Value: []byte("{")},
	)
	env.Drain(relayingTo(dead.Name))
	env.DB.Expect(unrelayedSQL, "4|0")
	var got []string
	for _, message := range readRelayed(t, dead) {
		got = append(got, fmt.Sprintf("%s:%s:%t", message.Key, message.Value, strings.Contains(relayedHeaders(message), "lockstep.omitted=")))
	}
	if slices.Sort(got); !slices.Equal(got, []string{"2::true", "3::true", "after:{:false", "before:{:false"}) {
		t.Errorf("relayed %q", got)
	}
}
