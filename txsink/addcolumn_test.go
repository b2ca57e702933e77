package txsink_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/txsink/table"
)

func TestAddColumnDoesNotQueueBehindALongQuery(t *testing.T) {
	t.Parallel()
	db := postgres.New(t)
	// A sequence counts also the tries that roll back.
	db.Exec(`CREATE TABLE t (id int); CREATE SEQUENCE tries;
		CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM nextval('public.tries'); END $$`)
	b := newBench(t, db, one(table.Spec{UnknownFields: table.UnknownFields{Action: table.AddColumn}})...)
	db.Exec(`CREATE EVENT TRIGGER note ON ddl_command_start WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION note()`)
	add := func(column string) error {
		_, err := b.Catalog.AddColumns(t.Context(), 0, sqlname.Name{Table: "t"}, []relation.Definition{{Name: column, Type: "text"}})
		return err
	}
	report, err := postgres.Connect(t, db.URL).Pool.Begin(t.Context())
	must(t, err)
	defer func() { _ = report.Rollback(t.Context()) }()
	var pid int
	must(t, report.QueryRow(t.Context(), `SELECT pg_backend_pid() FROM (SELECT count(*) FROM t) counted`).Scan(&pid))

	err = add("note")
	cause, held := errors.AsType[*hold.Error](err)
	if !held || cause.Reason != hold.TableLocked || !strings.Contains(err.Error(), fmt.Sprint("backend ", pid, " ")) {
		t.Fatalf("got %v, want a wait that names backend %d", err, pid)
	}
	must(t, add("id"))
	db.Expect(`SELECT is_called FROM tries`, "f")

	must(t, report.Rollback(t.Context()))
	must(t, add("note"))
	db.Expect(`SELECT count(note), (SELECT is_called FROM tries) FROM t`, "0|t")
}
