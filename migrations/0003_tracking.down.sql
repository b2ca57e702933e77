DROP FUNCTION lockstep_refuse_old_batch CASCADE;
DELETE FROM kafka_offset_history WHERE event IN ('discard', 'retry');
ALTER TABLE kafka_offset_history DROP records, DROP value;
DO $$
DECLARE
    totals regclass;
BEGIN
    FOR totals IN SELECT oid FROM pg_class WHERE relkind = 'r' AND relname ~ '^lockstep_rollup_[0-9a-f]{16}'
        AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'lockstep_groups'::regclass)
    LOOP
        EXECUTE 'DROP TABLE ' || totals::text;
    END LOOP;
END $$;
ALTER TABLE lockstep_groups DROP rollups, DROP rollup_tables;
ALTER TABLE lockstep_leases DROP tables_digest, DROP outlived;
ALTER TABLE lockstep_groups DROP origins;
ALTER TABLE kafka_offsets DROP coverage, DROP covered_to, DROP waits_for, DROP sequence, DROP sequence_at;
ALTER TABLE lockstep_groups DROP sources;
ALTER TABLE kafka_offsets DROP paused;
ALTER TABLE lockstep_groups DROP paused;
ALTER TABLE kafka_dead_letters DROP place;
