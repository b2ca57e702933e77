// Package chaos tests Lockstep's promise under faults: `make chaos`.
//
// Three Lockstep processes move records from three Kafka brokers into a
// PostgreSQL server that has a streaming replica, while plain and transactional
// producers write at a steady rate, up to two seconds' worth ahead of it.
// Every fault comes from outside: a signal, a statement, a request to Kafka, or
// a relay on the way to the database or to a broker.
//
// A seed shuffles a deck of faults, and deals it in waves of one to six that
// overlap. Each fault waits for evidence that it has struck. Its recovery time
// runs from its end until every partition's stored offset has passed a record
// produced after that, so it includes the backlog, and whatever the rest of its
// wave does meanwhile. The next wave starts when all have recovered. Between
// decks, a rolling restart changes kafka.assignment. The seed fixes the faults,
// their order and their lengths; it cannot fix the timing of the processes.
//
// A crash of the database behind PgBouncer delays its whole wave, because
// PgBouncer then refuses every client for its server_login_retry of 15 s.
//
// Package checker then judges the tables against the producers' history. It is
// itself tested on damaged tables, and on builds of Lockstep that have one
// safeguard patched out.
//
// Three shorter runs follow, with one fault at a time: an unclean election, a
// topic that grows under a backlog, and a mirror of source transactions whose
// connector crashes too.
package chaos
