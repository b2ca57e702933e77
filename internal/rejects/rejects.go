// Package rejects words the reasons for rejecting a record, and describes what is kept of one.
package rejects

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// RejectUnavailable returns a [record.Reject] for a record that needs what is [record.Unavailable].
func RejectUnavailable(code, what string) error {
	return record.Rejectf(code,
		"%s is unavailable, as Debezium does not send a large value that is unchanged; set REPLICA IDENTITY FULL on the source table", what)
}

// Excerpt quotes the start of text, which may be long, for a [record.Reject]'s detail.
// Quoting escapes U+0000 and invalid UTF-8.
func Excerpt(text string) string {
	const most = 60
	for i := range text {
		if i >= most {
			return strconv.Quote(text[:i]) + "..."
		}
	}
	return strconv.Quote(text)
}

// Within puts a place, such as a column's name, before the detail of a
// [record.Reject]. The place must not quote the record. Any other error stays as it is.
func Within(place string, err error) error {
	if reject, ok := errors.AsType[*record.Reject](err); ok {
		return &record.Reject{Code: reject.Code, Detail: place + ": " + reject.Detail, Place: strings.TrimSuffix(place+": "+reject.Place, ": ")}
	}
	return err
}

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
	return fmt.Sprintf("%s; %s shows why, which errors.store does not keep",
		strings.TrimPrefix(reject.Place+": "+reject.Code, ": "), hold.PreviewCommand(partition.Topic, partition.Number, offset))
}
