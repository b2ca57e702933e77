package kafka

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// CompactionRefresh is how long a topic's [Compaction] is remembered.
const CompactionRefresh = time.Minute

// A Compaction is what a topic's settings say of its tombstones.
type Compaction struct {
	// Hidden is set if Kafka does not tell, as to a client without DescribeConfigs.
	Hidden  bool
	Enabled bool
	// DeleteRetention is the least time for which a tombstone stays.
	DeleteRetention time.Duration

	askedAt time.Time
}

func (c *Cluster) Compaction(ctx context.Context, topic string) (Compaction, error) {
	c.compactionsMu.Lock()
	defer c.compactionsMu.Unlock()
	found := c.compactions[topic]
	if time.Since(found.askedAt) < CompactionRefresh {
		return found, nil
	}
	found, err := c.describeCompaction(ctx, topic)
	if err == nil {
		found.askedAt = time.Now()
		c.compactions[topic] = found
	}
	return found, err
}

func (c *Cluster) describeCompaction(ctx context.Context, topic string) (Compaction, error) {
	results, err := request(ctx, c, func(ctx context.Context) ([]kafka.ConfigResourceResult, error) {
		return c.admin.DescribeConfigs(ctx, []kafka.ConfigResource{{Type: kafka.ResourceTopic, Name: topic}})
	})
	if err == nil && results[0].Error.Code() != kafka.ErrNoError {
		err = results[0].Error
	}
	if err != nil {
		cause, _ := errors.AsType[kafka.Error](err)
		switch cause.Code() {
		case kafka.ErrTopicAuthorizationFailed, kafka.ErrClusterAuthorizationFailed, kafka.ErrPolicyViolation,
			kafka.ErrUnsupportedFeature, kafka.ErrUnsupportedVersion, kafka.ErrInvalidRequest:
			return Compaction{Hidden: true}, nil
		}
		return Compaction{}, c.failed(err)
	}
	return compactionOf(results[0].Config), nil
}

func compactionOf(settings map[string]kafka.ConfigEntryResult) Compaction {
	if !strings.Contains(settings["cleanup.policy"].Value, "compact") {
		return Compaction{}
	}
	millis, err := strconv.ParseUint(settings["delete.retention.ms"].Value, 10, 63)
	if err != nil {
		return Compaction{Hidden: true}
	}
	const longest = math.MaxInt64 / uint64(time.Millisecond)
	return Compaction{Enabled: true, DeleteRetention: time.Duration(min(millis, longest)) * time.Millisecond}
}

// GapEnd returns the offset after those that reading at a position skips at once, or else the position's own.
func (c *Cluster) GapEnd(ctx context.Context, at offsets.Position) (int64, error) {
	run, err := c.firstRun(ctx, at)
	if err != nil {
		return 0, record.Retry(err) // The next check of the position sorts out the cause.
	}
	if from, end, found := run.FirstGap(); found && from == at.Offset {
		return end, nil
	}
	return at.Offset, nil
}
