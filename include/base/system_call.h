/*
 * system_call.h
 *	  The two system calls that a busy server waits in most, made without libc.
 *
 * The kernel leaves the CPU unable to predict returns, so each frame that is live across a
 * system call costs more than the two readings of the clock.  A wrapper that makes the call
 * itself takes the place of libc's frame, instead of adding one.  A branch that is
 * taken between the call and the return can cost as much, so the usual case must have none.
 *
 * They return what the kernel does: pass a result that may be negative to wt_as_from_libc().
 * Unlike libc's, they are not points at which a thread can be cancelled.
 */
#ifndef WT_BASE_SYSTEM_CALL_H
#define WT_BASE_SYSTEM_CALL_H

#include <sys/epoll.h>
#include <sys/syscall.h>

#include "storage/latch.h"

#include "base/hot.h"

static pg_attribute_always_inline long
wt_system_call(long number, int fd, void *buffer, long third, long fourth)
{
#ifdef __x86_64__
	register long r10 __asm__("r10") = fourth;

	__asm__ volatile("syscall"
					 : "+a"(number)
					 : "D"(fd), "S"(buffer), "d"(third), "r"(r10)
					 : "rcx", "r11", "memory");
	return number;
#else
	register long x0 __asm__("x0") = fd;
	register void *x1 __asm__("x1") = buffer;
	register long x2 __asm__("x2") = third;
	register long x3 __asm__("x3") = fourth;
	register long x4 __asm__("x4") = 0;
	register long x8 __asm__("x8") = number;

	__asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x8) : "memory");
	return x0;
#endif
}

static pg_attribute_always_inline long
wt_kernel_pread(int fd, void *buffer, size_t bytes, off_t offset)
{
	return wt_system_call(SYS_pread64, fd, buffer, (long) bytes, offset);
}

/* aarch64 has only epoll_pwait(), which is the same if its fifth argument is null. */
static pg_attribute_always_inline long
wt_kernel_epoll_wait(int epoll_fd, struct epoll_event *events, int max_events, int timeout)
{
#ifdef __x86_64__
	return wt_system_call(SYS_epoll_wait, epoll_fd, events, max_events, timeout);
#else
	return wt_system_call(SYS_epoll_pwait, epoll_fd, events, max_events, timeout);
#endif
}

/* Out of line, so that callers need save nothing for it. */
static WT_COLD long
wt_set_errno(long result)
{
	errno = (int) -result;
	return -1;
}

static inline long
wt_as_from_libc(long result)
{
	return likely(result >= 0) ? result : wt_set_errno(result);
}

/* The executable's only caller of epoll_wait() puts a WaitEvent in each. */
static inline bool
wt_poll_is_of_latch(const struct epoll_event *event)
{
	return ((const WaitEvent *) event->data.ptr)->events == WL_LATCH_SET;
}

/* Then the wait is over, and a trace has nothing to learn. */
static inline bool
wt_poll_found_socket(const struct epoll_event *events, long result)
{
	return likely(result == 1) && likely(!wt_poll_is_of_latch(events));
}

#endif /* WT_BASE_SYSTEM_CALL_H */
