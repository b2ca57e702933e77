package record

// A Redaction is what a dead letter keeps of a record that may hold secrets.
type Redaction struct {
	// Key, Value and Headers are the record's without the secrets, for people to read.
	Key, Value []byte
	Headers    []Header
	// Kept is what a retry applies once Kafka lacks the record. It is never nil.
	Kept []byte
	// NeedsKafka is set if that will not be enough.
	NeedsKafka bool
}
