tests:
  - name: an order gets its lines and a masked card
    setup: INSERT INTO customers VALUES (1, 'Ada', '')
    records:
      - value:
          type: order
          id: 70
          customerId: 1
          card: "4111111111111111"
          items: [{sku: tea, qty: 3, price: 4.10}, {sku: pot, qty: 1, price: 19.90}]
    expect:
      - query: SELECT id, card, total FROM orders
        rows: [[70, "************1111", 32.20]]
      - query: SELECT line, sku FROM order_lines ORDER BY line
        rows: [[1, tea], [2, pot]]

  - name: any other event is kept without its address
    records:
      - value: {type: login, customerId: 1, ip: 192.0.2.7}
    expect:
      - query: SELECT type, body FROM other_events
        rows: [[login, {customerId: 1}]]
