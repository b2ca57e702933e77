tests:
  - name: a transfer that is sent twice moves money once
    records:
      - &minted {value: {id: 1, payer: mint, payee: ada, amount: 100}}
      - *minted
    expect:
      - query: SELECT account, balance FROM balances
        rows: [[ada, 100], [mint, -100]]

  - name: an overdraft changes no table
    setup: INSERT INTO balances VALUES ('bo', 30)
    records:
      - value: {id: 1, payer: bo, payee: cy, amount: 30.01}
    expect:
      - query: SELECT account, balance FROM balances
        rows: [[bo, 30]]
      - query: SELECT id FROM transfers
        rows: []
    dead_letters: [check_violation]
