/*
 * slow_format.c
 *	  The body of a slow execution's incident.
 *
 * Bytes that are left at its end are fields of a later release.
 */
#include "postgres.h"

#include "base/clock.h"
#include "format/history_fields.h"
#include "format/slow_format.h"

/* It is earlier by the client's pauses. */
static uint64
likely_start(const WtSlowRecord *record, TimestampTz end_time)
{
	return (uint64) end_time - record->duration_ns / WT_NS_PER_US;
}

/* It is more if there were parallel workers. */
static uint64
likely_running_ns(const WtSlowRecord *record)
{
	uint64 left_ns = record->duration_ns;

	for (uint32 i = 0; i < record->nwaits; i++)
		left_ns -= record->waits[i].total_ns;
	return left_ns;
}

void
wt_slow_format_put(StringInfo out, const WtSlowRecord *record, TimestampTz end_time)
{
	Assert(record->place < WT_SLOW_PLACES && record->nwaits <= WT_SLOW_MAX_WAITS);
	wt_field_put_near(out, record->batch, end_time);
	wt_field_put_number(out, record->place);
	wt_field_put_number(out, record->duration_ns);
	wt_field_put_near(out, record->start_time, likely_start(record, end_time));
	wt_field_put_number(out, record->pid);
	wt_field_put_string(out, record->sqlstate, WT_SQLSTATE_LENGTH);
	wt_field_put_number(out, record->blocker_pid);
	wt_field_put_number(out, record->nwaits);
	for (const WtSlowWait *wait = record->waits; wait < &record->waits[record->nwaits]; wait++)
	{
		wt_field_put_number(out, wait->calls);
		wt_field_put_number(out, wait->total_ns);
	}
	wt_field_put_near(out, record->running_ns, likely_running_ns(record));
}

static bool
get_waits(WtBytes *body, WtSlowRecord *record)
{
	if (!wt_field_get_uint32(body, &record->nwaits) || record->nwaits > WT_SLOW_MAX_WAITS)
		return false;
	for (WtSlowWait *wait = record->waits; wait < &record->waits[record->nwaits]; wait++)
		if (!wt_varint_get(body, &wait->calls) || !wt_varint_get(body, &wait->total_ns))
			return false;
	return wt_field_get_near(body, likely_running_ns(record), &record->running_ns);
}

bool
wt_slow_format_get(WtBytes body, WtSlowRecord *record, TimestampTz end_time)
{
	return wt_field_get_time_near(&body, end_time, &record->batch) &&
		   wt_field_get_uint32(&body, &record->place) && record->place < WT_SLOW_PLACES &&
		   wt_varint_get(&body, &record->duration_ns) &&
		   wt_field_get_time_near(&body, likely_start(record, end_time), &record->start_time) &&
		   wt_field_get_uint32(&body, &record->pid) &&
		   wt_field_get_string(&body, WT_SQLSTATE_LENGTH, &record->sqlstate) &&
		   wt_field_get_uint32(&body, &record->blocker_pid) && get_waits(&body, record);
}
