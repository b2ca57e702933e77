DROP FUNCTION lockstep_catalog_version;
DROP TABLE lockstep_moved_rows, lockstep_leases, lockstep_groups, kafka_dead_letters, kafka_offset_history, kafka_offsets;
