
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
