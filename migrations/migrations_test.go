package migrations_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/migrations"
)

func TestMain(m *testing.M) { postgres.Main(m) }

func expectError(t *testing.T, err error, part string) {
	t.Helper()
	if !errors.Is(err, migrations.ErrUnusable) || !strings.Contains(err.Error(), part) {
		t.Fatalf("got %v, want an unusable schema and %q", err, part)
	}
}

func TestUpAndDownLeaveNothingBehind(t *testing.T) {
	db := postgres.New(t)
	const schema = `My "own"`
	expectError(t, migrations.Check(t.Context(), db.Pool, schema), "lockstep migrate up")
	for range 2 {
		if err := migrations.Up(t.Context(), db.Pool, schema); err != nil {
			t.Fatal(err)
		}
	}
	db.Expect(`SELECT count(*) FROM "My ""own""".kafka_offsets`, "0")
	for range migrations.Latest() {
		if err := migrations.Down(t.Context(), db.Pool, schema); err != nil {
			t.Fatal(err)
		}
	}
	db.Exec(`DROP SCHEMA "My ""own""" RESTRICT`)
}

func TestSomeoneElsesTableIsLeftAlone(t *testing.T) {
	db := postgres.New(t)
	for _, name := range []string{"kafka_offsets", "kafka_dead_letters", "lockstep_migrations"} {
		db.Exec(`CREATE TABLE ` + name + ` AS SELECT 7 AS version`)
		expectError(t, migrations.Up(t.Context(), db.Pool, "public"), `"`+name+`" already exists`)
		db.Expect(`SELECT tablename FROM pg_tables WHERE schemaname = 'public'`, name)
		db.Expect(`TABLE `+name, "7")
		db.Exec(`DROP TABLE ` + name)
	}
}

func TestANewerVersionRunsUnlessItSaysNot(t *testing.T) {
	db := postgres.New(t)
	for _, change := range []string{`SELECT`, `UPDATE lockstep_migrations SET version = 1000`} {
		db.Exec(change)
		if err := migrations.Up(t.Context(), db.Pool, "public"); err != nil {
			t.Fatal(err)
		}
	}
	db.Exec(`UPDATE lockstep_migrations SET oldest_compatible = 1000`)
	expectError(t, migrations.Up(t.Context(), db.Pool, "public"), "upgrade this one")
}
