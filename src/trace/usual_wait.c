/*
 * usual_wait.c
 *	  The records of the two waits that a busy server has most of.
 *
 * A read of a data file and a wait for the client's next message need no note taken
 * before they end.  So a source begins them as it does for plain statistics, and
 * their calls are made here, where they are booked and written without going through the
 * core's slower path and its listeners.  Whenever anything else has to happen,
 * they are handed to wt_wait_end() untouched.  Either way gives the same record.
 *
 * The rules of the timed path apply.
 */
#include "postgres.h"

#include "common/relpath.h"

#include "base/system_call.h"
#include "core/wait.h"
#include "trace/detail_file.h"
#include "trace/markers.h"
#include "trace/notes.h"
#include "trace/writer.h"

StaticAssertDecl(WT_FINE_LAST_NS <= UINT64CONST(1) << WT_READ_DURATION_BITS,
				 "every usual wait must fit in a WtRingRead");
StaticAssertDecl(MAX_FORKNUM < 4, "every fork must fit in a WtRingRead");

/* A signal handler must not write a record in the middle of ours. */
static inline void
set_busy(bool busy)
{
	pg_compiler_barrier();
	wt_gate_set(WT_GATE_BUSY, busy);
	pg_compiler_barrier();
}

/*
 * Book the open wait if a record of this size can follow at once.  The gate is tested again,
 * since a signal handler may have waited meanwhile.  At the last version, wt_wait_end_usual()
 * would book the wait and yet return false.
 */
static pg_attribute_always_inline bool
end_wait(uint32 size)
{
	const WtSharedCurrent *current = wt_owner.current;

	if (unlikely(wt_gate_has(WT_GATE_OF_IDLE_WAITS & ~WT_GATE_TRACE)))
		return false;
	set_busy(true);
	if (likely(wt_markers.held == WT_HELD_NOTHING) && wt_writer_is_ready(size, current->start_ns) &&
		likely(current->version != PG_UINT32_MAX) && wt_wait_end_usual())
		return true;
	set_busy(false);
	return false;
}

/* Of the wait that has just been booked. */
static inline uint64
booked_end_ns(void)
{
	return wt_owner.current->origin_ns + wt_owner.current->running_ns;
}

static inline bool
is_wanted(WtKey key, uint64 duration_ns)
{
	if (likely(duration_ns >= wt_trace_options.min_duration_ns))
		return true;
	wt_writer_omit(key, duration_ns);
	return false;
}

static pg_noinline int64
end_any_read(int fd, int64 offset, long result)
{
	int64 bytes = wt_as_from_libc(result);

	if (wt_notes_wanted)
		wt_note_transfer(fd, offset, bytes);
	wt_wait_end(true);
	return bytes;
}

WT_TRACED ssize_t
wt_trace_pread(int fd, void *buffer, size_t wanted, off_t offset)
{
	long bytes = wt_kernel_pread(fd, buffer, wanted, offset);
	const WtDescriptor *descriptor = wt_descriptor_place(fd);
	WtKey key = wt_key(WAIT_EVENT_DATA_FILE_READ, WT_STATE_ACTIVE);
	WtMoment start;
	uint64 end_ns;

	if (unlikely(!wt_descriptor_is(descriptor, fd)) || unlikely(!descriptor->is_relation) ||
		unlikely((uint64) bytes >> WT_READ_BYTES_BITS != 0) ||
		unlikely(!end_wait(sizeof(WtRingRead))))
		return end_any_read(fd, offset, bytes);

	start = wt_writer_moment(wt_owner.current->start_ns);
	end_ns = booked_end_ns();
	if (is_wanted(key, end_ns - start.at_ns))
	{
		*(WtRingRead *) wt_writer_next() = (WtRingRead){
			.size = sizeof(WtRingRead),
			.kind = WT_RING_READ,
			.block = wt_descriptor_block(descriptor, offset),
			.start_ns = start.wall_ns,
			.database = descriptor->relation.database,
			.relfilenode = descriptor->relation.relfilenode,
			.duration_ns = end_ns - start.at_ns,
			.bytes = bytes,
			.fork = descriptor->relation.fork,
			.temporary = descriptor->relation.temporary,
		};
		wt_writer_commit(WT_RING_READ, sizeof(WtRingRead), end_ns);
	}
	set_busy(false);
	return bytes;
}

WT_TRACED int
wt_trace_epoll_wait(int epoll_fd, struct epoll_event *events, int max_events, int timeout,
					WtPollEnder end_poll)
{
	long result = wt_kernel_epoll_wait(epoll_fd, events, max_events, timeout);
	WtMoment start;
	uint64 end_ns;
	WtKey key;

	if (!wt_poll_found_socket(events, result) || unlikely(!end_wait(sizeof(WtRingRecord))))
		return end_poll(events, timeout, (int) wt_as_from_libc(result));

	key = wt_current_key(wt_owner.current);
	start = wt_writer_moment(wt_owner.current->start_ns);
	end_ns = booked_end_ns();
	if (is_wanted(key, end_ns - start.at_ns))
	{
		*(WtRingRecord *) wt_writer_next() =
			(WtRingRecord){sizeof(WtRingRecord), WT_RECORD_WAIT, key, start.wall_ns,
						   (int64) (end_ns - start.at_ns)};
		wt_writer_commit(WT_RECORD_WAIT, sizeof(WtRingRecord), end_ns);
	}
	set_busy(false);
	return 1;
}
