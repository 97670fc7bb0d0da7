/*
 * fake_clock.c
 *	  A library for LD_PRELOAD that makes a wait last an exact time.
 *
 * While it is frozen, the process's monotonic clock moves only in fdatasync().
 * It is also loaded into pg_ctl, so it must use nothing of the server's.
 */
#include "postgres.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_SECOND INT64CONST(1000000000)

PGDLLEXPORT void fake_clock_freeze(int64 sync_ns);
PGDLLEXPORT void fake_clock_thaw(void);

static int64 frozen_at_ns = 0;
static int64 sync_takes_ns = 0;
static int64 ahead_ns = 0;

static int64
real_now_ns(void)
{
	struct timespec now;

	syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

void
fake_clock_freeze(int64 sync_ns)
{
	frozen_at_ns = real_now_ns();
	sync_takes_ns = sync_ns;
}

void
fake_clock_thaw(void)
{
	frozen_at_ns = 0;
	sync_takes_ns = 0;
}

PGDLLEXPORT int
clock_gettime(clockid_t clock, struct timespec *now)
{
	int64 now_ns;

	if (clock != CLOCK_MONOTONIC)
		return (int) syscall(SYS_clock_gettime, clock, now);
	now_ns = (frozen_at_ns != 0 ? frozen_at_ns : real_now_ns()) + ahead_ns;
	now->tv_sec = now_ns / NS_PER_SECOND;
	now->tv_nsec = now_ns % NS_PER_SECOND;
	return 0;
}

PGDLLEXPORT int
fdatasync(int fd)
{
	ahead_ns += sync_takes_ns;
	return (int) syscall(SYS_fdatasync, fd);
}
