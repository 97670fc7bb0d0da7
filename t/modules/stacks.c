/*
 * stacks.c
 *	  Waits with known call stacks, in a library that is loaded after the fork.
 */
#include "postgres.h"

#include <signal.h>

#include "fmgr.h"
#include "port/atomics.h"
#include "utils/wait_event.h"

#define SLEEP_US 100

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(sleep_at_depth);
PG_FUNCTION_INFO_V1(sleep_in_handler);
PG_FUNCTION_INFO_V1(has_libdw);

/* The barriers keep calls from being made jumps. */
static pg_noinline void
hidden_sleeper(void)
{
	pgstat_report_wait_start(WAIT_EVENT_BASE_BACKUP_THROTTLE);
	pg_usleep(SLEEP_US);
	pgstat_report_wait_end();
	pg_compiler_barrier();
}

static pg_noinline void
descend(int depth) /* NOLINT(misc-no-recursion) */
{
	if (depth > 1)
		descend(depth - 1);
	else
		hidden_sleeper();
	pg_compiler_barrier();
}

Datum
sleep_at_depth(PG_FUNCTION_ARGS)
{
	descend(PG_GETARG_INT32(0));
	PG_RETURN_VOID();
}

static void
handle_signal(int number)
{
	hidden_sleeper();
}

Datum
sleep_in_handler(PG_FUNCTION_ARGS)
{
	struct sigaction ours = {.sa_handler = handle_signal};
	struct sigaction previous;

	if (sigaction(SIGUSR2, &ours, &previous) != 0 || raise(SIGUSR2) != 0 ||
		sigaction(SIGUSR2, &previous, NULL) != 0)
		elog(ERROR, "could not handle a signal: %m");
	PG_RETURN_VOID();
}

/* The module is built with the library's flags. */
Datum
has_libdw(PG_FUNCTION_ARGS)
{
#ifdef WT_USE_LIBDW
	PG_RETURN_BOOL(true);
#else
	PG_RETURN_BOOL(false);
#endif
}
