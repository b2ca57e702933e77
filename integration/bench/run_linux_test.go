package main

import (
	"strings"
	"testing"
)

// TestEveryWorkloadAtASmallSize tests results, not speed: a run fails unless
// Lockstep's tables, and the ceilings', are the generator's.
func TestEveryWorkloadAtASmallSize(t *testing.T) {
	opts, err := parseFlags(strings.Fields("-runs 1 -warmup 1001 -records 5003 -keys 2000 -rate 2000 -latency 200ms"))
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := run(t.Context(), opts, &out, t.Output()); err != nil {
		t.Fatal(err)
	}
	for _, line := range append(workloadNames(), "p99 latency", "restart") {
		if !strings.Contains(out.String(), "\n"+line+" ") {
			t.Errorf("no line for %s:\n%s", line, &out)
		}
	}
}
