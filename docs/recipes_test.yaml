# A test for each recipe of recipes.md, named by its heading. Each needs that recipe's tables and configuration.
tests:
  - name: Windows
    records:
      - value: '{"page":"/","at":"2026-03-01T10:00:10Z"}'
      - value: '{"page":"/","at":"2026-03-01T10:04:59Z"}'
      - value: '{"page":"/","at":"2026-03-01T10:05:00Z"}'
      - value: '{"page":"/","at":"2026-03-01T10:00:50Z"}' # late
      - value: '{"page":"/"}'
    expect:
      - query: SELECT to_char(start, 'HH24:MI'), n FROM tumbling ORDER BY 1
        rows: [["10:00", 2], ["10:04", 1], ["10:05", 1]]
      - query: SELECT to_char(start, 'HH24:MI'), n FROM sliding WHERE start >= '2026-03-01 09:59Z' ORDER BY 1
        rows: [["09:59", 2], ["10:00", 3], ["10:01", 2], ["10:02", 2], ["10:03", 2], ["10:04", 2], ["10:05", 1]]
    dead_letters: [not_null_violation]

  - name: Dropping repeats
    records:
      - value: '{"id":"a","amount":5}'
      - value: '{"id":"b","amount":7}'
      - value: '{"id":"a","amount":5}'
    expect:
      - query: SELECT * FROM payments ORDER BY id
        rows: [[a, 5], [b, 7]]

  - name: Enriching from a table
    setup: INSERT INTO prices VALUES ('tea', 5)
    records:
      - value: '{"sku":"tea","qty":2}'
      - value: '{"sku":"pot","qty":1}'
    expect:
      - query: SELECT * FROM sales
        rows: [[tea, 10]]
    dead_letters: [not_null_violation]

  - name: Sessions
    records:
      - value: '{"user_id":1,"at":"2026-03-01T10:00:00Z"}'
      - value: '{"user_id":1,"at":"2026-03-01T11:00:00Z"}'
      - value: '{"user_id":1,"at":"2026-03-01T12:00:00Z"}'
      - value: '{"user_id":2,"at":"2026-03-01T10:10:00Z"}'
      - value: '{"user_id":1,"at":"2026-03-01T10:30:00Z"}' # late, and joins two
      - value: '{"user_id":1}'
      - value: '{"at":"2026-03-01T10:30:00Z"}'
    expect:
      - query: SELECT user_id, to_char(lower(during), 'HH24:MI'), to_char(upper(during), 'HH24:MI'), events FROM sessions ORDER BY 1, 2
        rows: [[1, "10:00", "11:30", 3], [1, "12:00", "12:30", 1], [2, "10:10", "10:40", 1]]
    dead_letters: [check_violation, not_null_violation]

  - name: The top N
    records:
      - value: '{"id":1,"sku":"tea","qty":9}'
      - value: '{"id":2,"sku":"pot","qty":5}'
      - value: '{"id":3,"sku":"cup","qty":2}'
      - value: '{"id":4,"sku":"cup","qty":2}'
      - value: '{"id":5,"sku":"jar","qty":3}'
      - value: '{"id":6,"sku":"mug","qty":8}'
      - value: '{"id":1,"sku":"tea","qty":1}'
      - {key: "6", value: null}
    expect:
      - query: SELECT * FROM top ORDER BY qty DESC
        rows: [[pot, 5], [cup, 4], [jar, 3]]

  - name: The latest value by event time
    records:
      - value: '{"id":"a","celsius":20,"at":"2026-03-01T10:00:00Z"}'
      - value: '{"id":"a","celsius":22,"at":"2026-03-01T12:00:00Z"}'
      - value: '{"id":"a","celsius":21,"at":"2026-03-01T11:00:00Z"}' # late
    expect:
      - query: SELECT id, celsius FROM sensors
        rows: [[a, 22]]

  - name: History with validity periods
    records:
      - value: '{"sku":"tea","price":5,"at":"2026-01-01"}'
      - value: '{"sku":"tea","price":7,"at":"2026-03-01"}'
      - value: '{"sku":"tea","price":6,"at":"2026-02-01"}' # late
    expect:
      - query: SELECT price, to_char(lower(valid), 'Mon'), coalesce(to_char(upper(valid), 'Mon'), 'open') FROM history ORDER BY valid
        rows: [[5, Jan, Feb], [6, Feb, Mar], [7, Mar, open]]

  - name: NDJSON and nested arrays
    records:
      - value: |
          {"id":1,"items":[{"sku":"tea"},{"sku":"pot"}]}
          {"id":2}
          {"id":3,"items":[{"sku":"cup"}]}
      - value: |
          {"id":4,"items":[{"sku":"jar"}]}
          not JSON
    expect:
      - query: SELECT * FROM items ORDER BY 1, 2
        rows: [[1, pot], [1, tea], [3, cup]]
    dead_letters: [expression]

  - name: Daily partitions and retention
    records:
      - {value: '{"id":1}', timestamp: 2020-01-01T10:00:00Z}
    expect:
      - query: SELECT id FROM events_default
        rows: [[1]]

  - name: An outbox
    records:
      - value: '{"id":1,"status":"new"}'
      - value: '{"id":1,"status":"paid"}'
      - value: '{"id":"two","status":"paid"}'
    expect:
      - query: SELECT status, payload->>'id' FROM orders, outbox
        rows: [[paid, "1"]]
    dead_letters: [invalid_value]
