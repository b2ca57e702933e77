CREATE TABLE orders (
    id         bigint PRIMARY KEY,
    user_id    bigint NOT NULL,
    status     text NOT NULL,
    amount     numeric(12, 2) NOT NULL,
    qty        int NOT NULL CHECK (qty > 0),
    created_at timestamptz NOT NULL,
    loaded_at  timestamptz NOT NULL DEFAULT now()
);
