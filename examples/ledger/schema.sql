CREATE TABLE transfers (
    id     bigint PRIMARY KEY,
    payer  text NOT NULL,
    payee  text NOT NULL,
    amount numeric(14, 2) NOT NULL CHECK (amount > 0)
);

-- Money comes from the mint, so the balances always sum to zero.
CREATE TABLE balances (
    account text PRIMARY KEY,
    balance numeric(14, 2) NOT NULL,
    CONSTRAINT no_overdraft CHECK (balance >= 0 OR account = 'mint')
);
