/*
 * waker.h
 *	  Telling a traced process who woke it.  The waker's side is in notes.h.
 *
 * The rules of the timed path apply (core/wait.h).
 */
#ifndef WT_TRACE_WAKER_H
#define WT_TRACE_WAKER_H

typedef enum WtWakeup
{
	WT_WAKEUP_SEMAPHORE,
	WT_WAKEUP_LATCH,
} WtWakeup;

#define WT_WAKEUPS 2

extern void wt_waker_init(void);
extern void wt_waker_listen(bool listen);
extern void wt_waker_stop_resting(void); /* when a poke is taken in, or no more can come */
extern void wt_waker_add(WtWakeup wakeup, uint64 asleep_ns, uint64 awake_ns);

#endif /* WT_TRACE_WAKER_H */
