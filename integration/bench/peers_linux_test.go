//go:build long

package main

import (
	"strings"
	"testing"
)

func TestEveryPeerAtASmallSize(t *testing.T) {
	report := runSmall(t, "-ceilings=false")
	for _, s := range systems {
		for _, name := range s.workloads {
			if !strings.Contains(report, name+" "+s.name+" ") {
				t.Errorf("%s did not run %s: %s", s.name, name, report)
			}
		}
	}
	for _, peer := range stockPeers {
		if !strings.Contains(report, "below "+peer) {
			t.Errorf("no latency for %s: %s", peer, report)
		}
	}
}
