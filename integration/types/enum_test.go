package types_test

import (
	"testing"

	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

func TestNewEnumLabelNeedsNoRestart(t *testing.T) {
	db := postgres.New(t)
	db.Exec(`CREATE SCHEMA other; CREATE TYPE other.mood AS ENUM ('glad'); CREATE TABLE t (v other.mood)`)
	rig := newRig(t, db, nil)
	rig.bind(t, table.Spec{Name: "t"})
	mood := func(label string) record.Value { return record.ObjectValue(record.StringValue(label).Named("v")) }

	rig.write(t, mood("sad"), mood("glad"))
	db.Exec(`ALTER TYPE other.mood ADD VALUE 'sad'`)
	rig.write(t, mood("sad"))
	db.Expect(`TABLE t`, "glad", "sad")
	db.Expect(`SELECT "offset", code FROM kafka_dead_letters`, "0|invalid_value")
}
