package main

import "time"

// The targets that are not rates.
const (
	memoryTargetMiB           = 200 // in every workload
	cpuTarget                 = 0.5 // of the hand-built's, for a record of cpuWorkloads
	latencyTarget             = 0.6 // of Flink's median; the p99 is to be below Flink's
	restartTarget             = 150 * time.Millisecond
	idleTarget      coreShare = 0.01
)

// The targets of verify and rebuild.
const (
	verifyTarget          = 1.5 // of the load's time
	verifyGrowthTarget    = 10  // of the time for a tenth of the records
	verifyMemoryTargetMiB = 256
	pauseTarget           = 2 * time.Second
)

var cpuWorkloads = []string{"append", "upsert"}

// target is the least ratio of Lockstep's rate to the fastest of some systems.
type target struct {
	ratio    float64
	systems  []string
	workload string // theirs, if it is another
}

func targetsOf(workload string) []target {
	of := func(ratio float64, systems ...string) target { return target{ratio: ratio, systems: systems} }
	switch workload {
	case "append":
		return []target{of(2, stockPeers...), of(1.25, handBuilt)}
	case "avro", "protobuf", "transform", "connect-json":
		return []target{of(2, stockPeers...)}
	case "mixed":
		return []target{of(1.7, stockPeers...)}
	case "aggregate":
		return []target{of(3, stockPeers...), of(1.5, handBuilt)}
	case "upsert":
		return []target{of(1.5, stockPeers...), of(1, handBuilt)}
	case "debezium":
		return []target{of(1.5, stockPeers...)}
	case "upsert-wide":
		return []target{of(1, handBuilt)}
	case "dirty":
		return []target{{0.7, []string{lockstep}, "append"}}
	case "typed":
		return []target{{0.5, []string{lockstep}, "append"}}
	case "sparse":
		return []target{{0.9, []string{lockstep}, "upsert"}}
	case "transactions":
		return []target{{0.6, []string{lockstep}, "debezium"}}
	case "rollup":
		return []target{{0.7, []string{lockstep}, "upsert"}, {3, []string{lockstep}, "rollup-trigger"}}
	case "rollup-10x":
		return []target{{1, []string{lockstep}, "rollup"}}
	case "rollup-trigger":
		return nil
	case "hot-keys": // whose ceiling merges beforehand, and writes a tenth of the rows
		return []target{of(0.28, ceiling)}
	default: // the other width workloads
		return []target{of(0.5, ceiling)}
	}
}
