
-- Traces: control

CREATE FUNCTION wait_timing_trace_start(
    pid integer,
    duration interval DEFAULT NULL,
    min_duration interval DEFAULT NULL,
    stacks boolean DEFAULT NULL,
    query_text boolean DEFAULT NULL)
RETURNS boolean
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION wait_timing_trace_start IS
    'Trace a process and its parallel workers, from its next wait';

CREATE FUNCTION wait_timing_trace_stop(pid integer)
RETURNS boolean
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION wait_timing_trace_stop IS
    'End what wait_timing_trace_start() or wait_timing_trace_start_all() asked of a process';

CREATE FUNCTION wait_timing_trace_start_all(
    duration interval,
    min_duration interval DEFAULT NULL,
    stacks boolean DEFAULT NULL,
    query_text boolean DEFAULT NULL)
RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION wait_timing_trace_start_all IS
    'Trace all client backends and parallel workers, later ones included, for a time';

CREATE FUNCTION wait_timing_trace_stop_all()
RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION wait_timing_trace_stop_all IS
    'End all requests to trace client backends and parallel workers';

REVOKE ALL ON FUNCTION wait_timing_trace_start, wait_timing_trace_stop,
    wait_timing_trace_start_all, wait_timing_trace_stop_all FROM PUBLIC;

-- Traces: reading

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
