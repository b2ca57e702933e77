//go:build long

package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/iam"
)

func TestIAMTokensAreRenewedUnderLoad(t *testing.T) {
	t.Parallel()
	const life, generations = 8 * time.Second, 8
	account, id := iam.New(t, life), newIdentity(t)
	node := account.Kafka(id.bundleFile)
	env := withLog(onRDS(t, account, id, node.Addr))
	topic, dead := env.Topic(4), broker.NewTopic(t, node.Addr, 1)
	env.Brokers = node.Listener(iam.Listener)
	config := fmt.Sprintf("%s\nworkers: 2\nkafka: {auth: aws_iam, assignment: group, properties: {ssl.ca.location: %s}}\n%s\n%s",
		relayingTo(dead.Name), id.certificateFile, postgresByIAM, withHTTP)
	lockstep := awaitServed(t, env.Run(config, "--log-level", "debug"))

	var sent, bad int
	// load sends records, one of them bad, and makes the pool connect anew, until done.
	load := func(done func() error) {
		t.Helper()
		var endedAt time.Time
		harness.Await(t, func() error {
			topic.Produce(append(numbered(int32(bad%4), sent+1, sent+500), broker.Values(0, `{`)...)...)
			sent, bad = sent+500, bad+1
			if time.Since(endedAt) > life/3 {
				env.DB.Exec(endSessionsSQL)
				endedAt = time.Now()
			}
			return done()
		})
	}
	expectAllThrough := func() {
		t.Helper()
		awaitOnce(env, sent)
		env.DB.Await(unrelayedSQL, fmt.Sprintf("%d|0", bad))
	}
	load(func() error {
		if kafka, postgres := account.Accepted(); min(kafka, postgres) < generations {
			return fmt.Errorf("Kafka has seen %d credentials, and Postgres %d", kafka, postgres)
		}
		return nil
	})
	expectAllThrough()
	if refusals := account.Refusals(); len(refusals) > 0 || strings.Contains(lockstep.Log(), "SASL") {
		t.Errorf("a token came late: %q", refusals)
	}

	// The commands have short-lived clients, and verify has a pool of its own.
	printed := printedBy(env, 0, config, "status") + printedBy(env, 0, config, "verify") + env.Start("init", "--dry-run", "--auth", "aws_iam",
		"--brokers", env.Brokers, "--topic", topic.Name, "-X", "ssl.ca.location="+id.certificateFile).ExpectExit(0).Stdout()
	expectWords(t, printed, "auth: aws_iam")

	// The last credentials run out, and both servers lock Lockstep out until there are new ones.
	account.SetDown(true)
	load(func() error {
		return mentionsEach(strings.Join(account.Refusals(), "\n")+lockstep.Log(),
			"kafka-cluster: the credentials have expired", "postgres.auth: no AWS credentials")
	})
	account.SetDown(false)
	expectAllThrough()

	env.Vars = slices.Concat(env.Vars, []string{"AWS_REGION=us-east-1"})
	printed += printedBy(env, exitSetup, config, "check")
	expectWords(t, printed, "kafka-cluster:Connect")
	if lockstep.Term() != 0 {
		t.Error("the stop was not clean")
	}
	account.ExpectNoSecret(lockstep.Log() + printed + env.DB.Text(`SELECT string_agg(o::text, '') FROM kafka_offsets o`))
	kafka, postgres := account.Accepted()
	t.Logf("%d records and %d dead letters; Kafka saw %d credentials, and Postgres %d", sent, bad, kafka, postgres)
}
