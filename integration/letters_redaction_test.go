package integration

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/migrations"
)

const intoPeople = `tables: [{name: people, exclude: [password], columns: {card: "mask(value.card, 4)", email: sha256(value.email)}}]`

// newPeople returns an environment whose table refuses a negative n. Every secret of a person has s3cret in it.
func newPeople(t *testing.T) (*harness.Env, *broker.Topic) {
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE people (n int CONSTRAINT positive CHECK (n > 0), card text, email text)`)
	return env, env.Topic(1)
}

func person(name, n string) broker.Record {
	email := name + "@s3cret.example"
	return broker.Record{
		Key: []byte(email), Headers: []kafka.Header{{Key: "authorization", Value: []byte("s3cret")}},
		Value: fmt.Appendf(nil, `{"n":%s,"password":"s3cret","card":"s3cret1234","email":%q}`, n, email),
	}
}

func rowOfPerson(name, n string) string {
	return fmt.Sprintf("%s|******1234|%x", n, sha256.Sum256([]byte(name+"@s3cret.example")))
}

func expectNoSecret(t *testing.T, env *harness.Env, shown ...string) {
	t.Helper()
	for _, text := range append(shown, env.DB.Rows(`SELECT d::text FROM kafka_dead_letters d`)...) {
		if strings.Contains(text, "s3cret") || strings.Contains(text, hex.EncodeToString([]byte("s3cret"))) {
			t.Errorf("a secret is in %s", text)
		}
	}
}

func TestDeadLettersKeepNoSecretAndAreRetriedWithOrWithoutKafka(t *testing.T) {
	t.Parallel()
	env, topic := newPeople(t)
	dead := broker.NewNamedTopic(t, env.Brokers, topic.Name+".dead", 1)
	config := intoPeople + "\nerrors: {topic: " + dead.Name + "}"
	topic.Produce(person("ada", "-1"), person("bo", `"two"`), person("cy", "three"), person("di", "-4"), person("ed", "five"))
	env.Drain(config)
	env.DB.Expect(`SELECT code FROM kafka_dead_letters ORDER BY id`, "check_violation", "invalid_value", "invalid_json", "check_violation", "invalid_json")
	shown := printedBy(env, 0, config, "dead-letters", "show", "1")
	expectWords(t, shown, "constraint positive", `"card":"******1234"`, "--offset 0")
	expectNoSecret(t, env, shown, retryLetters(env, 1, config, "--all"))
	for _, relayed := range readRelayed(t, dead) {
		expectNoSecret(t, env, fmt.Sprintf("%s %s %s", relayed.Key, relayed.Value, relayed.Headers))
	}

	// Only the record in Kafka can give another mask.
	env.DB.Exec(`ALTER TABLE people DROP CONSTRAINT positive`)
	topic.DeleteRecords(0, 3)
	const otherMask = `tables: [{name: people, exclude: [password], columns: {card: "mask(value.card, 2)", email: "null"}, unknown_fields: ignore}]`
	expectWords(t, retryLetters(env, 1, otherMask, "1", "4"), "Applied 1", "not tried 1", "Kafka no longer has the record")
	env.DB.Expect(`DELETE FROM people RETURNING *`, "-4|********34|NULL")

	expectWords(t, retryLetters(env, 1, config, "1", "2", "3"), "Applied 1", "failed again 1", "not tried 1", `"two"`)
	corrected := strings.Replace(env.Command(config, "dead-letters", "show", "2", "--raw").ExpectExit(0).Stdout(), `"two"`, "2", 1)
	retryLetters(env, 0, config, "2", "--value", env.WriteFile("value", corrected))
	retryLetters(env, 0, config, "3", "--value", env.WriteFile("value", string(person("cy", "3").Value)))
	env.DB.Expect(`SELECT * FROM people ORDER BY n`, rowOfPerson("ada", "-1"), rowOfPerson("bo", "2"), rowOfPerson("cy", "3"))
	env.DB.Expect(fateCountsSQL, "4|0|1|1")
	expectNoSecret(t, env)

	expectWords(t, printedBy(env, 0, config, "dead-letters", "list", "--needs-kafka"), "In all: 1 invalid_json")
	awaitServed(t, env.Run(withHTTP+"\n"+config)).await("/metrics", http.StatusOK, "lockstep_dead_letters_needing_kafka 1")
}

func TestErrorsStoreOverridesTheDefault(t *testing.T) {
	t.Parallel()
	env, topic := newPeople(t)
	topic.Produce(person("ada", "-1"))
	env.Drain(intoPeople + "\nerrors: {store: record}")
	if raw := printedBy(env, 0, intoPeople, "dead-letters", "show", "1", "--raw"); raw != string(person("ada", "-1").Value) {
		t.Errorf("the value is %s", raw)
	}
	printedBy(env, 0, intoPeople, "dead-letters", "discard", "1", "--execute")

	topic.Send(`{"n":s3cret}`)
	env.Drain("tables: [{name: people}]\nerrors: {store: redacted}")
	// The reason stays redacted under a configuration that would not have redacted it.
	expectNoSecret(t, env, retryLetters(env, 1, "tables: [{name: people}]", "--all"))
}

func TestARecordOfAnotherTopicOfTheSameNameIsNotRetried(t *testing.T) {
	t.Parallel()
	env, topic := newPeople(t)
	topic.Produce(person("ada", "-1"), person("bo", "-2"))
	env.Drain(intoPeople)
	env.DB.Exec(`ALTER TABLE people DROP CONSTRAINT positive`)
	// Each dead letter now points to the other's record, in a former life of the topic.
	env.DB.Exec(`UPDATE kafka_dead_letters SET "offset" = 1 - "offset", topic_id = 'former'`)
	retryLetters(env, 0, intoPeople, "1")
	env.DB.Expect(`TABLE people`, rowOfPerson("ada", "-1"))
}

func TestAnOlderBinaryCannotRetryARedactedDeadLetter(t *testing.T) {
	t.Parallel()
	env, topic := newPeople(t)
	topic.Produce(person("ada", "-1"))
	env.Drain(intoPeople)
	_, err := env.DB.Pool.Exec(t.Context(), `DELETE FROM "public".kafka_dead_letters WHERE id = $1 AND consumer_group = $2`, 1, env.Group)
	expectWords(t, fmt.Sprint(err), "retry it with a newer one")
	for range migrations.Latest() - 2 {
		printedBy(env, 0, intoPeople, "migrate", "down", "--execute")
	}
	expectWords(t, printedBy(env, 1, intoPeople, "migrate", "down", "--execute"), "some dead letters are redacted")
	env.DB.Expect(`DELETE FROM kafka_dead_letters RETURNING id`, "1")
}

func TestOnePersonsDeadLettersAreFoundAndErased(t *testing.T) {
	t.Parallel()
	env, topic := newPeople(t)
	topic.Produce(
		broker.Record{Key: []byte("7"), Value: []byte(`{`)},
		broker.Record{Key: []byte(`"7"`), Value: []byte(`{`)},
		broker.Record{Key: []byte("77"), Value: []byte(`{"name":"Zoë 100%"}`)},
		broker.Record{Value: []byte(`{"name":"Zo\u00eb 100%"}`)},
		broker.Record{Value: []byte(`{`), Headers: []kafka.Header{{Key: "by", Value: []byte("Zoë 100%")}}},
		broker.Record{Value: []byte(`{"name":"Zoë 1000"}`)},
	)
	env.Drain(`tables: [{name: people}]`)
	keyless := person("ada", "-1")
	keyless.Key = nil
	topic.Produce(keyless, person("bo", "-1"), person("bo", "?"), person("cy", "-1"))
	env.Drain(intoPeople)
	letters := func(code int, args ...string) string {
		return printedBy(env, code, intoPeople, append([]string{"dead-letters"}, args...)...)
	}
	const left = `SELECT string_agg("offset"::text, ' ' ORDER BY id) FROM kafka_dead_letters`

	expectWords(t, letters(0, "list", "--key", "7"), "In all: 2 invalid_json")
	expectWords(t, letters(0, "list", "--containing", "Zoë 100%"), "2 unknown_field, 1 invalid_json", "was not searched")
	expectWords(t, letters(2, "discard", "--containing", "", "--execute"), "empty")
	letters(0, "discard", "--key", "", "--topic", topic.Name, "--execute")
	letters(0, "discard", "--key", "7", "--execute")
	letters(0, "discard", "--containing", "Zoë 100%", "--execute")
	env.DB.Expect(left, "5 6 7 8 9")
	letters(0, "discard", "--containing", "ada@s3cret.example", "--execute")
	letters(0, "discard", "--key", "bo@s3cret.example", "--execute")
	env.DB.Expect(left, "5 9")
}
