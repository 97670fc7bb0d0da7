/*
 * skeleton.c
 *	  The least that any design must do to time every wait by statement.  For bench/run.
 *
 * It times the waits of a point select, and keeps what the defaults need of them: the wait in
 * progress, histograms, and sums by statement, by execution and by file.  One executor hook
 * names the statement, and a commit callback ends it.  Its code and its data each fit in a page.
 * At its exit a process passes on what it has, with its time in the run queue, as history needs.
 * What it costs is therefore close to a limit for wait_timing, however that is built.
 *
 * It is of no other use.  Its figures are private until then, and its tables ignore collisions.
 * It knows nothing of other events, threads, resets, errors, portals that are read in parts, or
 * blocks.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "access/xact.h"
#include "executor/executor.h"
#include "fmgr.h"
#include "port/pg_bitutils.h"
#include "storage/ipc.h"
#include "tcop/pquery.h"
#include "utils/wait_event.h"

#include "base/clock.h"
#include "base/compat.h"
#include "base/system_call.h"

/* NOLINTNEXTLINE(bugprone-suspicious-include) */
#include "../src/source/import_slots.c"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(skeleton_waits);
PG_FUNCTION_INFO_V1(skeleton_executions);

/* One statement's waits for one event. */
typedef struct Cell
{
	uint64 calls;
	uint64 ticks;
	uint64 max_ticks;

	/* The first two as they were before the last execution that had such a wait. */
	uint64 execution;
	uint64 earlier_calls;
	uint64 earlier_ticks;
} Cell;

typedef struct Statement
{
	uint64 queryid;
	uint64 executions;
	Cell reads;
} Statement;

#define STATEMENTS 16
#define DESCRIPTORS 64

static struct pg_attribute_aligned(4096)
{
	ExecutorStart_hook_type next_start;
	Statement *statement;
	uint64 execution;
	uint64 started_at; /* of the execution */
	uint64 slow_ticks;
	char *last_figures; /* shared by all processes */
	char schedstat[64];

	/* The wait in progress, for readers. */
	volatile uint64 waiting_since;
	volatile uint32 event;
	uint32 commits;
	uint32 slow_executions;

	uint64 sleep_ticks;
	uint32 sleep_buckets[64];
	uint32 read_buckets[64];
	Statement statements[STATEMENTS] pg_attribute_aligned(64);
	struct
	{
		uint64 calls;
		uint64 ticks;
	} files[DESCRIPTORS];
}
state = {.statement = state.statements, .slow_ticks = 30000000};

static pg_attribute_always_inline void
begin_wait(void)
{
	state.waiting_since = wt_clock_read_counter();
	state.event = *my_wait_event_info;
}

static pg_attribute_always_inline uint64
end_wait(uint32 *buckets, uint64 now)
{
	uint64 ticks = now - state.waiting_since;

	buckets[pg_leftmost_one_pos64(ticks | 1)]++;
	state.event = 0;
	return ticks;
}

static int
timed_epoll_wait(int epoll_fd, struct epoll_event *events, int max_events, int timeout)
{
	int result;

	begin_wait();
	result = (int) wt_as_from_libc(wt_kernel_epoll_wait(epoll_fd, events, max_events, timeout));
	state.started_at = wt_clock_read_counter();
	state.sleep_ticks += end_wait(state.sleep_buckets, state.started_at);
	return result;
}

static ssize_t
timed_pread(int fd, void *buffer, size_t bytes, off_t offset)
{
	Cell *cell = &state.statement->reads;
	ssize_t result;
	uint64 ticks;

	begin_wait();
	result = wt_as_from_libc(wt_kernel_pread(fd, buffer, bytes, offset));
	ticks = end_wait(state.read_buckets, wt_clock_read_counter());
	if (cell->execution != state.execution)
	{
		cell->execution = state.execution;
		cell->earlier_calls = cell->calls;
		cell->earlier_ticks = cell->ticks;
	}
	cell->calls++;
	cell->ticks += ticks;
	cell->max_ticks = Max(cell->max_ticks, ticks);
	state.files[(uint32) fd % DESCRIPTORS].calls++;
	state.files[(uint32) fd % DESCRIPTORS].ticks += ticks;
	return result;
}

static void
start_executor(QueryDesc *query, int flags)
{
	if (likely(ActivePortal != NULL && query->sourceText == ActivePortal->sourceText))
	{
		uint64 queryid = query->plannedstmt->queryId;

		state.statement = &state.statements[queryid % STATEMENTS];
		state.statement->queryid = queryid;
		state.statement->executions += queryid != 0;
		state.execution++;
	}
	state.next_start(query, flags);
}

static void
pass_on(int code, Datum arg)
{
	int file = open("/proc/self/schedstat", O_RDONLY);

	if (read(file, state.schedstat, sizeof(state.schedstat)) > 0)
		memcpy(state.last_figures, &state, sizeof(state));
	close(file);
}

static void
on_transaction(XactEvent event, void *arg)
{
	if (event != XACT_EVENT_COMMIT)
		return;
	if (unlikely(state.commits++ == 0))
		on_shmem_exit(pass_on, 0);
	state.slow_executions += wt_clock_read_counter() - state.started_at >= state.slow_ticks;
}

void
_PG_init(void)
{
	static const WtImport imports[] = {
		{"epoll_wait", (void (*)(void)) timed_epoll_wait},
		{"pread", (void (*)(void)) timed_pread},
		{"pread64", (void (*)(void)) timed_pread},
		{NULL, NULL},
	};
	const char *problem = wt_imports_rebind(list_make1((void *) imports));

	if (problem != NULL)
		elog(ERROR, "%s", problem);
	state.last_figures =
		mmap(NULL, sizeof(state), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (state.last_figures == MAP_FAILED)
		elog(ERROR, "could not map shared memory: %m");
	EnableQueryId();
	state.next_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
	RegisterXactCallback(on_transaction, NULL);
}

/* These two are of the calling session. */

Datum
skeleton_waits(PG_FUNCTION_ARGS)
{
	int64 waits = 0;

	for (size_t i = 0; i < lengthof(state.read_buckets); i++)
		waits += (int64) state.sleep_buckets[i] + state.read_buckets[i];
	PG_RETURN_INT64(waits);
}

Datum
skeleton_executions(PG_FUNCTION_ARGS)
{
	uint64 executions = 0;

	for (int i = 0; i < STATEMENTS; i++)
		executions += state.statements[i].executions;
	PG_RETURN_INT64(executions);
}
