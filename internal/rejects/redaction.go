package rejects

import (
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// A Redaction is what a dead letter keeps of a record that may hold secrets.
type Redaction struct {
	// Key, Value and Headers are the record's without the secrets, for people to read.
	Key, Value []byte
	Headers    []record.Header
	// Kept is what a retry applies once Kafka lacks the record. It is never nil.
	Kept []byte
	// NeedsKafka is set if that will not be enough.
	NeedsKafka bool
}

// RedactedReason words the rejection of the record at an offset, and quotes nothing of it.
func RedactedReason(reject *record.Reject, partition offsets.Partition, offset int64) string {
	return fmt.Sprintf("%s; `lockstep preview --topic %s --partition %d --offset %d` shows why, which errors.store does not keep",
		strings.TrimPrefix(reject.Place+": "+reject.Code, ": "), partition.Topic, partition.Number, offset)
}
