-- What the views say about known waits.
SET compute_query_id = on;

-- A set latch would cost the first sleep an extra turn.
SELECT pg_sleep(0.01);
SELECT wait_timing_reset() AS reset_at \gset
SELECT pg_sleep(0.05), pg_sleep(0.002), pg_sleep(0.002);

SELECT backend_type, state, wait_event_type, calls, waiting, waiting_ms,
       total_ms >= 54 AND max_ms BETWEEN 50 AND total_ms - 4 AS times,
       abs(mean_ms - total_ms / 3) < 1e-9 AS mean,
       p50_ms BETWEEN 2 * 0.875 AND p95_ms AND p95_ms = max_ms AND p99_ms = max_ms AS percentiles,
       cardinality(histogram) AS buckets, (SELECT sum(n) FROM unnest(histogram) AS n) AS in_buckets,
       max_pid = pg_backend_pid() AND max_queryid <> 0
           AND max_at BETWEEN :'reset_at'::timestamptz + '49 ms' AND clock_timestamp() AS longest
FROM wait_timing_events WHERE wait_event = 'PgSleep' \gx

SELECT b.backend_type, b.state, leader_pid, userid::regrole::text = quote_ident(user) AS userid,
       dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) AS dbid,
       (b.calls, b.total_ms, b.mean_ms, b.max_ms, b.p50_ms, b.histogram) =
       (e.calls, e.total_ms, e.mean_ms, e.max_ms, e.p50_ms, e.histogram) AS as_in_totals
FROM wait_timing_backends AS b JOIN wait_timing_events AS e USING (wait_event)
WHERE pid = pg_backend_pid() AND wait_event = 'PgSleep';

SELECT t.calls, abs(t.total_ms - e.total_ms) <= 0.001 AS rounded, t.histogram = e.histogram AS histogram
FROM wait_timing_top AS t JOIN wait_timing_events AS e USING (wait_event)
WHERE wait_event = 'PgSleep';

-- wait_timing_top is sorted, adds up, and has neither idle time nor the background.
CHECKPOINT;
SELECT bool_and(total_ms <= previous_ms) AS sorted, abs(sum(pct) - 100) < 0.1 AS adds_up,
       bool_and(abs(pct - 100 * total_ms / all_ms) < 0.02) AS shares,
       count(*) FILTER (WHERE wait_event IN ('ClientRead', 'ControlFileSyncUpdate')
                           OR wait_event_type = 'Activity') AS unwanted
FROM (SELECT *, lag(total_ms) OVER () AS previous_ms, sum(total_ms) OVER () AS all_ms
      FROM wait_timing_top) AS top;

-- Running has a time and nothing else.
SELECT wait_event_type, total_ms > 0 AS total_ms, pct > 0 AS pct,
       num_nonnulls(calls, mean_ms, max_ms, p50_ms, p95_ms, p99_ms, histogram) AS others
FROM wait_timing_top WHERE wait_event = 'Running';
SELECT backend_type, state, total_ms > 0 AS total_ms,
       num_nonnulls(calls, mean_ms, max_ms, p50_ms, p95_ms, p99_ms, histogram, max_at) AS others
FROM wait_timing_events
WHERE wait_event = 'Running' AND backend_type IN ('checkpointer', 'client backend')
ORDER BY 1;

SELECT a.backend_type, capture, a.state, a.wait_event_type, a.wait_event, waiting_ms,
       queryid = query_id AS queryid, waited_ms >= 54 AS waited
FROM wait_timing_activity AS a JOIN pg_stat_activity USING (pid)
WHERE pid = pg_backend_pid();

-- The view of the proposal is the same figures in other units.
SELECT p.backend_type, p.wait_event_type, p.calls, p.procnumber = b.procnumber AS procnumber,
       total_time_ms = total_ms AND avg_time_us = 1000 * mean_ms AND max_time_us = 1000 * max_ms AS times,
       p.histogram = b.histogram AS histogram
FROM pg_stat_wait_event_timing AS p JOIN wait_timing_backends AS b USING (pid, wait_event)
WHERE pid = pg_backend_pid() AND wait_event = 'PgSleep';

-- Each process has a number of its own.
SELECT count(DISTINCT pid) > 1 AND count(DISTINCT pid) = count(DISTINCT procnumber) AS distinct_numbers
FROM wait_timing_backends;
