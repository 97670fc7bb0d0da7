# Queries for postgres_exporter: pass this file as --extend.query-path.
# "master: true" runs a query in one database only; the figures are the whole cluster's.

wait_timing_elapsed:
  master: true
  query: >
    SELECT backend_type, state, wait_event_type, wait_event, elapsed_seconds AS seconds_total
    FROM wait_timing_metrics
  metrics:
    - backend_type: {usage: LABEL}
    - state: {usage: LABEL}
    - wait_event_type: {usage: LABEL}
    - wait_event: {usage: LABEL}
    - seconds_total:
        usage: COUNTER
        description: Time spent in a wait event or running, waits in progress included

# A histogram is 34 series, so idle waits are left out.
wait_timing:
  master: true
  query: >
    SELECT backend_type, state, wait_event_type, wait_event,
           seconds, seconds_bucket, seconds_sum, seconds_count
    FROM wait_timing_metrics WHERE state = 'active' AND seconds IS NOT NULL
  metrics:
    - backend_type: {usage: LABEL}
    - state: {usage: LABEL}
    - wait_event_type: {usage: LABEL}
    - wait_event: {usage: LABEL}
    - seconds: {usage: HISTOGRAM, description: Durations of finished waits}

wait_timing_info:
  master: true
  query: >
    SELECT overflow_calls AS overflow_calls_total, statements_evicted AS statements_evicted_total,
           trace_dropped AS trace_dropped_total, trace_untraced,
           (trace_error IS NOT NULL)::int AS trace_failing,
           cardinality(uncovered) AS uncovered_libraries
    FROM wait_timing_info
  metrics:
    - overflow_calls_total: {usage: COUNTER, description: Waits that found a table full}
    - statements_evicted_total: {usage: COUNTER, description: Statements evicted from the table}
    - trace_dropped_total: {usage: COUNTER, description: Trace records lost}
    - trace_untraced: {usage: GAUGE, description: Processes that want a trace ring and have none}
    - trace_failing: {usage: GAUGE, description: Whether tracing reports an error}
    - uncovered_libraries: {usage: GAUGE, description: Libraries whose own waits are not seen}
