//go:build long

package cdc

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// A mySQL is a server of the test's own, which writes a binary log.
type mySQL struct {
	t    *testing.T
	bin  string
	port int
}

// installMySQL returns the folder of its programs. Debian has only MariaDB, which this connector refuses.
func installMySQL(t *testing.T) string {
	// Not in the user's cache, which the server's account may be unable to read.
	prefix := filepath.Join(os.TempDir(), "lockstep-mysql")
	bin := filepath.Join(prefix, "bin")
	if _, err := exec.LookPath(filepath.Join(bin, "mysqld")); err != nil {
		install := exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
			"--channel", "conda-forge", "mysql-server=9", "mysql-client=9")
		if err := daemon.Run(install); err != nil {
			t.Fatalf("no MySQL: install micromamba, which fetches it: %v", err)
		}
	}
	return bin
}

func newMySQL(t *testing.T) *mySQL {
	db := &mySQL{t: t, bin: installMySQL(t)}
	server := filepath.Join(db.bin, "mysqld")
	dir, err := daemon.TempDir("mysql")
	must(t, err)
	t.Cleanup(dir.Remove)
	account, err := daemon.Unprivileged()
	must(t, err)
	must(t, account.Own(dir.Path))
	data := "--datadir=" + filepath.Join(dir.Path, "data")
	must(t, daemon.Run(account.Command(dir.Path, server, "--no-defaults", data, "--initialize-insecure")))
	db.port, err = daemon.FreePort()
	must(t, err)
	process, err := daemon.Start(account.Command(dir.Path, server, "--no-defaults", data, "--socket="+filepath.Join(dir.Path, "socket"),
		"--bind-address="+daemon.Loopback, fmt.Sprint("--port=", db.port), "--mysqlx=OFF", "--gtid-mode=ON", "--enforce-gtid-consistency",
		"--sync-binlog=0", "--innodb-flush-log-at-trx-commit=0", "--default-time-zone=+00:00"), filepath.Join(t.TempDir(), "log"),
		syscall.SIGKILL)
	must(t, err)
	t.Cleanup(process.Kill)
	must(t, process.AwaitReady(func(context.Context) error {
		_, err := db.try("CREATE DATABASE IF NOT EXISTS shop")
		return err
	}))
	return db
}

func (db *mySQL) try(script string) (string, error) {
	client := exec.Command(filepath.Join(db.bin, "mysql"),
		"--no-defaults", "--host", daemon.Loopback, fmt.Sprint("--port=", db.port), "--user=root", "--batch", "-N")
	client.Stdin = strings.NewReader(script)
	output, err := client.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return string(output), nil
}

// run returns the rows of a script, with | between their columns.
func (db *mySQL) run(script string) []string {
	db.t.Helper()
	output, err := db.try("USE shop; SET group_concat_max_len = 1000000; " + script)
	must(db.t, err)
	return strings.Fields(strings.ReplaceAll(output, "\t", "|"))
}

var bankTables = []string{"clock", "accounts", "transfers", "notes"}

// bankState spells out every table in one statement. aggregate joins the texts r in order.
func bankState(aggregate string) string {
	var parts []string
	for _, table := range bankTables {
		parts = append(parts, fmt.Sprintf("(SELECT %s FROM (SELECT concat(id, '/', n) AS r FROM shop.%s) t)", aggregate, table))
	}
	return "SELECT concat_ws(';', " + strings.Join(parts, ", ") + ")"
}

func TestMySQLIsMirroredInWholeTransactions(t *testing.T) {
	db, random := newMySQL(t), rand.New(rand.NewPCG(*seed, 2))
	sourceState, mirrorState := bankState("group_concat(r ORDER BY CAST(r AS BINARY))"), bankState(`string_agg(r, ',' ORDER BY r COLLATE "C")`)
	history := db.run(`
		CREATE TABLE clock (id int PRIMARY KEY, n int); INSERT INTO clock VALUES (1, 0);
		CREATE TABLE accounts (id int PRIMARY KEY, n decimal(12, 2), owner varchar(20) DEFAULT 'nobody', rate float, old int);
		INSERT INTO accounts (id, n, rate) WITH RECURSIVE s (n) AS (SELECT 0 UNION SELECT n + 1 FROM s WHERE n < 9) SELECT n, 100, n / 8 FROM s;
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

	c := newConnector(t, "mysql", "Connected to binlog at")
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
		"ADD tier varchar(10) NOT NULL DEFAULT 'basic'", "MODIFY old bigint", "MODIFY rate double", "DROP old",
		"RENAME COLUMN owner TO holder",
	} {
		work(30)
		if i == 1 {
			c.crash(func() { work(10) })
		}
		db.run("ALTER TABLE accounts " + change)
		work(3)
		whole.restart()
	}
	whole.followRename()
	c.crash(func() { work(10) })
	work(20)
	whole.await(history[len(history)-1])
	whole.expectWhole("MySQL", history)
	c.expectRepeats()
	const accounts = `SELECT id, n, holder, rate, tier FROM shop.accounts ORDER BY id`
	whole.DB.Expect(accounts, db.run(accounts)...)
}
