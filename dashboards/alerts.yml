# Alert rules.  The thresholds of the first two are starting points: set them from your own graphs.

groups:
  - name: wait_timing
    rules:
      - alert: WaitTimingLockQueue
        expr: >
          sum by (instance) (rate(wait_timing_elapsed_seconds_total{wait_event_type="lock"}[5m])) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More than 5 sessions are waiting for locks, on average
          description: See wait_timing_activity for who waits, and pg_blocking_pids() for whom.

      - alert: WaitTimingSlowWalSync
        expr: >
          histogram_quantile(0.99,
            sum by (instance, le) (rate(wait_timing_seconds_bucket{wait_event="walsync"}[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One WAL flush in a hundred takes over 100 ms
          description: Commits wait for these. Check the device that holds pg_wal.

      # Time passes in every live server.  sql_exporter repeats its last values when a query fails.
      - alert: WaitTimingStopped
        expr: >
          group by (instance) (present_over_time(wait_timing_elapsed_seconds_total[1h]))
          unless sum by (instance) (rate(wait_timing_elapsed_seconds_total[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Wait statistics have stopped
          description: Check the server, its exporter and wait_timing.capture.

      - alert: WaitTimingOverflow
        expr: sum by (instance) (rate(wait_timing_info_overflow_calls_total[5m])) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Waits are being counted as Other, because a table is full
          description: Sums are still exact. wait_timing_reset() empties the tables.

      - alert: WaitTimingTraceLoss
        expr: >
          sum by (instance) (rate(wait_timing_info_trace_dropped_total[5m])) > 0
          or sum by (instance) (wait_timing_info_trace_untraced) > 0
          or sum by (instance) (wait_timing_info_trace_failing) > 0
        for: 5m
        labels: {severity: info}
        annotations:
          summary: The trace is incomplete
          description: The trace columns of wait_timing_info say why.
