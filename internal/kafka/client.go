package kafka

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/record"
)

const (
	// A call may take stuckSteps times stuckStep. That is well past any time-out that we give one.
	stuckSteps, stuckStep = 5, 3 * time.Second
	// pulseInterval is how often a client that is polled must show that it lives.
	pulseInterval = 5 * time.Second
	// closeTimeout bounds Close, which never returns after a fatal error, and is slow without a broker.
	closeTimeout = 3 * time.Second
)

var errStuck = kafka.NewError(kafka.ErrFatal, "the Kafka client has deadlocked", true)

// A client is a consumer that can be left behind. librdkafka can deadlock when
// a broker fails during the check of a leader epoch
// (https://github.com/confluentinc/librdkafka/issues/5476). From then on its
// calls block whatever their time-out, or it silently fetches nothing.
type client struct {
	consumer *kafka.Consumer
	// queue has its events, and its poll can be woken.
	queue  *queue
	signIn *signIn
	// calls counts those under way, which must end before the consumer is freed.
	calls sync.WaitGroup
	stuck atomic.Bool
	// pulseAt belongs to whoever polls.
	pulseAt time.Time
}

// ask runs call in a goroutine of its own, and gives up on the client if that
// does not return. Since it may yet, it must change nothing of the caller's.
func ask[T any](c *client, call func() (T, error)) (result T, err error) {
	type answer struct {
		result T
		err    error
	}
	answered := make(chan answer, 1)
	if !c.stuck.Load() {
		c.calls.Go(func() {
			result, err := call()
			answered <- answer{result, err}
		})
	}
	// Step by step, so that a time in which the whole process was frozen counts as one.
	for waited := 0; waited < stuckSteps && !c.stuck.Load(); waited++ {
		select {
		case a := <-answered:
			return a.result, a.err
		case <-time.After(stuckStep):
		}
	}
	c.stuck.Store(true)
	return result, record.Retry(errStuck)
}

// do is ask for a call without a result.
func (c *client) do(call func() error) error {
	_, err := ask(c, func() (struct{}, error) { return struct{}{}, call() })
	return err
}

// pulse asks something that only the client's main thread can answer.
func (c *client) pulse() error {
	_, err := ask(c, func() (string, error) { return c.consumer.GetRebalanceProtocol(), nil })
	return err
}

// wake ends the wait of the poll that is under way, or else of the next.
func (c *client) wake() { c.calls.Go(c.queue.wake) }

// untilPulse is the longest that a poll waits. Each wait in C keeps Go's runtime awake for 10 ms, so all clients end theirs together.
func untilPulse() time.Duration {
	return time.Until(time.Now().Truncate(pulseInterval).Add(pulseInterval + time.Millisecond))
}

// poll returns what take gets from the consumer, and now and then sees that it lives.
func poll[T any](c *client, take func() T) (T, error) {
	if due := time.Now().Truncate(pulseInterval); !due.Equal(c.pulseAt) {
		_, c.pulseAt = c.pulse(), due // If it fails, so does the next call.
	}
	return ask(c, func() (T, error) { return take(), nil })
}

// metadata asks about a topic or, if that is nil, about those in use or all.
func (c *client) metadata(topic *string, all bool, timeout time.Duration) (*kafka.Metadata, error) {
	return ask(c, func() (*kafka.Metadata, error) {
		return c.consumer.GetMetadata(topic, all, int(timeout.Milliseconds()))
	})
}

// close frees the client. One that is stuck for good keeps its threads and its memory.
func (c *client) close() {
	closed := make(chan struct{})
	go func() {
		c.signIn.stop()
		c.calls.Wait()
		_ = c.consumer.Close() // It fails only if already closed.
		close(closed)
	}()
	if c.stuck.Load() {
		return
	}
	select {
	case <-closed:
	case <-time.After(closeTimeout):
	}
}
