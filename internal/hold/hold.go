// Package hold words the failures that are the operator's, and keep a partition where it stands.
package hold

import (
	"fmt"

	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// Reason is the fixed word for the cause of a hold.
type Reason string

// The reasons that show when a record is tried.
const (
	// Database is a refusal that is no record's fault: a grant, a full disk, a missing partition.
	Database Reason = "database"
	// Setup is a table, a setting or a transform that does not fit the records.
	Setup Reason = "setup"
	// BadRecord is a bad record under on_bad_record: hold.
	BadRecord Reason = "bad_record"
	// MaxBad is more bad records than max_bad allows.
	MaxBad Reason = "max_bad"
	// Hook is an error or a panic in the hook.
	Hook Reason = "hook"
	// ForeignKeyWait is a record whose parent row may yet come.
	ForeignKeyWait Reason = "foreign_key_wait"
	// IncompleteTransaction is a source transaction that Kafka does not have whole.
	IncompleteTransaction Reason = "incomplete_transaction"
	// OrderWait is a record that must not pass the earlier ones of other partitions.
	OrderWait Reason = "order_wait"
	// BehindHold is a record that waits for a partition which is held.
	BehindHold Reason = "behind_hold"
	// TableLocked is a target that someone else's transaction locks.
	TableLocked Reason = "table_locked"
)

// The reasons that show when a partition is claimed.
const (
	// DataLoss is a position that Kafka's log no longer has.
	DataLoss Reason = "data_loss"
	// OtherCluster is a position in another Kafka cluster.
	OtherCluster Reason = "other_cluster"
	// Unreadable is a batch of records that is corrupt in Kafka.
	Unreadable Reason = "unreadable"
	// Locked is a row of kafka_offsets that someone else's transaction locks.
	Locked Reason = "locked"
	// MissingOffset is a row of kafka_offsets that has gone, as during a restore.
	MissingOffset Reason = "missing_offset"
	// Superseded is an instance that stands by for a newer one with other tables, which has died.
	Superseded Reason = "superseded"
)

var Reasons = []Reason{
	Database, Setup, BadRecord, MaxBad, Hook, ForeignKeyWait, OrderWait, BehindHold, IncompleteTransaction, TableLocked,
	DataLoss, OtherCluster, Unreadable, Locked, MissingOffset, Superseded,
}

// AtRecord reports whether the cause shows only when a record is tried.
func (r Reason) AtRecord() bool {
	return r != DataLoss && r != OtherCluster && r != Unreadable && r != Locked && r != MissingOffset && r != Superseded
}

// IsWait reports whether the hold is expected to end with no one's help.
func (r Reason) IsWait() bool { return r == ForeignKeyWait || r == OrderWait || r == TableLocked }

// An Error is the cause of a hold. Its text names the remedy, and quotes no record.
type Error struct {
	Reason Reason
	Err    error
}

func Errorf(reason Reason, format string, args ...any) *Error {
	return &Error{reason, fmt.Errorf(format, args...)}
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// At returns the hold as that of one record, which the operator may give up.
func (e *Error) At(partition offsets.Partition, offset int64) *Error {
	return Errorf(e.Reason, "record %d: %w. Or make it a dead letter with %s", offset, e.Err, RejectCommand(partition, offset))
}

// Reject returns the dead letter's reason for a record that the operator has given up.
func (e *Error) Reject() *record.Reject {
	detail := fmt.Sprintf("it held its partition for %s: %v", e.Reason, e.Err)
	return &record.Reject{Code: "resolved", Detail: detail, Place: detail}
}

// RejectCommand returns the command that lets a partition's failing records up to offset become dead letters.
func RejectCommand(partition offsets.Partition, offset int64) string {
	return fmt.Sprintf("`lockstep resolve --topic %s --partition %d --reject-through %d --execute`", partition.Topic, partition.Number, offset)
}

// PreviewCommand returns the command that shows why a record is rejected.
func PreviewCommand(topic string, partition int32, offset int64) string {
	return fmt.Sprintf("`lockstep preview --topic %s --partition %d --offset %d`", topic, partition, offset)
}
