// Package offsets describes what kafka_offsets holds: each partition's
// position and its owner. The methods of etl.Pipeline read and move them.
package offsets

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
)

// A Partition names one partition of a topic.
type Partition struct {
	Topic  string `json:"topic" db:"topic"`
	Number int32  `json:"partition" db:"partition"`
}

func (p Partition) String() string { return fmt.Sprintf("%s/%d", p.Topic, p.Number) }

// Compare orders partitions as their rows are locked.
func (p Partition) Compare(q Partition) int {
	return cmp.Or(strings.Compare(p.Topic, q.Topic), cmp.Compare(p.Number, q.Number))
}

// TopicPartition returns p. Every type that embeds a Partition has it, for generic code to call.
func (p Partition) TopicPartition() Partition { return p }

// NoEpoch is the leader epoch of a position that has none.
const NoEpoch = -1

// A Position is a place in one particular log.
type Position struct {
	Partition
	// Offset is the next one to read.
	Offset int64 `json:"offset" db:"offset"`
	// LeaderEpoch is that of the record before Offset, or NoEpoch.
	LeaderEpoch int32  `json:"leader_epoch" db:"leader_epoch"`
	ClusterID   string `json:"cluster_id" db:"cluster_id"`
	TopicID     string `json:"topic_id" db:"topic_id"`
}

// Counts are records by their fate.
type Counts struct {
	Applied  int64 `json:"applied" db:"applied"`
	Skipped  int64 `json:"skipped" db:"skipped"`
	Rejected int64 `json:"rejected" db:"rejected"`
}

// Plus returns the sum of two counts.
func (c Counts) Plus(d Counts) Counts {
	return Counts{c.Applied + d.Applied, c.Skipped + d.Skipped, c.Rejected + d.Rejected}
}

// Total returns the number of records.
func (c Counts) Total() int64 { return c.Applied + c.Skipped + c.Rejected }

// A State is one row of kafka_offsets.
type State struct {
	Position
	Counts
	// Owner is the token in the row, or "". Instance names it if its lease is current.
	Owner    Owner  `json:"-" db:"owner"`
	Instance string `json:"owner" db:"instance"`
	// RecordTime is the Kafka timestamp of the last record.
	RecordTime *time.Time `json:"record_time" db:"record_time"`
	UpdatedAt  time.Time  `json:"updated_at" db:"updated_at"`
	// HoldReason is "" unless the partition was held when last tried.
	HoldReason string     `json:"hold_reason,omitempty" db:"hold_reason"`
	HoldDetail string     `json:"hold_detail,omitempty" db:"hold_detail"`
	HeldSince  *time.Time `json:"held_since,omitempty" db:"held_since"`
	// Paused is set from `lockstep pause` until `lockstep resume`.
	Paused bool `json:"paused,omitempty" db:"paused"`
	// RejectThrough lets failing records up to this offset become dead letters; or -1.
	RejectThrough int64 `json:"-" db:"reject_through"`
	// AcceptLoss lets the owner step over lost data, once.
	AcceptLoss bool `json:"-" db:"accept_loss"`
}

// An Owner is the random token of one run of one instance.
type Owner string

// ErrOtherPipeline matches the error for a group that belongs to another pipeline.
var ErrOtherPipeline = errors.New("the group belongs to another pipeline")
