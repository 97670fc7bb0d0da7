# A configuration for sql_exporter (Debian's prometheus-sql-exporter): pass it as -config.file.
# The job in prometheus.yml gives its metrics the names that the dashboard expects.

jobs:
  - name: wait_timing
    # It queries on its own schedule, not when scraped: keep this well below the scrape interval.
    interval: 3s
    # With no host here, PGHOST names the server.
    connections:
      - postgres://prometheus@/postgres?sslmode=disable
    queries:
      - name: wait_timing_elapsed
        help: Time spent in a wait event or running, waits in progress included
        labels: [backend_type, state, wait_event_type, wait_event]
        values: [seconds_total]
        query: >
          SELECT backend_type, state, wait_event_type, wait_event, elapsed_seconds AS seconds_total
          FROM wait_timing_metrics

      # A histogram is 34 series, so idle waits are left out.
      - name: wait_timing_seconds
        help: Finished waits that took at most le seconds
        labels: [backend_type, state, wait_event_type, wait_event, le]
        values: [bucket]
        allow_zero_rows: true
        query: >
          SELECT backend_type, state, wait_event_type, wait_event, le, calls AS bucket
          FROM wait_timing_metric_buckets WHERE state = 'active'

      - name: wait_timing
        help: The time and the number of finished waits
        labels: [backend_type, state, wait_event_type, wait_event]
        values: [seconds_sum, seconds_count]
        allow_zero_rows: true
        query: >
          SELECT backend_type, state, wait_event_type, wait_event, seconds_sum, seconds_count
          FROM wait_timing_metrics WHERE state = 'active' AND seconds IS NOT NULL

      - name: wait_timing_info
        help: What wait_timing has lost or left out
        values: [overflow_calls_total, statements_evicted_total, trace_dropped_total,
                 trace_untraced, trace_failing, uncovered_libraries]
        query: >
          SELECT overflow_calls AS overflow_calls_total, statements_evicted AS statements_evicted_total,
                 trace_dropped AS trace_dropped_total, trace_untraced,
                 (trace_error IS NOT NULL)::int AS trace_failing,
                 cardinality(uncovered) AS uncovered_libraries
          FROM wait_timing_info
