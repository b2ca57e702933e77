//go:build long

package cdc

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// A mariaDB is a server of the test's own, which writes a binary log.
type mariaDB struct {
	t    *testing.T
	port int
}

func newMariaDB(t *testing.T) *mariaDB {
	server, err := exec.LookPath("mariadbd")
	if err != nil {
		server = "/usr/sbin/mariadbd"
	}
	dir, err := daemon.TempDir("mariadb")
	must(t, err)
	t.Cleanup(dir.Remove)
	account, err := daemon.Unprivileged()
	must(t, err)
	must(t, account.Own(dir.Path))
	data := "--datadir=" + filepath.Join(dir.Path, "data")
	if err := daemon.Run(account.Command(dir.Path, "mariadb-install-db", "--no-defaults", data, "--auth-root-authentication-method=normal")); err != nil {
		t.Fatalf("install the packages mariadb-server-core and mariadb-client-core: %v", err)
	}
	db := &mariaDB{t: t}
	db.port, err = daemon.FreePort()
	must(t, err)
	process, err := daemon.Start(account.Command(dir.Path, server, "--no-defaults", data, "--socket="+filepath.Join(dir.Path, "socket"),
		"--bind-address="+daemon.Loopback, fmt.Sprint("--port=", db.port), "--log-bin=binlog", "--binlog-format=ROW", "--server-id=1",
		"--innodb-flush-log-at-trx-commit=0", "--default-time-zone=+00:00"), filepath.Join(t.TempDir(), "log"), syscall.SIGKILL)
	must(t, err)
	t.Cleanup(process.Kill)
	must(t, process.AwaitReady(func(context.Context) error {
		_, err := db.try("CREATE DATABASE IF NOT EXISTS shop")
		return err
	}))
	return db
}

func (db *mariaDB) try(script string) (string, error) {
	client := exec.Command("mariadb", "--no-defaults", "--host", daemon.Loopback, fmt.Sprint("--port=", db.port), "--user=root", "--batch", "-N")
	client.Stdin = strings.NewReader(script)
	output, err := client.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return string(output), nil
}

// run returns the rows of a script, with | between their columns.
func (db *mariaDB) run(script string) []string {
	db.t.Helper()
	output, err := db.try("USE shop; " + script)
	must(db.t, err)
	return strings.Fields(strings.ReplaceAll(output, "\t", "|"))
}

var bankTables = []string{"clock", "accounts", "transfers", "notes"}

// bankState digests every table in one statement. aggregate joins the texts r in order.
func bankState(aggregate string) string {
	var parts []string
	for _, table := range bankTables {
		parts = append(parts, fmt.Sprintf("(SELECT %s FROM (SELECT md5(concat(id, '/', n)) AS r FROM shop.%s) t)", aggregate, table))
	}
	return "SELECT md5(concat_ws(';', " + strings.Join(parts, ", ") + "))"
}

func TestMariaDBIsMirroredInWholeTransactions(t *testing.T) {
	db, random := newMariaDB(t), rand.New(rand.NewPCG(*seed, 2))
	sourceState, mirrorState := bankState("group_concat(r ORDER BY r SEPARATOR '')"), bankState(`string_agg(r, '' ORDER BY r COLLATE "C")`)
	history := db.run(`
		CREATE TABLE clock (id int PRIMARY KEY, n int); INSERT INTO clock VALUES (1, 0);
		CREATE TABLE accounts (id int PRIMARY KEY, n decimal(12, 2), owner varchar(20) DEFAULT 'nobody', rate float, old int);
		INSERT INTO accounts (id, n, rate) SELECT seq, 100, seq / 8 FROM seq_0_to_9;
		CREATE TABLE transfers (id int PRIMARY KEY, n int, FOREIGN KEY (n) REFERENCES accounts (id)); INSERT INTO transfers VALUES (0, 0);
		CREATE TABLE notes (id int, n int); INSERT INTO notes VALUES (1, 1), (1, 1);` + sourceState)
	work := func(transactions int) []string {
		script := ""
		for range transactions {
			script += fmt.Sprintf(`BEGIN; UPDATE clock SET n = n + 1;
				UPDATE accounts SET n = n - 1.25 WHERE id = %d; UPDATE accounts SET n = n + 1.25 WHERE id = %d;
				REPLACE INTO transfers VALUES (%d, %[1]d); UPDATE IGNORE transfers SET id = %[4]d WHERE id = %[2]d;
				DELETE FROM transfers WHERE id = %[1]d + 10; INSERT INTO notes VALUES (%[1]d %% 3, 1); DELETE FROM notes WHERE id = %[2]d %% 3 LIMIT 1;
				COMMIT; %[5]s;`, random.IntN(10), random.IntN(10), random.IntN(20), random.IntN(20), sourceState)
		}
		history = append(history, db.run(script)...)
		return history
	}

	c := newConnector(t, "mysql", "Keepalive thread is running")
	broker.NewNamedTopic(t, broker.Shared(t), c.prefix, 1)
	for _, table := range bankTables {
		c.topic("shop."+table, 3)
	}
	c.start(fmt.Sprintf(`
connector.class=io.debezium.connector.mysql.MySqlConnector
database.port=%d
database.user=root
database.server.id=2
database.include.list=shop
schema.history.internal=io.debezium.storage.file.history.FileSchemaHistory
schema.history.internal.file.filename=%s
%s`, db.port, filepath.Join(c.dir, "history"), manualBlock(t, "properties")))
	whole, torn := newMirror(t, c, true), newMirror(t, c, false)
	for _, m := range []*mirror{whole, torn} {
		m.restart()
		m.watch(mirrorState, history[0])
	}
	torn.expectTorn(func() []string { return work(20) })

	for i, change := range []string{
		"ADD tier varchar(10) NOT NULL DEFAULT 'basic'", "MODIFY old bigint", "MODIFY rate double", "DROP old", "RENAME COLUMN owner TO holder",
	} {
		work(30)
		if i == 1 {
			c.connect.Kill()
			work(10)
			c.restart()
		}
		db.run("ALTER TABLE accounts " + change)
		work(3)
		whole.restart()
	}
	whole.followRename()
	work(20)
	whole.await(history[len(history)-1])
	whole.expectWhole("MariaDB", history)
	const accounts = `SELECT id, n, holder, rate, tier FROM shop.accounts ORDER BY id`
	whole.DB.Expect(accounts, db.run(accounts)...)
}
