tests:
  - name: a delete leaves the mirror, and stays in the history
    records:
      - key: {id: 2}
        value: {op: c, before: null, after: {id: 2, email: bo@example.com}, source: {table: customers, lsn: 200}}
      - key: {id: 2}
        value: {op: d, before: {id: 2}, after: null, source: {table: customers, lsn: 400}}
      - key: {id: 2}
        value: null
    expect:
      - query: SELECT id FROM customers
        rows: []
      - query: SELECT op, email FROM customer_history ORDER BY lsn
        rows: [[c, bo@example.com], [d, null]]

  - name: a change that does not fit holds the mirror
    records:
      - key: {id: 1}
        value: {op: c, before: null, after: {id: 1, joined: soon}, source: {table: customers, lsn: 100}}
    hold: bad_record
