// Package record holds the words that Lockstep's packages share: a Kafka
// [Record], the [Value] decoded from it, and the errors that assign blame.
package record

import "time"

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
