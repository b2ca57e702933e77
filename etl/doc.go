// Package etl moves Kafka records into PostgreSQL tables exactly once.
//
// Each batch of records is transformed, then written in one transaction with
// its offsets in the table kafka_offsets. A start reads that table, and Kafka
// from there. So every record that a read_committed consumer sees has one fate,
// which commits with its offset: it is applied, skipped on purpose, or stored
// in kafka_dead_letters. A transform may run more than once for a record; its
// effects on the database never do.
//
// [Run] runs a [Config], and [New] does so on a pool of the program's own:
//
//	err := etl.Run(ctx, etl.Config{
//		Group:    "orders",
//		Kafka:    etl.Kafka{Brokers: []string{"localhost:9092"}, Topics: []string{"orders"}},
//		Postgres: etl.Postgres{URL: "postgres://localhost/shop"},
//		Tables:   []etl.Table{{Name: "orders"}},
//		Handler:  etl.Typed[Order]{Handle: makeRows, Hook: queueJobs},
//	})
//
// Go code takes part through [Typed]. Its Handle gets each [Record] as a type of
// the program's, and returns a [Row] for each write. Its Hook gets the same
// records inside each transaction. A [Transform] and a [Hook] do the same for
// records that have no one type.
//
// That is all that most programs need. The lockstep command is a thin user of this
// package; the other methods of [Pipeline], and the other types, are its commands.
package etl
