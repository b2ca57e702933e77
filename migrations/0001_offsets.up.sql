CREATE TABLE kafka_offsets (
    consumer_group  text COLLATE "C" NOT NULL,
    topic           text COLLATE "C" NOT NULL,
    partition       integer NOT NULL,
    "offset"        bigint NOT NULL CHECK ("offset" >= 0),
    batch_start     bigint,
    owner           uuid,
    cluster_id      text NOT NULL DEFAULT '',
    topic_id        text NOT NULL DEFAULT '',
    leader_epoch    integer NOT NULL DEFAULT -1,
    leader_epoch_at bigint,
    record_time     timestamptz,
    updated_at      timestamptz NOT NULL DEFAULT now(),
    applied         bigint NOT NULL DEFAULT 0,
    skipped         bigint NOT NULL DEFAULT 0,
    rejected        bigint NOT NULL DEFAULT 0,
    hold_reason     text,
    hold_detail     text,
    held_since      timestamptz,
    reject_through  bigint,
    accept_loss     boolean NOT NULL DEFAULT false,
    PRIMARY KEY (consumer_group, topic, partition)
-- Every batch updates these rows; free space keeps the updates off the index.
) WITH (fillfactor = 30);

COMMENT ON TABLE kafka_offsets IS 'Lockstep: where each partition stands. Moves in the transaction that writes its records.';
COMMENT ON COLUMN kafka_offsets."offset" IS 'The next offset to read.';
COMMENT ON COLUMN kafka_offsets.batch_start IS 'The offset from which the last batch began.';
COMMENT ON COLUMN kafka_offsets.leader_epoch_at IS 'The offset that leader_epoch belongs to. After a move by hand they differ, and the epoch is ignored.';
COMMENT ON COLUMN kafka_offsets.record_time IS 'The Kafka timestamp of the last record.';

CREATE TABLE kafka_offset_history (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    consumer_group  text COLLATE "C" NOT NULL,
    topic           text COLLATE "C" NOT NULL,
    partition       integer NOT NULL,
    "offset"        bigint NOT NULL,
    previous_offset bigint,
    event           text NOT NULL,
    detail          text NOT NULL DEFAULT '',
    at              timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON kafka_offset_history (consumer_group, at);
COMMENT ON TABLE kafka_offset_history IS 'Lockstep: past positions, takeovers, moves and gaps.';

CREATE TABLE kafka_dead_letters (
    id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    consumer_group text COLLATE "C" NOT NULL,
    topic          text COLLATE "C" NOT NULL,
    partition      integer NOT NULL,
    "offset"       bigint NOT NULL,
    topic_id       text NOT NULL,
    leader_epoch   integer NOT NULL,
    key            bytea,
    value          bytea,
    headers        bytea[] NOT NULL,
    "timestamp"    timestamptz,
    code           text COLLATE "C" NOT NULL,
    reason         text NOT NULL,
    rejected_at    timestamptz NOT NULL DEFAULT now(),
    relayed        boolean NOT NULL DEFAULT false,
    UNIQUE (consumer_group, topic, partition, "offset", topic_id, leader_epoch)
);
CREATE INDEX ON kafka_dead_letters (consumer_group, code, id);
CREATE INDEX ON kafka_dead_letters (consumer_group, id) WHERE NOT relayed;
COMMENT ON TABLE kafka_dead_letters IS 'Lockstep: rejected records, byte for byte.';
COMMENT ON COLUMN kafka_dead_letters.headers IS 'Keys and values in turn.';

CREATE TABLE lockstep_groups (
    consumer_group text COLLATE "C" PRIMARY KEY,
    targets        text[] NOT NULL,
    go_code        boolean NOT NULL
);
COMMENT ON TABLE lockstep_groups IS 'Lockstep: the pipeline that each group belongs to.';

CREATE TABLE lockstep_leases (
    owner          uuid PRIMARY KEY,
    consumer_group text COLLATE "C" NOT NULL,
    instance       text NOT NULL,
    started_at     timestamptz NOT NULL DEFAULT now(),
    renewed_at     timestamptz NOT NULL DEFAULT now()
);
COMMENT ON TABLE lockstep_leases IS 'Lockstep: the running instances.';

CREATE TABLE lockstep_moved_rows (
    target   text NOT NULL,
    move     text NOT NULL,
    columns  jsonb NOT NULL,
    moved_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (target, move)
);
COMMENT ON TABLE lockstep_moved_rows IS 'Lockstep: rows between the two halves of a change of key.';

-- A text that changes with any DDL that bears on writing to root, which
-- reaches relations. Every batch asks for it, and a function keeps its plan
-- without any session state.
CREATE FUNCTION lockstep_catalog_version(root oid, relations oid[]) RETURNS text LANGUAGE plpgsql STABLE
SET search_path = pg_catalog SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
BEGIN
    RETURN (
        SELECT concat_ws(' ', root, row_security_active(root), count(*), sum(hashint8extended(stamp::text::bigint, kind)))
        FROM (
            SELECT 1, xmin FROM pg_class WHERE oid = ANY (relations)
            UNION ALL SELECT 2, xmin FROM pg_attribute WHERE attrelid = root AND attnum > 0
            UNION ALL SELECT 3, xmin FROM pg_attrdef WHERE adrelid = root
            UNION ALL SELECT 4, xmin FROM pg_trigger WHERE tgrelid = ANY (relations)
            UNION ALL SELECT 5, xmin FROM pg_index WHERE indrelid = ANY (relations)
            UNION ALL SELECT 6, xmin FROM pg_constraint WHERE conrelid = ANY (relations)
            UNION ALL SELECT 7, xmin FROM pg_rewrite WHERE ev_class = ANY (relations)
            UNION ALL SELECT 8, xmin FROM pg_inherits WHERE inhparent = ANY (relations)
            UNION ALL
            SELECT 9, part.xmin FROM pg_attribute a
            JOIN pg_type declared ON declared.oid = a.atttypid
            JOIN pg_type t ON t.oid = ANY (ARRAY[declared.oid, declared.typelem, declared.typbasetype]),
            LATERAL (SELECT t.xmin UNION ALL SELECT xmin FROM pg_attribute WHERE attrelid = t.typrelid) part
            WHERE a.attrelid = root AND a.attnum > 0 AND a.atttypid >= 16384
        ) stamps(kind, stamp));
END $$;
