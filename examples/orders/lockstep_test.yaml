tests:
  - name: an order becomes a row, and one without a quantity a dead letter
    records:
      - value: {id: 1, user_id: 7, status: paid, amount: 19.90, qty: 2, created_at: 2026-03-01T10:00:00Z}
      - value: {id: 2, user_id: 7, status: paid, amount: 5.00, qty: 0, created_at: 2026-03-01T10:01:00Z}
    expect:
      - query: SELECT id, amount, created_at FROM orders
        rows: [[1, 19.90, 2026-03-01T10:00:00Z]]
    dead_letters: [check_violation]
