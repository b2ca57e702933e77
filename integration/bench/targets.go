package main

import "time"

// The targets for every workload. Latency's is to be below every peer's.
const (
	memoryTargetMiB = 200
	restartTarget   = 250 * time.Millisecond
)

// target is the least ratio of Lockstep's rate to the fastest of some systems.
type target struct {
	ratio    float64
	systems  []string
	workload string // theirs, if it is another
}

func targetsOf(workload string) []target {
	stock := func(ratio float64) target { return target{ratio: ratio, systems: stockPeers} }
	level := target{ratio: 1, systems: []string{handBuilt}}
	switch workload {
	case "append":
		return []target{stock(2), level}
	case "upsert":
		return []target{stock(1.6), level}
	case "aggregate":
		return []target{stock(1.7)}
	case "sparse":
		return []target{{0.7, []string{lockstep}, "upsert"}}
	case "dirty":
		return []target{{0.6, []string{lockstep}, "append"}}
	case "transform", "avro", "protobuf":
		return []target{stock(2)}
	case "debezium":
		return []target{stock(1.6)}
	default: // the width workloads
		return []target{{ratio: 0.5, systems: []string{ceiling}}}
	}
}
