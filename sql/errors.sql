-- Each bad argument gets an error that names the cause, with a hint and a SQLSTATE.

-- wait_timing_histogram()
SELECT * FROM wait_timing_histogram(NULL);
\echo :SQLSTATE
SELECT * FROM wait_timing_histogram('PgSlep');
\echo :SQLSTATE
SELECT * FROM wait_timing_histogram('');
\echo :SQLSTATE
SELECT * FROM wait_timing_histogram('IO:PgSleep');
\echo :SQLSTATE
SELECT * FROM wait_timing_histogram('Timeout:');
\echo :SQLSTATE
SELECT * FROM wait_timing_histogram('%s%n"');
\echo :SQLSTATE
SELECT * FROM wait_timing_histogram('Running');
\echo :SQLSTATE
SELECT * FROM wait_timing_histogram('PgSleep', state => 'asleep');
\echo :SQLSTATE
SELECT * FROM wait_timing_histogram('PgSleep', pid => -1);
\echo :SQLSTATE

-- wait_timing_quantize()
SELECT * FROM wait_timing_quantize('{1, -0.5}');
\echo :SQLSTATE
SELECT * FROM wait_timing_quantize('{NULL, NaN}');
\echo :SQLSTATE
SELECT * FROM wait_timing_quantize('{Infinity}', 1);
\echo :SQLSTATE
SELECT * FROM wait_timing_quantize('{1}', 0);
\echo :SQLSTATE
SELECT * FROM wait_timing_quantize('{}', -1);
\echo :SQLSTATE
SELECT * FROM wait_timing_quantize('{1}', 'NaN');
\echo :SQLSTATE
SELECT * FROM wait_timing_quantize('{1}', 'Infinity');
\echo :SQLSTATE
SELECT * FROM wait_timing_quantize('{0, 10000}', 1);
\echo :SQLSTATE
SELECT * FROM wait_timing_quantize('{1e300}', 1e-300);
\echo :SQLSTATE

-- Resets.  A free slot has pid 0, and must not be taken for a process.
SELECT wait_timing_reset(NULL);
\echo :SQLSTATE
SELECT wait_timing_reset(0);
\echo :SQLSTATE
SELECT pg_stat_reset_wait_event_timing(2147483647);
\echo :SQLSTATE

-- Settings
SET wait_timing.capture = 'everything';
\echo :SQLSTATE
SET wait_timing.source = imports;
\echo :SQLSTATE
SET wait_timing.clock = system;
\echo :SQLSTATE
SET wait_timing.captor = off;
\echo :SQLSTATE
