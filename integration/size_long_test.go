//go:build long && linux

package integration

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

func TestAMillionRecordsThroughTwentyKills(t *testing.T) { moveThroughKills(t, 1_000_000, 20) }

func TestPostgresIsDownForTwoMinutes(t *testing.T) {
	t.Parallel()
	server, db := postgres.Dedicated(t, postgres.Options{})
	env := withLog(harness.On(t, db, broker.Shared(t)))
	topic := env.Topic(2)
	startIdle(env, topic, intoL+"\n"+inGroup)
	server.Crash()
	topic.Produce(numbered(1, 2, 1000)...)
	time.Sleep(2 * time.Minute) // The outage itself.
	expectNoError(t, server.Start())
	awaitOnce(env, 1000)
}

// TestAThousandPartitions logs how long the start takes, and what idling costs.
func TestAThousandPartitions(t *testing.T) {
	env := withLog(harness.New(t))
	for n := range 50 {
		var records []broker.Record
		for partition := range 20 {
			records = append(records, numbered(int32(partition), n*20+partition+1, n*20+partition+1)...)
		}
		env.Topic(20).Produce(records...)
	}
	harness.Binary(t) // Building it is not timed.
	began := time.Now()
	lockstep := env.Run(intoL)
	awaitOnce(env, 1000)
	t.Log("from the start to a row of every partition:", time.Since(began))

	// Fields 14 and 15 are the user's and the system's time, in hundredths of a second.
	cpu := func() (ticks int) {
		for _, field := range strings.Fields(readProc(t, lockstep, "stat"))[13:15] {
			n, err := strconv.Atoi(field)
			expectNoError(t, err)
			ticks += n
		}
		return ticks
	}
	const idle = 30
	before := cpu()
	time.Sleep(idle * time.Second) // The span that is measured.
	t.Logf("idle: %.2f%% of a core, in %d MiB at most", float64(cpu()-before)/idle, peakMiB(t, lockstep))
}
