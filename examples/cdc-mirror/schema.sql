CREATE TABLE customers (
    id     bigint PRIMARY KEY,
    email  text,
    credit numeric(10, 2),
    joined date,
    notes  text
);

CREATE TABLE customer_history (
    lsn         bigint NOT NULL,
    op          text NOT NULL,
    customer_id bigint NOT NULL,
    email       text
);
