# Configurations that between them use every key. Each document is a file of its own.
group: orders
kafka:
  brokers: [localhost:9092]
  topics: [orders]
  assignment: direct
  start: {"orders":{"0":1000,"1":-2}}
  on_data_loss: hold
  group_id: lockstep-orders
  mirror_offsets: true
  max_rate_per_partition: 0
  properties: {client.rack: a}
postgres:
  url: "${DATABASE_URL}"
  password_file: /run/secrets/pg
  schema: public
  migrate: true
  session_replication_role: replica
format:
  value: registry
  key: auto
  envelope: none
  registry: {url: "https://localhost:8081", username: u, password: p, ca_file: ca.pem, cert_file: c.pem, key_file: k.pem, timeout: 3s, ignore_rules: true}
batch: {interval: 5ms, max_records: 50000, max_bytes: 16MiB}
workers: auto
errors:
  on_bad_record: dead_letter
  max_bad: {records: 100, ratio: 0.5, window: 1m}
  on_unmatched: skip
  foreign_key_wait: 1m
  topic: orders.dead
  store: redacted
http: {listen: 127.0.0.1:9464, pprof: true}
tables:
  - name: orders
    mode: insert
    topics: [orders]
    where: value.status != "test"
    otherwise: false
    from: value.data
    columns: {total: value.qty * value.price, kafka_offset: offset}
    fields: auto
    exclude: [email]
    unknown_fields: reject
    create: false
    types: {created_at: epoch_millis}
    nul: reject
    on_conflict: skip_record
  - {name: lines, each: value.items, unknown_fields: {into: extra}}
  - {name: shop.latest, mode: upsert, key: [id], absent: keep, version: updated_at, on_delete: {set: {deleted: "true"}}}
  - {name: users, mode: update, on_missing: skip, delete_when: value.gone, on_delete: ignore}
  - {name: totals, mode: aggregate, aggregate: {n: count, revenue: sum, first_seen: min, last_seen: max, status: last}}
  - {name: totals, mode: sql, sql: INSERT INTO totals SELECT id FROM batch, input: {id: bigint}, per_record: true}
---
group: mirror
kafka: {brokers: localhost:9092, topic_pattern: 'shop\..*', assignment: group, start: 2026-01-31T12:00:00Z, on_data_loss: continue}
postgres: {url: "${UNSET:-postgres://localhost/shop}", migrate: false}
format: {value: registry, envelope: debezium, registry: {url: "http://localhost:8081", token: t}}
workers: 2
http: {listen: ""}
tables: [{name_from: source.table, allow: '\w+', create: true, unknown_fields: add_column, on_truncate: truncate, replica_identity: full}]
---
group: protobuf
kafka: {brokers: [localhost:9092], partitions: {orders: [0, 1]}, start: latest}
postgres: {url: "${DATABASE_URL}"}
format: {value: protobuf, key: protobuf, schema_file: order.proto, key_schema_file: key.proto, message: Order, key_message: Key, import_path: .}
tables: [{name: orders}]
---
group: cloud
kafka: {brokers: [localhost:9098], topics: [orders], auth: aws_iam}
postgres: {url: "${DATABASE_URL}", auth: aws_iam}
format:
  value: registry
  registry:
    url: https://localhost:8081
    oauth: {token_url: "https://localhost/token", client_id: lockstep, client_secret: s, scope: schemas}
    headers: {target-sr-cluster: lsrc-1}
tables: [{name: orders}]
---
group: csv
kafka: {brokers: [localhost:9092], topics: [orders], start: earliest}
postgres: {url: "${DATABASE_URL}"}
format: {value: csv, key: csv, csv: {columns: [id, total], key_columns: [id], delimiter: "\t", null_text: \N}}
tables: [{name: orders}]
---
group: shop
kafka: {brokers: localhost:9092, topic_pattern: 'shop\.public\..*', transaction_topic: shop.transaction}
postgres: {url: "postgres://localhost/shop"}
format: {envelope: debezium}
tables: [{name: orders}]
rollups:
  - {name: revenue, of: orders, where: paid, group_by: {country: country}, columns: {total: sum(amount)}, create: true}
