-- Snapshots of format version 1, written out, so that every figure is known.
CREATE FUNCTION pg_temp.event(name text, total_ns numeric, waiting_ns numeric, buckets jsonb,
                              backend_type text = 'client backend', state text = 'active')
RETURNS jsonb
RETURN jsonb_build_object('backend_type', backend_type, 'state', state,
    'wait_event_type', split_part(name, ':', 1), 'wait_event', split_part(name, ':', -1),
    'total_ns', total_ns, 'waiting_ns', waiting_ns, 'buckets', buckets);
CREATE FUNCTION pg_temp.snapshot(seconds text, VARIADIC rows jsonb[] = '{}') RETURNS jsonb
RETURN jsonb_build_object('version', 1, 'epoch', '00000000c0ffee00',
    'stats_reset', '2020-01-01T00:00:00.000000Z',
    'taken_at', '2020-02-29T12:00:' || seconds || '.000000Z', 'rows', to_jsonb(rows));

-- In these ten seconds: a lock wait ends after 3 s of which 2 s came before, a sleep
-- begins, another goes on throughout, and fast reads follow slow ones.
SELECT pg_temp.snapshot('00',
           pg_temp.event('Running', 1e9, 0, '{}'),
           pg_temp.event('Lock:relation', 0, 2e9, '{}'),
           pg_temp.event('IO:DataFileRead', 9e8, 0, '{"8388608": 100}'),
           pg_temp.event('IO:DataFileWrite', 1000, 0, '{"896": 1}'),
           pg_temp.event('IPC:SyncRep', 0, 5e9, '{}'),
           pg_temp.event('Running', 1e9, 0, '{}', 'my "worker"')) AS earlier,
       pg_temp.snapshot('10',
           pg_temp.event('Running', 3e9, 0, '{}'),
           pg_temp.event('Running', 2e9, 0, '{}', 'parallel worker'),
           pg_temp.event('Lock:relation', 3e9, 0, '{"2684354560": 1}'),
           pg_temp.event('IO:DataFileRead', 9e8 + 9e5, 0, '{"8192": 100, "8388608": 100}'),
           pg_temp.event('IO:DataFileWrite', 1000, 0, '{"896": 1}'),
           pg_temp.event('IPC:SyncRep', 0, 15e9, '{}'),
           pg_temp.event('Timeout:PgSleep', 0, 5e9, '{}'),
           pg_temp.event('Client:ClientRead', 0, 9e9, '{}', state => 'idle'),
           pg_temp.event('Running', 1.5e9, 0, '{}', 'my "worker"')) AS later \gset

SELECT wait_event, calls, total_ms, pct, mean_ms, p50_ms, p99_ms, avg_sessions,
       (SELECT sum(n) FROM unnest(histogram) n) AS in_histogram
FROM wait_timing_diff(:'earlier', :'later');

SELECT wait_event, total_ms FROM wait_timing_diff(:'earlier', :'later', 'my "worker"');
SELECT wait_event, total_ms FROM wait_timing_diff(:'earlier', :'later', 'parallel worker');
SELECT count(*) FROM wait_timing_diff(:'earlier', :'later', 'walreceiver');
SELECT count(*) FROM wait_timing_diff(:'earlier', :'later', 'client_backend');
SELECT count(*) FROM wait_timing_diff(:'later', :'later');

-- No time passed, by the clock.
SELECT total_ms, avg_sessions FROM wait_timing_diff(
    pg_temp.snapshot('00'), pg_temp.snapshot('00', pg_temp.event('Running', 1000, 0, '{}')));

-- Running that was read a little ahead is not negative afterwards.
SELECT count(*) FROM wait_timing_diff(
    pg_temp.snapshot('00', pg_temp.event('Running', 1001, 0, '{}')),
    pg_temp.snapshot('01', pg_temp.event('Running', 1000, 0, '{}')));

-- Seven old waits moved to Other and five to the unnamed tranche; each has one new one.
SELECT wait_event, calls, total_ms FROM wait_timing_diff(
    pg_temp.snapshot('00', pg_temp.event('IO:Rare', 7 * 1024, 0, '{"1024": 7}'),
                           pg_temp.event('LWLock:mine', 5 * 2048, 0, '{"2048": 5}')),
    pg_temp.snapshot('01', pg_temp.event('Other', 8 * 1024, 0, '{"1024": 8}'),
                           pg_temp.event('LWLock:extension', 6 * 2048, 0, '{"2048": 6}')));

-- Keys of the user's own are ignored, and settings do not matter.
SET DateStyle = 'SQL, DMY';
SET TimeZone = 'Asia/Kathmandu';
SELECT max(avg_sessions) FROM wait_timing_diff(:'earlier'::jsonb || '{"note": [1]}', :'later');
SELECT (s ->> 'stats_reset')::timestamptz = stats_reset AS reset_time,
       (s ->> 'taken_at')::timestamptz BETWEEN now() AND clock_timestamp() AS taken_at,
       s -> 'version' AS version, (SELECT count(*) FROM wait_timing_diff(s, s)) AS rows
FROM wait_timing_snapshot() s, wait_timing_info;
RESET ALL;

-- Pairs that cannot be subtracted.
SELECT * FROM wait_timing_diff(:'later', :'earlier');
SELECT * FROM wait_timing_diff(:'earlier', :'later'::jsonb || '{"epoch": "00000000c0ffee01"}');
SELECT * FROM wait_timing_diff(:'earlier', pg_temp.snapshot('10'));
SELECT * FROM wait_timing_diff(:'earlier', '{"version": 2}');
SELECT * FROM wait_timing_diff(NULL, :'later');
SELECT * FROM wait_timing_diff(:'earlier', NULL);
SELECT * FROM wait_timing_diff('{}', :'later');
SELECT * FROM wait_timing_diff(:'earlier', pg_temp.snapshot('10', VARIADIC array_fill('0'::jsonb, '{20001}')));
SELECT count(*) FROM wait_timing_diff(pg_temp.snapshot('00'), pg_temp.snapshot('10', VARIADIC
    ARRAY(SELECT pg_temp.event('IO:' || i, 1, 0, '{"0": 1}') FROM generate_series(1, 20000) i)));

CREATE FUNCTION pg_temp.complaint(snapshot jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    PERFORM wait_timing_diff(snapshot, snapshot);
    RETURN 'accepted';
EXCEPTION WHEN invalid_parameter_value THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN detail;
END $$;

\pset format unaligned
SELECT snapshot, pg_temp.complaint(snapshot)
FROM jsonb_array_elements('[null, 1, "version", ["version", 1]]') snapshot;

SELECT path, value, pg_temp.complaint(jsonb_set_lax(:'earlier', path::text[], value::jsonb, true, 'delete_key'))
FROM (VALUES ('{version}', '0'), ('{version}', '"1"'), ('{version}', '1.5'), ('{version}', '1.0'),
             ('{epoch}', NULL), ('{epoch}', '"c0ffee"'), ('{epoch}', '"00000000c0ffee0g"'),
             ('{taken_at}', '"now"'), ('{taken_at}', '"2021-02-29T12:00:00.000000Z"'),
             ('{taken_at}', '"-999-99-99T99:99:99.-99999Z"'), ('{stats_reset}', '0'),
             ('{rows}', NULL), ('{rows}', '{}'), ('{rows,1}', '[]'), ('{rows,1}', '7'),
             ('{rows,1,backend_type}', 'null'), ('{rows,1,state}', '"busy"'),
             ('{rows,1,wait_event}', NULL), ('{rows,3,wait_event}', '"DataFileRead"'),
             ('{rows,1,total_ns}', '-1'), ('{rows,1,total_ns}', '79228162514264337593543950336'),
             ('{rows,1,total_ns}', '79228162514264337593543950335'), ('{rows,1,waiting_ns}', '1e9999'),
             ('{rows,1,buckets}', '[1]'), ('{rows,1,buckets}', '{"1025": 1}'),
             ('{rows,1,buckets}', '{"": 1}'), ('{rows,1,buckets}', '{"1024": -1}'),
             ('{rows,1,buckets}', '{"1024": {"1024": 1}}'),
             ('{rows,1,buckets}', '{"0": 9223372036854775807}'),
             ('{rows,1,buckets}', '{"0": 1, "1099511627776": 1}')) changes (path, value);
\pset format aligned

-- A live interval holds its own waits, with percentiles that owe nothing to earlier ones.
SELECT count(pg_sleep(0.001)) FROM generate_series(1, 20);
SELECT wait_timing_snapshot() AS before \gset
SELECT count(pg_sleep(0.02)) FROM generate_series(1, 2);
SELECT calls, total_ms >= 40 AS total, p50_ms >= 20 * 0.875 AS median, avg_sessions <= 1 AS sessions
FROM wait_timing_diff(:'before', wait_timing_snapshot()) WHERE wait_event = 'PgSleep';

SELECT wait_timing_reset() IS NOT NULL AS reset;
SELECT * FROM wait_timing_diff(:'before', wait_timing_snapshot());

-- Whatever is refused is refused before the sleep.
SET statement_timeout = '10 min';
SELECT * FROM wait_timing_measure('0');
SELECT * FROM wait_timing_measure('1 day -25 hours');
SELECT * FROM wait_timing_measure('1 month');
SELECT * FROM wait_timing_measure('178000000 years');
SELECT * FROM wait_timing_measure(NULL);
SELECT * FROM wait_timing_measure('24 hours', 'Checkpointer');
SELECT * FROM wait_timing_measure_statements('-1 s');
SELECT * FROM wait_timing_measure_statements('24:00:00.000001');
SELECT * FROM wait_timing_measure_statements(NULL);
SELECT count(*) FROM wait_timing_measure('1 us', 'walreceiver');

CREATE ROLE regress_intervals;
SET ROLE regress_intervals;
SELECT wait_timing_snapshot();
SELECT * FROM wait_timing_measure('24 hours');
SELECT * FROM wait_timing_measure_statements('24 hours');
SELECT count(*) FROM wait_timing_diff(:'earlier', :'later');
RESET ROLE;
GRANT pg_read_all_stats TO regress_intervals;
SET ROLE regress_intervals;
SELECT wait_timing_snapshot() ? 'rows' AS snapshot,
       EXISTS (SELECT FROM wait_timing_measure('1 ms')) AS measure,
       EXISTS (SELECT FROM wait_timing_measure_statements('1 ms')) AS statements;
RESET ROLE;
DROP ROLE regress_intervals;
