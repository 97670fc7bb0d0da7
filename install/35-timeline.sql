
CREATE FUNCTION wait_timing_trace_json(
    pid integer DEFAULT NULL,
    since timestamptz DEFAULT NULL,
    until timestamptz DEFAULT NULL)
RETURNS SETOF text
AS 'MODULE_PATHNAME', 'wait_timing_trace_json_1_0' LANGUAGE C VOLATILE PARALLEL RESTRICTED
ROWS 10000;

COMMENT ON FUNCTION wait_timing_trace_json IS
    'The trace as a timeline: the lines of one Trace Event JSON document';
