// Package record holds the words that Lockstep's packages share: a Kafka
// [Record], the [Value] decoded from it, and the errors that assign blame.
package record

import (
	"errors"
	"fmt"
	"time"
)

// A Record is one Kafka record. Nothing may modify its bytes: values borrow
// them, and a dead letter stores them as they came.
type Record struct {
	Topic     string
	Partition int32
	// LeaderEpoch is the epoch of the leader that wrote the record, or -1.
	LeaderEpoch int32
	Offset      int64
	// Timestamp is zero if the record has none.
	Timestamp time.Time
	// Key and Value are nil for a Kafka null, which differs from zero bytes.
	Key, Value []byte
	Headers    []Header
}

// A Header is one record header. Its Key need not be unique, or valid UTF-8.
type Header struct {
	Key   string
	Value []byte
}

// LastHeader returns the value of the last header with the given key.
func LastHeader(headers []Header, key string) (value []byte, found bool) {
	for i := len(headers) - 1; i >= 0; i-- {
		if headers[i].Key == key {
			return headers[i].Value, true
		}
	}
	return nil, false
}

// A Reject blames a failure on the record, which becomes a dead letter.
//
// An error that is neither a Reject nor made by [Retry] is the operator's: the
// partition holds until the cause is gone.
type Reject struct {
	// Code is one of a few fixed words, such as "invalid_json". It is logged, and
	// labels a metric.
	Code string
	// Detail names the place, the cause and the remedy. It may quote the record,
	// so only the dead letter and a preview show it.
	Detail string
	// Place is the part of Detail that quotes nothing, such as a table and a column.
	Place string
}

// Rejectf returns a [Reject] with a formatted detail.
func Rejectf(code, format string, args ...any) error {
	return &Reject{Code: code, Detail: fmt.Sprintf(format, args...)}
}

// Error leaves out the detail, so that logging a Reject shows no data.
func (r *Reject) Error() string { return "record rejected: " + r.Code }

// ErrPassing matches, by [errors.Is], every error made by [Retry].
var ErrPassing = errors.New("passing failure")

// Retry marks err as passing, like a network fault: the record is tried again,
// with back-off and without limit. The text of err is logged.
func Retry(err error) error { return passing{err} }

type passing struct{ error }

func (p passing) Unwrap() error      { return p.error }
func (passing) Is(target error) bool { return target == ErrPassing }
