package main

import (
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/orders"
)

// The schemas that Debezium's PostgreSQL connector gives the table orders, as
// JsonConverter writes them.
const (
	connectKeySchema = `{"type":"struct","fields":[{"type":"int64","optional":false,"field":"id"}],` +
		`"optional":false,"name":"shop.public.orders.Key"}`

	connectValueSchema = `{"type":"struct","fields":[` +
		`{` + connectRow + `,"field":"before"},{` + connectRow + `,"field":"after"},` +
		`{` + connectSource + `,"field":"source"},{` + connectTransaction + `,"field":"transaction"},` +
		`{"type":"string","optional":false,"field":"op"},{"type":"int64","optional":true,"field":"ts_ms"},` +
		`{"type":"int64","optional":true,"field":"ts_us"},{"type":"int64","optional":true,"field":"ts_ns"}` +
		`],"optional":false,"name":"shop.public.orders.Envelope","version":2}`

	connectRow = `"type":"struct","fields":[` +
		`{"type":"int64","optional":false,"field":"id"},{"type":"int64","optional":true,"field":"user_id"},` +
		`{"type":"string","optional":true,"field":"status"},{"type":"string","optional":true,"field":"country"},` +
		`{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","version":1,` +
		`"parameters":{"scale":"2","connect.decimal.precision":"12"},"field":"amount"},` +
		`{"type":"int32","optional":true,"field":"qty"},{"type":"boolean","optional":true,"field":"paid"},` +
		`{"type":"string","optional":true,"name":"io.debezium.time.ZonedTimestamp","version":1,"field":"created_at"},` +
		`{"type":"string","optional":true,"field":"note"}` +
		`],"optional":true,"name":"shop.public.orders.Value"`

	connectSource = `"type":"struct","fields":[` +
		`{"type":"string","optional":false,"field":"version"},{"type":"string","optional":false,"field":"connector"},` +
		`{"type":"string","optional":false,"field":"name"},{"type":"int64","optional":false,"field":"ts_ms"},` +
		`{"type":"string","optional":true,"name":"io.debezium.data.Enum","version":1,"parameters":` +
		`{"allowed":"true,first,first_in_data_collection,last_in_data_collection,last,false,incremental"},` +
		`"default":"false","field":"snapshot"},` +
		`{"type":"string","optional":false,"field":"db"},{"type":"string","optional":true,"field":"sequence"},` +
		`{"type":"int64","optional":true,"field":"ts_us"},{"type":"int64","optional":true,"field":"ts_ns"},` +
		`{"type":"string","optional":false,"field":"schema"},{"type":"string","optional":false,"field":"table"},` +
		`{"type":"int64","optional":true,"field":"txId"},{"type":"int64","optional":true,"field":"lsn"},` +
		`{"type":"int64","optional":true,"field":"xmin"}` +
		`],"optional":false,"name":"io.debezium.connector.postgresql.Source","version":1`

	connectTransaction = `"type":"struct","fields":[` +
		`{"type":"string","optional":false,"field":"id"},{"type":"int64","optional":false,"field":"total_order"},` +
		`{"type":"int64","optional":false,"field":"data_collection_order"}` +
		`],"optional":true,"name":"event.block","version":1`
)

// connectWorkload is debezium on the connector's defaults: a schema in every key
// and value, which makes a record about 3.5 KB, and a tombstone after each delete.
// It has fewer records, and so fewer ids, to merge as much.
func connectWorkload(keys int64) workload {
	const divisor = 3
	s := changes{keys: max(keys/divisor, 1), deletePercent: 10, tombstones: true}
	return workload{
		name: "connect-json", schema: orders.Table, config: "format: {value: connect-json, envelope: debezium}\n" + upsertConfig,
		record: s.connectRecord, expected: s.expected, ceiling: s.upsertCeiling, divisor: divisor,
	}
}

func (s changes) connectRecord(n int64, b []byte) broker.Record {
	c := s.at(n)
	o := c.order()
	key := append(o.AppendJSON([]byte(`{"schema":`+connectKeySchema+`,"payload":`), 0), '}')
	if c.tombstone {
		return broker.Record{Partition: o.Partition(), Key: key}
	}
	const payloadBytes = 1000
	b = append(slices.Grow(b, len(connectValueSchema)+payloadBytes), `{"schema":`+connectValueSchema+`,"payload":`...)
	op := "u"
	if c.deleted {
		op = "d"
		b = fmt.Appendf(b, `{"before":{"id":%d,"user_id":null,"status":null,"country":null,"amount":null,`+
			`"qty":null,"paid":null,"created_at":null,"note":null},"after":null`, o.ID)
	} else {
		b = fmt.Appendf(b, `{"before":null,"after":{"id":%d,"user_id":%d,"status":"%s","country":"%s","amount":"%s",`+
			`"qty":%d,"paid":%t,"created_at":"%s","note":"%s"}`,
			o.ID, o.UserID, o.Status, o.Country, base64.StdEncoding.EncodeToString(unscaled(o.Cents)),
			o.Qty, o.Paid, o.CreatedAt.Format("2006-01-02T15:04:05.000000Z"), o.Note)
	}
	millis, lsn := o.CreatedAt.UnixMilli(), 24_000_000+n*256
	b = fmt.Appendf(b, `,"source":{"version":"3.7.1.Final","connector":"postgresql","name":"shop","ts_ms":%[1]d,"snapshot":"false",`+
		`"db":"shop","sequence":"[\"%[2]d\",\"%[3]d\"]","ts_us":%[1]d000,"ts_ns":%[1]d000000,"schema":"public","table":"orders",`+
		`"txId":%[4]d,"lsn":%[3]d,"xmin":null}`, millis, lsn-56, lsn, 1000+n)
	b = fmt.Appendf(b, `,"transaction":null,"op":"%s","ts_ms":%[2]d,"ts_us":%[2]d000,"ts_ns":%[2]d000000}}`, op, millis+50)
	return broker.Record{Partition: o.Partition(), Key: key, Value: b}
}
