//go:build long

package main

import (
	"strings"
	"testing"
)

func TestEveryWidthWorkloadAtATinySize(t *testing.T) {
	report := runSmall(t, "-systems lockstep -workloads width -warmup 903 -records 3009 -latency 0")
	if !strings.Contains(report, "library lockstep ") {
		t.Errorf("the last workload is missing from: %s", report)
	}
}
