package postgres_test

import (
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/postgres"
)

func TestMain(m *testing.M) { postgres.Main(m) }

func TestDatabasesAreSeparate(t *testing.T) {
	one, other := postgres.New(t), postgres.New(t)
	one.Exec(`CREATE TABLE t (a int, b text, c boolean); INSERT INTO t VALUES (1, NULL, true), (2, '', false)`)
	one.Await(`SELECT * FROM t ORDER BY a`, "1|NULL|t", "2||f")
	if n := one.Int(`SELECT sum(a) FROM t WHERE a > $1`, 0); n != 3 {
		t.Errorf("sum is %d, want 3", n)
	}
	other.Expect(`SELECT to_regclass('t'), upper('é')`, "NULL|É")
}

func TestCrashAndRestore(t *testing.T) {
	server, db := postgres.Dedicated(t, postgres.Options{Settings: map[string]string{"wal_level": "logical"}})
	db.Expect(`SHOW wal_level`, "logical")
	db.Exec(`CREATE TABLE t AS SELECT 1 AS a`)
	if err := server.Snapshot(); err != nil {
		t.Fatal(err)
	}

	db.Exec(`INSERT INTO t VALUES (2)`)
	server.Crash()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	db.Expect(`SELECT a FROM t ORDER BY a`, "1", "2")
	if !strings.Contains(server.Log(), "automatic recovery") {
		t.Errorf("the server did not recover from a crash:\n%s", server.Log())
	}

	if err := server.Restore(); err != nil {
		t.Fatal(err)
	}
	db.Expect(`SELECT a FROM t`, "1")
}

func TestWrongBinFolderIsNamed(t *testing.T) {
	t.Setenv("LOCKSTEP_TEST_PG_BIN", t.TempDir())
	if _, err := postgres.NewServer(postgres.Options{}); err == nil || !strings.Contains(err.Error(), "LOCKSTEP_TEST_PG_BIN") {
		t.Errorf("got %v, want an error that names the variable", err)
	}
}
