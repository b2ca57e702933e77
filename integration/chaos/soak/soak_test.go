//go:build long

package soak

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/daemon"
)

var (
	duration = flag.Duration("duration", 5*time.Minute, "how long to run")
	rate     = flag.Int64("rate", 1000, "records a second")
)

const (
	samples          = 120
	samplesPerReload = 2
	sendInterval     = 50 * time.Millisecond
)

func TestMain(m *testing.M) { harness.Main(m) }

// A gauge is a figure that must stay flat.
type gauge struct {
	name string
	read func() float64
	// It may grow by this share of its earlier value, plus this amount.
	share, amount float64
	values        []float64
}

func TestSoak(t *testing.T) {
	f := startFleet(t)
	exported := func(name string, unit float64) func() float64 {
		return func() float64 { return metric(t, f.address, name) / unit }
	}
	queried := func(sql string) func() float64 {
		return func() float64 { return float64(f.DB.Int(sql)) }
	}
	gauges := []*gauge{
		{name: "resident memory, MiB", read: exported("process_resident_memory_bytes", 1<<20), share: 0.1},
		{name: "goroutines", read: exported("go_goroutines", 1), amount: 5},
		{name: "open files", read: exported("process_open_fds", 1), amount: 3},
		{name: "connections", amount: 1, read: queried(
			`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'lockstep%'`)},
		{name: "kafka_offsets, KiB", read: queried(`SELECT pg_total_relation_size('kafka_offsets') / 1024`), amount: 64},
	}

	began := time.Now()
	for sample := range samples {
		for time.Since(began) < *duration/samples*time.Duration(sample+1) {
			time.Sleep(sendInterval)
			f.sendThrough(time.Since(began).Milliseconds() * *rate / 1000)
		}
		for _, g := range gauges {
			g.values = append(g.values, g.read())
		}
		if sample%samplesPerReload == 0 {
			f.reload()
		}
	}
	f.expectEachOnce()
	judge(t, gauges)
}

// judge prints the gauges, and fails the test for each that grew.
func judge(t *testing.T, gauges []*gauge) {
	const quarter = samples / 4
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "median of\twarm-up\t2nd quarter\t3rd quarter\t4th quarter\tallowed\tpeak")
	for _, g := range gauges {
		var medians []float64
		for values := range slices.Chunk(g.values, quarter) {
			medians = append(medians, slices.Sorted(slices.Values(values))[quarter/2])
		}
		early, late := medians[1], medians[3]
		allowed := early*(1+g.share) + g.amount
		fmt.Fprintf(table, "%s\t%.1f\t%.1f\t%.1f\t%.1f\t%.1f\t%.1f\n", g.name, medians[0], early, medians[2], late, allowed, slices.Max(g.values))
		if early == 0 {
			t.Errorf("%s: nothing was measured", g.name)
		}
		if late > allowed {
			t.Errorf("%s: grew from %.1f to %.1f", g.name, early, late)
		}
	}
}

// metric returns the value of a series that has no labels.
func metric(t *testing.T, address, name string) float64 {
	client := http.Client{Timeout: daemon.Patience}
	response, err := client.Get("http://" + address + "/metrics")
	must(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	must(t, err)
	_, rest, _ := strings.Cut(string(page), "\n"+name+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		t.Fatalf("/metrics has no %s: %v", name, err)
	}
	return value
}
