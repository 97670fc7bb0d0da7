-- Powers of two: empty buckets between the first and the last are shown.
SELECT * FROM wait_timing_quantize('{0.3, 0.6, 0.7, 0.8, 0.9, 1.5, 1.6, 10}');

-- Zero, either side of an edge, and past the last edge
SELECT * FROM wait_timing_quantize('{0, 0.001023, 0.001024, 0.002047, 0.002048}');
SELECT * FROM wait_timing_quantize('{1099511.627775, 1099511.627776, 1e300}');
SELECT count(*), sum(calls) FROM wait_timing_quantize('{0, 1e300}');

-- Linear steps.  0.3 / 0.1 is a little under 3 in floating point.
SELECT * FROM wait_timing_quantize('{0.1, 0.29, 0.3, 0.3, 0.7}', 0.1);
SELECT * FROM wait_timing_quantize(durations_ms => '{0, 4.9, 5}', step_ms => 5);
SELECT * FROM wait_timing_quantize('{1e9}', 1);

-- An outlier stays visible.
SELECT * FROM wait_timing_quantize(array_fill(1::float8, '{100000}') || 2::float8, 1);

-- NULLs are left out, as by an aggregate, and the shape of the array does not matter.
SELECT * FROM wait_timing_quantize('{{NULL, 1, NULL}, {2, NULL, 2}, {NULL, NULL, 3}}', 1);
SELECT durations, (SELECT count(*) FROM wait_timing_quantize(durations)) AS powers,
       (SELECT count(*) FROM wait_timing_quantize(durations, 1)) AS steps
FROM (VALUES (NULL::float8[]), ('{}'), ('{NULL}')) AS nothing (durations);

-- The largest chart; errors.sql has the next.
SELECT count(*), sum(calls) FROM wait_timing_quantize('{0, 9999}', 1);
