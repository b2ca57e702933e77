// Package broker gives tests real Apache Kafka, run from its Maven jars.
//
// Most tests want a topic of their own on a broker that the test binary shares:
//
//	func TestMain(m *testing.M) { broker.Main(m) }
//
//	func TestSomething(t *testing.T) {
//		topic := broker.NewTopic(t, broker.Shared(t), 2)
//		topic.Send(`{"id":1}`, `{"id":2}`)
//		topic.Produce(broker.Record{Partition: 1, Key: []byte("3")}) // a tombstone
//	}
//
// A test that stops the broker, or needs other properties, takes a [Dedicated]
// one. Programs that are not tests use [NewServer] and a [Client].
//
// LOCKSTEP_TEST_KAFKA_BROKERS, a list of addresses with commas between them,
// replaces the shared broker with an existing cluster.
package broker

import (
	"os"
	"sync"
	"testing"
)

var shared *Server

var sharedBrokers = sync.OnceValues(func() (string, error) {
	if existing := os.Getenv("LOCKSTEP_TEST_KAFKA_BROKERS"); existing != "" {
		return existing, nil
	}
	var err error
	if shared, err = NewServer(Options{}); err != nil {
		return "", err
	}
	return shared.Addr, nil
})

// Main runs the tests, then stops the shared broker if one of them started it.
// Call it from TestMain.
func Main(m *testing.M) {
	defer CloseShared()
	m.Run()
}

// CloseShared is the last step of Main, for a TestMain that has more to do.
func CloseShared() {
	if shared != nil {
		shared.Close()
	}
}

// Shared returns the bootstrap servers of the shared broker, starting it first
// if need be.
func Shared(t testing.TB) string {
	t.Helper()
	brokers, err := sharedBrokers()
	must(t, err)
	return brokers
}

// Dedicated returns a broker that lasts as long as the test.
func Dedicated(t testing.TB, opts Options) *Server {
	t.Helper()
	server, err := NewServer(opts)
	must(t, err)
	t.Cleanup(server.Close)
	return server
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
