package pgbouncer_test

import (
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lockstep/lockstep/integration/harness/pgbouncer"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

func TestMain(m *testing.M) { postgres.Main(m) }

func TestSessionStateIsLost(t *testing.T) {
	db := postgres.New(t)
	conn, err := pgconn.Connect(t.Context(), pgbouncer.New(t, db.URL))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	for _, sql := range []string{
		`CREATE TEMP TABLE scratch ()`,
		`CREATE TABLE seen AS SELECT to_regclass('scratch')::text`,
	} {
		if err := conn.Exec(t.Context(), sql).Close(); err != nil {
			t.Fatal(err)
		}
	}
	db.Expect(`TABLE seen`, "NULL")
}
