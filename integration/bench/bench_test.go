package main

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness/postgres"
)

func TestMain(m *testing.M) { postgres.Main(m) }

func TestVerifySeesEveryDifference(t *testing.T) {
	db := postgres.New(t)
	db.Exec(`CREATE TABLE t (a int, b text)`)
	want := contents{}
	want.expectRow("t", "1", "x")
	want.expectRow("t", "2", null)
	for rows, right := range map[string]bool{
		`(2, NULL), (1, 'x')`:           true,
		`(1, 'x')`:                      false,
		`(1, 'x'), (1, 'x'), (2, NULL)`: false,
		`(1, 'x'), (2, '')`:             false,
		`(1, NULL), (2, 'x')`:           false,
	} {
		db.Exec(`TRUNCATE t; INSERT INTO t VALUES ` + rows)
		if err := want.verify(t.Context(), &database{Pool: db.Pool}); (err == nil) != right {
			t.Errorf("%s: got %v", rows, err)
		}
	}
}

// sample has three runs of append, of which the median is neither the first nor the mean.
var sample = results{
	throughput: map[pair][]throughput{
		{"append", lockstep}:   {{rate: 9e5, cpuMicros: 1, peakMiB: 300}, {rate: 1e5, cpuMicros: 9}, {rate: 3e5, cpuMicros: 2}},
		{"append", spark}:      {{rate: 1e5}},
		{"append", flink}:      {{rate: 2e5, cpuMicros: 6, peakMiB: 1500}},
		{"append", handBuilt}:  {{rate: 25e4, cpuMicros: 5}},
		{"append", ceiling}:    {{rate: 1e6}},
		{"dirty", lockstep}:    {{rate: 21e4}},
		{"sparse", lockstep}:   {{rate: 1e5}},
		{"1MB", lockstep}:      {{rate: 40}},
		{"hot-keys", lockstep}: {{rate: 30}},
		{"hot-keys", ceiling}:  {{rate: 100}},
		{"1MB", ceiling}:       {{rate: 100}},
	},
	delays: map[string][]delays{
		lockstep: {
			{p50: 3 * time.Millisecond, p99: 10 * time.Millisecond, restart: 100 * time.Millisecond},
			{p50: 5 * time.Millisecond, p99: 20 * time.Millisecond, restart: 180 * time.Millisecond},
		},
		spark: {{p99: time.Second, restart: 5 * time.Second}},
		flink: {{p50: 8 * time.Millisecond, p99: 14 * time.Millisecond}},
	},
	idle: []coreShare{0.021},
}

func sampleOptions(t *testing.T) options {
	opts, err := parseFlags([]string{"-workloads", "append,dirty,sparse,1MB,hot-keys"})
	if err != nil {
		t.Fatal(err)
	}
	return opts
}

func TestReport(t *testing.T) {
	var out strings.Builder
	if err := sample.report(&out, sampleOptions(t)); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{
		"append lockstep 300k 30% 2.00 µs 300 MiB -", "append flink 200k 20% 6.00 µs 1500 MiB 1.50x", "append ceiling 1000k 100% - - 0.30x",
		"flink 8.0 ms 14.0 ms -",
		"append 1.50x flink 2x MISSED", "append 1.20x hand-built 1.25x MISSED", "dirty 0.70x append 0.7x met",
		"sparse - 0.9x upsert not compared", "1MB 0.40x ceiling 0.5x MISSED", "hot-keys 0.30x ceiling 0.28x met",
		"CPU in append 0.40x hand-built at most 0.5x met", "peak memory 300 MiB in append 200 MiB MISSED",
		"idling on 1000 partitions 2.10% of a core 1.00% of a core MISSED",
		"p50 latency 0.50x flink at most 0.6x met", "p99 latency 1.07x flink at most 1x MISSED", "restart 140.0 ms 150.0 ms met",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestChartDrawsTheMediansToScale(t *testing.T) {
	type bar struct {
		Class string `xml:"class,attr"`
		Width int    `xml:"width,attr"`
	}
	var svg struct {
		Bars []bar `xml:"rect"`
	}
	if err := xml.Unmarshal(sample.chart(sampleOptions(t).workloads), &svg); err != nil {
		t.Fatal(err)
	}
	want := []bar{{"page", chartWidth}, {lockstep, 138}, {spark, 46}, {flink, 92}, {handBuilt, 115}, {ceiling, 460}, {lockstep, 97}, {lockstep, 46}}
	if !slices.Equal(svg.Bars, want) {
		t.Errorf("got %v, want %v", svg.Bars, want)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"-workloads=apend": `"apend"`, "-systems=spork": `"spork"`, "-skip=upsert/flonk": `"upsert/flonk"`,
		"-runs=0": "-runs", "append": `"append"`,
	} {
		if _, err := parseFlags([]string{args}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %s", args, err, want)
		}
	}
}
