group: customers
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
  topics: ["${TOPIC:-customers}"]
postgres:
  url: "${DATABASE_URL}"
format:
  value: json # connect-json if the converter has schemas.enable=true; `types` is then not needed
  envelope: debezium
tables:
  - name: customers
    types: {credit: decimal, joined: epoch_days}
  - name: customer_history
    mode: insert
    on_truncate: skip
    fields: none
    columns:
      lsn: source.lsn
      op: op
      customer_id: value.id
      email: value.email
