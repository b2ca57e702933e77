ALTER TABLE lockstep_leases DROP tables_digest, DROP outlived;
ALTER TABLE lockstep_groups DROP origins;
ALTER TABLE kafka_offsets DROP coverage, DROP covered_to;
