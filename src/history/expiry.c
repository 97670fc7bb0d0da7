/*
 * expiry.c
 *	  Removes history files by age and by size.
 *
 * Files go whole, so each spans at most a sixteenth of its tier's retention (or a minute), and of
 * the size limit.  Over that limit they go in this order: seconds that are more than an hour old,
 * minutes, hours, and the last hour's seconds.  If the wall clock leaps ahead by more than an
 * hour, files age by the old clock for a day, in case the leap was a mistake.
 *
 * When the volume runs short, it is the store that removes them, after the traces.  History then
 * keeps its newest 8 MB of seconds, and 4 MB each of minutes and hours, while two WAL segments
 * are free.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "history/expiry.h"
#include "history/history_file.h"

/* Under the size limit, seconds that are newer than this are the last to go. */
#define RECENT_US USECS_PER_HOUR

/* Where a file ends.  One without a readable block ends before everything. */
typedef struct FileEnd
{
	uint64 file_number;
	uint64 number;
	TimestampTz time;
} FileEnd;

static FileEnd oldest_ends[WT_TIERS];
static FileEnd later_ends[WT_TIERS]; /* as far as believable_end_time() has looked */
static uint64 rolled_up_ends[WT_TIERS];
static TimestampTz expiry_time = 0;

void
wt_expiry_set_rolled_up(WtTier tier, uint64 end)
{
	rolled_up_ends[tier] = end;
}

void
wt_expiry_set_time(TimestampTz now)
{
	expiry_time = now;
}

/* Have *end describe this file.  Returns false if that cannot be read just now. */
static bool
read_end(WtTier tier, const WtStoredFile *stored, FileEnd *end)
{
	WtReading reading = {.context = CurrentMemoryContext, .elevel = DEBUG1, .is_own = true};
	WtHistoryFile file = {&reading, stored->path, tier, stored->number};
	const WtHistoryBlock *last;

	if (end->file_number == stored->number)
		return true;
	last = wt_history_file_last(&file);
	if (!reading.failed)
		*end = last != NULL ? (FileEnd){stored->number, last->head.span.end, last->head.end_time} :
							  (FileEnd){stored->number, 0, DT_NOBEGIN};
	wt_history_file_close(&file);
	return !reading.failed;
}

/*
 * A file that ends in the future was written by a clock that was wrong, and would keep all
 * later ones from being removed.  It is at least as old as the next that ends in the past.
 */
static TimestampTz
believable_end_time(WtTier tier, const FileEnd *oldest)
{
	FileEnd *later = &later_ends[tier];

	if (oldest->time <= expiry_time)
		return oldest->time;
	while (later->file_number <= oldest->file_number || later->time > expiry_time ||
		   later->time == DT_NOBEGIN)
	{
		const WtStoredFile *next = wt_store_oldest_after(
			wt_tier_stores[tier], Max(later->file_number, oldest->file_number));

		if (next == NULL || !read_end(tier, next, later))
			return oldest->time;
	}
	return later->time;
}

/* Remove the tier's oldest file if it ends before this time, and is rolled up if it must be. */
static bool
remove_if_before(WtTier tier, TimestampTz time, bool only_rolled_up)
{
	const WtStoredFile *stored = wt_store_oldest_after(wt_tier_stores[tier], 0);
	FileEnd *end = &oldest_ends[tier];

	if (stored == NULL)
		return false;
	if ((time != DT_NOEND || only_rolled_up) &&
		(!read_end(tier, stored, end) || believable_end_time(tier, end) > time ||
		 (only_rolled_up && end->number > rolled_up_ends[tier])))
		return false;
	return wt_store_remove_oldest(wt_tier_stores[tier]);
}

static bool
remove_least_missed(void)
{
	return remove_if_before(WT_TIER_SECONDS, expiry_time - RECENT_US, true) ||
		   remove_if_before(WT_TIER_MINUTES, DT_NOEND, true) ||
		   remove_if_before(WT_TIER_HOURS, DT_NOEND, false) ||
		   remove_if_before(WT_TIER_MINUTES, DT_NOEND, false) ||
		   remove_if_before(WT_TIER_SECONDS, DT_NOEND, false);
}

static bool
is_within_limit(uint64 wanted_bytes)
{
	for (WtTier tier = WT_TIER_SECONDS; tier < WT_TIERS; tier++)
		wanted_bytes += wt_store_bytes(wt_tier_stores[tier]);
	return wanted_bytes <= (uint64) wt_history_settings.max_size_kb * 1024;
}

static bool
remove_until_within_limit(uint64 wanted_bytes)
{
	while (!is_within_limit(wanted_bytes))
		if (!remove_least_missed())
			return false;
	return true;
}

void
wt_expiry_make_room(uint64 wanted_bytes)
{
	/* Open files are a small part of the limit, unless that has just been lowered. */
	for (WtTier tier = WT_TIER_HOURS; tier >= WT_TIER_SECONDS; tier--)
	{
		if (remove_until_within_limit(wanted_bytes))
			return;
		wt_store_end_file(wt_tier_stores[tier]);
	}
	remove_until_within_limit(wanted_bytes);
}

void
wt_expiry_run(TimestampTz now)
{
	wt_expiry_set_time(now);
	for (WtTier tier = WT_TIER_SECONDS; tier < WT_TIERS; tier++)
	{
		while (remove_if_before(tier, now - wt_tier_retention_us(tier), tier != WT_TIER_HOURS) ||
			   remove_if_before(tier, now - wt_tier_retention_us(WT_TIER_HOURS), false))
			continue;
	}
	wt_expiry_make_room(0);
}
