tests:
  - name: a late click lands in its own minute, and a bot's in none
    records:
      - value: {at: 2026-03-01T10:00:05Z, visitor: ada, page: /, loadMs: 120}
      - value: {at: 2026-03-01T10:01:10Z, visitor: ada, page: /, loadMs: 90}
      - value: {at: 2026-03-01T10:00:50Z, visitor: bo, page: /, loadMs: 300}
      - value: {at: 2026-03-01T10:00:51Z, visitor: crawler, page: /, loadMs: 15, agent: ExampleBot/2.1}
    expect:
      - query: SELECT minute, views, slowest_ms FROM page_minutes ORDER BY minute
        rows:
          - [2026-03-01T10:00:00Z, 2, 300]
          - [2026-03-01T10:01:00Z, 1, 90]
