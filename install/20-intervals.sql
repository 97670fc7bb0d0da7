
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
