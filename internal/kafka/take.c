#include <string.h>

#include "take.h"

// put copies bytes to buffer + at, unless there is no buffer, and returns where they end.
static size_t put(char *buffer, size_t at, const void *bytes, size_t size) {
	if (buffer && bytes) memcpy(buffer + at, bytes, size);
	return at + size;
}

// lay_out writes a record's key, value and headers, or with no buffer only measures them.
static size_t lay_out(const head *h, char *buffer, size_t at) {
	const message *m = h->message;
	at = put(buffer, put(buffer, at, m->key, m->key_size), m->value, m->value_size);
	const char *name;
	const void *value;
	for (size_t i = 0, size; h->headers && !rd_kafka_header_get_all(h->headers, i, &name, &value, &size); i++) {
		int32_t sizes[] = {strlen(name), value ? (int32_t)size : -1};
		at = put(buffer, put(buffer, put(buffer, at, sizes, sizeof sizes), name, sizes[0]), value, value ? size : 0);
	}
	return at;
}

// drop frees the head.
void drop(head *h) {
	if (h->event) rd_kafka_event_destroy(h->event);
	*h = (head){0};
}

// advance makes the next event the head, if one comes in time.
void advance(void *queue, int timeout_ms, head *h) {
	drop(h);
	h->event = rd_kafka_queue_poll(queue, timeout_ms);
	if (rd_kafka_event_type(h->event) != FETCH_EVENT || rd_kafka_event_error(h->event)) return;
	h->message = rd_kafka_event_message_next(h->event);
	rd_kafka_message_headers(h->message, &h->headers); // It fails if there are none.
	h->size = lay_out(h, NULL, 0);
}

// take copies the head, and the records of its partition that follow while they fit, and returns
// how many. Once it has the most records, or enough bytes, it leaves no head.
int take(void *queue, head *h, entry *entries, int most, char *buffer, size_t room, size_t enough) {
	const message first = *h->message, *m;
	size_t at = 0;
	int n = 0;
	while ((m = h->message) && m->topic == first.topic && m->partition == first.partition && h->size <= room - at) {
		entries[n++] = (entry){
			m->offset, rd_kafka_message_timestamp(m, NULL), rd_kafka_message_leader_epoch(m),
			m->key ? (int32_t)m->key_size : -1, m->value ? (int32_t)m->value_size : -1, at, at + h->size,
		};
		at = lay_out(h, buffer, at);
		if (n == most || at >= enough) drop(h);
		else advance(queue, 0, h);
	}
	return n;
}
