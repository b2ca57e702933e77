//go:build long && linux

package integration

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

// during runs a step twice a second, for a span that is itself what is tested.
func during(span time.Duration, step func()) {
	for ticks, began := time.Tick(time.Second/2), time.Now(); time.Since(began) < span; <-ticks {
		step()
	}
}

func TestAMissingGrantIsToldOnceFor200Partitions(t *testing.T) { expectAMissingGrantToldOnce(t, 200) }

func TestThePageShowsAGapAndAWait(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	env.DB.Exec(`CREATE TABLE parents (n bigint PRIMARY KEY); CREATE TABLE late (n bigint CONSTRAINT has_parent REFERENCES parents)`)
	startIdle(env, topic, intoL).Term()
	topic.Send(`{"n":2}`)
	lockstep := awaitServed(t, env.Run(withHTTP+"errors: {foreign_key_wait: 1h}\ntables: [{name: l}, {name: late}]", "--adopt"))
	page := lockstep.browse("/")
	page.await("header, #notices", "Has a gap", "public.late has a gap", "add --execute", "is waiting at offset 1", "constraint has_parent")
	page.Photograph("gap")
	page.typeCommand("--accept-gap", "--execute")
	page.await("#state", "Waiting")
	env.DB.Exec(`INSERT INTO parents VALUES (2)`)
	page.await("#state", "Healthy")
}

func TestKafkasOutageIsASteadyWarning(t *testing.T) {
	t.Parallel()
	server := broker.Dedicated(t, broker.Options{})
	env := withLog(harness.On(t, postgres.New(t), server.Addr))
	lockstep := awaitServed(t, startIdle(env, env.Topic(2), withHTTP+intoL))
	page := lockstep.browse("/")
	page.await("#state", "Healthy")

	server.Kill()
	page.await("#notices", "Retrying", "does not answer", "kafka.brokers")
	page.await("#lag strong", "–")
	since := page.Text("#notices small")
	during(50*time.Second, func() {
		_, why := lockstep.get("/readyz")
		expectOnce(t, why, "retrying:")
		state, gauge := page.Text("#state, #notices small"), lockstep.metrics()["lockstep_retrying"]
		if state != "Retrying "+since || gauge != 1 {
			t.Fatalf("the page says %q, and lockstep_retrying is %v", state, gauge)
		}
	})
	page.Photograph("kafka-down")
	expectNoError(t, server.Start())
	page.await("#state, #lag strong", "Healthy 0")
}

func TestThePageFollowsAPipelineThatFallsBehind(t *testing.T) {
	t.Parallel()
	const perStep = 2500
	env, topic := newLog(t, 1)
	lockstep := awaitServed(t, startIdle(env, topic, withHTTP+"batch: {interval: 3s, max_records: 100000}\n"+intoL))
	page, last := lockstep.browse("/"), 1
	produce := func() {
		topic.Produce(numbered(0, last+1, last+perStep)...)
		last += perStep
	}
	figure := func(plot string) float64 {
		n, _ := strconv.ParseFloat(strings.ReplaceAll(page.Text(plot+" strong"), ",", ""), 64) // What is not known counts as 0.
		return n
	}

	during(20*time.Second, produce)
	var rates []float64
	during(15*time.Second, func() {
		produce()
		rates = append(rates, figure("#throughput"))
		if rate, state := rates[len(rates)-1], page.Text("#state"); rate < perStep || rate > 3*perStep || state != "Healthy" {
			t.Errorf("with batches 3 s apart, the page says %s at %v a second", state, rate)
		}
	})
	t.Logf("of 5,000 a second, the page showed %v", rates)
	page.Photograph("steady")

	env.DB.Exec(`
		CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(0.001); RETURN NEW; END $$;
		CREATE TRIGGER dawdle BEFORE INSERT ON l FOR EACH ROW EXECUTE FUNCTION dawdle()`)
	during(30*time.Second, produce)
	page.await("header, #notices, #rows", "Falling behind", "slow table or trigger")
	page.Photograph("behind")
	shown, actual := figure("#lag"), float64(int64(last)-env.DB.Int(`SELECT "offset" FROM kafka_offsets`))
	if t.Logf("the page showed a lag of %v, where it is %v", shown, actual); shown < 0.8*actual || shown > 1.2*actual {
		t.Error("the lag is not current")
	}
}

func TestThePageOfAHundredPipelines(t *testing.T) {
	f, lockstep := newFleetOf(t, 100)
	f.DB.Exec(`DROP TABLE p71`)
	f.send("p71", 3, 3)
	f.write("p88", "mod: upsert")
	lockstep.reload()
	f.Start("pause", "-c", f.path("p40")).ExpectExit(0)
	f.topics["p55"].Send(`{"n":"one"}`)
	lockstep.await("/pipelines/p71/readyz", http.StatusServiceUnavailable)

	page, last := lockstep.browse("/"), 2
	during(20*time.Second, func() {
		for i := range 4 {
			f.send(fmt.Sprint("p", i), last+1, last+100*(i+1))
		}
		last += 400
	})
	page.await("a.pipeline strong", "p71 p88 p40 p55 p0 p1 p2 p3 p4 p5 p6 p7 p8 p9 p10")
	page.await("body", "100 pipelines 2 need attention", "97 of 100 healthy", "File refused")
	page.Photograph("hundred")
	page.usePhone()
	page.expectInView("a.pipeline .badge")
	page.Photograph("hundred-phone")
	page.visit(lockstep, "/?filter=refused")
	page.await("#pipelines", "1 of 100 p88")

	page.visit(lockstep, "/")
	page.await("#pipelines", "p99")
	lockstep.Stop()
	page.expectStale()
	page.Photograph("hundred-phone-frozen")
}
