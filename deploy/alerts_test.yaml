# promtool test rules deploy/alerts_test.yaml
# Each case lists every alert that fires, so one that fires in vain fails it too.
rule_files: [alerts.yaml]

tests:
  - name: a busy owner, a dead standby, a takeover, a short hold and waits for other partitions are quiet
    interval: 1m
    input_series:
      - {series: 'up{job="lockstep",instance="a"}', values: 1x60}
      - {series: 'up{job="lockstep",instance="b"}', values: 0x60}
      - {series: 'lockstep_running{job="lockstep"}', values: 0 1x59}
      - {series: 'lockstep_records_total{job="lockstep",fate="applied"}', values: 0+1000x60}
      - {series: 'lockstep_records_total{job="lockstep",fate="rejected"}', values: 3x60}
      - {series: 'lockstep_retries_total{job="lockstep"}', values: 0+1x60}
      - {series: 'lockstep_takeovers_total{job="lockstep"}', values: 0x50 8x9}
      - {series: 'lockstep_held{job="lockstep",reason="foreign_key_wait"}', values: 1x60}
      - {series: 'lockstep_held{job="lockstep",reason="order_wait"}', values: 1x60}
      - {series: 'lockstep_held{job="lockstep",reason="locked"}', values: 0x59 1}
      - {series: 'lockstep_lag_seconds{job="lockstep",topic="t",partition="0"}', values: 1x60}
      - {series: 'lockstep_retention_headroom_records{job="lockstep",topic="t",partition="0"}', values: 6000-100x60}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 60m, exp_samples: []}

  - name: every instance is down
    interval: 1m
    input_series:
      - {series: 'up{job="lockstep-orders"}', values: 0x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: [{labels: '{alertname="LockstepDown"}', value: 1}]}

  - name: no instance is discovered
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: [{labels: '{alertname="LockstepDown"}', value: 1}]}

  - name: the servers are down at the start
    interval: 1m
    input_series:
      - &up {series: 'up{job="lockstep"}', values: 1x90}
      - {series: 'lockstep_running{job="lockstep"}', values: 0x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: [{labels: '{alertname="LockstepNotStarting"}', value: 1}]}

  - name: a hold names its reason, and ends
    interval: 1m
    input_series:
      - *up
      - {series: 'lockstep_held{job="lockstep",instance="a",reason="database"}', values: 0 2x3 0}
      - {series: 'lockstep_held{job="lockstep",instance="b",reason="database"}', values: 0 1x3 0}
    alert_rule_test:
      - alertname: LockstepHeld
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: lockstep, reason: database, severity: critical}
            exp_annotations:
              summary: "Partitions held for database: 3."
              remedy: "`lockstep status` gives the position, the cause and what to type."
      - {alertname: LockstepHeld, eval_time: 5m, exp_alerts: []}

  - name: a server goes down
    interval: 1m
    input_series:
      - *up
      - {series: 'lockstep_retries_total{job="lockstep"}', values: 0+20x10}
      - {series: 'lockstep_records_total{job="lockstep",fate="applied"}', values: 500x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: [{labels: '{alertname="LockstepStalled"}', value: 1}]}

  - name: something keeps failing while records flow
    interval: 1m
    input_series:
      - *up
      - {series: 'lockstep_retrying{job="lockstep"}', values: 1x20 0x5}
      - {series: 'lockstep_retries_total{job="lockstep"}', values: 0+20x20}
      - {series: 'lockstep_records_total{job="lockstep",fate="applied"}', values: 0+1000x25}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="LockstepKeepsRetrying"}', value: 1}]}
      - {expr: *firing, eval_time: 22m, exp_samples: []}

  - name: retention closes in on a partition that is behind
    interval: 1m
    input_series:
      - *up
      - {series: 'lockstep_lag_seconds{job="lockstep",topic="t",partition="0"}', values: 0+60x90}
      - {series: 'lockstep_retention_headroom_records{job="lockstep",topic="t",partition="0"}', values: 12000-100x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: [{labels: '{alertname="LockstepLagging"}', value: 1}]}
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="LockstepLagging"}', value: 1}
          - {labels: '{alertname="LockstepRetentionOvertaking"}', value: 1}

  - name: one dead letter
    interval: 1m
    input_series:
      - *up
      - {series: 'lockstep_records_total{job="lockstep",fate="rejected"}', values: 0x4 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="LockstepDeadLetters"}', value: 1}]}
      - {expr: *firing, eval_time: 30m, exp_samples: []}

  - name: a dead letter needs Kafka, until it is retried
    interval: 1m
    input_series:
      - *up
      - {series: 'lockstep_dead_letters_needing_kafka{job="lockstep"}', values: 0x4 1x30 0x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - {expr: *firing, eval_time: 30m, exp_samples: [{labels: '{alertname="LockstepDeadLettersNeedKafka"}', value: 1}]}
      - {expr: *firing, eval_time: 40m, exp_samples: []}

  - name: takeovers and failed mirror commits go on
    interval: 1m
    input_series:
      - *up
      - {series: 'lockstep_takeovers_total{job="lockstep"}', values: 0+8x40}
      - {series: 'lockstep_mirror_failures_total{job="lockstep"}', values: 0+100x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="LockstepChangingOwners"}', value: 1}
          - {labels: '{alertname="LockstepMirrorFailing"}', value: 1}

  - name: a table has a gap until it is filled
    interval: 1m
    input_series:
      - *up
      - {series: 'lockstep_tables_with_gaps{job="lockstep"}', values: 1x10 0x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: [{labels: '{alertname="LockstepTableHasGap"}', value: 1}]}
      - {expr: *firing, eval_time: 12m, exp_samples: []}

  - name: one pipeline of a process stalls while another commits
    interval: 1m
    input_series:
      - *up
      - {series: 'lockstep_retries_total{job="lockstep",pipeline="a"}', values: 0+5x10}
      - {series: 'lockstep_records_total{job="lockstep",pipeline="b",fate="applied"}', values: 0+1000x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: [{labels: '{alertname="LockstepStalled"}', value: 1}]}

  - name: a file is refused, and a pause is forgotten
    interval: 1m
    input_series:
      - *up
      - {series: 'lockstep_file_refused{job="lockstep",pipeline="a"}', values: 1x5 0x60}
      - {series: 'lockstep_partitions{job="lockstep",pipeline="b",phase="paused"}', values: 4x65}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: [{labels: '{alertname="LockstepFileRefused"}', value: 1}]}
      - {expr: *firing, eval_time: 65m, exp_samples: [{labels: '{alertname="LockstepLongPause"}', value: 1}]}
