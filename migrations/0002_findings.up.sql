ALTER TABLE kafka_dead_letters
    ADD redacted    bytea,
    ADD needs_kafka boolean NOT NULL DEFAULT false,
    ADD key_digest  bytea;
CREATE INDEX ON kafka_dead_letters (consumer_group) WHERE needs_kafka;
COMMENT ON TABLE kafka_dead_letters IS 'Lockstep: rejected records, byte for byte unless redacted.';
COMMENT ON COLUMN kafka_dead_letters.redacted IS 'What a retry applies once Kafka lacks the record. If set, key, value and headers are only for people to read.';
COMMENT ON COLUMN kafka_dead_letters.needs_kafka IS 'Too little is kept for a retry without Kafka.';
COMMENT ON COLUMN kafka_dead_letters.key_digest IS 'Finds a key that was redacted: sha256(int8send("offset") || key).';

-- A binary of version 1 would take the redacted text for the record. Its retry
-- is known by its statement; it may still discard, and read records again.
CREATE FUNCTION lockstep_refuse_old_retry() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'dead letter % is redacted, which this binary does not know; retry it with a newer one', OLD.id;
END $$;
CREATE TRIGGER refuse_old_retry BEFORE DELETE ON kafka_dead_letters FOR EACH ROW
WHEN (OLD.redacted IS NOT NULL AND current_query() LIKE '%WHERE id = $1 AND consumer_group = $2')
EXECUTE FUNCTION lockstep_refuse_old_retry();

ALTER TABLE kafka_offsets ADD caught_up_at timestamptz;
COMMENT ON COLUMN kafka_offsets.caught_up_at IS 'When the tables last lacked no delete of the partition. Tells whether compaction can have removed one unread.';

ALTER TABLE kafka_offsets ADD findings text[] NOT NULL DEFAULT '{}';
COMMENT ON COLUMN kafka_offsets.findings IS 'What writes have shown about whether the Kafka keys of the topic name the rows of a table.';
