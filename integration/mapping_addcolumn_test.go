package integration

import (
	"testing"

	"github.com/lockstep/lockstep/integration/harness/broker"
)

func TestANewColumnWaitsForALongQueryAndNamesIt(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 2)
	startIdle(env, topic, "workers: 1\ntables: [{name: l, unknown_fields: add_column}]")

	commit := holdLocks(t, env, `SET LOCAL application_name = 'the report'; SELECT count(*) FROM l`)
	topic.Produce(broker.Record{Partition: 1, Value: []byte(`{"n":5,"note":"new"}`)})
	expectWords(t, awaitHold(env, "table_locked"), "the report", "AccessShareLock on l")
	expectProgress(env, topic, plainNumber, 2)

	commit()
	awaitOnce(env, 5)
	env.DB.Expect(`SELECT note FROM l WHERE n = 5`, "new")
}
