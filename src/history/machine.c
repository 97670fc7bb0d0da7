/*
 * machine.c
 *	  What Linux tells of the CPUs: how many the server may use, and who had to queue.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

#include "miscadmin.h"
#include "storage/fd.h"

#include "history/cgroup.h"
#include "history/machine.h"

/* Quotas seldom change, and finding them takes a dozen files. */
#define READINGS_PER_SEARCH 10

/* The kernel refuses a mask that is smaller than its own, and is built for at most this many. */
#define MAX_CPUS 8192

#define FOLLOWED_PLACES 2048

/* PostgreSQL grants a third of its descriptors, and the worker needs some of those for history. */
#define MAX_FOLLOWED (max_safe_fds / 8)

static WtCpuQuota known_quota;
static int readings_until_search;

/* The counter of known_quota's group when it was last read, if it could be. */
static bool has_group_counter;
static uint64 group_counter_ns;

/* What such counters have grown by while we watched them. */
static uint64 throttled_total_ns;

/* A process's file that the worker keeps open, since opening costs more than reading. */
typedef struct Followed
{
	int pid; /* zero if none is open */
	int file;
	bool was_read;
} Followed;

static Followed followed[FOLLOWED_PLACES];
static int nfollowed;

static int
open_schedstat(int pid)
{
	char path[MAXPGPATH];

	snprintf(path, sizeof(path), "%s/%d/schedstat", WT_PROC_DIRECTORY, pid);
	return open(path, O_RDONLY | O_CLOEXEC);
}

/*
 * The file holds the time on a CPU, the time queued for one, and the number of turns on one.
 * A kernel built without CONFIG_SCHED_INFO lacks it, as does gVisor.  One that has the
 * accounting switched off writes three zeros.  Reading fails once the process has gone.
 */
static bool
read_schedstat(int file, WtCpuTimes *times)
{
	char line[80];
	char *rest;
	ssize_t length = pread(file, line, sizeof(line) - 1, 0);

	line[Max(length, 0)] = '\0';
	times->cpu_ns = strtou64(line, &rest, 10);
	times->runqueue_ns = strtou64(rest, &rest, 10);
	return strtou64(rest, NULL, 10) > 0;
}

bool
wt_machine_read_process(int pid, WtCpuTimes *times)
{
	int saved_errno = errno;
	int file = open_schedstat(pid);
	bool known = file >= 0 && read_schedstat(file, times);
	struct timespec used;

	if (file >= 0)
		close(file);

	/* The file is up to a tick behind for a process that is running: much, in a short life. */
	if (known && pid == MyProcPid && clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used) == 0)
		times->cpu_ns = (uint64) used.tv_sec * 1000000000 + used.tv_nsec;
	errno = saved_errno;
	return known;
}

static void
stop_following(Followed *process)
{
	if (process->file >= 0)
		close(process->file);
	ReleaseExternalFD();
	process->pid = 0;
	nfollowed--;
}

bool
wt_machine_follow_process(int procnumber, int pid, WtCpuTimes *times)
{
	Followed *process = &followed[procnumber % FOLLOWED_PLACES];

	if (process->pid == 0 && pid != MyProcPid && nfollowed < MAX_FOLLOWED && AcquireExternalFD())
	{
		*process = (Followed){pid, open_schedstat(pid)};
		nfollowed++;
	}
	if (process->pid != pid)
		return wt_machine_read_process(pid, times);
	process->was_read = process->file >= 0 && read_schedstat(process->file, times);
	return process->was_read;
}

void
wt_machine_end_round(void)
{
	for (Followed *process = followed; process < followed + FOLLOWED_PLACES; process++)
	{
		if (process->pid != 0 && !process->was_read)
			stop_following(process);
		if (process->pid != 0)
			process->was_read = false;
	}
}

/* New processes inherit the postmaster's mask, which a cpuset narrows too.  Zero if unknown. */
static int
count_allowed_cpus(void)
{
	cpu_set_t mask[MAX_CPUS / CPU_SETSIZE];

	if (sched_getaffinity(PostmasterPid, sizeof(mask), mask) != 0)
		return 0;
	return CPU_COUNT_S(sizeof(mask), mask);
}

static void
read_throttling(void)
{
	bool had_counter = has_group_counter;
	uint64 before_ns = group_counter_ns;

	has_group_counter = wt_cgroup_read_throttled(&known_quota, &group_counter_ns);

	/* The counter falls if the group was removed and made again. */
	if (had_counter && has_group_counter && group_counter_ns > before_ns)
		throttled_total_ns += group_counter_ns - before_ns;
}

static void
search_for_quota(void)
{
	WtCpuQuota found;
	bool is_other_group;

	wt_cgroup_find_quota(PostmasterPid, &found);
	is_other_group = strcmp(found.directory, known_quota.directory) != 0;
	known_quota = found;

	/* What that group went through before now is not ours. */
	if (is_other_group)
		has_group_counter = wt_cgroup_read_throttled(&known_quota, &group_counter_ns);
}

WtCpuLimits
wt_machine_read_limits(void)
{
	WtCpuLimits limits = {.cpus = count_allowed_cpus()};

	read_throttling();
	if (--readings_until_search <= 0)
	{
		search_for_quota();
		readings_until_search = READINGS_PER_SEARCH;
	}

	if (known_quota.cpus > 0 && (limits.cpus == 0 || known_quota.cpus < limits.cpus))
		limits.cpus = known_quota.cpus;
	limits.knows_throttling = has_group_counter;
	limits.throttled_ns = throttled_total_ns;
	return limits;
}
