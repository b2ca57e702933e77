# Prometheus alert rules. They expect one scrape job for the instances that run the same files, whose name begins with "lockstep".
# docs/operations.md has the remedies. After a change: promtool test rules deploy/alerts_test.yaml
groups:
  - name: lockstep
    rules:
      - alert: LockstepDown
        # One instance is enough, since a standby takes over.
        expr: max by (job) (up{job=~"lockstep.*"}) == 0 or absent(up{job=~"lockstep.*"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No instance of Lockstep answers.
          remedy: Read the end of its log. Exit code 2 means a wrong setting, which `lockstep check` names.

      - alert: LockstepNotStarting
        expr: lockstep_running == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is waiting for Kafka or Postgres."
          remedy: Its /readyz says which, and why.

      - alert: LockstepFileRefused
        expr: max by (job, pipeline) (lockstep_file_refused) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A configuration file is not what runs, so its pipeline is old or stopped, and would not survive a restart.
          remedy: /readyz and the log name the fault. Mend it, and send SIGHUP.

      - alert: LockstepLongPause
        expr: sum by (job, pipeline) (lockstep_partitions{phase="paused"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Partitions that have been paused for an hour: {{ $value }}."
          remedy: "Run `lockstep resume` before Kafka's retention deletes their records."

      - alert: LockstepHeld
        expr: sum by (job, pipeline, reason) (lockstep_held{reason!~"foreign_key_wait|order_wait|table_locked"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Partitions held for {{ $labels.reason }}: {{ $value }}."
          remedy: "`lockstep status` gives the position, the cause and what to type."

      - alert: LockstepStalled
        # Lag cannot be measured while Kafka is down, so LockstepLagging would stay silent.
        expr: |
          sum by (job, pipeline) (rate(lockstep_retries_total[2m])) > 0
          unless sum by (job, pipeline) (rate(lockstep_records_total[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Lockstep keeps retrying, and commits nothing.
          remedy: /readyz and the log name the server that fails. Lockstep goes on by itself once it is back.

      - alert: LockstepKeepsRetrying
        # Records can flow while something else fails, such as the search for new partitions, which then have no lag to show.
        expr: max by (job, pipeline) (lockstep_retrying) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Lockstep has been retrying for a quarter of an hour.
          remedy: /readyz and the log name what fails.

      - alert: LockstepRetentionOvertaking
        # A partition that keeps up can have no headroom, and is in no danger.
        expr: |
          count by (job, pipeline, topic) (
            predict_linear(lockstep_retention_headroom_records[1h], 3600) < 0 and lockstep_lag_seconds > 600
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Kafka may delete unread records of {{ $labels.topic }} within an hour."
          remedy: Raise the topic's retention now, then find out why Lockstep is behind.

      - alert: LockstepLagging
        expr: max by (job, pipeline, topic) (lockstep_lag_seconds) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topic }} is {{ $value | humanizeDuration }} behind."
          remedy: The dashboard shows whether the time goes into mapping, writing or committing.

      - alert: LockstepDeadLetters
        expr: sum by (job, pipeline) (increase(lockstep_records_total{fate="rejected"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Records have become dead letters.
          remedy: "`lockstep dead-letters list` shows them, and `lockstep dead-letters retry` applies them once the cause is mended."

      - alert: LockstepDeadLettersNeedKafka
        # It does not wait for retention to come near: a size limit or compaction gives no notice.
        expr: max by (job, pipeline) (lockstep_dead_letters_needing_kafka) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Dead letters that are lost once Kafka deletes their records: {{ $value }}."
          remedy: "`lockstep dead-letters list --needs-kafka` shows them. Mend and retry them within the topic's retention, or raise it."

      - alert: LockstepTableHasGap
        expr: max by (job, pipeline) (lockstep_tables_with_gaps) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Tables that have missed records: {{ $value }}."
          remedy: "`lockstep status` names them. Fill each with `lockstep rebuild --table` while Kafka still has the records."

      - alert: LockstepChangingOwners
        expr: sum by (job, pipeline) (increase(lockstep_takeovers_total[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Partitions keep changing owners.
          remedy: "`lockstep offsets history` names the instances. Look for one that restarts, freezes or loses the database."

      - alert: LockstepMirrorFailing
        expr: sum by (job, pipeline) (rate(lockstep_mirror_failures_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Offsets are not reaching Kafka, so other lag tools are out of date. No record is affected.
          remedy: Allow commits for kafka.group_id and let no other consumer join it, or turn kafka.mirror_offsets off.
