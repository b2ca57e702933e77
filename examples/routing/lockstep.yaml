group: events
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
  topics: ["${TOPIC:-events}"]
postgres:
  url: "${DATABASE_URL}"
tables:
  - name: customers
    where: value.type == "signup"
    mode: upsert
    from: value.customer
    exclude: [password]
    columns:
      email_hash: hmac_sha256(lower(value.customer.email), "${HASH_KEY:-example-key}")

  - name: orders
    where: value.type == "order"
    columns:
      card: mask(value.card, 4)
      total: sum(value.items.map(i, i.qty * i.price))

  - name: order_lines
    where: value.type == "order"
    each: value.items
    columns:
      order_id: value.id
      line: index + 1

  - name: other_events
    otherwise: true
    columns:
      body: drop(value, "type", "ip")
