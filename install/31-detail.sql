
-- Traces: stacks and lock order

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
