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
