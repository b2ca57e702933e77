package integration

import (
	"encoding/json"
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

// metrics returns a scrape's values, by the name and labels that it writes.
func (s served) metrics() map[string]float64 {
	s.t.Helper()
	values := map[string]float64{}
	for line := range strings.Lines(s.await("/metrics", http.StatusOK)) {
		if cut := strings.LastIndexByte(line, ' '); line[0] != '#' {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[cut:]), 64)
			if err != nil {
				s.t.Fatal(err)
			}
			values[line[:cut]] = value
		}
	}
	return values
}

// awaitMetrics returns the first scrape that has exactly these values.
func (s served) awaitMetrics(want map[string]float64) (got map[string]float64) {
	s.t.Helper()
	harness.Await(s.t, func() error {
		got = s.metrics()
		for series, value := range want {
			if found, exists := got[series]; !exists || found != value {
				return fmt.Errorf("%s is %v (exists: %t), want %v", series, found, exists, value)
			}
		}
		return nil
	})
	return got
}

func (s served) awaitAtLeast(series string, least float64) {
	s.t.Helper()
	harness.Await(s.t, func() error {
		if got := s.metrics()[series]; got < least {
			return fmt.Errorf("%s is %v, want at least %v", series, got, least)
		}
		return nil
	})
}

const appliedSeries = `lockstep_records_total{fate="applied"}`

func TestMetricsCountOnlyWhatIsCommitted(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	env.DB.Exec(`ALTER TABLE l ADD note text`)
	link := throughProxy(t, env)
	records := broker.Values(0, `{"n":1}`, `{"n":2}`, `{"n":0}`, `not JSON`)
	for i := range records {
		records[i].Timestamp = time.Now().Add(-time.Hour)
	}
	topic.Produce(records...)
	commit := link.DelayCommit("not JSON")
	lockstep := awaitServed(t, env.Run(withHTTP+`tables: [{name: l, where: value.n > 0}]`))

	commit.Await()
	if before := lockstep.metrics(); before[appliedSeries] != float64(env.DB.Int(`SELECT count(*) FROM l`)) ||
		before[`lockstep_records_total{fate="rejected"}`] != 0 || before[`lockstep_dead_letters_total{code="invalid_json"}`] != 0 {
		t.Errorf("records are counted before their commit: %v", before)
	}
	commit.Release()
	lockstep.awaitMetrics(map[string]float64{
		appliedSeries: 2, `lockstep_records_total{fate="skipped"}`: 1, `lockstep_records_total{fate="rejected"}`: 1,
		`lockstep_dead_letters_total{code="invalid_json"}`: 1, "lockstep_batch_records_sum": 4,
		"lockstep_takeovers_total": 1, "lockstep_failed_commits_total": 0, `lockstep_partitions{phase="reading"}`: 1,
	})
	// A scrape is no snapshot: the one above may have read some series in mid-count.
	after := lockstep.metrics()
	batches := after["lockstep_batch_records_count"]
	for _, step := range []string{"transform", "write", "commit", "latency"} {
		if name := "lockstep_" + step + "_seconds"; after[name+"_count"] != batches || after[name+"_sum"] <= 0 {
			t.Errorf("%s has %v batches of %v, and a sum of %v", name, after[name+"_count"], batches, after[name+"_sum"])
		}
	}
	if latency := after["lockstep_latency_seconds_sum"] / batches; latency < 3600 || latency > 7200 {
		t.Errorf("records that are an hour old have a latency of %v s", latency)
	}

	// The commit is done, and only the table can tell.
	link.DropCommitReply("lost reply")
	topic.Send(`{"n":3,"note":"lost reply"}`)
	lockstep.awaitMetrics(map[string]float64{appliedSeries: 3, "lockstep_failed_commits_total": 1, "lockstep_takeovers_total": 1})
	lockstep.awaitAtLeast("lockstep_retries_total", 1)
	awaitOnce(env, 3)
}

func TestMetricsOfAHeldPartition(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	env.DB.Exec(`ALTER TABLE l ADD CONSTRAINT small CHECK (n <= 6)`)
	records := numbered(0, 1, 10)
	for i := range records {
		records[i].Timestamp = time.Now().Add(-time.Hour)
	}
	topic.Produce(records...)
	topic.DeleteRecords(0, 2)
	lockstep := awaitServed(t, env.Run(withHTTP+"errors: {on_bad_record: hold}\n"+intoL))
	labels := fmt.Sprintf(`{partition="0",topic=%q}`, topic.Name)
	const held, holds = `lockstep_held{reason="bad_record"}`, `lockstep_holds_total{reason="bad_record"}`
	lockstep.awaitAtLeast("lockstep_failed_commits_total", 8)
	got := lockstep.awaitMetrics(map[string]float64{
		held: 1, holds: 1, `lockstep_holds_total{reason="database"}`: 0, appliedSeries: 4,
		"lockstep_lag_records" + labels: 4, "lockstep_retention_headroom_records" + labels: 4,
	})
	if behind := got["lockstep_lag_seconds"+labels]; behind < 3600 {
		t.Errorf("records that are an hour old are %v s behind", behind)
	}
	if got["lockstep_batch_records_sum"] > 8 {
		t.Errorf("batches that were refused are counted: %v records", got["lockstep_batch_records_sum"])
	}
	if lines := strings.Count(lockstep.Log(), "partition held"); lines != 1 {
		t.Errorf("one hold was logged %d times", lines)
	}

	env.DB.Exec(`ALTER TABLE l DROP CONSTRAINT small`)
	lockstep.awaitMetrics(map[string]float64{
		held: 0, holds: 1, appliedSeries: 8,
		"lockstep_lag_records" + labels: 0, "lockstep_lag_seconds" + labels: 0, "lockstep_retention_headroom_records" + labels: 8,
	})
}

func TestFailedMirrorCommitsAreCounted(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	// Kafka refuses a commit from outside a group that has members.
	rival := withLog(harness.On(t, postgres.New(t), env.Brokers))
	rival.Group, rival.Topics = env.Group, env.Topics
	rival.Run("kafka: {assignment: group}\n" + intoL).AwaitLog("claimed")

	topic.Send(`{"n":1}`)
	lockstep := awaitServed(t, env.Run(withHTTP+intoL))
	lockstep.awaitAtLeast("lockstep_mirror_failures_total", 1)
	lockstep.await("/readyz", http.StatusOK)
	awaitOnce(env, 1)
}

func TestARepeatedFailureIsNotLoggedInAFlood(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	env.DB.Exec(`
		CREATE FUNCTION conflict() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE serialization_failure; END $$;
		CREATE TRIGGER conflict BEFORE INSERT ON l FOR EACH ROW EXECUTE FUNCTION conflict()`)
	topic.Send(`{"n":1}`)
	began := time.Now()
	lockstep := awaitServed(t, env.Run(withHTTP+intoL))
	lockstep.awaitAtLeast("lockstep_retries_total", 6)
	lines := strings.Count(lockstep.Log(), "40001")
	if allowed := 1 + int(time.Since(began)/(30*time.Second)); lines == 0 || lines > allowed {
		t.Errorf("the failure was logged %d times, want 1 to %d", lines, allowed)
	}
	lockstep.await("/readyz", http.StatusOK, "retrying", "40001")
}

func TestTheDebugLogGivesEachBatchsOffsets(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 2)
	topic.Produce(append(numbered(0, 1, 35), numbered(1, 36, 50)...)...)
	log := env.Run("batch: {max_records: 10}\n"+intoL, "--until", "latest", "--log-level", "debug").ExpectExit(0).Log()
	next := map[string]int64{}
	for line := range strings.Lines(log) {
		var entry struct {
			Msg, Partition string
			From, To       int64
		}
		if json.Unmarshal([]byte(line), &entry) != nil || entry.Msg != "committed" {
			continue
		}
		if entry.From != next[entry.Partition] || entry.To <= entry.From || entry.To > entry.From+10 {
			t.Errorf("after offset %d came %s", next[entry.Partition], line)
		}
		next[entry.Partition] = entry.To
	}
	if next[topic.Name+"/0"] != 35 || next[topic.Name+"/1"] != 15 {
		t.Errorf("the ranges end at %v", next)
	}
}
