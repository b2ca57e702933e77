group: transfers
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
  topics: ["${TOPIC:-transfers}"]
postgres:
  url: "${DATABASE_URL}"
tables:
  # A transfer whose id is already stored is skipped, in the entries below too.
  - name: transfers
    on_conflict: skip_record

  - name: balances
    mode: aggregate
    columns: {account: value.payer, balance: -value.amount}
    aggregate: {balance: sum}

  - name: balances
    mode: aggregate
    columns: {account: value.payee, balance: value.amount}
    aggregate: {balance: sum}
