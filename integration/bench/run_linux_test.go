package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// runSmall tests results, not speed: a run fails unless the systems' tables, and
// the ceilings', are the generator's. It returns the report, with single spaces.
func runSmall(t *testing.T, flags string) string {
	opts, err := parseFlags(strings.Fields("-runs 1 -warmup 1001 -records 5003 -keys 2000 -rate 2000 -latency 200ms -idle 0 -replay 0 " + flags))
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := run(t.Context(), opts, &out, t.Output()); err != nil {
		t.Fatal(err)
	}
	return strings.Join(strings.Fields(out.String()), " ")
}

func TestEveryWorkloadAtASmallSize(t *testing.T) {
	chart := filepath.Join(t.TempDir(), "chart.svg")
	report := runSmall(t, "-systems lockstep -workloads standard -replay 3000 -chart "+chart)
	svg, err := os.ReadFile(chart)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range namesOf(standardWorkloads(1)) {
		if !strings.Contains(report, name+" lockstep ") || !strings.Contains(string(svg), ">"+name+"<") {
			t.Errorf("the report or the chart lacks %s:\n%s\n%s", name, report, svg)
		}
	}
	if !strings.Contains(report, "restart lockstep ") || !strings.Contains(report, "Replaying 3000 records: load ") {
		t.Errorf("no latency, restart or replay in: %s", report)
	}
}
