package main

import (
	"os"
	"runtime/debug"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/fleet"
)

// tuneMemory lets the heap grow between collections, up to a limit that follows from the
// batches' own, which the pipelines share. Every batch is garbage once it is committed, so rare
// collections are much of the speed. The environment's choices stand.
func tuneMemory(specs []fleet.Spec) {
	const base, forEach = 31 << 20, 1 << 20
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
	var batches int64
	for _, spec := range specs {
		batches = max(batches, spec.Config.BatchMemory())
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(batches*5/4 + base + forEach*int64(len(specs)))
	}
}
