// Package etl moves Kafka records into PostgreSQL tables exactly once.
//
// Each batch of records is transformed, then written in one transaction with
// its offsets in the table kafka_offsets. A start reads that table, and Kafka
// from there. So every record that a read_committed consumer sees has one fate,
// which commits with its offset: it is applied, skipped on purpose, or stored
// in kafka_dead_letters. A transform may run more than once for a record; its
// effects on the database never do.
//
// [New] checks a [Config], and [Pipeline.Run] runs it:
//
//	pipeline, err := etl.New(pool, etl.Config{
//		Group:  "orders",
//		Kafka:  etl.Kafka{Brokers: []string{"localhost:9092"}, Topics: []string{"orders"}},
//		Tables: []etl.Table{{Name: "orders"}},
//	})
//	if err != nil {
//		return err
//	}
//	return pipeline.Run(ctx)
//
// Go code takes part in two ways. A [Transform] sees each record, and can change
// it, drop it, or make its rows. A [Hook] runs inside each transaction. Their
// errors assign blame, as package record describes: to the record, to a passing
// fault, or else to the operator, which holds the partition.
//
// That is all that most programs need: [Config] with its [Kafka] and [Table],
// [Transform] with its [Message], and [Hook] with its [Tx]. The lockstep command
// is a thin user of this package; the other methods of [Pipeline], and the other
// types, are its commands and their results.
package etl
