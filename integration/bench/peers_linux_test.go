//go:build long

package main

import (
	"strings"
	"testing"
)

func TestEveryPeerAtASmallSize(t *testing.T) {
	report := runSmall(t, "-workloads standard -ceilings=false -idle 200ms")
	for _, s := range systems {
		for _, name := range s.workloads {
			if !strings.Contains(report, name+" "+s.name+" ") {
				t.Errorf("%s did not run %s: %s", s.name, name, report)
			}
		}
	}
	for _, want := range []string{"x flink at most 0.6x", "idling on 1000 partitions"} {
		if !strings.Contains(report, want) {
			t.Errorf("no %q in: %s", want, report)
		}
	}
}
