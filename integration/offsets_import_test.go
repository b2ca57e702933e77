package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// A formerJob is an ordinary member of a consumer group.
type formerJob struct {
	t        *testing.T
	group    string
	consumer *kafka.Consumer
	stop     func()
}

func joinAsFormerJob(t *testing.T, topic *broker.Topic) *formerJob {
	group := broker.UniqueName("former")
	consumer, err := kafka.NewConsumer(&kafka.ConfigMap{
		"bootstrap.servers": topic.Brokers, "group.id": group, "auto.offset.reset": "earliest", "enable.auto.commit": false,
	})
	if err != nil {
		t.Fatal(err)
	}
	stop := sync.OnceFunc(func() { _ = consumer.Close() })
	t.Cleanup(stop)
	if err := consumer.Subscribe(topic.Name, nil); err != nil {
		t.Fatal(err)
	}
	return &formerJob{t, group, consumer, stop}
}

// consume reads and commits so many records.
func (j *formerJob) consume(count int) (messages []*kafka.Message) {
	j.t.Helper()
	for range count {
		message, err := j.consumer.ReadMessage(daemon.Patience)
		if err != nil {
			j.t.Fatal(err)
		}
		messages = append(messages, message)
	}
	if _, err := j.consumer.Commit(); err != nil {
		j.t.Fatal(err)
	}
	return messages
}

// writeCheckpoint writes a batch for each of sources, with commits up to the batch committed.
func writeCheckpoint(t *testing.T, dir string, committed int, sources ...string) {
	write := func(folder string, batch int, text string) {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, folder, fmt.Sprint(batch)), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for batch, lines := range sources {
		if write("offsets", batch, "v1\n{\"batchWatermarkMs\":0}\n"+lines); batch <= committed {
			write("commits", batch, "v1\n{\"nextBatchWatermarkMs\":0}")
		}
	}
}

func importOffsets(env *harness.Env, code int, config string, args ...string) string {
	return printedBy(env, code, config, append([]string{"offsets", "import", "--execute"}, args...)...)
}

func TestImportFromAStoppedGroup(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 3)
	topic.Produce(append(numbered(0, 1, 30), numbered(1, 31, 50)...)...)
	former := joinAsFormerJob(t, topic)
	for _, message := range former.consume(50) {
		env.DB.Exec(`INSERT INTO l SELECT ($1::jsonb ->> 'n')::bigint`, string(message.Value))
	}
	topic.Produce(append(numbered(0, 51, 80), numbered(1, 81, 100)...)...)
	expectWords(t, importOffsets(env, 1, intoL, "--from-group", former.group), "still has members")
	expectWords(t, importOffsets(env, 1, intoL, "--from-group", former.group+"-misspelt"), "has no group")
	former.stop()

	expectWords(t, printedBy(env, 0, intoL, "offsets", "import", "--from-group", former.group), "Add --execute")
	env.DB.Expect(`SELECT to_regclass('kafka_offsets')`, "NULL")
	importOffsets(env, 0, intoL, "--from-group", former.group)
	env.DB.Expect(storedOffsetsSQL, "30 20 0")
	topic.Produce(numbered(2, 101, 110)...)
	env.Drain(intoL)
	awaitOnce(env, 110)
	expectWords(t, importOffsets(env, 1, intoL, "--from-group", former.group), "--allow-duplicates")

	env.Group = broker.UniqueName("group")
	expectWords(t, importOffsets(env, 2, intoL, "--from-group", former.group), "no offset for "+topic.Name+"/2")
	topic.DeleteRecords(2, 10)
	topic.DeleteRecords(0, 31)
	expectWords(t, importOffsets(env, 2, intoL, "--from-group", former.group), "offset 30 is outside", "from 31 to 60")
}

func TestImportFromACheckpoint(t *testing.T) {
	t.Parallel()
	env, first := newLog(t, 1)
	second := env.Topic(1)
	first.Produce(numbered(0, 1, 5)...)
	second.Produce(numbered(0, 6, 10)...)
	batch := func(a, b int) string {
		return positionJSON(first, a) + "\n{\"logOffset\":3}\n" + positionJSON(second, b) + "\n{\"elsewhere\":{\"0\":7}}"
	}
	writeCheckpoint(t, env.Dir, 1, batch(1, 1), batch(2, 3), batch(4, 3))
	expectWords(t, importOffsets(env, 1, intoL, "--from-checkpoint", "."), "Batch 1 is the last", "A later batch was begun", "elsewhere/0", "--allow-duplicates")
	importOffsets(env, 0, intoL, "--from-checkpoint", ".", "--allow-duplicates")
	env.Drain(intoL)
	env.DB.Expect(`TABLE l ORDER BY n`, "3", "4", "5", "9", "10")

	first.Produce(numbered(0, 11, 12)...)
	writeCheckpoint(t, env.Dir, 2, batch(1, 1), batch(2, 3), batch(7, 5))
	expectWords(t, importOffsets(env, 1, intoL, "--from-checkpoint", "."), "would skip")
	env.DB.Expect(storedOffsetsSQL, "5 5")
}

func TestImportFromATable(t *testing.T) {
	t.Parallel()
	env, topic := newHourlyLog(t)
	env.DB.Exec(fmt.Sprintf(`
		CREATE TABLE kafka_offsets (job text, "topicName" text, partition_id int, "offset" bigint);
		INSERT INTO kafka_offsets VALUES ('a', '%[1]s', 0, 2), ('a', '%[1]s', 1, 3), ('b', '%[1]s', 0, 4), ('c', '%[1]s', 0, -1);
		CREATE TABLE sunk (__connect_topic text, __connect_partition int, __connect_offset bigint);
		INSERT INTO sunk VALUES ('%[1]s', 0, 0), ('%[1]s', 0, 1), ('%[1]s', 1, 3), (NULL, NULL, NULL);
		CREATE TABLE odd (shard text, mark numeric);
		INSERT INTO odd VALUES ('0', 1), ('1', 2)`, topic.Name))
	const config = intoL + "\npostgres: {schema: lockstep}"
	from := func(code int, table string, args ...string) string {
		return importOffsets(env, code, config, append([]string{"--from-table", table}, args...)...)
	}
	const stored = `SELECT "offset" FROM lockstep.kafka_offsets ORDER BY partition`

	expectWords(t, from(2, "kafka_offsets"), "--offset-is")
	expectWords(t, from(1, "kafka_offsets", "--offset-is", "next"), "--where")
	expectWords(t, from(2, "kafka_offsets", "--offset-is", "next", "--where", "job = 'b'"), "no offset for "+topic.Name+"/1")
	expectWords(t, from(2, "kafka_offsets", "--offset-is", "next", "--where", "job = 'c'"), "no offset -1")
	expectWords(t, from(2, "odd", "--offset-is", "next"), "shard, mark", "--partition-column")
	expectWords(t, from(1, "missing", "--offset-is", "next"), "does not exist")
	expectWords(t, importOffsets(env, 2, intoL, "--from-table", "sunk", "--offset-is", "last", "--highest"), "postgres.schema")

	from(0, "odd", "--offset-is", "next", "--partition-column", "shard", "--offset-column", "mark")
	env.DB.Expect(stored, "1", "2")
	from(0, "kafka_offsets", "--offset-is", "next", "--where", "job = 'a'")
	env.DB.Expect(stored, "2", "3")
	from(0, "sunk", "--offset-is", "last", "--highest")
	env.Drain(config)
	env.DB.Expect(`TABLE l ORDER BY n`, "3", "4", "5", "10")
}
