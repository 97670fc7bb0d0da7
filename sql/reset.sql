SELECT pid AS checkpointer FROM pg_stat_activity WHERE backend_type = 'checkpointer' \gset

-- One event of this process and one of another
CREATE TEMP VIEW counts AS
    SELECT (SELECT calls FROM wait_timing_backends
            WHERE pid = pg_backend_pid() AND wait_event = 'BaseBackupThrottle') AS this,
           (SELECT calls FROM wait_timing_backends
            WHERE pid = :checkpointer AND wait_event = 'ControlFileSyncUpdate') AS checkpointer,
           (SELECT calls FROM wait_timing_events WHERE wait_event = 'BaseBackupThrottle') AS this_in_totals,
           (SELECT calls FROM wait_timing_events
            WHERE wait_event = 'ControlFileSyncUpdate') AS checkpointer_in_totals;
\getenv modules WT_TEST_MODULES
\set module :modules/waits
CREATE FUNCTION pg_temp.test_sleep(ms float8, event integer) RETURNS void AS :'module' LANGUAGE C;
\set wait_once 'DO $$ BEGIN PERFORM pg_temp.test_sleep(1, x''09000000''::integer); END $$; CHECKPOINT;'

-- The cluster
SELECT clock_timestamp() AS before, wait_timing_reset() AS reset_at, clock_timestamp() AS after \gset
SELECT stats_reset = :'reset_at' AND stats_reset BETWEEN :'before' AND :'after' AS has_the_time
FROM wait_timing_info;
TABLE counts;
:wait_once
TABLE counts;

-- One process, and no total
SELECT wait_timing_reset(pg_backend_pid()) >= now() AS has_the_time;
TABLE counts;
:wait_once
SELECT wait_timing_reset(pid => :checkpointer) \gset
TABLE counts;
SELECT stats_reset = :'reset_at' AS unmoved FROM wait_timing_info;

-- Under the names of the proposal
:wait_once
SELECT pg_stat_reset_wait_event_timing() \gset
TABLE counts;
:wait_once
SELECT pg_stat_reset_wait_event_timing(:checkpointer) \gset
TABLE counts;
SELECT pg_stat_reset_wait_event_timing(NULL) \gset
TABLE counts;
SELECT pg_stat_reset_wait_event_timing_all() \gset
TABLE counts;

-- Nothing is left of the resets of single processes.
:wait_once
TABLE counts;

-- A rollback does not undo a reset.
BEGIN;
SELECT wait_timing_reset() \gset
ROLLBACK;
TABLE counts;
