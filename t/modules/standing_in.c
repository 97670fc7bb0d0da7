/*
 * standing_in.c
 *	  A library for LD_PRELOAD that stands in for pread() and epoll_wait(), and counts the calls.
 *
 * It is also loaded into pg_ctl, so it must use nothing of the server's.
 */
#include "postgres.h"

#include <dlfcn.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "fmgr.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(reads_seen);
PG_FUNCTION_INFO_V1(polls_seen);

static int64 reads;
static int64 polls;

PGDLLEXPORT ssize_t
pread(int fd, void *buffer, size_t bytes, off_t offset)
{
	ssize_t (*real_pread)(int, void *, size_t, off_t) = dlsym(RTLD_NEXT, "pread");

	reads++;
	return real_pread(fd, buffer, bytes, offset);
}

PGDLLEXPORT int
epoll_wait(int epoll_fd, struct epoll_event *events, int max_events, int timeout)
{
	int (*real_epoll_wait)(int, struct epoll_event *, int, int) = dlsym(RTLD_NEXT, "epoll_wait");

	polls++;
	return real_epoll_wait(epoll_fd, events, max_events, timeout);
}

/* These two are of the calling process. */

Datum
reads_seen(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(reads);
}

Datum
polls_seen(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(polls);
}
