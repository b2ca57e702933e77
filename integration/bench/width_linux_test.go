package main

import (
	"io"
	"strings"
	"testing"
)

// A run fails unless Lockstep's tables, and the ceilings', are the generator's.
func TestEveryWidthWorkloadAtATinySize(t *testing.T) {
	opts, err := parseFlags(strings.Fields("-systems lockstep -workloads width -runs 1 -warmup 301 -records 1003 -latency 0"))
	if err != nil {
		t.Fatal(err)
	}
	if err := run(t.Context(), opts, io.Discard, t.Output()); err != nil {
		t.Fatal(err)
	}
}
