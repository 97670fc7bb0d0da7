/*
 * notes.h
 *	  What a source tells a trace about the calls that it sees.
 *
 * This is all of the tracer that a source may use, and part of the timed path.
 */
#ifndef WT_TRACE_NOTES_H
#define WT_TRACE_NOTES_H

#include <sys/epoll.h>

#include "storage/latch.h"
#include "storage/proc.h"

#include "core/owner.h"

/* The process is traced.  Only then call the next two, which are about the open wait. */
extern WT_HIDDEN bool wt_notes_wanted;

/* A call on a file has returned.  Each argument is -1 if it is not known. */
extern void wt_note_transfer(int fd, int64 offset, int64 bytes);

/* An epoll_wait() has returned.  If it slept, "latch" is the one whose signal woke it, or NULL. */
extern void wt_note_poll(bool slept, const Latch *latch);

typedef int (*WtPollEnder)(const struct epoll_event *events, int timeout, int result);

/*
 * If WT_GATE_TRACE is all that shuts the gate, two kinds of wait can still be begun as usual
 * ones: a DataFileRead and a ClientRead.  These then make the call, and end the wait.  But a
 * sleep that more than its socket has ended is passed to "end_poll".
 */
extern ssize_t wt_trace_pread(int fd, void *buffer, size_t bytes, off_t offset);
extern int wt_trace_epoll_wait(int epoll_fd, struct epoll_event *events, int max_events,
							   int timeout, WtPollEnder end_poll);

/* Whether this process has ever had reason to hear of a close(). */
extern bool wt_descriptors_noted;
extern void wt_note_close(int fd);

/* While preloading: how to ask whether every close() of the executable is still reported. */
extern void wt_notes_vouch_for_closes(bool (*are_reported)(void));

/* In shared memory: how many processes are traced. */
extern pg_atomic_uint32 *wt_traced_processes;

/* Nobody was traced when this process last looked, and it is poked if that changes. */
extern WT_HIDDEN bool wt_waker_rests;

/* For any process, just before it wakes another: unless wt_no_wakeups_wanted(). */
extern void wt_note_semaphore_wakeup(const void *semaphore);

/* The same, if wt_wakeups_wanted(). */
extern void wt_note_latch_wakeup(int owner_pid);

/* The postmaster sends signals while there is no shared memory. */
static inline bool
wt_wakeups_wanted(void)
{
	return MyProc != NULL && unlikely(pg_atomic_read_u32(wt_traced_processes) != 0);
}

/* It reads only what the process has used lately, so false means that it cannot tell. */
static pg_attribute_always_inline bool
wt_no_wakeups_wanted(void)
{
	return likely(wt_waker_rests) && likely(!wt_owner_is_poked());
}

/* For the check hook of wait_timing.capture: whether "trace" may be set. */
extern bool wt_trace_check_capture(int guc_source);

#endif /* WT_TRACE_NOTES_H */
