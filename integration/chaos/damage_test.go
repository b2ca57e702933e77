package chaos

import (
	"fmt"
	"testing"

	"github.com/lockstep/lockstep/integration/chaos/checker"
	"github.com/lockstep/lockstep/integration/chaos/workload"
	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

// TestDamageIsFound shows that each check can fail, by damaging the tables of a correct run.
func TestDamageIsFound(t *testing.T) {
	r := newRig(t, harness.Binary(t), broker.Shared(t), broker.Shared(t), postgres.New(t), 2)
	r.send(r.newProducer(false), 10_000, false)
	producer := r.newProducer(true)
	// One commit in doubt took place, and one did not.
	stored, absent := r.send(producer, scriptRound, false), r.send(producer, scriptRound, true)
	stored.Outcome, absent.Outcome = workload.InDoubt, workload.InDoubt
	r.finish(r.newInstance("direct"))
	if verdict := r.judge(r.db); len(verdict.Anomalies) > 0 || verdict.InDoubt != 2*scriptRound {
		t.Fatal(verdict)
	}

	for _, damage := range []struct {
		want checker.Anomaly
		sql  string
	}{
		{checker.Lost, `DELETE FROM events WHERE id = 7`},
		{checker.Lost, `DELETE FROM kafka_dead_letters`},
		{checker.Doubled, `INSERT INTO events OVERRIDING USER VALUE SELECT * FROM events WHERE id = 7`},
		{checker.Doubled, `INSERT INTO kafka_dead_letters (consumer_group, topic, partition, "offset", topic_id, leader_epoch, value, headers, code, reason)
			SELECT consumer_group, topic, partition, "offset", topic_id, leader_epoch + 1, value, headers, code, reason FROM kafka_dead_letters`},
		{checker.Reordered, `UPDATE events SET arrival = DEFAULT WHERE id = 7`},
		{checker.Torn, fmt.Sprintf(`DELETE FROM events WHERE id = %d`, stored.Transfer(0).ID)},
		{checker.Altered, `UPDATE events SET amount = amount + 1 WHERE id = 7`},
		{checker.Altered, `UPDATE events SET id = -1 WHERE id = 7`},
		{checker.Altered, `UPDATE kafka_dead_letters SET value = value || ' '`},
		{checker.WrongFate, `INSERT INTO events (id, kafka_partition, kafka_offset, amount)
			SELECT substring(encode(value, 'escape') FROM '\d+')::bigint, partition, "offset", 1 FROM kafka_dead_letters`},
		{checker.WrongCell, `UPDATE cells SET id = id - 1 WHERE cell = 7`},
		{checker.WrongCell, `DELETE FROM cells WHERE cell = 7`},
		{checker.WrongLedger, `UPDATE ledger SET balance = balance + 1 - 2 * account WHERE account < 2`},
		{checker.OutOfStep, `UPDATE kafka_offsets SET "offset" = "offset" - 1`},
		{checker.OutOfStep, `UPDATE kafka_offsets SET rejected = rejected + 1`},
		{checker.OutOfStep, `UPDATE ledger SET entries = entries + 1`},
	} {
		tx, err := r.db.Begin(t.Context())
		must(t, err)
		_, err = tx.Exec(t.Context(), damage.sql)
		if err != nil {
			t.Errorf("%s: %v", damage.sql, err)
		} else if verdict := r.judge(tx); verdict.Anomalies[damage.want] == 0 {
			t.Errorf("%s: the checker found nothing %s:\n%s", damage.sql, damage.want, verdict)
		}
		must(t, tx.Rollback(t.Context()))
	}
}
