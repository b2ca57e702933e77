package main

import (
	"os"
	"runtime/debug"

	"github.com/lockstep/lockstep/etl"
)

// tuneMemory lets the heap grow between collections, up to a limit that follows
// from the batches' own. Every batch is garbage once it is committed, so rare
// collections are much of the speed. The environment's choices stand.
func tuneMemory(config etl.Config) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(config.BatchMemory()*5/4 + 32<<20)
	}
}
