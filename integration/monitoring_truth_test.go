package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

// Whatever is wrong, the page, /readyz, the metrics and the commands must agree on it, and say it once.

func expectOnce(t *testing.T, text, part string) {
	t.Helper()
	if n := strings.Count(text, part); n != 1 {
		t.Errorf("%q comes %d times in:\n%s", part, n, text)
	}
}

func TestPostgresStopsUnderAnIdlePipeline(t *testing.T) {
	t.Parallel()
	server, db := postgres.Dedicated(t, postgres.Options{})
	env := withLog(harness.On(t, db, broker.Shared(t)))
	// By default the driver tries each address twice, with TLS and without.
	env.DatabaseURL = strings.Replace(env.DatabaseURL, "sslmode=disable", "sslmode=prefer", 1)
	lockstep := awaitServed(t, startIdle(env, env.Topic(2), withHTTP+intoL))
	page := lockstep.browse("/")
	page.await("body", "Healthy", "applied 1")

	server.Stop()
	const cause = "connection refused"
	expectOnce(t, page.await("body", "Retrying since", "cannot reach Postgres", cause, "the server is up", "As of"), cause)
	page.expect("nothing is green", `!document.querySelector('.good')`)
	page.Photograph("postgres-down")
	expectOnce(t, lockstep.await("/readyz", http.StatusOK, "retrying: cannot reach Postgres", cause), cause)
	lockstep.awaitMetrics(map[string]float64{"lockstep_retrying": 1})
	expectOnce(t, printedBy(env, 1, intoL, "status"), cause)
	expectOnce(t, printedBy(env, 1, intoL, "check"), cause)

	expectNoError(t, server.Start())
	page.await("#state", "Healthy")
	lockstep.awaitMetrics(map[string]float64{"lockstep_retrying": 0})
}

func TestAGrowingLagIsANoticeAndItsFigureIsCurrent(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	lockstep := awaitServed(t, startIdle(env, topic, withHTTP+"kafka: {max_rate_per_partition: 50}\n"+intoL))
	last := 1
	harness.Await(t, func() error {
		topic.Produce(numbered(0, last+1, last+100)...)
		last += 100
		_, why := lockstep.get("/readyz")
		return mentionsEach(why, "ready\n"+topic.Name+"/0 is falling behind")
	})
	lockstep.awaitMetrics(map[string]float64{"lockstep_falling_behind": 1})

	// Once no more come, the backlog shrinks.
	topic.Produce(numbered(0, last+1, 50_000)...)
	lockstep.awaitAtLeast(`lockstep_lag_records{partition="0",topic="`+topic.Name+`"}`, 45_000)
	lockstep.await("/readyz", http.StatusOK, "is catching up")
}

func TestAMissingGrantIsToldOnce(t *testing.T) { expectAMissingGrantToldOnce(t, 8) }

func expectAMissingGrantToldOnce(t *testing.T, partitions int) {
	t.Parallel()
	env, topic := newLog(t, partitions)
	role := asRole(t, env)
	lockstep := awaitServed(t, startIdle(env, topic, withHTTP+intoL))
	env.DB.Exec(`REVOKE INSERT ON l FROM ` + role)
	var records []broker.Record
	for partition := range partitions {
		records = append(records, numbered(int32(partition), partition+2, partition+2)...)
	}
	topic.Produce(records...)
	env.DB.Await(`SELECT count(hold_reason) FROM kafka_offsets`, fmt.Sprint(partitions))

	const cause = "permission denied"
	others := fmt.Sprint(partitions-1, " more")
	expectOnce(t, lockstep.await("/readyz", http.StatusServiceUnavailable, "and "+others), cause)
	expectOnce(t, printedBy(env, 0, intoL, "status"), cause)
	check := printedBy(env, exitSetup, intoL, "check")
	expectWords(t, check, "GRANT INSERT", "The same goes for "+others)
	if lines := strings.Count(check, "\n"); lines > 20 {
		t.Errorf("the GRANT is among %d lines:\n%s", lines, check)
	}
	page := lockstep.browse("/")
	expectOnce(t, page.await("body", fmt.Sprint(partitions, " partitions held"), "more are held", "prints the GRANT"), cause)
	page.Photograph("grant")

	env.DB.Exec(`GRANT INSERT ON l TO ` + role)
	awaitOnce(env, partitions+1)
}

func TestAPatternThatMatchesNothingIsToldEverywhere(t *testing.T) {
	t.Parallel()
	env := withLog(harness.New(t))
	name := broker.UniqueName("later")
	config := "kafka: {topic_pattern: " + name + "}\n" + intoL
	lockstep := awaitServed(t, env.Run(withHTTP+config))
	words := []string{`no topic matches "` + name + `"`, "must match a whole name"}
	lockstep.await("/status", http.StatusOK, `"tone":"warn","state":"No topic"`, words[1])
	lockstep.await("/readyz", http.StatusOK, words...)
	expectWords(t, printedBy(env, 0, config, "status"), words...)

	broker.NewNamedTopic(t, env.Brokers, name, 1)
	lockstep.await("/status", http.StatusOK, `"state":"Healthy"`)
}
