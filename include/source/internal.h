/*
 * internal.h
 *	  What the wrappers of the imports source are made of.
 *
 * PostgreSQL stores a wait event in *my_wait_event_info, calls libc, and clears
 * the word.  A wrapper that finds the word set times its call under that event.
 *
 * Most waits are one call.  For the others, the wrapper says when a call is not the
 * last of its wait, and the next call under the same event then continues it.  Those
 * joining rules mirror PostgreSQL's code; each names the function it follows.  Where
 * a rule cannot be sure, it splits: two waits for one are a smaller lie than work
 * that passes for waiting.
 *
 * When the core hook bounds the waits, other wrappers are installed, which only take
 * notes for traces.
 *
 * Wrappers are part of the timed path (core/wait.h).
 */
#ifndef WT_SOURCE_INTERNAL_H
#define WT_SOURCE_INTERNAL_H

#include "base/system_call.h"
#include "core/wait.h"
#include "history/sheet_notes.h"
#include "source/import_slots.h"
#include "source/source.h"
#include "trace/notes.h"

#define WT_IMPORT(symbol, wrapper) \
	{ \
		symbol, (void (*)(void))(wrapper) \
	}

/* Each returns NULL, or a sentence that says why not.  Only while preloading. */
extern const char *wt_core_hook_install(void);
extern const char *wt_wrappers_install(WtSource source);

/* Each prepares its wrappers and returns their imports, which end with a null symbol. */
extern const WtImport *wt_direct_wrappers_prepare(WtSource source);
extern const WtImport *wt_sleep_wrappers_prepare(WtSource source);
extern const WtImport *wt_file_wrappers_prepare(WtSource source);
extern const WtImport *wt_stdio_wrappers_prepare(WtSource source);
extern const WtImport *wt_wake_wrappers_prepare(void);

/* The ordinary wrappers that direct_wrappers.c falls back on. */
extern ssize_t wt_wrap_pread(int fd, void *buffer, size_t bytes, off_t offset);
extern int wt_wrap_epoll_wait(int epoll_fd, struct epoll_event *events, int max_events,
							  int timeout);

/* For an epoll_wait() that has returned anything; passes its result through. */
extern int wt_end_poll(const struct epoll_event *events, int timeout, int result);

/* Between an epoll_wait() that saw the latch's descriptor and the read() that empties it. */
extern bool wt_latch_read_expected;
extern void wt_end_latch_read(void);

static inline uint32
wt_current_event(void)
{
	return *(volatile uint32 *) my_wait_event_info;
}

static inline bool
wt_interrupted(long result)
{
	return result < 0 && errno == EINTR;
}

/* Out of line, and passing the result through, so that a wrapper needs to save nothing. */
extern long wt_end_call_unusually(long result, bool final);

/* A wrapper that has no file passes a constant, so this takes no instruction. */
#define WT_IS_FOR_FILE(fd) (!__builtin_constant_p(fd))

/*
 * Define wrap_<name>(), which times a call to "real".
 *
 *	applies		whether the call is a wait under "event"
 *	is_final	whether it was the wait's last, given "result"; must leave errno alone
 *	fd			the file that it is for, or -1
 *	awaited		a WtAwaited
 *	note		a statement that tells a trace about the call
 *
 * A frame that is live across a system call costs a mispredicted return, so there is
 * only ever one.  With capture off there is none.
 */
#define WT_WRAPPER_WITH(type, name, real, parameters, arguments, applies, is_final, fd, awaited, \
						note) \
	static pg_noinline type unusual_##name parameters \
	{ \
		uint32 event = wt_current_event(); \
		type result; \
\
		if (!(applies)) \
			return real arguments; \
		if (WT_IS_FOR_FILE(fd)) \
			wt_sheet_note_call(fd, event); \
		if (!wt_wait_begin(event, awaited)) \
			return real arguments; \
		result = real arguments; \
		if (wt_notes_wanted) \
		{ \
			note; \
		} \
		wt_wait_end(is_final); \
		return result; \
	} \
	static type wrap_##name parameters \
	{ \
		uint32 event = wt_current_event(); \
		type result; \
\
		if (!wt_wait_gate_is_open(WT_GATE_OF_WAITS) || unlikely(!(applies)) || \
			(WT_IS_FOR_FILE(fd) && !wt_sheet_note_usual_call(fd, event)) || \
			unlikely(!wt_wait_begin_usual(event))) \
			return event == 0 || wt_gate_is_shut(WT_GATE_OFF) ? real arguments : \
																unusual_##name arguments; \
		result = real arguments; \
		if (unlikely(!(is_final))) \
			return (type) wt_end_call_unusually((long) result, false); \
		return wt_wait_end_usual() ? result : (type) wt_end_call_unusually((long) result, true); \
	} \
	extern int wt_no_such_variable

#define WT_WRAPPER(type, name, real, parameters, arguments, applies, is_final, ...) \
	WT_WRAPPER_WITH(type, name, real, parameters, arguments, applies, is_final, -1, __VA_ARGS__)

/* Whether the process is traced, and the gate would otherwise be open for these bits. */
static pg_attribute_always_inline bool
wt_only_traced(uint32 bits)
{
	return likely(wt_gate_has(WT_GATE_TRACE)) && wt_wait_gate_is_open(bits & ~WT_GATE_TRACE);
}

#endif /* WT_SOURCE_INTERNAL_H */
