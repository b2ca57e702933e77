package kafka_test

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/offsets"
)

func TestMain(m *testing.M) { broker.Main(m) }

type member struct{ assigned atomic.Bool }

func (m *member) Assigned([]offsets.Partition)      { m.assigned.Store(true) }
func (m *member) Revoked([]offsets.Partition, bool) {}

// starved runs f on a thread of the lowest priority, while others fill every core.
func starved(f func() error) error {
	spinners := 2 * runtime.NumCPU()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2 * spinners))
	result := make(chan error, 1)
	var done atomic.Bool
	defer done.Store(true)
	for range spinners {
		go func() {
			for !done.Load() {
				continue
			}
		}()
	}
	go func() {
		runtime.LockOSThread() // The thread ends with the goroutine.
		result <- errors.Join(syscall.Setpriority(syscall.PRIO_PROCESS, syscall.Gettid(), 19), f())
	}()
	return <-result
}

// The coordinator can answer before a starved thread is back from subscribing.
func TestASlowJoinHearsOfItsFirstAssignment(t *testing.T) {
	brokers := broker.Shared(t)
	topics := []string{broker.NewTopic(t, brokers, 1).Name}
	for range 20 {
		config := source.Config{Brokers: []string{brokers}, Topics: topics, Assignment: source.Group}
		if err := config.Resolve(broker.UniqueName("group")); err != nil {
			t.Fatal(err)
		}
		cluster, err := kafka.Connect(&config)
		if err != nil {
			t.Fatal(err)
		}
		var m member
		if _, err := cluster.Describe(t.Context(), topics); err != nil {
			t.Fatal(err)
		}
		if err := starved(func() error { return cluster.Join(topics, &m) }); err != nil {
			t.Fatal(err)
		}
		harness.Await(t, func() error {
			if !m.assigned.Load() {
				return errors.New("the member has heard of no assignment")
			}
			return nil
		})
		cluster.Close()
	}
}

// A poll of an idle client lasts seconds, so waiting out each would take minutes.
func TestLeavingWaitsForNoPoll(t *testing.T) {
	config := source.Config{Brokers: []string{broker.Shared(t)}, Topics: []string{"unread"}, Assignment: source.Group}
	expectNoError(t, config.Resolve(broker.UniqueName("group")))
	cluster, err := kafka.Connect(&config)
	expectNoError(t, err)
	defer cluster.Close()
	left := 0
	harness.Await(t, func() error {
		expectNoError(t, cluster.Leave())
		left++
		if left < 30 {
			return fmt.Errorf("it has left only %d times", left)
		}
		return nil
	})
}
