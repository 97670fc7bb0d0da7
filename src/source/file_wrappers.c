/*
 * file_wrappers.c
 *	  Wrappers of the calls that read, write and sync files.
 */
#include "postgres.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "access/xlog.h"
#include "port/pg_crc32c.h"

#include "source/internal.h"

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

/*
 * WT_WRAPPER(), and also watch_<name>() for use beside the core hook.  The last three
 * arguments are those of wt_note_transfer(), and can use "result".
 */
#define FILE_WRAPPER(type, name, real, parameters, arguments, applies, is_final, fd, ...) \
	static type watch_##name parameters \
	{ \
		uint32 event; \
		type result; \
\
		if (likely(!wt_notes_wanted) || (event = wt_current_event()) == 0 || !(applies) || \
			!wt_in_main_thread()) \
			return real arguments; \
		result = real arguments; \
		wt_note_transfer(fd, __VA_ARGS__); \
		return result; \
	} \
	WT_WRAPPER_WITH(type, name, real, parameters, arguments, applies, is_final, fd, \
					(WtAwaited){0}, wt_note_transfer(fd, __VA_ARGS__))

/*
 * The word stays set while an error raised inside a wait is logged, and while a
 * signal handler runs, so a transfer counts only under an I/O event.  The class is
 * the word's last byte on the machines that we support.
 */
#define IS_IO (((const uint8 *) my_wait_event_info)[3] == PG_WAIT_IO >> 24)

/* Reads */

FILE_WRAPPER(ssize_t, file_read, read, (int fd, void *buffer, size_t bytes), (fd, buffer, bytes),
			 IS_IO, true, fd, -1, result);

FILE_WRAPPER(ssize_t, file_read_chk, real_read_chk,
			 (int fd, void *buffer, size_t bytes, size_t buffer_size),
			 (fd, buffer, bytes, buffer_size), IS_IO, true, fd, -1, result);

/* The read that empties the latch's descriptor is the end of a wait, not a new one. */
static inline bool
is_latch_read(void)
{
	return unlikely(wt_latch_read_expected) && wt_current_event() != 0 && wt_in_main_thread();
}

static ssize_t
wrap_read(int fd, void *buffer, size_t bytes)
{
	ssize_t result;

	if (!is_latch_read())
		return wrap_file_read(fd, buffer, bytes);
	result = read(fd, buffer, bytes);
	wt_end_latch_read();
	return result;
}

static ssize_t
wrap_read_chk(int fd, void *buffer, size_t bytes, size_t buffer_size)
{
	ssize_t result;

	if (!is_latch_read())
		return wrap_file_read_chk(fd, buffer, bytes, buffer_size);
	result = real_read_chk(fd, buffer, bytes, buffer_size);
	wt_end_latch_read();
	return result;
}

#define watch_read watch_file_read
#define watch_read_chk watch_file_read_chk

FILE_WRAPPER(ssize_t, pread, pread, (int fd, void *buffer, size_t bytes, off_t offset),
			 (fd, buffer, bytes, offset), IS_IO, true, fd, offset, result);

ssize_t
wt_wrap_pread(int fd, void *buffer, size_t bytes, off_t offset)
{
	return wrap_pread(fd, buffer, bytes, offset);
}

FILE_WRAPPER(ssize_t, pread_chk, real_pread_chk,
			 (int fd, void *buffer, size_t bytes, off_t offset, size_t buffer_size),
			 (fd, buffer, bytes, offset, buffer_size), IS_IO, true, fd, offset, result);

FILE_WRAPPER(ssize_t, preadv, preadv,
			 (int fd, const struct iovec *vectors, int count, off_t offset),
			 (fd, vectors, count, offset), IS_IO, true, fd, offset, result);

/* NOLINTBEGIN(performance-no-int-to-ptr): the result passes through wt_end_call_unusually() */
FILE_WRAPPER(char *, fgets, fgets, (char *line, int size, FILE *file), (line, size, file), IS_IO,
			 true, -1, -1, -1);

FILE_WRAPPER(char *, fgets_chk, real_fgets_chk,
			 (char *line, size_t line_size, int size, FILE *file), (line, line_size, size, file),
			 IS_IO, true, -1, -1, -1);
/* NOLINTEND(performance-no-int-to-ptr) */

/* Writes */

/* RecreateTwoPhaseFile() writes the contents and then their checksum. */
FILE_WRAPPER(ssize_t, write, write, (int fd, const void *buffer, size_t bytes), (fd, buffer, bytes),
			 fd != STDERR_FILENO && IS_IO,
			 event != WAIT_EVENT_TWOPHASE_FILE_WRITE || bytes == sizeof(pg_crc32c) ||
				 result != (ssize_t) bytes,
			 fd, -1, result);

/*
 * XLogFileInitInternal() writes its zeros a vector at a time.  So does FileZero(),
 * but nothing tells its next vector from the next extension, so each is a wait.
 */
static inline bool
positioned_write_is_last(uint32 event, off_t offset, ssize_t result)
{
	return likely(event != WAIT_EVENT_WAL_INIT_WRITE) || result <= 0 ||
		   offset + result >= wal_segment_size;
}

FILE_WRAPPER(ssize_t, pwrite, pwrite, (int fd, const void *buffer, size_t bytes, off_t offset),
			 (fd, buffer, bytes, offset), IS_IO, positioned_write_is_last(event, offset, result),
			 fd, offset, result);

FILE_WRAPPER(ssize_t, pwritev, pwritev,
			 (int fd, const struct iovec *vectors, int count, off_t offset),
			 (fd, vectors, count, offset), IS_IO, positioned_write_is_last(event, offset, result),
			 fd, offset, result);

FILE_WRAPPER(ssize_t, copy_file_range, real_copy_file_range,
			 (int from, off_t *from_offset, int to, off_t *to_offset, size_t bytes,
			  unsigned int flags),
			 (from, from_offset, to, to_offset, bytes, flags), IS_IO, true, to, -1, result);

/* Syncs and other file operations.  PostgreSQL retries most of these after EINTR. */

/* CreateDirAndVersionFile() and write_relmap_file() sync files, and last their directory. */
static bool
fsync_is_last(uint32 event, int fd, int result)
{
	int saved_errno = errno;
	struct stat status;
	bool last;

	if (result < 0)
		return !wt_interrupted(result);
	if (event != WAIT_EVENT_VERSION_FILE_SYNC && event != WAIT_EVENT_RELATION_MAP_REPLACE)
		return true;
	last = fstat(fd, &status) != 0 || S_ISDIR(status.st_mode);
	errno = saved_errno;
	return last;
}

FILE_WRAPPER(int, fsync, fsync, (int fd), (fd), true, fsync_is_last(event, fd, result), fd, -1, -1);

FILE_WRAPPER(int, rename, rename, (const char *from, const char *to), (from, to),
			 event == WAIT_EVENT_RELATION_MAP_REPLACE, result < 0 || !enableFsync, -1, -1, -1);

FILE_WRAPPER(int, fdatasync, fdatasync, (int fd), (fd), true, !wt_interrupted(result), fd, -1, -1);

/* Of a call that acts on a range, where a length of zero means the rest of the file. */
static inline int64
range_bytes(int result, off_t bytes)
{
	return result == 0 && bytes > 0 ? bytes : -1;
}

FILE_WRAPPER(int, sync_file_range, sync_file_range,
			 (int fd, off_t offset, off_t bytes, unsigned int flags), (fd, offset, bytes, flags),
			 true, !wt_interrupted(result), fd, offset, range_bytes(result, bytes));

FILE_WRAPPER(int, msync, msync, (void *address, size_t bytes, int flags), (address, bytes, flags),
			 true, true, -1, -1, -1);

FILE_WRAPPER(int, ftruncate, ftruncate, (int fd, off_t bytes), (fd, bytes), true,
			 !wt_interrupted(result), fd, -1, -1);

FILE_WRAPPER(int, posix_fadvise, posix_fadvise, (int fd, off_t offset, off_t bytes, int advice),
			 (fd, offset, bytes, advice), true, true, fd, offset, range_bytes(result, bytes));

/* FileFallocate() reports each retry as a new wait; dsm_impl_posix_resize() blocks signals. */
FILE_WRAPPER(int, posix_fallocate, posix_fallocate, (int fd, off_t offset, off_t bytes),
			 (fd, offset, bytes), true, true, fd, offset, range_bytes(result, bytes));

FILE_WRAPPER(int, io_uring_submit, real_io_uring_submit, (void *ring), (ring), true, true, -1, -1,
			 -1);

FILE_WRAPPER(int, io_uring_wait_cqes, real_io_uring_wait_cqes,
			 (void *ring, void *completions, unsigned int count, void *timeout, void *signals),
			 (ring, completions, count, timeout, signals), true, true, -1, -1, -1);

/* Not a wait, but the descriptor's number may next be another file's, whatever the capture is. */
static int
wrap_close(int fd)
{
	if (unlikely(wt_descriptors_noted))
	{
		wt_note_close(fd);
		wt_sheet_note_close(fd);
	}
	return close(fd);
}

/* With 64-bit offsets asked for, glibc gives some functions a second name. */
#define IMPORTS(prefix) \
	{ \
		WT_IMPORT("read", prefix##read), WT_IMPORT("__read_chk", prefix##read_chk), \
			WT_IMPORT("pread", prefix##pread), WT_IMPORT("pread64", prefix##pread), \
			WT_IMPORT("__pread_chk", prefix##pread_chk), \
			WT_IMPORT("__pread64_chk", prefix##pread_chk), WT_IMPORT("preadv", prefix##preadv), \
			WT_IMPORT("preadv64", prefix##preadv), WT_IMPORT("fgets", prefix##fgets), \
			WT_IMPORT("__fgets_chk", prefix##fgets_chk), WT_IMPORT("write", prefix##write), \
			WT_IMPORT("pwrite", prefix##pwrite), WT_IMPORT("pwrite64", prefix##pwrite), \
			WT_IMPORT("pwritev", prefix##pwritev), WT_IMPORT("pwritev64", prefix##pwritev), \
			WT_IMPORT("copy_file_range", prefix##copy_file_range), \
			WT_IMPORT("fsync", prefix##fsync), WT_IMPORT("rename", prefix##rename), \
			WT_IMPORT("fdatasync", prefix##fdatasync), \
			WT_IMPORT("sync_file_range", prefix##sync_file_range), \
			WT_IMPORT("msync", prefix##msync), WT_IMPORT("ftruncate", prefix##ftruncate), \
			WT_IMPORT("ftruncate64", prefix##ftruncate), \
			WT_IMPORT("posix_fadvise", prefix##posix_fadvise), \
			WT_IMPORT("posix_fadvise64", prefix##posix_fadvise), \
			WT_IMPORT("posix_fallocate", prefix##posix_fallocate), \
			WT_IMPORT("posix_fallocate64", prefix##posix_fallocate), \
			WT_IMPORT("io_uring_submit", prefix##io_uring_submit), \
			WT_IMPORT("io_uring_wait_cqes", prefix##io_uring_wait_cqes), \
			WT_IMPORT("close", wrap_close), {NULL, NULL}, \
	}

const WtImport *
wt_file_wrappers_prepare(WtSource source)
{
	static const WtImport timing[] = IMPORTS(wrap_);
	static const WtImport watching[] = IMPORTS(watch_);

	/* Any of these that the executable imports is there to be found. */
	real_read_chk = dlsym(RTLD_DEFAULT, "__read_chk");
	real_pread_chk = dlsym(RTLD_DEFAULT, "__pread_chk");
	real_fgets_chk = dlsym(RTLD_DEFAULT, "__fgets_chk");
	real_copy_file_range = dlsym(RTLD_DEFAULT, "copy_file_range");
	real_io_uring_submit = dlsym(RTLD_DEFAULT, "io_uring_submit");
	real_io_uring_wait_cqes = dlsym(RTLD_DEFAULT, "io_uring_wait_cqes");

	return source == WT_SOURCE_CORE ? watching : timing;
}
