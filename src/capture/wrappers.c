/*
 * wrappers.c
 *	  The imports source: timing the calls that an unpatched server blocks in.
 *
 * PostgreSQL stores a wait event in *my_wait_event_info, calls libc, and clears
 * the word.  A wrapper that finds the word set times its call under that event.
 *
 * Most waits are one call.  For the others, the wrapper tells the recorder when
 * a call is not the last of its wait, and the next call under the same event
 * then continues it.  Those rules mirror PostgreSQL's code; each names the
 * function it follows.
 *
 * Everything here is part of the timed path (recorder.h).
 */
#include "postgres.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "access/xlog.h"
#include "port/pg_crc32c.h"
#include "port/pg_iovec.h"
#include "storage/latch.h"

#include "import_slots.h"
#include "recorder.h"
#include "source.h"

/* Between an epoll_wait() that saw the latch's descriptor and the read() that empties it. */
static struct
{
	bool expected;
	bool wait_is_over; /* whatever the latch says */
	bool on_my_latch;
} drain;

/* Where a write must go to continue a paused extension of a data file. */
static struct
{
	int fd;
	off_t offset;
} zero_fill;

/*
 * Functions that we may be unable to link to: the checked ones are not in every
 * libc, and liburing is only there if the server uses it.
 */
static ssize_t (*real_read_chk)(int, void *, size_t, size_t);
static ssize_t (*real_pread_chk)(int, void *, size_t, off_t, size_t);
static char *(*real_fgets_chk)(char *, size_t, int, FILE *);
static ssize_t (*real_copy_file_range)(int, off_t *, int, off_t *, size_t, unsigned int);
static int (*real_io_uring_submit)(void *);
static int (*real_io_uring_wait_cqes)(void *, void *, unsigned int, void *, void *);

static inline uint32
current_event(void)
{
	return *(volatile uint32 *) my_wait_event_info;
}

static inline bool
begin_any(uint32 event)
{
	return event != 0 && wt_recorder_begin(event);
}

/*
 * The word stays set while an error raised inside a wait is logged, and while a
 * signal handler runs, so a transfer counts only under an I/O event.
 */
static inline bool
begin_transfer(uint32 event)
{
	return WT_EVENT_CLASS(event) == PG_WAIT_IO && wt_recorder_begin(event);
}

/*
 * The head of a wrapper.  With capture off, the call goes on to the real
 * function from a gate that is too small to need a stack frame.
 */
#define WRAPPER(type, name, real, parameters, arguments) \
	static pg_noinline type name##_timed parameters; \
	static type name parameters \
	{ \
		return wt_recorder_is_idle() ? real arguments : name##_timed arguments; \
	} \
	static type name##_timed parameters

/*
 * The body of a wrapper.  is_final can use "result"; it is evaluated before the
 * clock is read, and must leave errno alone.
 */
#define RETURN_TIMED(begin, call, is_final) \
	do \
	{ \
		__typeof__(call) result; \
\
		if (!(begin)) \
			return call; \
		result = call; \
		wt_recorder_end(is_final); \
		return result; \
	} while (0)

static inline bool
interrupted(long result)
{
	return result < 0 && errno == EINTR;
}

/* Latches and sockets */

/*
 * WaitEventSetWait() sleeps again after a signal that did not set its latch.
 * That includes the stale SIGURG left by a handler that ended an earlier wait.
 * The startup process sleeps on a latch that we cannot see, and is taken to
 * leave at every signal.
 */
static inline bool
latch_ends_wait(bool on_my_latch)
{
	return on_my_latch ? MyLatch->is_set : AmStartupProcess();
}

WRAPPER(int, wrap_epoll_wait, epoll_wait, (int epoll_fd, struct epoll_event *events, int max_events, int timeout), (epoll_fd, events, max_events, timeout))
{
	bool on_my_latch;
	bool saw_latch = false;
	bool saw_other = false;
	int result;

	if (!begin_any(current_event()))
		return epoll_wait(epoll_fd, events, max_events, timeout);

	on_my_latch = MyLatch != NULL && MyLatch->maybe_sleeping;
	result = epoll_wait(epoll_fd, events, max_events, timeout);

	/* The executable's only caller puts a WaitEvent in each. */
	for (int i = 0; i < result; i++)
	{
		if (((const WaitEvent *) events[i].data.ptr)->events == WL_LATCH_SET)
			saw_latch = true;
		else
			saw_other = true;
	}

	/* A zero timeout is the last look at the sockets once the latch is set. */
	drain.expected = saw_latch;
	if (saw_latch)
	{
		drain.wait_is_over = saw_other || timeout == 0;
		drain.on_my_latch = on_my_latch;
	}
	else
		wt_recorder_end(!interrupted(result) || timeout == 0 || latch_ends_wait(on_my_latch));
	return result;
}

/* The read that empties the latch's descriptor is the end of the wait, not a new one. */
static inline bool
is_drain(uint32 event)
{
	return event != 0 && drain.expected && wt_in_main_thread;
}

static ssize_t
end_drain(ssize_t result)
{
	drain.expected = false;
	wt_recorder_end(drain.wait_is_over || latch_ends_wait(drain.on_my_latch));
	return result;
}

/* Semaphores */

/* LWLockAcquire() and the two group updates sleep again after a wake-up meant for something else. */
static inline bool
semaphore_wait_is_over(uint32 event)
{
	if (unlikely(MyProc == NULL))
		return true;
	if (WT_EVENT_CLASS(event) == PG_WAIT_LWLOCK)
		return !MyProc->lwWaiting;
	return !MyProc->procArrayGroupMember && !MyProc->clogGroupMember;
}

WRAPPER(int, wrap_sem_wait, sem_wait, (sem_t * semaphore), (semaphore))
{
	uint32 event = current_event();

	RETURN_TIMED(begin_any(event), sem_wait(semaphore),
				 !interrupted(result) && semaphore_wait_is_over(event));
}

WRAPPER(int, wrap_semop, semop, (int set, struct sembuf *operations, size_t count), (set, operations, count))
{
	uint32 event = current_event();

	RETURN_TIMED(operations->sem_op < 0 && begin_any(event), semop(set, operations, count),
				 !interrupted(result) && semaphore_wait_is_over(event));
}

/* Reads */

WRAPPER(ssize_t, wrap_read, read, (int fd, void *buffer, size_t bytes), (fd, buffer, bytes))
{
	uint32 event = current_event();

	if (is_drain(event))
		return end_drain(read(fd, buffer, bytes));
	RETURN_TIMED(begin_transfer(event), read(fd, buffer, bytes), true);
}

WRAPPER(ssize_t, wrap_read_chk, real_read_chk, (int fd, void *buffer, size_t bytes, size_t buffer_size), (fd, buffer, bytes, buffer_size))
{
	uint32 event = current_event();

	if (is_drain(event))
		return end_drain(real_read_chk(fd, buffer, bytes, buffer_size));
	RETURN_TIMED(begin_transfer(event), real_read_chk(fd, buffer, bytes, buffer_size), true);
}

WRAPPER(ssize_t, wrap_pread, pread, (int fd, void *buffer, size_t bytes, off_t offset), (fd, buffer, bytes, offset))
{
	RETURN_TIMED(begin_transfer(current_event()), pread(fd, buffer, bytes, offset), true);
}

WRAPPER(ssize_t, wrap_pread_chk, real_pread_chk, (int fd, void *buffer, size_t bytes, off_t offset, size_t buffer_size), (fd, buffer, bytes, offset, buffer_size))
{
	RETURN_TIMED(begin_transfer(current_event()),
				 real_pread_chk(fd, buffer, bytes, offset, buffer_size), true);
}

WRAPPER(ssize_t, wrap_preadv, preadv, (int fd, const struct iovec *vectors, int count, off_t offset), (fd, vectors, count, offset))
{
	RETURN_TIMED(begin_transfer(current_event()), preadv(fd, vectors, count, offset), true);
}

WRAPPER(char *, wrap_fgets, fgets, (char *line, int size, FILE *file), (line, size, file))
{
	RETURN_TIMED(begin_transfer(current_event()), fgets(line, size, file), true);
}

WRAPPER(char *, wrap_fgets_chk, real_fgets_chk, (char *line, size_t line_size, int size, FILE *file), (line, line_size, size, file))
{
	RETURN_TIMED(begin_transfer(current_event()), real_fgets_chk(line, line_size, size, file),
				 true);
}

/* Writes */

/* RecreateTwoPhaseFile() writes the contents and then their checksum. */
WRAPPER(ssize_t, wrap_write, write, (int fd, const void *buffer, size_t bytes), (fd, buffer, bytes))
{
	uint32 event = current_event();

	RETURN_TIMED(fd != STDERR_FILENO && begin_transfer(event), write(fd, buffer, bytes),
				 event != WAIT_EVENT_TWOPHASE_FILE_WRITE || bytes == sizeof(pg_crc32c) ||
					 result != (ssize_t) bytes);
}

/* FileZero() may have stopped after a full vector; a write elsewhere shows that it did. */
static inline bool
begin_positioned_write(uint32 event, int fd, off_t offset)
{
	if (unlikely(event == WAIT_EVENT_DATA_FILE_EXTEND) && wt_in_main_thread &&
		wt_recorder_is_paused_in(event) && (fd != zero_fill.fd || offset != zero_fill.offset))
		wt_recorder_settle();
	return begin_transfer(event);
}

/* XLogFileInitInternal() and FileZero() write their zeros a vector at a time. */
static inline bool
positioned_write_is_last(uint32 event, int fd, off_t offset, int nvectors, ssize_t result)
{
	if (result <= 0)
		return true;
	if (unlikely(event == WAIT_EVENT_WAL_INIT_WRITE))
		return offset + result >= wal_segment_size;
	if (unlikely(event == WAIT_EVENT_DATA_FILE_EXTEND && nvectors == PG_IOV_MAX))
	{
		zero_fill.fd = fd;
		zero_fill.offset = offset + result;
		return false;
	}
	return true;
}

WRAPPER(ssize_t, wrap_pwrite, pwrite, (int fd, const void *buffer, size_t bytes, off_t offset), (fd, buffer, bytes, offset))
{
	uint32 event = current_event();

	RETURN_TIMED(begin_positioned_write(event, fd, offset), pwrite(fd, buffer, bytes, offset),
				 positioned_write_is_last(event, fd, offset, 1, result));
}

WRAPPER(ssize_t, wrap_pwritev, pwritev, (int fd, const struct iovec *vectors, int count, off_t offset), (fd, vectors, count, offset))
{
	uint32 event = current_event();

	RETURN_TIMED(begin_positioned_write(event, fd, offset), pwritev(fd, vectors, count, offset),
				 positioned_write_is_last(event, fd, offset, count, result));
}

WRAPPER(ssize_t, wrap_copy_file_range, real_copy_file_range, (int from, off_t *from_offset, int to, off_t *to_offset, size_t bytes, unsigned int flags), (from, from_offset, to, to_offset, bytes, flags))
{
	RETURN_TIMED(begin_transfer(current_event()),
				 real_copy_file_range(from, from_offset, to, to_offset, bytes, flags), true);
}

/* Syncs and other file operations.  PostgreSQL retries most of these after EINTR. */

/* CreateDirAndVersionFile() and write_relmap_file() sync files, and last their directory. */
static bool
fsync_is_last(uint32 event, int fd, int result)
{
	int saved_errno = errno;
	struct stat status;
	bool last;

	if (result < 0)
		return !interrupted(result);
	if (event != WAIT_EVENT_VERSION_FILE_SYNC && event != WAIT_EVENT_RELATION_MAP_REPLACE)
		return true;
	last = fstat(fd, &status) != 0 || S_ISDIR(status.st_mode);
	errno = saved_errno;
	return last;
}

WRAPPER(int, wrap_fsync, fsync, (int fd), (fd))
{
	uint32 event = current_event();

	RETURN_TIMED(begin_any(event), fsync(fd), fsync_is_last(event, fd, result));
}

WRAPPER(int, wrap_rename, rename, (const char *from, const char *to), (from, to))
{
	uint32 event = current_event();

	RETURN_TIMED(event == WAIT_EVENT_RELATION_MAP_REPLACE && begin_any(event), rename(from, to),
				 result < 0 || !enableFsync);
}

WRAPPER(int, wrap_fdatasync, fdatasync, (int fd), (fd))
{
	RETURN_TIMED(begin_any(current_event()), fdatasync(fd), !interrupted(result));
}

WRAPPER(int, wrap_sync_file_range, sync_file_range, (int fd, off_t offset, off_t bytes, unsigned int flags), (fd, offset, bytes, flags))
{
	RETURN_TIMED(begin_any(current_event()), sync_file_range(fd, offset, bytes, flags),
				 !interrupted(result));
}

WRAPPER(int, wrap_msync, msync, (void *address, size_t bytes, int flags), (address, bytes, flags))
{
	RETURN_TIMED(begin_any(current_event()), msync(address, bytes, flags), true);
}

WRAPPER(int, wrap_ftruncate, ftruncate, (int fd, off_t bytes), (fd, bytes))
{
	RETURN_TIMED(begin_any(current_event()), ftruncate(fd, bytes), !interrupted(result));
}

WRAPPER(int, wrap_posix_fadvise, posix_fadvise, (int fd, off_t offset, off_t bytes, int advice), (fd, offset, bytes, advice))
{
	RETURN_TIMED(begin_any(current_event()), posix_fadvise(fd, offset, bytes, advice), true);
}

/* FileFallocate() reports each retry as a new wait; dsm_impl_posix_resize() blocks signals. */
WRAPPER(int, wrap_posix_fallocate, posix_fallocate, (int fd, off_t offset, off_t bytes), (fd, offset, bytes))
{
	RETURN_TIMED(begin_any(current_event()), posix_fallocate(fd, offset, bytes), true);
}

WRAPPER(int, wrap_io_uring_submit, real_io_uring_submit, (void *ring), (ring))
{
	RETURN_TIMED(begin_any(current_event()), real_io_uring_submit(ring), true);
}

WRAPPER(int, wrap_io_uring_wait_cqes, real_io_uring_wait_cqes, (void *ring, void *completions, unsigned int count, void *timeout, void *signals), (ring, completions, count, timeout, signals))
{
	RETURN_TIMED(begin_any(current_event()),
				 real_io_uring_wait_cqes(ring, completions, count, timeout, signals), true);
}

/* Sleeps (pg_usleep() is select() on 15) and shell commands */

WRAPPER(int, wrap_nanosleep, nanosleep, (const struct timespec *duration, struct timespec *remaining), (duration, remaining))
{
	RETURN_TIMED(begin_any(current_event()), nanosleep(duration, remaining), true);
}

WRAPPER(int, wrap_select, select, (int count, fd_set *readable, fd_set *writable, fd_set *failed, struct timeval *timeout), (count, readable, writable, failed, timeout))
{
	RETURN_TIMED(begin_any(current_event()), select(count, readable, writable, failed, timeout),
				 true);
}

/* NOLINTBEGIN(cert-env33-c): it is the server's own call */
WRAPPER(int, wrap_system, system, (const char *command), (command))
{
	RETURN_TIMED(begin_any(current_event()), system(command), true);
}
/* NOLINTEND(cert-env33-c) */

#define IMPORT(symbol, wrapper) \
	{ \
		symbol, (void (*)(void))(wrapper) \
	}

/* With 64-bit offsets asked for, glibc gives some functions a second name. */
static const WtImport imports[] = {
	IMPORT("epoll_wait", wrap_epoll_wait),
	IMPORT("sem_wait", wrap_sem_wait),
	IMPORT("semop", wrap_semop),
	IMPORT("read", wrap_read),
	IMPORT("__read_chk", wrap_read_chk),
	IMPORT("pread", wrap_pread),
	IMPORT("pread64", wrap_pread),
	IMPORT("__pread_chk", wrap_pread_chk),
	IMPORT("__pread64_chk", wrap_pread_chk),
	IMPORT("preadv", wrap_preadv),
	IMPORT("preadv64", wrap_preadv),
	IMPORT("fgets", wrap_fgets),
	IMPORT("__fgets_chk", wrap_fgets_chk),
	IMPORT("write", wrap_write),
	IMPORT("pwrite", wrap_pwrite),
	IMPORT("pwrite64", wrap_pwrite),
	IMPORT("pwritev", wrap_pwritev),
	IMPORT("pwritev64", wrap_pwritev),
	IMPORT("copy_file_range", wrap_copy_file_range),
	IMPORT("fsync", wrap_fsync),
	IMPORT("rename", wrap_rename),
	IMPORT("fdatasync", wrap_fdatasync),
	IMPORT("sync_file_range", wrap_sync_file_range),
	IMPORT("msync", wrap_msync),
	IMPORT("ftruncate", wrap_ftruncate),
	IMPORT("ftruncate64", wrap_ftruncate),
	IMPORT("posix_fadvise", wrap_posix_fadvise),
	IMPORT("posix_fadvise64", wrap_posix_fadvise),
	IMPORT("posix_fallocate", wrap_posix_fallocate),
	IMPORT("posix_fallocate64", wrap_posix_fallocate),
	IMPORT("io_uring_submit", wrap_io_uring_submit),
	IMPORT("io_uring_wait_cqes", wrap_io_uring_wait_cqes),
	IMPORT("nanosleep", wrap_nanosleep),
	IMPORT("select", wrap_select),
	IMPORT("system", wrap_system),
};

/*
 * The server must import one name of each line.  If it does not, it makes those
 * calls in a way that we cannot see, and a whole kind of wait would be missing.
 */
static const char *const required_imports[][4] = {
	{"epoll_wait"},
	{"sem_wait", "semop"},
	{"read", "__read_chk"},
	{"pread", "pread64", "__pread_chk", "__pread64_chk"},
	{"write"},
	{"pwrite", "pwrite64"},
	{"fsync"},
	{"fdatasync"},
	{"nanosleep", "select"},
	{"system"},
#ifdef USE_LIBURING
	{"io_uring_submit"},
	{"io_uring_wait_cqes"},
#endif
};

const char *
wt_wrappers_install(void)
{
	for (size_t i = 0; i < lengthof(required_imports); i++)
	{
		bool found = false;

		for (size_t j = 0; j < lengthof(required_imports[i]) && required_imports[i][j]; j++)
			found = found || wt_imports_has(required_imports[i][j]);
		if (!found)
			return psprintf("The server's executable does not import \"%s\".",
							required_imports[i][0]);
	}

	/* Any of these that the executable imports is there to be found. */
	real_read_chk = dlsym(RTLD_DEFAULT, "__read_chk");
	real_pread_chk = dlsym(RTLD_DEFAULT, "__pread_chk");
	real_fgets_chk = dlsym(RTLD_DEFAULT, "__fgets_chk");
	real_copy_file_range = dlsym(RTLD_DEFAULT, "copy_file_range");
	real_io_uring_submit = dlsym(RTLD_DEFAULT, "io_uring_submit");
	real_io_uring_wait_cqes = dlsym(RTLD_DEFAULT, "io_uring_wait_cqes");

	return wt_imports_rebind(imports, lengthof(imports));
}
