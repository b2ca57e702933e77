CREATE TABLE clicks (
    at      timestamptz NOT NULL,
    visitor text NOT NULL,
    page    text NOT NULL,
    load_ms int NOT NULL,
    extra   jsonb
);

CREATE TABLE page_minutes (
    minute     timestamptz,
    page       text,
    views      bigint NOT NULL,
    load_ms    bigint NOT NULL,
    slowest_ms int NOT NULL,
    PRIMARY KEY (minute, page)
);

CREATE TABLE visitors (
    visitor    text PRIMARY KEY,
    views      bigint NOT NULL,
    first_seen timestamptz NOT NULL,
    last_seen  timestamptz NOT NULL,
    last_page  text NOT NULL
);
