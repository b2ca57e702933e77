package main

import (
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/lockstep/lockstep/integration/harness/maven"
)

//go:embed peers/*.java
var peerSources embed.FS

// engine is what a peer runs on.
type engine struct {
	artifacts []string
	jvm       []string
}

// peerJVM favours throughput, and starts sooner for not verifying bytecode.
var peerJVM = []string{
	"-Xms4g", "-Xmx4g", "-XX:+UseParallelGC", "-XX:+UseTransparentHugePages",
	"-XX:MetaspaceSize=512m", // or loading classes sets off full collections
	"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote",
}

const jdbcDriver = "org.postgresql:postgresql:42.7.15"

var sparkEngine = &engine{
	artifacts: []string{
		"org.apache.spark:spark-sql_2.13:4.3.0", "org.apache.spark:spark-sql-kafka-0-10_2.13:4.3.0",
		"org.apache.spark:spark-avro_2.13:4.3.0", "org.apache.spark:spark-protobuf_2.13:4.3.0", jdbcDriver,
	},
	jvm: []string{"--add-opens=java.base/java.nio=ALL-UNNAMED", "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED"},
}

var flinkEngine = &engine{
	artifacts: []string{
		"org.apache.flink:flink-streaming-java:2.2.1", "org.apache.flink:flink-clients:2.2.1",
		"org.apache.flink:flink-connector-base:2.2.1", "org.apache.flink:flink-connector-kafka:5.0.0-2.2",
		"org.apache.flink:flink-connector-jdbc-core:4.1.0-2.2", "org.apache.flink:flink-connector-jdbc-postgres:4.1.0-2.2",
		jdbcDriver, "org.slf4j:slf4j-simple:1.7.36",
	},
	jvm: []string{"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"},
}

// compilePeers fetches the engines that the systems need, compiles their jobs
// into dir, and returns each engine's class path.
func compilePeers(dir string, systems []system) (map[*engine]string, error) {
	if err := os.CopyFS(dir, peerSources); err != nil {
		return nil, err
	}
	dir = filepath.Join(dir, "peers")
	sources := map[*engine][]string{}
	for _, s := range systems {
		if s.isPeer() {
			sources[s.engine] = append(sources[s.engine], s.class+".java")
		}
	}
	classPaths := map[*engine]string{}
	for e, files := range sources {
		jars, err := maven.ClassPath(e.artifacts...)
		if err != nil {
			return nil, err
		}
		if err := maven.Compile(jars, dir, files...); err != nil {
			return nil, err
		}
		classPaths[e] = dir + string(filepath.ListSeparator) + jars
	}
	return classPaths, nil
}

// peerCommand passes what peers/Settings.java reads.
func (e *entrant) peerCommand() (*exec.Cmd, error) {
	t, db := e.trial, e.db.Config().ConnConfig
	args := slices.Concat(e.system.engine.jvm, peerJVM, []string{"-Djava.io.tmpdir=" + e.dir})
	if e.tuning == forLatency {
		// Records would wait for the optimising compiler, which holds a core for minutes,
		// and for collections that copy the same survivors again.
		args = append(args, "-XX:TieredStopAtLevel=1", "-XX:+AlwaysTenure")
	}
	for name, value := range map[string]any{
		"workload":   t.workload.name,
		"brokers":    t.rig.brokers,
		"topic":      t.topic,
		"partitions": t.partitions,
		"jdbc":       fmt.Sprintf("jdbc:postgresql://%s:%d/%s?user=%s&sslmode=disable", db.Host, db.Port, db.Database, db.User),
		"avro":       avroSchema,
		"lowLatency": e.tuning == forLatency,
	} {
		args = append(args, fmt.Sprintf("-Dbench.%s=%v", name, value))
	}
	return maven.Java(t.rig.classPaths[e.system.engine], append(args, e.system.class)...)
}
