package main

import (
	"fmt"
	"slices"
	"strings"
)

// The systems' names. Among the results, the ceiling and the limit count as two.
const (
	lockstep  = "lockstep"
	spark     = "spark"
	flink     = "flink"
	handBuilt = "hand-built"
	ceiling   = "ceiling"
	limit     = "limit"
)

// system is Lockstep, or a peer that does the same work exactly once.
type system struct {
	name string
	// timesLatency is set if its latency is measured.
	timesLatency bool

	// The rest is for peers.
	engine    *engine
	class     string // in the folder peers
	workloads []string
	// usesXA is set if it commits in two phases, and so has no offsets in
	// PostgreSQL to show its progress or to restart from.
	usesXA bool
}

// systems is in the order of running and reporting.
var systems = []system{
	{name: lockstep, timesLatency: true},
	{
		name: spark, timesLatency: true, engine: sparkEngine, class: "SparkBulk",
		workloads: []string{"append", "mixed", "upsert", "upsert-wide", "aggregate", "transform", "avro", "protobuf", "debezium", "connect-json"},
	},
	{name: flink, timesLatency: true, engine: flinkEngine, class: "FlinkXa", workloads: []string{"append", "mixed", "upsert"}, usesXA: true},
	{name: handBuilt, engine: sparkEngine, class: "SparkHandBuilt", workloads: []string{"append", "upsert", "upsert-wide", "aggregate"}},
}

// stockPeers use only their engine's public API, as a user would.
var stockPeers = []string{spark, flink}

func (s system) isPeer() bool { return s.engine != nil }

func (s system) runs(workload string) bool {
	return !s.isPeer() || slices.Contains(s.workloads, workload)
}

func systemNames(systems []system) (names []string) {
	for _, s := range systems {
		names = append(names, s.name)
	}
	return names
}

func chooseSystems(list string) ([]system, error) {
	chosen, known := strings.Split(list, ","), systemNames(systems)
	for _, name := range chosen {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("-systems: there is no %q; choose from %s", name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(systems), func(s system) bool { return !slices.Contains(chosen, s.name) }), nil
}
