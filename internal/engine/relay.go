package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/letterstore"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/deadletter"
)

const (
	relayInterval = time.Second
	// relayTimeout bounds the sending of a round, and leaves time to mark what was sent.
	relayTimeout = choreTimeout / 2
	// relayPause is the wait between rounds, in which another instance may take its turn.
	relayPause = 50 * time.Millisecond
)

// A relayer copies dead letters from their table to errors.topic, at least once.
type relayer struct {
	*service
	// producer is made for the first dead letter.
	producer *kafka.Producer
}

// relay copies dead letters to errors.topic until ctx ends. A run that has
// reached its end has no next one to count on, so it relays the rest.
func (s *service) relay(ctx context.Context) {
	r := &relayer{service: s}
	s.repeat(ctx, relayInterval, "relaying dead letters", func(context.Context) error { return r.drain(ctx) })
	if cause := context.Cause(ctx); errors.Is(cause, errFinished) || errors.Is(cause, ErrHeld) {
		if err := r.drain(context.WithoutCancel(ctx)); err != nil {
			s.log.Error("some dead letters were not relayed; they stay in their table, and the next run relays them", "error", err)
		}
	}
	if r.producer != nil {
		r.producer.Close()
	}
}

// drain relays until nothing waits, a round gets nowhere, or ctx ends.
func (r *relayer) drain(ctx context.Context) error {
	for ctx.Err() == nil {
		// A round that was cut short would be sent again.
		round, cancel := context.WithTimeout(context.WithoutCancel(ctx), choreTimeout)
		waiting, err := letterstore.New(r.Store).Relay(round, func(letters []deadletter.Letter) ([]int64, error) {
			sent, err := r.send(round, letters)
			if len(sent) > 0 {
				err = nil // If it lasts, the next round meets it first.
			}
			return sent, err
		})
		cancel()
		if err != nil || !waiting {
			return err
		}
		time.Sleep(relayPause)
	}
	return nil
}

func (r *relayer) send(ctx context.Context, letters []deadletter.Letter) (sent []int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, relayTimeout)
	defer cancel()
	if err := r.connect(ctx); err != nil {
		return nil, err
	}
	for i, outcome := range r.producer.Send(ctx, list.Map(letters, r.copyOf)...) {
		if errors.Is(outcome, kafka.ErrUnfit) && ctx.Err() == nil {
			outcome = r.sendAlone(ctx, letters[i])
		}
		if outcome == nil {
			sent = append(sent, letters[i].ID)
		} else {
			err = fmt.Errorf("errors.topic %s: %w; check that the topic has a leader, and that the client has Write on it", r.RelayTopic, outcome)
		}
	}
	return sent, err
}

// connect looks for the topic itself, since the producer would wait for it in silence.
func (r *relayer) connect(ctx context.Context) error {
	topic := r.RelayTopic
	topology, err := r.Cluster.Describe(ctx, []string{topic})
	if _, exists := topology.Topics[topic]; err == nil && !exists {
		return fmt.Errorf("errors.topic: %s has no topic %s; create it, and the dead letters follow", r.Kafka, topic)
	}
	if err == nil && r.producer == nil {
		r.producer, err = kafka.NewProducer(r.Kafka, topic, relayTimeout)
	}
	return err
}

// sendAlone tells an unfit letter from its neighbours, and sends a notice in its place.
func (r *relayer) sendAlone(ctx context.Context, letter deadletter.Letter) error {
	err := r.producer.Send(ctx, r.copyOf(letter))[0]
	if !errors.Is(err, kafka.ErrUnfit) {
		return err
	}
	r.warn("relaying a notice in place of a dead letter", fmt.Errorf("dead letter %d: %w", letter.ID, err))
	return r.producer.Send(ctx, &record.Record{
		Key: strconv.AppendInt(nil, letter.ID, 10), Value: []byte{},
		Headers: append(r.origin(letter), relayHeader("omitted", err.Error())),
	})[0]
}

func (r *relayer) copyOf(letter deadletter.Letter) *record.Record {
	rec := letter.Record()
	rec.Headers = slices.Concat(rec.Headers, r.origin(letter), []record.Header{relayHeader("reason", letter.Reason)})
	return rec
}

func (r *relayer) origin(letter deadletter.Letter) []record.Header {
	headers := []record.Header{
		relayHeader("group", r.Group),
		relayHeader("id", strconv.FormatInt(letter.ID, 10)),
		relayHeader("topic", letter.Topic),
		relayHeader("partition", strconv.Itoa(int(letter.Number))),
		relayHeader("offset", strconv.FormatInt(letter.Offset, 10)),
		relayHeader("code", letter.Code),
	}
	if letter.Redacted {
		headers = append(headers, relayHeader("redacted", "true"))
	}
	// As the copy's own timestamp, an old one would have retention delete it at once.
	if letter.Timestamp != nil {
		headers = append(headers, relayHeader("timestamp", letter.Timestamp.UTC().Format(time.RFC3339Nano)))
	}
	return headers
}

func relayHeader(name, value string) record.Header {
	return record.Header{Key: "lockstep." + name, Value: []byte(value)}
}
