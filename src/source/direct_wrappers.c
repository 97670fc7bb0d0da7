/*
 * direct_wrappers.c
 *	  Short ways for the two waits that a busy server has most of.
 *
 * A read of a data file and a wait for the client's next message are timed here, around a system
 * call of our own (base/system_call.h).  Whatever is unusual goes to the ordinary wrapper.
 *
 * If the server starts with capture off, a stand-in whose straight way is "off" comes first.
 *
 * A preloaded library that stands in for one of the two functions would be passed by.  Then only
 * the ordinary wrapper is installed.
 */
#include "postgres.h"

#include "source/internal.h"

/* Through wt_gate_is_shut(), GCC would lose the hint. */
static pg_attribute_always_inline bool
is_off(void)
{
	return likely(wt_gate_has(WT_GATE_OFF)) && likely(!wt_owner_is_poked()) &&
		   likely(wt_in_main_thread());
}

/* Reads */

static pg_attribute_always_inline bool
begin_data_read(int fd)
{
	return likely(wt_current_event() == WAIT_EVENT_DATA_FILE_READ) &&
		   wt_sheet_note_usual_call(fd, WAIT_EVENT_DATA_FILE_READ) &&
		   wt_wait_begin_usual_data_read();
}

static WT_TRACED pg_noinline ssize_t
traced_pread(int fd, void *buffer, size_t bytes, off_t offset)
{
	if (unlikely(!wt_only_traced(WT_GATE_OF_WAITS)) || unlikely(!begin_data_read(fd)))
		return wt_wrap_pread(fd, buffer, bytes, offset);
	return wt_trace_pread(fd, buffer, bytes, offset);
}

static WT_USUAL_FIRST pg_noinline ssize_t
direct_pread(int fd, void *buffer, size_t bytes, off_t offset)
{
	long result;

	if (WT_SECOND_WAY(wt_gate_has(WT_GATE_OF_WAITS)))
		return is_off() ? wt_as_from_libc(wt_kernel_pread(fd, buffer, bytes, offset)) :
						  traced_pread(fd, buffer, bytes, offset);
	if (!wt_wait_gate_is_open(WT_GATE_OF_WAITS))
		return traced_pread(fd, buffer, bytes, offset);
	if (unlikely(!begin_data_read(fd)))
		return wt_wrap_pread(fd, buffer, bytes, offset);
	result = wt_kernel_pread(fd, buffer, bytes, offset);
	if (likely(result >= 0) && wt_wait_end_usual())
		return result;
	return wt_end_call_unusually(wt_as_from_libc(result), true);
}

static WT_USUAL ssize_t
pread_if_woken(int fd, void *buffer, size_t bytes, off_t offset)
{
	if (likely(is_off()))
		return wt_as_from_libc(wt_kernel_pread(fd, buffer, bytes, offset));
	return direct_pread(fd, buffer, bytes, offset);
}

/* The client's next message */

static pg_attribute_always_inline bool
begin_client_read(void)
{
	return likely(wt_current_event() == WAIT_EVENT_CLIENT_READ) &&
		   wt_wait_begin_usual_client_read();
}

static pg_attribute_always_inline int
untimed_epoll_wait(int epoll_fd, struct epoll_event *events, int max_events, int timeout)
{
	return (int) wt_as_from_libc(wt_kernel_epoll_wait(epoll_fd, events, max_events, timeout));
}

static WT_TRACED pg_noinline int
traced_epoll_wait(int epoll_fd, struct epoll_event *events, int max_events, int timeout)
{
	if (unlikely(!wt_only_traced(WT_GATE_OF_IDLE_WAITS)) || unlikely(!begin_client_read()))
		return wt_wrap_epoll_wait(epoll_fd, events, max_events, timeout);
	return wt_trace_epoll_wait(epoll_fd, events, max_events, timeout, wt_end_poll);
}

static WT_USUAL pg_noinline int
direct_epoll_wait(int epoll_fd, struct epoll_event *events, int max_events, int timeout)
{
	long result;

	if (WT_SECOND_WAY(wt_gate_has(WT_GATE_OF_IDLE_WAITS)))
		return is_off() ? untimed_epoll_wait(epoll_fd, events, max_events, timeout) :
						  traced_epoll_wait(epoll_fd, events, max_events, timeout);
	if (!wt_wait_gate_is_open(WT_GATE_OF_IDLE_WAITS))
		return traced_epoll_wait(epoll_fd, events, max_events, timeout);
	if (unlikely(!begin_client_read()))
		return wt_wrap_epoll_wait(epoll_fd, events, max_events, timeout);
	result = wt_kernel_epoll_wait(epoll_fd, events, max_events, timeout);
	if (wt_poll_found_socket(events, result) && wt_wait_end_usual())
		return 1;
	return wt_end_poll(events, timeout, (int) wt_as_from_libc(result));
}

static WT_USUAL int
epoll_wait_if_woken(int epoll_fd, struct epoll_event *events, int max_events, int timeout)
{
	if (likely(is_off()))
		return untimed_epoll_wait(epoll_fd, events, max_events, timeout);
	return direct_epoll_wait(epoll_fd, events, max_events, timeout);
}

const WtImport *
wt_direct_wrappers_prepare(WtSource source)
{
	static const WtImport all[] = {
		WT_IMPORT("epoll_wait", direct_epoll_wait),
		WT_IMPORT("pread", direct_pread),
		WT_IMPORT("pread64", direct_pread),
	};
	static const WtImport stand_ins[lengthof(all)] = {
		WT_IMPORT("epoll_wait", epoll_wait_if_woken),
		WT_IMPORT("pread", pread_if_woken),
		WT_IMPORT("pread64", pread_if_woken),
	};
	static WtImport usable[lengthof(all) + 1];
	int count = 0;

	for (size_t i = 0; source != WT_SOURCE_CORE && i < lengthof(all); i++)
		if (wt_imports_is_from_libc(all[i].symbol))
			usable[count++] = wt_source_starts_off() ? stand_ins[i] : all[i];
	return usable;
}
