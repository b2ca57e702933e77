DO $$
BEGIN
    IF EXISTS (SELECT FROM kafka_dead_letters WHERE redacted IS NOT NULL) THEN
        RAISE 'some dead letters are redacted, and version 1 would take them for the records; apply them first with `lockstep dead-letters retry`';
    END IF;
END $$;
DROP FUNCTION lockstep_refuse_old_retry CASCADE;
ALTER TABLE kafka_dead_letters DROP redacted, DROP needs_kafka, DROP key_digest;
COMMENT ON TABLE kafka_dead_letters IS 'Lockstep: rejected records, byte for byte.';
ALTER TABLE kafka_offsets DROP caught_up_at;
ALTER TABLE kafka_offsets DROP findings;
