package integration

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
)

func TestAPauseHoldsThroughARestartAndATakeover(t *testing.T) {
	t.Parallel()
	for _, assignment := range []string{"direct", "group"} {
		t.Run(assignment, func(t *testing.T) {
			t.Parallel()
			env := harness.New(t)
			env.DB.Exec(`CREATE TABLE t (n int)`)
			topic := env.Topic(2)
			config := "kafka: {assignment: " + assignment + "}\ntables: [{name: t}]\n" + withHTTP
			expectWords(t, env.Command(config, "pause").ExpectExit(1).Log(), "never started")
			first := awaitServed(t, env.Run(config))

			sent, stop := 0, make(chan struct{})
			var sending sync.WaitGroup
			sending.Go(func() {
				for ; ; sent += 50 {
					select {
					case <-stop:
						return
					case <-time.After(time.Millisecond):
						topic.Produce(numbered(int32(sent/50%2), sent+1, sent+50)...)
					}
				}
			})
			env.DB.Await(`SELECT count(*) > 500 FROM t`, "t")
			expectWords(t, env.Command(config, "pause").ExpectExit(0).Stdout(), "Paused 2 partitions")
			atPause := env.DB.Text(`SELECT count(*) FROM t`)
			first.await("/metrics", http.StatusOK, `lockstep_partitions{phase="paused"} 2`)
			first.await("/readyz", http.StatusOK)
			close(stop)
			sending.Wait()

			second := awaitServed(t, env.Run(config))
			first.Term()
			topic.AddPartitions(1)
			topic.Produce(numbered(2, sent+1, sent+10)...)
			second.await("/metrics", http.StatusOK, `lockstep_partitions{phase="paused"} 3`)
			second.Term()
			if strings.Contains(second.Log(), "partition held") {
				t.Error("the new partition was held for a moment")
			}
			expectWords(t, env.Command(config, "run", "--until", "latest").ExpectExit(exitHeld).Log(), "paused", "lockstep resume")
			third := awaitServed(t, env.Run(config))
			third.await("/metrics", http.StatusOK, `lockstep_partitions{phase="paused"} 3`)
			expectWords(t, env.Command(config, "status").ExpectExit(0).Stdout(), "PAUSED "+topic.Name+"\n")
			env.DB.Expect(`SELECT count(*) FROM t`, atPause)

			env.Command(config, "resume").ExpectExit(0)
			env.DB.Await(`SELECT count(*), count(DISTINCT n), max(n) FROM t`, fmt.Sprintf("%d|%[1]d|%[1]d", sent+10))
		})
	}
}

func TestAPauseOfOneTopicLeavesTheOthers(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (n int)`)
	stopped, going := env.Topic(1), env.Topic(1)
	config := fmt.Sprintf("kafka: {topics: [%s, %s]}\ntables: [{name: t}]\n%s", stopped.Name, going.Name, withHTTP)
	lockstep := awaitServed(t, env.Run(config))
	lockstep.await("/readyz", http.StatusOK)
	expectWords(t, env.Command(config, "pause", "--topic", "absent").ExpectExit(1).Log(), "has no topic absent")

	env.Command(config, "pause", "--topic", stopped.Name).ExpectExit(0)
	stopped.Send(`{"n":1}`)
	going.Send(`{"n":2}`)
	lockstep.await("/metrics", http.StatusOK, `lockstep_partitions{phase="paused"} 1`)
	env.DB.Await(`TABLE t`, "2")
	env.Command(config, "resume", "--topic", stopped.Name).ExpectExit(0)
	env.DB.Await(`TABLE t ORDER BY 1`, "1", "2")
}

func TestAWaitForAPausedParentSaysSo(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int REFERENCES parent)`)
	parents, children := env.Topic(1), env.Topic(1)
	config := fmt.Sprintf("kafka: {topics: [%s, %s]}\ntables: [{name: parent, topics: [%[1]s]}, {name: child, topics: [%[2]s]}]",
		parents.Name, children.Name)
	env.Drain(config)
	env.Command(config, "pause", "--topic", parents.Name).ExpectExit(0)
	parents.Send(`{"id":1}`)
	children.Send(`{"id":1}`)
	expectWords(t, env.Command(config, "run", "--until", "latest").ExpectExit(exitHeld).Log(), "waits for "+parents.Name+"/0, which is paused")
	env.Command(config, "resume").ExpectExit(0)
	env.Drain(config)
	env.DB.Expect(`TABLE child`, "1")
}
