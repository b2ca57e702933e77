CREATE TABLE customers (
    id         bigint PRIMARY KEY,
    name       text NOT NULL,
    email_hash text NOT NULL
);

CREATE TABLE orders (
    id          bigint PRIMARY KEY,
    customer_id bigint NOT NULL REFERENCES customers,
    card        text NOT NULL,
    total       numeric(12, 2) NOT NULL
);

CREATE TABLE order_lines (
    order_id bigint REFERENCES orders,
    line     int,
    sku      text NOT NULL,
    qty      int NOT NULL CHECK (qty > 0),
    price    numeric(12, 2) NOT NULL,
    PRIMARY KEY (order_id, line)
);

CREATE TABLE other_events (
    type text,
    body jsonb NOT NULL
);
