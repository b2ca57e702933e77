package kafka

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// A Loss says that Kafka no longer has the log that a position was in.
type Loss struct {
	// Cause says what is gone.
	Cause string
	// Remedy, if set, says what to do before going on. Otherwise only restoring the topic helps.
	Remedy string
	// Resume is where reading can go on, unless the partition itself is gone.
	Resume *offsets.Position
}

func (l *Loss) Error() string { return l.Cause }

// ErrOtherCluster matches the error for a position in another cluster's log.
var ErrOtherCluster = errors.New("another Kafka cluster")

// ErrUnreadable matches the error for a batch of records that the client cannot read.
var ErrUnreadable = errors.New("unreadable records")

// CheckIdentity reports whether a position belongs to the partition that the
// cluster has now. A [Loss] from it has no Resume.
func (t Topology) CheckIdentity(at offsets.Position) error {
	switch topic := t.Topics[at.Topic]; {
	case at.ClusterID != "" && at.ClusterID != t.ClusterID:
		return fmt.Errorf("the brokers are %w: the stored offsets are of cluster %s, and these are of %s; "+
			"correct kafka.brokers, or move to this cluster with `lockstep offsets set`", ErrOtherCluster, at.ClusterID, t.ClusterID)
	case !t.Has(at.Partition):
		return &Loss{Cause: fmt.Sprintf("the partition no longer exists, and was read up to offset %d", at.Offset)}
	case at.TopicID != "" && topic.ID != "" && at.TopicID != topic.ID:
		return &Loss{Cause: fmt.Sprintf("the topic was deleted and made again (its id was %s and is %s), "+
			"and whatever the old one had from offset %d on is lost", at.TopicID, topic.ID, at.Offset)}
	}
	return nil
}

// Check reports whether reading can go on at a position without passing over
// anything. Its error is a [Loss], matches [ErrOtherCluster], [ErrUnreadable] or
// [ErrRefused], or is passing. With probe it also tries a fetch, which takes a client of its own.
func (c *Cluster) Check(ctx context.Context, t Topology, bounds Bounds, at offsets.Position, probe bool) error {
	resume := func(offset int64) *offsets.Position { return new(t.Position(at.Partition, offset)) }
	if err := t.CheckIdentity(at); err != nil {
		if loss, ok := errors.AsType[*Loss](err); ok && t.Has(at.Partition) {
			loss.Resume = resume(bounds.Low)
		}
		return err
	}
	if at.Offset < bounds.Low {
		cause := fmt.Sprintf("offsets %d to %d were deleted from Kafka before they were read", at.Offset, bounds.Low-1)
		return &Loss{Cause: cause, Resume: resume(bounds.Low)}
	}
	// A new leader's high watermark can trail for a moment, so only a fetch proves a cut.
	if !probe && at.Offset <= bounds.High {
		return nil
	}
	_, err := c.firstRun(ctx, at)
	fault, _ := errors.AsType[*Fault](err)
	switch {
	case fault == nil:
		return err
	case fault.cause.Code() == kafka.ErrTopicAuthorizationFailed:
		return c.failed(fault.cause)
	case fault.isLasting():
		return fmt.Errorf("Kafka has %w at offset %d: %w; restore the partition from a sound replica, or pass over them with `lockstep offsets set`", ErrUnreadable, at.Offset, fault) //nolint:staticcheck // A name.
	case fault.cause.IsFatal():
		return record.Retry(fault) // It tells nothing of the log.
	case !fault.isTruncation() && at.Offset <= bounds.High:
		return record.Retry(fault) // Retention has just passed the offset; the next bounds will show it.
	}
	diverges := min(at.Offset, bounds.High)
	if match := brokerEnd.FindStringSubmatch(fault.Error()); match != nil {
		diverges, _ = strconv.ParseInt(match[1], 10, 64) // The pattern has only digits.
	}
	return &Loss{
		Cause: fmt.Sprintf("Kafka's log was cut back to offset %d after it had been read up to %d, "+
			"so rows may exist for records that Kafka has lost", diverges, at.Offset),
		Resume: resume(max(diverges, bounds.Low)),
	}
}

// The client gives the offset at which the logs diverge only in its message.
var brokerEnd = regexp.MustCompile(`broker end offset is (\d{1,18})`)
