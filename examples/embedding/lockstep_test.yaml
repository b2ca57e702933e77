tests:
  - name: a reading is a sensor and a number
    records:
      - value: kitchen=21.5
      - value: cellar=warm
    expect:
      - query: SELECT sensor, celsius FROM readings
        rows: [[kitchen, 21.5]]
    dead_letters: [invalid_value]
