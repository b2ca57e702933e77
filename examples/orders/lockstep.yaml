# JSON orders into the table of schema.sql. Each field goes to the column of its
# name; an order that does not fit goes to kafka_dead_letters.
group: orders
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
  topics: [orders]
postgres:
  url: "${DATABASE_URL}"
tables:
  - name: orders
