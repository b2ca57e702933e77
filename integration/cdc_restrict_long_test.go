//go:build long

package integration

import (
	"fmt"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

// From version 18 on, RESTRICT has a code of its own.
func TestARestrictedDeleteWaitsForTheChildsOnPostgres18(t *testing.T) {
	t.Parallel()
	_, db := postgres.Dedicated(t, postgres.Options{Release: 18})
	db.Expect(`SELECT current_setting('server_version_num')::int / 10000`, "18")
	env := harness.On(t, db, broker.Shared(t))
	db.Exec(`CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent ON DELETE RESTRICT);
		INSERT INTO parent VALUES (1); INSERT INTO child VALUES (7, 1)`)
	parents, children := env.Topic(1), env.Topic(1)
	parents.Produce(recordsOf(`1 => {"id":1}`, `1 => NULL`)...)
	env.Run(fmt.Sprintf("errors: {foreign_key_wait: 1h}\ntables: [{name: parent, mode: upsert, topics: [%s]}, {name: child, mode: upsert, topics: [%s]}]",
		parents.Name, children.Name))
	db.Await(`SELECT hold_reason, rejected FROM kafka_offsets WHERE hold_reason IS NOT NULL OR rejected > 0`, "foreign_key_wait|0")
	children.Produce(recordsOf(`7 => {"id":7,"parent":1}`, `7 => NULL`)...)
	db.Await(`SELECT (SELECT count(*) FROM parent), sum(rejected) FROM kafka_offsets`, "0|0")
}
