package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/iam"
)

// onRDS returns an environment whose database lets Lockstep in only with a token of the account's.
func onRDS(t *testing.T, account *iam.Account, id identity, brokers string) *harness.Env {
	server, db := account.Postgres("mover", id.certificate, id.key)
	db.Exec(`CREATE ROLE mover LOGIN; GRANT CREATE ON DATABASE postgres TO mover; GRANT ALL ON SCHEMA public TO mover;
		ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO mover`)
	env := harness.On(t, db, brokers)
	env.DatabaseURL = fmt.Sprintf("postgres://mover@127.0.0.1:%d/postgres?sslmode=verify-full&sslrootcert=%s", server.Port, id.certificateFile)
	env.Vars = account.Vars()
	return env
}

const (
	postgresByIAM  = "postgres: {auth: aws_iam}"
	endSessionsSQL = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'mover'`
)

func TestPostgresSignsInWithIAM(t *testing.T) {
	t.Parallel()
	account := iam.New(t, time.Hour)
	f := &fleet{Env: onRDS(t, account, newIdentity(t), broker.Shared(t)), t: t, folder: t.TempDir(), topics: map[string]*broker.Topic{}}
	// The three have one URL. The last must not get in on the connections of the others.
	for _, name := range []string{"first", "second", "unsigned"} {
		f.add(name)
		f.send(name, 1, 2)
	}
	f.write("first", "", postgresByIAM)
	f.write("second", "", postgresByIAM)
	lockstep := f.run()
	f.awaitOnce("first", 2)
	f.awaitOnce("second", 2)
	lockstep.await("/readyz", http.StatusServiceUnavailable, "unsigned: not ready", "check the user and the password")
	f.DB.Expect(`SELECT count(*) FROM unsigned`, "0")

	f.DB.Exec(endSessionsSQL)
	f.send("first", 3, 4)
	f.awaitOnce("first", 4)
	if _, keys := account.Accepted(); keys != 1 {
		t.Errorf("the process signed with %d credentials, want it to fetch one for all", keys)
	}

	f.Vars = append(f.Vars, "AWS_REGION=us-east-1")
	refused := f.Start("check", "-c", f.path("first")).ExpectExit(exitSetup)
	expectWords(t, refused.Stdout(), "rds-db:connect")
	expectWords(t, strings.Join(account.Refusals(), "\n"), "the signature does not match")
	account.ExpectNoSecret(lockstep.Log() + refused.Stdout() + refused.Log())
}

func TestCheckSaysWhatIAMLacks(t *testing.T) {
	t.Parallel()
	env, _ := newLog(t, 1)
	env.Brokers, env.DatabaseURL, env.Vars = closedAddress(t), "postgres://mover@"+closedAddress(t), append(iam.Isolated(), "AWS_REGION="+iam.Region)
	printed := printedBy(env, exitSetup, intoL+"\nkafka: {auth: aws_iam}\n"+postgresByIAM, "check")
	expectWords(t, printed, "kafka.auth: no AWS credentials", "postgres.auth: no AWS credentials", "AWS_PROFILE")
}
