ALTER TABLE kafka_offsets ADD coverage jsonb, ADD covered_to bigint;
COMMENT ON COLUMN kafka_offsets.coverage IS 'Which tables the partition feeds, under which mapping, and the offsets that each has missed.';
COMMENT ON COLUMN kafka_offsets.covered_to IS 'The offset up to which coverage is known. An older release does not move it.';

ALTER TABLE lockstep_groups ADD origins jsonb NOT NULL DEFAULT '{}';
COMMENT ON COLUMN lockstep_groups.origins IS 'For each table, whether it had rows before the group wrote it, and whether it was added later.';

ALTER TABLE lockstep_leases ADD tables_digest text, ADD outlived boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN lockstep_leases.tables_digest IS 'Stands for the tables of the configuration. An instance stands by for a newer one with others.';
COMMENT ON COLUMN lockstep_leases.outlived IS 'A newer instance has stopped cleanly since the last renewal.';

ALTER TABLE lockstep_groups ADD rollups jsonb NOT NULL DEFAULT '[]', ADD rollup_tables regclass[] NOT NULL DEFAULT '{}';
COMMENT ON COLUMN lockstep_groups.rollups IS 'The roll-ups of the newest start. Every writer of the group keeps these, whatever its own configuration.';
COMMENT ON COLUMN lockstep_groups.rollup_tables IS 'The tables that they were filled from and into. Another of the same name needs a new filling.';

ALTER TABLE lockstep_groups ADD sources jsonb NOT NULL DEFAULT '{}';
COMMENT ON COLUMN lockstep_groups.sources IS 'For each table of create or name_from: whether Lockstep made it, and the source table and columns that it follows.';

ALTER TABLE kafka_offset_history ADD records bigint[], ADD value bytea;
COMMENT ON COLUMN kafka_offset_history.records IS 'The offsets of the dead letters that were discarded or retried.';
COMMENT ON COLUMN kafka_offset_history.value IS 'The corrected value of a retry, which a replay needs. It is not kept where dead letters are redacted.';

ALTER TABLE kafka_offsets ADD waits_for jsonb;
COMMENT ON COLUMN kafka_offsets.waits_for IS 'The offsets that other partitions must reach, while this one waits for them.';

ALTER TABLE kafka_offsets ADD sequence jsonb, ADD sequence_at bigint;
COMMENT ON COLUMN kafka_offsets.sequence IS 'For a transaction topic: how far the transactions and the snapshot of the source have been applied.';
COMMENT ON COLUMN kafka_offsets.sequence_at IS 'The offset that sequence was stored with. At any other, it is void.';

ALTER TABLE kafka_offsets ADD paused boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN kafka_offsets.paused IS 'No batch may move the offset. A new partition takes this from its topic.';
ALTER TABLE lockstep_groups ADD paused boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN lockstep_groups.paused IS 'The partitions of a new topic begin paused.';

ALTER TABLE kafka_dead_letters ADD place text NOT NULL DEFAULT '';
COMMENT ON COLUMN kafka_dead_letters.place IS 'The part of the reason that quotes no record: the table, and the column or constraint.';

-- A binary of version 1 knows of neither roll-ups nor a pause. Its batch is known by leaving covered_to behind.
CREATE FUNCTION lockstep_refuse_old_batch() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    -- The lock that keeps roll-ups from being filled meanwhile. A batch has the group's tag for its application's name.
    PERFORM pg_advisory_xact_lock_shared(hashtextextended(current_setting('application_name'), 2));
    IF OLD.paused OR EXISTS (SELECT FROM lockstep_groups WHERE consumer_group = OLD.consumer_group AND rollups <> '[]') THEN
        RAISE object_not_in_prerequisite_state
            USING MESSAGE = 'the group is paused or has roll-ups, which this binary does not know; run a newer one';
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER refuse_old_batch BEFORE UPDATE OF batch_start ON kafka_offsets FOR EACH ROW
WHEN (NEW.covered_to IS DISTINCT FROM NEW."offset") EXECUTE FUNCTION lockstep_refuse_old_batch();
