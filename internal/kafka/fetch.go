package kafka

// #include "take.h"
import "C"

import (
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/offsets"
)

// Go's entry must be C's.
var _ = [1]struct{}{}[unsafe.Sizeof(entry{})-C.sizeof_entry]

const (
	// fetchBytes and fetchRecords end a fetch, which should fit into the processor's cache.
	fetchBytes   = 256 << 10
	fetchRecords = 2048
	// farBehind is how many unread offsets make a backlog. Transaction markers make a few.
	farBehind = 1000
)

// Fetched is what a reader had at hand.
type Fetched struct {
	Runs []Run
	// Backlog says that more records are to be had at once.
	Backlog bool
	// Trouble is a failure that the client gets over by itself.
	Trouble error
	// Fault is a failure after which some partition has stopped, or would pass over
	// records. The client does not say which, so nothing after Runs can be trusted.
	Fault *Fault
	// queued is how many events the client still held.
	queued int
}

// A queue takes records from a consumer in runs. Poll would cost four calls into C
// and eight allocations for each. librdkafka's own call for batches is no use: it drops the client's errors.
type queue struct {
	consumer *kafka.Consumer
	handle   unsafe.Pointer
}

// A scratch is where C writes a run, which then gets memory of just its size. Idle readers keep none.
type scratch struct {
	entries [fetchRecords]entry
	data    [fetchBytes + fetchBytes/8]byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func queueOf(consumer *kafka.Consumer) (*queue, error) {
	field := reflect.ValueOf(consumer).Elem().FieldByName("handle")
	if field.Kind() == reflect.Struct {
		field = field.FieldByName("rkq")
	}
	if field.Kind() != reflect.Pointer || field.IsNil() {
		return nil, errors.New("this confluent-kafka-go keeps no queue in Consumer.handle.rkq; build with the version that Lockstep's go.mod names")
	}
	return &queue{consumer: consumer, handle: field.UnsafePointer()}, nil
}

func (q *queue) wake() { C.rd_kafka_queue_yield(q.handle) }

// length returns how many events the client holds.
func (q *queue) length() int { return int(C.rd_kafka_queue_length(q.handle)) }

// fetch leaves no event in hand, where a later Stop could not drop it.
func (q *queue) fetch(wait time.Duration) (f Fetched) {
	var head C.head
	bytesLeft, recordsLeft := fetchBytes, fetchRecords
	for C.advance(q.handle, C.int(wait.Milliseconds()), &head); head.event != nil; {
		if head.message != nil {
			run := q.take(&head, recordsLeft, bytesLeft)
			f.Runs, bytesLeft, recordsLeft = append(f.Runs, run), bytesLeft-len(run.data), recordsLeft-run.Len()
		} else if q.note(&f, head.event); f.Fault == nil {
			C.advance(q.handle, 0, &head)
		} else {
			C.drop(&head)
		}
	}
	last := len(f.Runs) - 1
	f.Backlog = bytesLeft <= 0 || recordsLeft == 0 || last >= 0 && q.behind(f.Runs[last].Partition, f.Runs[last].End) > farBehind
	f.queued = q.length()
	return f
}

func (q *queue) take(head *C.head, most, enough int) Run {
	run := Run{
		Partition: offsets.Partition{Topic: C.GoString(C.rd_kafka_topic_name(head.message.topic)), Number: int32(head.message.partition)},
	}
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	outsize := int(head.size) > len(s.data)
	if run.data = s.data[:]; outsize {
		run.data = make([]byte, head.size)
	}
	n := C.take(q.handle, head, (*C.entry)(unsafe.Pointer(&s.entries[0])), C.int(most),
		(*C.char)(unsafe.Pointer(&run.data[0])), C.size_t(len(run.data)), C.size_t(enough))
	last := s.entries[n-1]
	run.entries, run.End, run.EndEpoch = slices.Clone(s.entries[:n]), last.offset+1, last.epoch
	if !outsize {
		run.data = slices.Clone(s.data[:last.end])
	}
	return run
}

// behind returns how far an offset is from the partition's end, as the last fetch gave that.
func (q *queue) behind(partition offsets.Partition, offset int64) int {
	_, high, _ := q.consumer.GetWatermarkOffsets(partition.Topic, partition.Number) // It is not positive if unknown.
	return int(max(0, high-offset))
}

// A batch that cannot be read is skipped, and since gaps are normal nothing else would show it.
var faults = []kafka.ErrorCode{
	kafka.ErrAutoOffsetReset, kafka.ErrTopicAuthorizationFailed, kafka.ErrBadMsg, kafka.ErrNotImplemented, kafka.ErrBadCompression,
}

// note adds an event that is no record.
func (q *queue) note(f *Fetched, event unsafe.Pointer) {
	switch code := kafka.ErrorCode(C.rd_kafka_event_error(event)); code {
	case kafka.ErrNoError:
	case kafka.ErrPartitionEOF:
		if at := C.rd_kafka_event_topic_partition(event); at != nil {
			partition := offsets.Partition{Topic: C.GoString(at.topic), Number: int32(at.partition)}
			f.Runs = append(f.Runs, Run{Partition: partition, End: int64(at.offset), EndEpoch: q.epochAt(partition, int64(at.offset)), AtEnd: true})
			C.rd_kafka_topic_partition_destroy(at)
		}
	default:
		err := kafka.NewError(code, C.GoString(C.rd_kafka_event_error_string(event)), C.rd_kafka_event_error_is_fatal(event) != 0)
		if err.IsFatal() || slices.Contains(faults, code) {
			f.Fault = &Fault{err}
		} else {
			f.Trouble = err
		}
	}
}

// epochAt returns the leader epoch that goes with the end of a partition. An older record's would look like a truncated log.
func (q *queue) epochAt(partition offsets.Partition, offset int64) int32 {
	positions, err := q.consumer.Position([]kafka.TopicPartition{topicPartition(partition, 0)})
	if err != nil || int64(positions[0].Offset) != offset || positions[0].LeaderEpoch == nil {
		return offsets.NoEpoch
	}
	return *positions[0].LeaderEpoch
}
