-- The names and types that dashboards depend on.  The order of columns is not among them.
\pset format unaligned
\pset tuples_only on

SELECT attrelid::regclass::text AS view, atttypid::regtype::text AS type,
       string_agg(attname, ' ' ORDER BY attname)
FROM pg_attribute
WHERE attrelid = ANY ('{wait_timing_top, wait_timing_events, wait_timing_backends,
                        wait_timing_activity, wait_timing_info, pg_stat_wait_event_timing}'::regclass[])
GROUP BY 1, 2
ORDER BY attrelid::regclass::text COLLATE "C", atttypid::regtype::text COLLATE "C";

SELECT format('%s(%s) returns %s', proname, pg_get_function_arguments(oid), prorettype::regtype)
FROM pg_proc
WHERE proname IN ('wait_timing_histogram', 'wait_timing_quantize', 'wait_timing_reset',
                  'pg_stat_reset_wait_event_timing', 'pg_stat_reset_wait_event_timing_all')
ORDER BY proname, pronargs;

SELECT name, boot_val, context, enumvals
FROM pg_settings
WHERE name IN ('wait_timing.capture', 'wait_timing.clock', 'wait_timing.source')
ORDER BY name;

-- Every object has a comment.  The types that come with a view share the view's.
SELECT count(*) > 10 AS has_objects,
       string_agg(pg_describe_object(classid, objid, 0), E'\n')
           FILTER (WHERE description IS NULL) AS without_comment
FROM pg_depend AS d LEFT JOIN pg_description ON (classoid, objoid) = (classid, objid)
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'wait_timing')
    AND NOT EXISTS (SELECT FROM pg_depend AS i
                    WHERE (i.classid, i.objid, i.deptype) = (d.classid, d.objid, 'i'));
