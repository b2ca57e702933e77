//go:build long && linux

package integration

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

// newFleetOf starts so many pipelines, and waits until each has written a record from each of its partitions.
func newFleetOf(t *testing.T, count int) (*fleet, served) {
	f := newFleet(t)
	for i := range count {
		f.add(fmt.Sprint("p", i))
	}
	lockstep := f.run()
	for _, topic := range f.topics {
		topic.Produce(slices.Concat(numbered(0, 1, 1), numbered(1, 2, 2))...)
	}
	f.DB.Await(`SELECT sum(applied) FROM kafka_offsets`, fmt.Sprint(2*count))
	return f, lockstep
}

func (s served) stat() procfs.ProcStat {
	process, err := procfs.NewProc(s.PID())
	expectNoError(s.t, err)
	stat, err := process.Stat()
	expectNoError(s.t, err)
	return stat
}

func (f *fleet) connections() int {
	n, err := strconv.Atoi(f.DB.Text(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'lockstep%'`))
	expectNoError(f.t, err)
	return n
}

func TestIdlePipelinesTakeLittle(t *testing.T) {
	for count, limitMiB := range map[int]int{12: 150, 100: 600} {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			f, lockstep := newFleetOf(t, count)
			harness.Await(t, func() error {
				if n := f.connections(); n > count {
					return fmt.Errorf("%d connections", n)
				}
				return nil
			})
			const seconds = 40
			before, most := lockstep.stat().CPUTime(), 0
			for range seconds {
				time.Sleep(time.Second) // It is the span that is measured.
				most = max(most, f.connections())
			}
			t.Logf("%.1f%% of a core, and at most %d connections", 100*(lockstep.stat().CPUTime()-before)/seconds, most)
			expectPeak(t, lockstep.Process, limitMiB)
		})
	}
}

func TestPipelinesWithBacklogsShareTheirMemory(t *testing.T) {
	const records = 400_000
	f := newFleet(t)
	filler := strings.Repeat("x", 300)
	for i := range 12 {
		name := fmt.Sprint("p", i)
		f.add(name)
		f.write(name, "unknown_fields: ignore")
		expectNoError(t, f.topics[name].Client.Produce(f.topics[name].Name, func(yield func(broker.Record) bool) {
			for n := 1; n <= records && yield(broker.Record{Partition: int32(n % 2), Value: fmt.Appendf(nil, `{"n":%d,"f":"%s"}`, n, filler)}); n++ {
				continue
			}
		}))
	}
	lockstep := f.run()
	for name := range f.topics {
		f.awaitOnce(name, records)
	}
	expectPeak(t, lockstep.Process, 450)
}

// TestTheLatencyBesideAPipelineUnderFullLoad logs it, and checks only the rows.
func TestTheLatencyBesideAPipelineUnderFullLoad(t *testing.T) {
	const backlog = 12_000_000
	f, lockstep := newFleetOf(t, 12)
	busy := f.topics["p0"]
	f.Start("pause", "-c", f.path("p0")).ExpectExit(0)
	expectNoError(t, busy.Client.Produce(busy.Name, func(yield func(broker.Record) bool) {
		for n := 3; n <= backlog && yield(numbered(int32(n%2), n, n)[0]); n++ {
			continue
		}
	}))
	f.Start("resume", "-c", f.path("p0")).ExpectExit(0)
	const progress = `SELECT sum(applied) FROM kafka_offsets WHERE consumer_group LIKE '%p0'`
	f.DB.Await(`SELECT (`+progress+`) > 2`, "t")
	last := 2
	for f.DB.Text(progress) != fmt.Sprint(backlog) {
		last++
		for i := 1; i < len(f.topics); i++ {
			f.send(fmt.Sprint("p", i), last, last)
		}
	}
	for i := 1; i < len(f.topics); i++ {
		f.awaitOnce(fmt.Sprint("p", i), last)
	}
	_, metrics := lockstep.get("/metrics")
	within := map[string]int{}
	for _, match := range regexp.MustCompile(`lockstep_latency_seconds_bucket\{pipeline="p[1-9]\d*",le="(.*)"\} (\d+)`).FindAllStringSubmatch(metrics, -1) {
		n, _ := strconv.Atoi(match[2]) // It is digits.
		within[match[1]] += n
	}
	t.Logf("of %d commits, %d came within 32 ms of their record, %d within 64 ms, and %d within 128 ms",
		within["+Inf"], within["0.032"], within["0.064"], within["0.128"])
}

func TestManyReloadsUnderLoadLoseAndLeakNothing(t *testing.T) {
	f := newFleet(t, "same", "edited", "passing", "held", "broken")
	f.write("held", "", "errors: {on_bad_record: hold}")
	f.topics["held"].Send(`{"n":"one"}`)
	lockstep := f.run()
	lockstep.await("/readyz", http.StatusServiceUnavailable, "ready: 4 of 5", "bad_record")
	f.save("broken", "tables: [")

	var sent int
	stop := make(chan struct{})
	var sending sync.WaitGroup
	sending.Go(func() {
		for {
			for _, name := range []string{"same", "edited", "passing", "broken"} {
				f.send(name, sent+1, sent+101)
			}
			sent += 101
			select {
			case <-stop:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	})
	reload := func(round int) {
		f.write("edited", fmt.Sprintf("columns: {m: '%d'}", round))
		if f.write("passing", ""); round%2 == 1 {
			expectNoError(t, os.Remove(f.path("passing")))
		}
		lockstep.reload()
		harness.Await(t, func() error {
			if n := strings.Count(lockstep.Log(), `"reloaded"`); n < round {
				return fmt.Errorf("%d reloads of %d", n, round)
			}
			return nil
		})
	}
	gauge := func(name string) float64 {
		value, err := strconv.ParseFloat(regexp.MustCompile(`\n` + name + ` (.*)`).FindStringSubmatch(lockstep.await("/metrics", http.StatusOK))[1], 64)
		expectNoError(t, err)
		return value
	}
	const early, all = 20, 200
	for round := 1; round <= early; round++ {
		reload(round)
	}
	same, broken := f.owners("same"), f.owners("broken")
	limits := map[string]float64{"go_goroutines": 30, "process_open_fds": 30, "process_resident_memory_bytes": 40 << 20}
	for name := range limits {
		t.Logf("%s after %d reloads: %.0f", name, early, gauge(name))
		limits[name] += gauge(name)
	}
	for round := early + 1; round <= all; round++ {
		reload(round)
	}
	close(stop)
	sending.Wait()

	for _, name := range []string{"same", "edited", "passing", "broken"} {
		f.awaitOnce(name, sent)
	}
	if f.owners("same") != same || f.owners("broken") != broken {
		t.Error("a pipeline has restarted that had no reason to")
	}
	for name, limit := range limits {
		harness.Await(t, func() error {
			if now := gauge(name); now > limit {
				return fmt.Errorf("%s has grown to %.0f", name, now)
			}
			return nil
		})
		t.Logf("%s after %d reloads: %.0f", name, all, gauge(name))
	}
	t.Logf("%d records in each of four tables", sent)
}
