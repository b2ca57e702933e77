package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/maven"
	"github.com/lockstep/lockstep/integration/harness/relay"
)

// Version is the release of Apache Kafka that runs by default.
const Version = "4.4.0"

// Release returns the one that runs: LOCKSTEP_TEST_KAFKA_VERSION, else Version.
func Release() string { return cmp.Or(os.Getenv("LOCKSTEP_TEST_KAFKA_VERSION"), Version) }

// quickJVM trades peak speed for a quick start and a small footprint.
var quickJVM = []string{"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"}

// Options adjust a Server.
type Options struct {
	// Properties are added to server.properties, or replace the harness's own.
	Properties map[string]string
	// Listeners adds listeners: a security protocol, such as SASL_SSL, by
	// listener name. See [Server.Listener].
	Listeners map[string]string
	// JVM replaces the JVM's options, which by default favour a quick start.
	JVM []string
	// Classes are plug-ins: Java source, by the name of its class. They need a JDK.
	Classes map[string]string
	// Relayed gives each node a [Server.Relay].
	Relayed bool
}

// Server is a node of Apache Kafka, both broker and controller, in a temporary
// folder. Its methods are not for concurrent use.
type Server struct {
	// Addr is the address of the plaintext listener.
	Addr string
	// LogDir holds a folder for each partition.
	LogDir string
	// Relay leads to a listener that advertises it, so a client that begins at one node's relay uses only relays.
	Relay *relay.Relay

	id        int
	listeners map[string]string // address by name
	jvm       []string
	dir       *daemon.Dir
	process   *daemon.Process
}

// NewServer starts a cluster of one node. The caller must Close it.
func NewServer(opts Options) (*Server, error) {
	nodes, err := NewCluster(1, opts)
	if err != nil {
		return nil, err
	}
	return nodes[0], nil
}

// NewCluster starts a cluster whose topics have a replica on each of its
// nodes. The caller must Close every node.
func NewCluster(size int, opts Options) (_ []*Server, err error) {
	var nodes []*Server
	defer func() {
		if err != nil {
			for _, node := range nodes {
				node.Close()
			}
		}
	}()
	for id := range size {
		node, err := allocate(id, opts)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	// The first character is a letter, lest the id be taken for a flag.
	clusterID := base64.RawURLEncoding.EncodeToString([]byte(rand.Text()[:16]))
	var starts errgroup.Group // side by side, since none is ready without a quorum
	for _, node := range nodes {
		starts.Go(func() error {
			if err := node.compile(opts.Classes); err != nil {
				return err
			}
			if err := node.format(clusterID, node.properties(nodes, opts)); err != nil {
				return err
			}
			return node.Start()
		})
	}
	if err := starts.Wait(); err != nil {
		return nil, err
	}
	return nodes, nil
}

func allocate(id int, opts Options) (*Server, error) {
	s := &Server{id: id, listeners: map[string]string{}, jvm: opts.JVM}
	if s.jvm == nil {
		s.jvm = quickJVM
	}
	for name := range opts.protocols() {
		port, err := daemon.FreePort()
		if err != nil {
			return nil, err
		}
		s.listeners[name] = daemon.Addr(port)
	}
	dir, err := daemon.TempDir("kafka")
	if err != nil {
		return nil, err
	}
	s.dir, s.Addr, s.LogDir = dir, s.Listener("PLAINTEXT"), filepath.Join(dir.Path, "data")
	if opts.Relayed {
		if s.Relay, err = relay.Listen(s.Listener("RELAYED"), nil); err != nil {
			dir.Remove()
			return nil, err
		}
	}
	return s, nil
}

func (o Options) protocols() map[string]string {
	protocols := map[string]string{"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT"}
	if o.Relayed {
		protocols["RELAYED"] = "PLAINTEXT"
	}
	maps.Copy(protocols, o.Listeners)
	return protocols
}

func (s *Server) properties(cluster []*Server, opts Options) map[string]string {
	var voters, listeners, protocols []string
	for _, node := range cluster {
		voters = append(voters, fmt.Sprintf("%d@%s", node.id, node.Listener("CONTROLLER")))
	}
	for name, protocol := range opts.protocols() {
		listeners = append(listeners, name+"://"+s.Listener(name))
		protocols = append(protocols, name+":"+protocol)
	}
	replicas, majority := strconv.Itoa(len(cluster)), strconv.Itoa(len(cluster)/2+1)
	properties := map[string]string{
		"process.roles":                  "broker,controller",
		"node.id":                        strconv.Itoa(s.id),
		"controller.quorum.voters":       strings.Join(voters, ","),
		"controller.listener.names":      "CONTROLLER",
		"listeners":                      strings.Join(listeners, ","),
		"listener.security.protocol.map": strings.Join(protocols, ","),
		"log.dirs":                       s.LogDir,

		"default.replication.factor":               replicas,
		"offsets.topic.replication.factor":         replicas,
		"transaction.state.log.replication.factor": replicas,
		"min.insync.replicas":                      majority,
		"transaction.state.log.min.isr":            majority,
		"offsets.topic.num.partitions":             "1",
		"transaction.state.log.num.partitions":     "1",

		"auto.create.topics.enable":        "false",
		"group.initial.rebalance.delay.ms": "0",
		"broker.heartbeat.interval.ms":     "200",
		"log.cleaner.dedupe.buffer.size":   strconv.Itoa(8 << 20),
		"log.cleaner.backoff.ms":           "200",
		"message.max.bytes":                strconv.Itoa(MaxRecordBytes),
		// Tests choose their records' timestamps freely.
		"log.retention.ms":                   "-1",
		"log.message.timestamp.after.max.ms": strconv.Itoa(math.MaxInt64),
	}
	if opts.Relayed {
		properties["advertised.listeners"] = strings.Replace(properties["listeners"], s.Listener("RELAYED"), s.Relay.Addr, 1)
	}
	maps.Copy(properties, opts.Properties)
	return properties
}

func (s *Server) classesDir() string { return filepath.Join(s.dir.Path, "classes") }

func (s *Server) compile(classes map[string]string) error {
	for name, source := range classes {
		jars, err := classPath()
		file := filepath.Join(s.classesDir(), name+".java")
		if err := errors.Join(err, os.MkdirAll(s.classesDir(), 0o700), os.WriteFile(file, []byte(source), 0o600)); err != nil {
			return err
		}
		if err := maven.Compile(jars, s.classesDir(), file); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) format(clusterID string, properties map[string]string) error {
	var text []byte
	for name, value := range properties {
		text = fmt.Appendf(text, "%s=%s\n", name, value)
	}
	if err := os.WriteFile(s.propertiesFile(), text, 0o600); err != nil {
		return err
	}
	cmd, err := Tool("kafka.tools.StorageTool", "format", "-t", clusterID, "-c", s.propertiesFile())
	if err != nil {
		return err
	}
	return daemon.Run(cmd)
}

func (s *Server) propertiesFile() string { return filepath.Join(s.dir.Path, "server.properties") }

// Listener returns the address of one of [Options.Listeners].
func (s *Server) Listener(name string) string { return s.listeners[name] }

// Start starts a stopped or killed node again, on the same ports, and waits
// until it serves.
func (s *Server) Start() error {
	const started = "Kafka Server started"
	cmd, err := java(s.jvm, []string{s.classesDir()}, "kafka.Kafka", s.propertiesFile())
	if err != nil {
		return err
	}
	log := filepath.Join(s.dir.Path, "log")
	if err := os.RemoveAll(log); err != nil {
		return err
	}
	if s.process, err = daemon.Start(cmd, log, syscall.SIGKILL); err != nil {
		return err
	}
	return s.process.AwaitReady(func(context.Context) error {
		if !strings.Contains(s.process.Log(), started) {
			return errors.New("it has not logged " + strconv.Quote(started))
		}
		return nil
	})
}

// Stop shuts the node down cleanly.
func (s *Server) Stop() { s.process.Shutdown(syscall.SIGTERM) }

// Kill ends the node with SIGKILL.
func (s *Server) Kill() { s.process.Kill() }

// Log returns what the node has logged since its last start.
func (s *Server) Log() string { return s.process.Log() }

// Close ends the node and removes its files.
func (s *Server) Close() {
	if s.process != nil {
		s.Kill()
	}
	if s.Relay != nil {
		s.Relay.Close()
	}
	s.dir.Remove()
}

// Tool prepares one of Kafka's command-line tools, given by its class, such as
// org.apache.kafka.tools.consumer.group.ConsumerGroupCommand.
func Tool(class string, args ...string) (*exec.Cmd, error) {
	return java(append([]string{"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"}, quickJVM...), nil, class, args...)
}

func classPath() (string, error) {
	return maven.ClassPath(
		"org.apache.kafka:kafka_2.13:"+Release(),
		"org.apache.kafka:kafka-tools:"+Release(),
		"org.slf4j:slf4j-simple:1.7.36",
	)
}

func java(jvm, plugIns []string, class string, args ...string) (*exec.Cmd, error) {
	jars, err := classPath()
	if err != nil {
		return nil, err
	}
	return maven.Java(strings.Join(append(plugIns, jars), string(filepath.ListSeparator)), slices.Concat(jvm, []string{class}, args)...)
}
