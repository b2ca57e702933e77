package main

import (
	"context"
	"fmt"
	"iter"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/integration/harness/orders"
)

const (
	transactionSize = 4
	markersSuffix   = ".transaction"
	firstMillis     = 1_767_225_600_000
	// bothTables has a row only if it is in the right one.
	bothTables = `(SELECT * FROM orders WHERE id % 2 = 0 UNION ALL SELECT * FROM returns WHERE id % 2 = 1)`
)

var (
	transactionalTables = [2]string{"orders", "returns"}
	// transactionalTopics has the partitions of each, by the ending of its name.
	transactionalTopics = map[string]int{markersSuffix: 1, ".public.orders": orders.Partitions / 2, ".public.returns": orders.Partitions / 2}
)

// transactionsWorkload is debezium in source transactions of four changes over two tables. Its rate counts only the changes.
func transactionsWorkload(keys int64) workload {
	s := changes{keys: keys + keys%2, deletePercent: 10, transactional: true}
	return workload{
		name: "transactions", transactional: true, record: s.debeziumRecord,
		schema:   orders.Table + `; CREATE TABLE returns (LIKE orders INCLUDING ALL)`,
		config:   "format: {envelope: debezium}\n" + `tables: [{name_from: "topic.split('.')[2]", allow: '\w+'}]`,
		expected: func(count int64) contents { return contents{bothTables: s.expected(count)["orders"]} },
	}
}

// commitOf returns the LSN at which a transaction commits, just after its last change.
func commitOf(transaction int64) int64 { return lsnOf(transactionSize*(transaction+1)) - 56 }

// appendPlaceInTransaction ends the source of change n, and adds its transaction.
func appendPlaceInTransaction(b []byte, n int64) []byte {
	number, place := n/transactionSize, n%transactionSize
	return fmt.Appendf(b, `"db":"shop","schema":"public","table":%q,"txId":%d,"lsn":%d,"ts_ms":%d,"sequence":"[\"%d\",\"%[3]d\"]"},`+
		`"transaction":{"id":"%[2]d:%[3]d","total_order":%[6]d,"data_collection_order":%[7]d}`,
		transactionalTables[n%2], 1000+number, lsnOf(n), firstMillis+number, commitOf(number-1), place+1, place/2+1)
}

// nextTransactions yields the whole transactions that have the next count changes, each between its BEGIN and its END.
func (t *trial) nextTransactions(ctx context.Context, count int64) iter.Seq[*kgo.Record] {
	marker := func(status string, number, lsn int64, counts string) *kgo.Record {
		return &kgo.Record{
			Topic: t.topic + markersSuffix, Key: fmt.Appendf(nil, `{"id":"%d:%d"}`, 1000+number, lsn),
			Value: fmt.Appendf(nil, `{"status":%q,"id":"%d:%d",%s,"ts_ms":%d}`, status, 1000+number, lsn, counts, firstMillis+number),
		}
	}
	const counts = `"event_count":4,"data_collections":[{"data_collection":"public.orders","event_count":2},` +
		`{"data_collection":"public.returns","event_count":2}]`
	return func(yield func(*kgo.Record) bool) {
		for r := range t.next(ctx, (count+transactionSize-1)/transactionSize*transactionSize) {
			n := t.produced - 1
			number, place := n/transactionSize, n%transactionSize
			r.Topic = t.topic + ".public." + transactionalTables[n%2]
			if place == 0 && !yield(marker("BEGIN", number, lsnOf(n), `"event_count":null,"data_collections":null`)) || !yield(r) ||
				place == transactionSize-1 && !yield(marker("END", number, commitOf(number), counts)) {
				return
			}
		}
	}
}
