/*
 * private_archive.h
 *	  A module's own copy of the code for history files, on a clock that the module sets.
 *
 * The session that loads the module is the writer, and the worker knows nothing of it.
 */
#ifndef WT_PRIVATE_ARCHIVE_H
#define WT_PRIVATE_ARCHIVE_H

#include "utils/timestamp.h"

static TimestampTz wall_clock;
static uint64 steady_clock_ns;

#define GetCurrentTimestamp() wall_clock

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "../../src/base/histogram.c"
#include "../../src/format/history_decoder.c"
#include "../../src/format/history_encoder.c"
#include "../../src/format/history_format.c"
#include "../../src/format/history_model.c"
#include "../../src/format/history_sum.c"
#include "../../src/format/packing.c"
#include "../../src/format/trace_format.c"
#include "../../src/history/archive.c"
#include "../../src/history/catalog.c"
#include "../../src/history/dictionary.c"
#include "../../src/history/expiry.c"
#include "../../src/history/history_file.c"
#include "../../src/history/quiet.c"
#include "../../src/history/rollup.c"
#include "../../src/history/scan.c"
#include "../../src/history/tier_writer.c"
#include "../../src/history/tiers.c"
#include "../../src/history/walk.c"
#include "../../src/store/append.c"
#include "../../src/store/retention.c"
#include "../../src/store/store.c"
#include "../../src/store/volume.c"
/* NOLINTEND(bugprone-suspicious-include) */

uint64
wt_clock_read_system(void)
{
	return steady_clock_ns;
}

bool
wt_backend_type_is_foreground(const char *backend_type)
{
	return strcmp(backend_type, "client backend") == 0;
}

/* Only wt_store_init() would call this. */
void
wt_shared_add(const WtSharedArea *area)
{
	elog(ERROR, "this module has no shared memory");
}

/* Once in a session.  The other settings start at their defaults. */
static void
create_private_archive(const char *directory, int free_space_mb)
{
	if (wt_stores != NIL)
		elog(ERROR, "this session has an archive already");
	min_free_space_mb = free_space_mb;
	wt_history_settings = (WtHistorySettings){
		.directory = MemoryContextStrdup(TopMemoryContext, directory),
		.retention_s = 35 * SECS_PER_DAY,
		.fine_retention_s = SECS_PER_DAY,
		.max_size_kb = 1024 * 1024,
	};
	wt_tiers_create_stores();
	start_stores(MemoryContextAlloc(TopMemoryContext, stores_size()));
}

static inline void
let_time_pass(int64 us)
{
	wall_clock += us;
	steady_clock_ns += us * 1000;
}

#endif /* WT_PRIVATE_ARCHIVE_H */
