-- complain if the script is sourced in psql, rather than via CREATE EXTENSION
\echo Use "CREATE EXTENSION wait_timing" to load this file. \quit

-- Reading is open to PUBLIC here and checked in the library, which requires the
-- privileges of pg_read_all_stats and can give a hint when they are missing.
-- Readers are PARALLEL RESTRICTED because some event names are known only to the
-- process that has loaded the extension they come from.

--
-- Statistics
--

CREATE FUNCTION wait_timing_top(
    OUT wait_event_type text, OUT wait_event text, OUT calls bigint, OUT total_ms float8,
    OUT pct float8, OUT mean_ms float8, OUT max_ms float8,
    OUT p50_ms float8, OUT p95_ms float8, OUT p99_ms float8, OUT histogram bigint[])
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'wait_timing_top_1_0'
LANGUAGE C VOLATILE PARALLEL RESTRICTED ROWS 30;
COMMENT ON FUNCTION wait_timing_top() IS 'rows of the view wait_timing_top';

CREATE VIEW wait_timing_top AS SELECT * FROM wait_timing_top();
COMMENT ON VIEW wait_timing_top IS
    'where the active time of client backends and parallel workers went, largest first';

CREATE FUNCTION wait_timing_events(
    OUT backend_type text, OUT state text, OUT wait_event_type text, OUT wait_event text,
    OUT calls bigint, OUT total_ms float8, OUT mean_ms float8, OUT max_ms float8,
    OUT p50_ms float8, OUT p95_ms float8, OUT p99_ms float8, OUT histogram bigint[],
    OUT max_at timestamptz, OUT max_pid integer, OUT max_queryid bigint,
    OUT waiting integer, OUT waiting_ms float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'wait_timing_events_1_0'
LANGUAGE C VOLATILE PARALLEL RESTRICTED ROWS 100;
COMMENT ON FUNCTION wait_timing_events() IS 'rows of the view wait_timing_events';

CREATE VIEW wait_timing_events AS SELECT * FROM wait_timing_events();
COMMENT ON VIEW wait_timing_events IS
    'waits of all processes, live and exited, by backend type, state and event';

CREATE FUNCTION wait_timing_backends(
    by_state boolean,
    OUT pid integer, OUT procnumber integer, OUT backend_type text, OUT leader_pid integer,
    OUT userid oid, OUT dbid oid, OUT state text, OUT wait_event_type text, OUT wait_event text,
    OUT calls bigint, OUT total_ms float8, OUT mean_ms float8, OUT max_ms float8,
    OUT p50_ms float8, OUT p95_ms float8, OUT p99_ms float8, OUT histogram bigint[])
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'wait_timing_backends_1_0'
LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION wait_timing_backends(boolean) IS
    'rows of the view wait_timing_backends; with by_state false, the states are added up';

CREATE VIEW wait_timing_backends AS SELECT * FROM wait_timing_backends(true);
COMMENT ON VIEW wait_timing_backends IS 'finished waits of each live process, by state and event';

CREATE FUNCTION wait_timing_activity(
    OUT pid integer, OUT backend_type text, OUT capture text, OUT queryid bigint,
    OUT state text, OUT wait_event_type text, OUT wait_event text, OUT waiting_ms float8,
    OUT running_ms float8, OUT waited_ms float8, OUT idle_ms float8,
    OUT cpu_ms float8, OUT runqueue_ms float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'wait_timing_activity_1_0'
LANGUAGE C VOLATILE PARALLEL RESTRICTED ROWS 100;
COMMENT ON FUNCTION wait_timing_activity() IS 'rows of the view wait_timing_activity';

CREATE VIEW wait_timing_activity AS SELECT * FROM wait_timing_activity();
COMMENT ON VIEW wait_timing_activity IS
    'what each live process is waiting for now, and how its time divides';

CREATE FUNCTION wait_timing_statements(
    OUT userid oid, OUT dbid oid, OUT queryid bigint,
    OUT wait_event_type text, OUT wait_event text,
    OUT calls bigint, OUT total_ms float8, OUT mean_ms float8, OUT max_ms float8,
    OUT executions bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'wait_timing_statements_1_0'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION wait_timing_statements() IS 'rows of the view wait_timing_statements';

CREATE VIEW wait_timing_statements AS SELECT * FROM wait_timing_statements();
COMMENT ON VIEW wait_timing_statements IS
    'active waits of client backends and parallel workers, by top-level statement and event';

CREATE FUNCTION wait_timing_info(
    OUT source text, OUT clock text, OUT uncovered text[], OUT stats_reset timestamptz,
    OUT overflow_calls bigint, OUT statements_evicted bigint, OUT shared_bytes bigint,
    OUT trace_worker_pid integer, OUT trace_rings integer, OUT trace_untraced integer,
    OUT trace_dropped bigint, OUT trace_bytes bigint, OUT trace_error text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'wait_timing_info_1_0'
LANGUAGE C VOLATILE PARALLEL RESTRICTED ROWS 1;
COMMENT ON FUNCTION wait_timing_info() IS 'the row of the view wait_timing_info';

CREATE VIEW wait_timing_info AS SELECT * FROM wait_timing_info();
COMMENT ON VIEW wait_timing_info IS 'how waits are captured, and what has been lost or left out';

GRANT SELECT ON wait_timing_top, wait_timing_events, wait_timing_backends, wait_timing_activity,
    wait_timing_statements, wait_timing_info TO PUBLIC;

CREATE FUNCTION wait_timing_histogram(
    event text, pid integer DEFAULT NULL, state text DEFAULT NULL,
    OUT wait_event_type text, OUT wait_event text, OUT lower_ms float8, OUT upper_ms float8,
    OUT calls bigint, OUT pct float8, OUT bar text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'wait_timing_histogram_1_0'
LANGUAGE C VOLATILE PARALLEL RESTRICTED ROWS 32;
COMMENT ON FUNCTION wait_timing_histogram(text, integer, text) IS
    'chart of the durations of one wait event, given as name or type:name';

CREATE FUNCTION wait_timing_quantize(
    durations_ms float8[], step_ms float8 DEFAULT NULL,
    OUT lower_ms float8, OUT upper_ms float8, OUT calls bigint, OUT pct float8, OUT bar text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'wait_timing_quantize_1_0'
LANGUAGE C IMMUTABLE PARALLEL SAFE ROWS 32;
COMMENT ON FUNCTION wait_timing_quantize(float8[], float8) IS
    'chart of any durations, in powers of two or in linear steps';

CREATE FUNCTION wait_timing_reset() RETURNS timestamptz
AS 'MODULE_PATHNAME', 'wait_timing_reset_1_0'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION wait_timing_reset() IS 'reset all wait statistics, and return the time';

CREATE FUNCTION wait_timing_reset(pid integer) RETURNS timestamptz
AS 'MODULE_PATHNAME', 'wait_timing_reset_process_1_0'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION wait_timing_reset(integer) IS
    'reset the rows of one process, leaving all totals alone, and return the time';

REVOKE ALL ON FUNCTION wait_timing_reset(), wait_timing_reset(integer) FROM PUBLIC;

--
-- The names of the wait_event_timing proposal
--

CREATE VIEW pg_stat_wait_event_timing AS
    SELECT pid, backend_type, procnumber, wait_event_type, wait_event, calls,
           total_ms AS total_time_ms, mean_ms * 1000 AS avg_time_us, max_ms * 1000 AS max_time_us,
           histogram
    FROM wait_timing_backends(false);
COMMENT ON VIEW pg_stat_wait_event_timing IS 'finished waits of each live process, by event';
GRANT SELECT ON pg_stat_wait_event_timing TO PUBLIC;

-- Bound to the library and not to wait_timing_reset(), so that granting one of these is enough.
CREATE FUNCTION pg_stat_reset_wait_event_timing(pid integer DEFAULT NULL) RETURNS void
AS 'MODULE_PATHNAME', 'pg_stat_reset_wait_event_timing_1_0'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION pg_stat_reset_wait_event_timing(integer) IS
    'reset the rows of one process, by default the caller';

CREATE FUNCTION pg_stat_reset_wait_event_timing_all() RETURNS void
AS 'MODULE_PATHNAME', 'pg_stat_reset_wait_event_timing_all_1_0'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION pg_stat_reset_wait_event_timing_all() IS 'reset all wait statistics';

REVOKE ALL ON FUNCTION pg_stat_reset_wait_event_timing(integer),
    pg_stat_reset_wait_event_timing_all() FROM PUBLIC;

--
-- Intervals
--

CREATE FUNCTION wait_timing_snapshot() RETURNS jsonb
AS 'MODULE_PATHNAME', 'wait_timing_snapshot_1_0'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION wait_timing_snapshot() IS
    'the cluster''s totals at this moment, to keep for wait_timing_diff()';

CREATE FUNCTION wait_timing_diff(
    earlier jsonb, later jsonb, backend_type text DEFAULT NULL,
    OUT wait_event_type text, OUT wait_event text, OUT calls bigint, OUT total_ms float8,
    OUT pct float8, OUT mean_ms float8, OUT p50_ms float8, OUT p95_ms float8, OUT p99_ms float8,
    OUT histogram bigint[], OUT avg_sessions float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'wait_timing_diff_1_0'
LANGUAGE C STABLE PARALLEL SAFE ROWS 30;
COMMENT ON FUNCTION wait_timing_diff(jsonb, jsonb, text) IS
    'where active time went between two snapshots, largest first';

CREATE FUNCTION wait_timing_measure(
    duration interval, backend_type text DEFAULT NULL,
    OUT wait_event_type text, OUT wait_event text, OUT calls bigint, OUT total_ms float8,
    OUT pct float8, OUT mean_ms float8, OUT p50_ms float8, OUT p95_ms float8, OUT p99_ms float8,
    OUT histogram bigint[], OUT avg_sessions float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'wait_timing_measure_1_0'
LANGUAGE C VOLATILE PARALLEL RESTRICTED ROWS 30;
COMMENT ON FUNCTION wait_timing_measure(interval, text) IS
    'sleep for the duration, and show where active time went meanwhile, largest first';

CREATE FUNCTION wait_timing_measure_statements(
    duration interval,
    OUT userid oid, OUT dbid oid, OUT queryid bigint,
    OUT wait_event_type text, OUT wait_event text,
    OUT calls bigint, OUT total_ms float8, OUT mean_ms float8, OUT max_ms float8,
    OUT executions bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'wait_timing_measure_statements_1_0'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION wait_timing_measure_statements(interval) IS
    'sleep for the duration, and show what wait_timing_statements gained meanwhile';

--
-- Metrics for Prometheus
--

CREATE FUNCTION wait_timing_metrics(
    OUT backend_type text, OUT state text, OUT wait_event_type text, OUT wait_event text,
    OUT seconds float8[], OUT seconds_bucket bigint[], OUT seconds_sum float8,
    OUT seconds_count bigint, OUT elapsed_seconds float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'wait_timing_metrics_1_0'
LANGUAGE C VOLATILE PARALLEL RESTRICTED ROWS 100;
COMMENT ON FUNCTION wait_timing_metrics() IS 'rows of the view wait_timing_metrics';

CREATE VIEW wait_timing_metrics AS SELECT * FROM wait_timing_metrics();
COMMENT ON VIEW wait_timing_metrics IS
    'cluster totals as Prometheus counters and histograms, one row a label set';

CREATE FUNCTION wait_timing_metric_buckets(
    OUT backend_type text, OUT state text, OUT wait_event_type text, OUT wait_event text,
    OUT le text, OUT calls bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'wait_timing_metric_buckets_1_0'
LANGUAGE C VOLATILE PARALLEL RESTRICTED ROWS 3000;
COMMENT ON FUNCTION wait_timing_metric_buckets() IS 'rows of the view wait_timing_metric_buckets';

CREATE VIEW wait_timing_metric_buckets AS SELECT * FROM wait_timing_metric_buckets();
COMMENT ON VIEW wait_timing_metric_buckets IS
    'the histograms of wait_timing_metrics, one row a cumulative bucket';

GRANT SELECT ON wait_timing_metrics, wait_timing_metric_buckets TO PUBLIC;

--
-- Traces: control
--

CREATE FUNCTION wait_timing_trace_start(
    pid integer,
    duration interval DEFAULT NULL,
    min_duration interval DEFAULT NULL,
    stacks boolean DEFAULT NULL,
    query_text boolean DEFAULT NULL)
RETURNS boolean
AS 'MODULE_PATHNAME', 'wait_timing_trace_start_1_0'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION wait_timing_trace_start IS
    'Trace a process and its parallel workers, from its next wait';

CREATE FUNCTION wait_timing_trace_stop(pid integer)
RETURNS boolean
AS 'MODULE_PATHNAME', 'wait_timing_trace_stop_1_0'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION wait_timing_trace_stop IS
    'End what wait_timing_trace_start() or wait_timing_trace_start_all() asked of a process';

CREATE FUNCTION wait_timing_trace_start_all(
    duration interval,
    min_duration interval DEFAULT NULL,
    stacks boolean DEFAULT NULL,
    query_text boolean DEFAULT NULL)
RETURNS void
AS 'MODULE_PATHNAME', 'wait_timing_trace_start_all_1_0'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION wait_timing_trace_start_all IS
    'Trace all client backends and parallel workers, later ones included, for a time';

CREATE FUNCTION wait_timing_trace_stop_all()
RETURNS void
AS 'MODULE_PATHNAME', 'wait_timing_trace_stop_all_1_0'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION wait_timing_trace_stop_all IS
    'End all requests to trace client backends and parallel workers';

REVOKE ALL ON FUNCTION wait_timing_trace_start, wait_timing_trace_stop,
    wait_timing_trace_start_all, wait_timing_trace_stop_all FROM PUBLIC;

--
-- Traces: reading
--

CREATE FUNCTION wait_timing_trace(
    pid integer DEFAULT NULL,
    since timestamptz DEFAULT NULL,
    until timestamptz DEFAULT NULL,
    OUT pid integer,
    OUT backend_type text,
    OUT leader_pid integer,
    OUT seq bigint,
    OUT kind text,
    OUT start_time timestamptz,
    OUT duration_ms float8,
    OUT state text,
    OUT wait_event_type text,
    OUT wait_event text,
    OUT statement_no bigint,
    OUT queryid bigint,
    OUT query text,
    OUT detail jsonb,
    OUT waker_pid integer,
    OUT waker_queryid bigint,
    OUT wakeup_ms float8,
    OUT stack text[])
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'wait_timing_trace_1_0' LANGUAGE C VOLATILE PARALLEL RESTRICTED ROWS 100000;

COMMENT ON FUNCTION wait_timing_trace IS
    'Every traced wait and marker up to now, in order within each process';

CREATE FUNCTION wait_timing_trace_read(
    path text,
    OUT pid integer,
    OUT backend_type text,
    OUT leader_pid integer,
    OUT seq bigint,
    OUT kind text,
    OUT start_time timestamptz,
    OUT duration_ms float8,
    OUT state text,
    OUT wait_event_type text,
    OUT wait_event text,
    OUT statement_no bigint,
    OUT queryid bigint,
    OUT query text,
    OUT detail jsonb,
    OUT waker_pid integer,
    OUT waker_queryid bigint,
    OUT wakeup_ms float8,
    OUT stack text[])
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'wait_timing_trace_read_1_0' LANGUAGE C VOLATILE PARALLEL RESTRICTED
ROWS 100000;

COMMENT ON FUNCTION wait_timing_trace_read IS
    'The records of one trace file, which may come from another server';

REVOKE ALL ON FUNCTION wait_timing_trace_read FROM PUBLIC;

CREATE FUNCTION wait_timing_trace_files(
    OUT path text,
    OUT bytes bigint,
    OUT first_time timestamptz,
    OUT last_time timestamptz,
    OUT records bigint,
    OUT damaged boolean)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'wait_timing_trace_files_1_0' LANGUAGE C VOLATILE PARALLEL RESTRICTED ROWS 16;

COMMENT ON FUNCTION wait_timing_trace_files IS 'The rows of the view wait_timing_trace_files';

CREATE VIEW wait_timing_trace_files AS SELECT * FROM wait_timing_trace_files();

COMMENT ON VIEW wait_timing_trace_files IS 'This server''s trace files, oldest first';

GRANT SELECT ON wait_timing_trace_files TO PUBLIC;

CREATE FUNCTION wait_timing_trace_statements(
    pid integer DEFAULT NULL,
    since timestamptz DEFAULT NULL,
    until timestamptz DEFAULT NULL,
    OUT pid integer,
    OUT statement_no bigint,
    OUT queryid bigint,
    OUT query text,
    OUT start_time timestamptz,
    OUT duration_ms float8,
    OUT wait_event_type text,
    OUT wait_event text,
    OUT calls bigint,
    OUT total_ms float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'wait_timing_trace_statements_1_0' LANGUAGE C VOLATILE PARALLEL RESTRICTED
ROWS 10000;

COMMENT ON FUNCTION wait_timing_trace_statements IS
    'Where the time of each traced execution of a statement went';

CREATE FUNCTION pg_get_wait_event_trace(procnumber integer)
RETURNS TABLE (
    seq bigint,
    timestamp_ns bigint,
    wait_event_type text,
    wait_event text,
    duration_us float8,
    query_id bigint)
LANGUAGE sql STRICT VOLATILE PARALLEL RESTRICTED
BEGIN ATOMIC
    SELECT t.seq,
           -- When it ended.  start_time has only microseconds, which must not make this step back.
           max((extract(epoch FROM t.start_time) * 1e9)::bigint
               + (coalesce(t.duration_ms, 0) * 1e6)::bigint) OVER (ORDER BY t.seq),
           coalesce(t.wait_event_type, 'Query'),
           coalesce(t.wait_event, k.marker),
           round(coalesce(t.duration_ms, 0) * 1e6) / 1000,
           t.queryid
    FROM (SELECT DISTINCT b.pid FROM wait_timing_backends AS b
          WHERE b.procnumber = pg_get_wait_event_trace.procnumber) AS p
    -- An earlier process may have had the same pid.
    CROSS JOIN wait_timing_trace(
        p.pid, (SELECT a.backend_start FROM pg_catalog.pg_stat_get_activity(p.pid) AS a)) AS t
    JOIN (VALUES ('wait', NULL),
                 ('statement_start', 'QueryStart'), ('statement_end', 'QueryEnd'),
                 ('executor_start', 'ExecStart'), ('executor_end', 'ExecEnd')) AS k (kind, marker)
        ON k.kind = t.kind
    ORDER BY t.seq;
END;

COMMENT ON FUNCTION pg_get_wait_event_trace IS
    'The trace of the process now in a slot, as the wait_event_timing proposal shows it';

--
-- Traces: stacks and lock order
--

CREATE FUNCTION wait_timing_trace_stacks(
    pid integer DEFAULT NULL,
    since timestamptz DEFAULT NULL,
    until timestamptz DEFAULT NULL,
    idle boolean DEFAULT false,
    OUT stack text,
    OUT calls bigint,
    OUT total_ms float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'wait_timing_trace_stacks_1_0' LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION wait_timing_trace_stacks IS
    'The call stacks of traced waits, folded for flame graphs, longest first';

CREATE FUNCTION wait_timing_trace_call_tree(
    pid integer DEFAULT NULL,
    since timestamptz DEFAULT NULL,
    until timestamptz DEFAULT NULL,
    idle boolean DEFAULT false,
    weight text DEFAULT 'time')
RETURNS SETOF text
AS 'MODULE_PATHNAME', 'wait_timing_trace_call_tree_1_0' LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION wait_timing_trace_call_tree IS
    'Each traced wait event and the code paths that led to it, as lines of text';

CREATE FUNCTION wait_timing_trace_lock_order(
    pid integer DEFAULT NULL,
    since timestamptz DEFAULT NULL,
    until timestamptz DEFAULT NULL,
    OUT held text,
    OUT awaited text,
    OUT calls bigint,
    OUT total_ms float8,
    OUT inverted boolean,
    OUT example text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'wait_timing_trace_lock_order_1_0' LANGUAGE C VOLATILE PARALLEL RESTRICTED
ROWS 100;

COMMENT ON FUNCTION wait_timing_trace_lock_order IS
    'LWLocks held while another was awaited; acquisitions that did not wait are not seen';

--
-- Traces: the timeline
--

CREATE FUNCTION wait_timing_trace_json(
    pid integer DEFAULT NULL,
    since timestamptz DEFAULT NULL,
    until timestamptz DEFAULT NULL)
RETURNS SETOF text
AS 'MODULE_PATHNAME', 'wait_timing_trace_json_1_0' LANGUAGE C VOLATILE PARALLEL RESTRICTED
ROWS 10000;

COMMENT ON FUNCTION wait_timing_trace_json IS
    'The trace as a timeline: the lines of one Trace Event JSON document';
