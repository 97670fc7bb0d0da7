/*
 * owner.h
 *	  This process as the owner of a slot, and the gate of its usual path.
 */
#ifndef WT_CORE_OWNER_H
#define WT_CORE_OWNER_H

#include "core/listener.h"

/*
 * The gate has a bit for each reason to leave the usual path, so that the usual
 * wait or hook needs one test.  The lowest are for the listeners that
 * can follow each wait, by their ids.
 */
#define WT_GATE_LISTENER(id) (1U << (id))
#define WT_GATE_TRACE WT_GATE_LISTENER(WT_LISTENER_TRACE)
#define WT_GATE_LISTENERS (WT_GATE_TRACE | WT_GATE_LISTENER(WT_LISTENER_PROFILE))
#define WT_GATE_OFF 0x008		   /* capture is off, or the process has no slot */
#define WT_GATE_SYSTEM_CLOCK 0x010 /* the CPU's counter is not in use */
#define WT_GATE_UNUSUAL_WAIT 0x020 /* the open wait must be ended by wait.c */
#define WT_GATE_BUSY 0x040		   /* in the slower path, which a signal handler must not enter */
#define WT_GATE_ALL_BEGINS 0x080   /* a listener wants to hear of every wait that begins */
#define WT_GATE_BETWEEN 0x100	   /* an active wait may be the first sign of a statement */
#define WT_GATE_UNTRACKED 0x200	   /* the process does not follow statements, or not now */
#define WT_GATE_NESTED 0x400	   /* any statement that starts now is not top-level */
#define WT_GATE_SAFE_POINT 0x800   /* a listener has work that the timed path cannot do */
#define WT_GATE_UNWATCHED 0x1000   /* in place of BETWEEN: a run has begun, and may have returned */

/* Nothing will tell us that the current message has ended; see execution.c. */
#define WT_GATE_UNCLAIMED (WT_GATE_BETWEEN | WT_GATE_UNWATCHED)

/* The executor's hooks have nothing to report while either is set. */
#define WT_GATE_QUIET (WT_GATE_UNTRACKED | WT_GATE_NESTED)

#define WT_GATE_OF_IDLE_WAITS 0x0FF
#define WT_GATE_OF_WAITS (WT_GATE_OF_IDLE_WAITS | WT_GATE_BETWEEN)

/* Process-local, and but for the gate written only by owner.c. */
typedef struct WtOwner
{
	uint32 gate;
	WtSharedCurrent *current; /* the slot's, or a stand-in that is never open */
	const void *main_thread;
	WtSharedSlot *slot;		  /* or NULL */
	uint64 counting_since_ns; /* when capture was last turned on */
} WtOwner;

extern WT_HIDDEN WtOwner wt_owner;

extern void wt_owner_init(void);

/*
 * If the server starts with capture off, some hooks are left out until a process needs them.  Call
 * this before installing one that must come before ours.  Safe in the timed path.
 */
extern void wt_owner_need_hooks(void);

/* For safe points, outside any wait. */
extern void wt_owner_set_capture(WtCapture capture);
extern WT_COLD void wt_owner_catch_up(void);
extern void wt_owner_check_clock(void);

/* Have poked processes whose capture is off look at the requests, by their next transaction. */
extern void wt_owner_alert_all(void);
extern void wt_owner_hear_alerts(void); /* while preloading, if hooks will not see to that */

static inline void
wt_gate_set(uint32 bits, bool set)
{
	wt_owner.gate = set ? wt_owner.gate | bits : wt_owner.gate & ~bits;
}

static inline bool
wt_gate_has(uint32 bits)
{
	return (wt_owner.gate & bits) != 0;
}

/* Also true of a process that has yet to take its slot. */
static inline bool
wt_owner_is_poked(void)
{
	return pg_atomic_read_u32(&wt_owner.current->poked) != 0;
}

/* Neither poked, which is 0 or 1, nor in a wait. */
static inline bool
wt_owner_is_settled(void)
{
	return (pg_atomic_read_u32(&wt_owner.current->poked) | wt_owner.current->version) % 2 == 0;
}

/* Whether one of these bits is set, and no request could change that. */
static inline bool
wt_gate_is_shut(uint32 bits)
{
	return wt_gate_has(bits) && likely(!wt_owner_is_poked());
}

extern WT_COLD uint64 wt_owner_reread_clock(uint64 not_before_ns);

/* The present, by a clock that is checked if it seems to have stepped back. */
static inline uint64
wt_owner_now(uint64 not_before_ns)
{
	uint64 now_ns = wt_clock_now();

	return likely(now_ns >= not_before_ns) ? now_ns : wt_owner_reread_clock(not_before_ns);
}

/* When the last boundary was.  No wait may be open. */
static inline uint64
wt_boundary_ns(void)
{
	Assert(!wt_current_is_open(wt_owner.current));
	return wt_owner.current->origin_ns + wt_owner.current->running_ns;
}

/* Make the present a boundary, and return it. */
static inline uint64
wt_boundary_set(void)
{
	uint64 now_ns = wt_owner_now(wt_boundary_ns());

	wt_owner.current->running_ns = now_ns - wt_owner.current->origin_ns;
	return now_ns;
}

/* Every thread has its own value in this register.  It is one load, and needs no linker. */
static inline const void *
wt_thread_pointer(void)
{
	const void *pointer;

#ifdef __x86_64__
	__asm__("mov %%fs:0, %0" : "=r"(pointer));
#else
	__asm__("mrs %0, tpidr_el0" : "=r"(pointer));
#endif
	return pointer;
}

/* False in threads that libraries start, whose calls are not the process's waits. */
static inline bool
wt_in_main_thread(void)
{
	return wt_thread_pointer() == wt_owner.main_thread;
}

#endif /* WT_CORE_OWNER_H */
