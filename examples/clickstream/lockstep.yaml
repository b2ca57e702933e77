group: clicks
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
  topics: ["${TOPIC:-clicks}"]
postgres:
  url: "${DATABASE_URL}"
tables:
  - name: clicks
    where: &human '!coalesce(value.agent, "").matches("(?i)bot")'
    unknown_fields: {into: extra}

  - name: page_minutes
    where: *human
    mode: aggregate
    columns:
      minute: time_bucket("minute", value.at)
      slowest_ms: value.loadMs
    aggregate: {views: count, load_ms: sum, slowest_ms: max}

  - name: visitors
    where: *human
    mode: aggregate
    columns:
      first_seen: value.at
      last_seen: value.at
      last_page: value.page
    aggregate: {views: count, first_seen: min, last_seen: max, last_page: last}
