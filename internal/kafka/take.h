// The part of librdkafka's public interface that take.c uses. confluent-kafka-go
// links the library, and keeps its header where no other module can include it.
#include <stddef.h>
#include <stdint.h>

typedef struct {
	int err;
	void *topic;
	int32_t partition;
	void *value;
	size_t value_size;
	void *key;
	size_t key_size;
	int64_t offset;
} message;

typedef struct {
	char *topic;
	int32_t partition;
	int64_t offset;
} place;

enum { FETCH_EVENT = 0x2 };

void *rd_kafka_queue_poll(void *queue, int timeout_ms);
size_t rd_kafka_queue_length(void *queue);
void rd_kafka_queue_yield(void *queue);
int rd_kafka_event_type(const void *event);
void rd_kafka_event_destroy(void *event);
int rd_kafka_event_error(void *event);
int rd_kafka_event_error_is_fatal(void *event);
const char *rd_kafka_event_error_string(void *event);
place *rd_kafka_event_topic_partition(void *event);
void rd_kafka_topic_partition_destroy(place *);
const message *rd_kafka_event_message_next(void *event);
int64_t rd_kafka_message_timestamp(const message *, int *type);
int32_t rd_kafka_message_leader_epoch(const message *);
int rd_kafka_message_headers(const message *, void **headers);
int rd_kafka_header_get_all(const void *headers, size_t i, const char **name, const void **value, size_t *size);
const char *rd_kafka_topic_name(const void *topic);

// An entry is laid out as its namesake in run.go.
typedef struct {
	int64_t offset, millis;
	int32_t epoch, key, value;
	uint32_t start, end;
} entry;

// A head is the event that was taken off the queue, and not yet copied.
typedef struct {
	void *event;
	const message *message; // NULL unless the event is a record.
	void *headers;          // NULL unless it has some.
	size_t size;            // The record's, in a buffer.
} head;

void drop(head *);
void advance(void *queue, int timeout_ms, head *);
int take(void *queue, head *, entry *entries, int most, char *buffer, size_t room, size_t enough);
