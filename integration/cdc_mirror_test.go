package integration

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/connector"
	"github.com/lockstep/lockstep/internal/admin"
)

func TestAKeylessTableTakesItsLastSnapshotFromAnyPartitions(t *testing.T) {
	t.Parallel()
	for _, ordered := range []bool{true, false} {
		t.Run(fmt.Sprint("transaction topic ", ordered), func(t *testing.T) {
			t.Parallel()
			s := newSourceShop(t, `CREATE TABLE notes (id int)`, "notes")
			if !ordered {
				s.config = strings.Replace(s.config, ", transaction_topic: "+s.Prefix+".transaction", "", 1)
			}
			sent := 0
			send := func(stretches ...[]*kgo.Record) {
				records := slices.Concat(stretches...)
				for _, r := range records {
					sent++
					r.Key, r.Value = nil, bytes.Replace(r.Value, []byte(`"op"`),
						fmt.Appendf(nil, `"ts_ms":%d,"ts_us":%d,"op"`, sent/2, sent), 1)
				}
				s.send(records)
			}
			// A row goes to the partition of its id, modulo 3.
			row := func(id int) connector.Change { return changeOf("c", "notes", id, "") }

			// Connect dies in the first snapshot, and begins the second on an empty partition.
			send(s.Snapshot("first", row(3)), s.Snapshot("true", row(2), row(6)),
				s.Snapshot("first", row(1)), s.Snapshot("true", row(3), row(2)), s.Snapshot("last", row(6)))
			s.Drain(s.config)
			s.DB.Expect(`TABLE notes ORDER BY id`, "1", "2", "3", "6")

			send(s.Transaction(row(9)), s.Transaction(row(5), row(4)),
				s.Snapshot("first", row(2)), s.Snapshot("true", row(1), row(3), row(4), row(5), row(6)), s.Snapshot("last", row(9)),
				s.Transaction(row(7)))
			s.Drain(s.config)
			s.DB.Expect(`TABLE notes ORDER BY id`, "1", "2", "3", "4", "5", "6", "7", "9")
			expectNoGaps(s)
		})
	}
}

func expectNoGaps(s *shop) {
	s.t.Helper()
	if gaps := reportOf[admin.Status](s.t, s.Env, 0, s.config, "status").Gaps; len(gaps) > 0 {
		s.t.Errorf("got the gaps %v, want none", gaps)
	}
}

func TestASecondSnapshotShowsTheTablesThatMayHaveRowsTooMany(t *testing.T) {
	t.Parallel()
	for _, ordered := range []bool{true, false} {
		t.Run(fmt.Sprint("transaction topic ", ordered), func(t *testing.T) {
			t.Parallel()
			s := newSourceShop(t, `CREATE TABLE orders (id int PRIMARY KEY); CREATE TABLE notes (id int)`, "orders", "notes")
			if !ordered {
				s.config = strings.Replace(s.config, ", transaction_topic: "+s.Prefix+".transaction", "", 1)
			}
			snapshot := func(firstOrder, lastOrder int) {
				note := s.Snapshot("last", changeOf("r", "notes", 1, ""))
				note[0].Key = nil
				s.send(s.Snapshot("first", changeOf("r", "orders", firstOrder, "")),
					s.Snapshot("last_in_data_collection", changeOf("r", "orders", lastOrder, "")), note)
				s.Drain(s.config)
			}
			snapshot(1, 2)
			expectNoGaps(s)

			snapshot(3, 2)
			words := []string{"new snapshot", "--table public.orders --accept-gap", "--table public.notes --accept-gap"}
			expectWords(t, printedBy(s.Env, 0, s.config, "status"), words...)
			expectWords(t, printedBy(s.Env, 0, s.config, "check"), words...)
			s.Run(s.config).AwaitLog("a table has a gap", "public.orders", "new snapshot")
			for _, table := range []string{"orders", "notes"} {
				printedBy(s.Env, 0, s.config, "resolve", "--table", table, "--accept-gap", "--execute")
			}
			expectNoGaps(s)
		})
	}
}

func TestAMirrorsPartitionsAreVerifiedWithTheirTable(t *testing.T) {
	t.Parallel()
	s := newSourceShop(t, `CREATE TABLE visits (id int PRIMARY KEY) PARTITION BY RANGE (id);
		CREATE TABLE visits_rest PARTITION OF visits DEFAULT`, "visits")
	s.send(s.Snapshot("last", changeOf("r", "visits", 1, "")))
	s.Drain(s.config)
	s.Command(s.config, "verify").ExpectExit(0)
	s.DB.Exec(`INSERT INTO visits_rest VALUES (2)`)
	s.Command(s.config, "verify").ExpectExit(exitDiffers)
}

func TestTheReplicaRoleNeedsAGrantAndFiresNothing(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t);
		CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'fired'; END $$;
		CREATE TRIGGER refuse BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION refuse()`)
	role := asStranger(t, env)
	env.DB.Exec(`GRANT ALL ON SCHEMA public TO ` + role + `; GRANT ALL ON t TO ` + role)
	env.Topic(1).Produce(tableOf("parent int32").insert(0, "1|2"))
	const config = connectChanges + "postgres: {session_replication_role: replica}\ntables: [{name: t}]"
	grant := fmt.Sprintf(`GRANT SET ON PARAMETER session_replication_role TO %q`, role)
	expectWords(t, printedBy(env, exitSetup, config, "run"), grant)
	if env.DB.Rows(`SELECT current_setting('server_version_num')::int < 150000`)[0] == "t" {
		grant = `ALTER ROLE ` + role + ` SUPERUSER`
	}
	env.DB.Exec(grant)
	env.Drain(config)
	env.DB.Expect(`TABLE t`, "1|2")
}
