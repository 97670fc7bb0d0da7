/*
 * machine.c
 *	  CPU times, quotas and throttling, from the real /proc and from imitations of
 *	  what hosts and containers show.
 */
static const char *proc_directory = "/proc";

#define WT_PROC_DIRECTORY proc_directory

#include "../../src/history/cgroup.c"  /* NOLINT(bugprone-suspicious-include) */
#include "../../src/history/machine.c" /* NOLINT(bugprone-suspicious-include) */

#include <ftw.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "unit_test.h"

#define MS UINT64CONST(1000000)
#define V2_MOUNT "31 23 0:26 / v2 rw,nosuid shared:4 master:1 - cgroup2 cgroup2 rw,nsdelegate\n"

/* Stand-ins for the server's. */
int MyProcPid;
pid_t PostmasterPid;
int max_safe_fds = 48; /* its least */

static int external_files;

bool
AcquireExternalFD(void)
{
	external_files++;
	return true;
}

void
ReleaseExternalFD(void)
{
	external_files--;
}

static void
require(bool succeeded)
{
	if (!succeeded)
		abort();
}

/* The imitations are in the current directory, and their mount points are relative to it. */
static void
put(const char *path, const char *contents)
{
	char directory[MAXPGPATH];
	FILE *file = NULL;

	strlcpy(directory, path, sizeof(directory));
	get_parent_directory(directory);
	require(pg_mkdir_p(directory, S_IRWXU) == 0 && (file = fopen(path, "w")) != NULL);
	require(fputs(contents, file) >= 0 && fclose(file) == 0);
}

static void
put_groups(const char *groups)
{
	char path[MAXPGPATH];

	snprintf(path, sizeof(path), "proc/%d/cgroup", PostmasterPid);
	put(path, groups);
}

static bool
finds(const char *groups, const char *mounts, double cpus, const char *directory)
{
	WtCpuQuota quota;

	put_groups(groups);
	put("proc/self/mountinfo", mounts);
	wt_cgroup_find_quota(PostmasterPid, &quota);
	return quota.cpus == cpus && strcmp(quota.directory, directory) == 0;
}

static uint64
used_cpu_ns(void)
{
	struct rusage usage;

	require(getrusage(RUSAGE_SELF, &usage) == 0);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 * MS +
		   (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * UINT64CONST(1000);
}

static void
keep_to_one_cpu(void)
{
	cpu_set_t mask;

	CPU_ZERO(&mask);
	CPU_SET(sched_getcpu(), &mask);
	require(sched_setaffinity(0, sizeof(mask), &mask) == 0);
}

/* Two processes compute on one CPU, so each queues for about as long as the other runs. */
static void
test_real_times(void)
{
	WtCpuTimes own;
	WtCpuTimes other = {0};
	uint64 before_ns;
	pid_t child;

	if (!wt_machine_read_process(MyProcPid, &own))
	{
		ok(true, "real times # SKIP this kernel has no scheduler statistics");
		return;
	}
	(void) fflush(stdout);
	require((child = fork()) >= 0);
	while ((before_ns = used_cpu_ns()) < 100 * MS)
		;
	if (child == 0)
		_exit(0);

	ok(wt_machine_read_process(MyProcPid, &own) && own.cpu_ns >= before_ns &&
		   own.cpu_ns <= used_cpu_ns() + MS / 100,
	   "a process's own CPU time is that of getrusage()");
	ok(wt_machine_read_process(child, &other) && other.cpu_ns > 20 * MS &&
		   other.runqueue_ns > 20 * MS && own.runqueue_ns > 20 * MS,
	   "two processes on one CPU queue for it");

	for (int round = 0; round < 2; round++)
	{
		before_ns = other.cpu_ns;
		ok(wt_machine_follow_process(0, child, &other) && other.cpu_ns >= before_ns,
		   "a process is followed from round to round");
		wt_machine_end_round();
	}
	ok(external_files == 1, "with one file");
	require(waitpid(child, NULL, 0) == child);
	ok(!wt_machine_follow_process(0, child, &other), "until it has gone");
	wt_machine_end_round();
	ok(external_files == 0, "and then that is closed");
}

static void
test_many_followed(void)
{
	WtCpuTimes times;
	bool all_read = true;

	put("proc/4/schedstat", "7 8 9\n");
	for (int procnumber = 0; procnumber < max_safe_fds; procnumber++)
		all_read &= wt_machine_follow_process(procnumber, 4, &times) && times.cpu_ns == 7;
	ok(all_read && external_files > 0 && external_files <= max_safe_fds / 6,
	   "many processes leave at least half of the granted descriptors");
	wt_machine_end_round();
	wt_machine_end_round();
}

static void
test_schedstat(void)
{
	WtCpuTimes times;

	put("proc/0/schedstat", "18446744073709551615 18446744073709551614 18446744073709551613\n");
	ok(wt_machine_read_process(0, &times) && times.cpu_ns == PG_UINT64_MAX &&
		   times.runqueue_ns == PG_UINT64_MAX - 1,
	   "the largest times");
	put("proc/0/schedstat", "0 0 0\n");
	ok(!wt_machine_read_process(0, &times), "three zeros are unknown times");
	put("proc/0/schedstat", "12 3");
	ok(!wt_machine_read_process(0, &times), "so is a short file");
	errno = EDOM;
	ok(!wt_machine_read_process(-1, &times) && errno == EDOM, "and none, which leaves errno alone");
}

static void
test_version_2(void)
{
	put("v2/pods/cpu.max", "max 100000\n");
	put("v2/pods/a/cpu.max", "25000 50000\n");
	put("v2/pods/a/loose/cpu.max", "400000 100000\n");
	put("v2/pods/a/tight/cpu.max", "25000 100000\n");
	put("v2/pods/a/no:controller/cpu.stat", "usage_usec 1\n");
	put("own dir/cpu.max", "150000 100000\n");

	ok(finds("0::/pods\n", V2_MOUNT, 0, ""), "version 2 without a quota");
	ok(finds("0::/pods/a/tight\n", V2_MOUNT, 0.25, "v2/pods/a/tight"), "the group's own quota");
	ok(finds("0::/pods/a/loose\n", V2_MOUNT, 0.5, "v2/pods/a"), "a tighter one above");
	ok(finds("0::/pods/a/no:controller\n", V2_MOUNT, 0.5, "v2/pods/a"), "only one above");
	ok(finds("0::/\n", "1 2 0:3 / own\\040dir ro - cgroup2 none rw\n", 1.5, "own dir"),
	   "a container with a namespace, and a space in the mount point");
	ok(finds("0::/pods/a/loose\n", "1 2 0:3 /pods/a/loose v2/pods/a/loose ro - cgroup2 x rw\n", 4,
			 "v2/pods/a/loose"),
	   "nothing above the mount point is read");
	ok(finds("0::/pods/a/loose\n",
			 V2_MOUNT "1 2 0:3 /pods/a/loose v2/pods/a/loose ro - cgroup2 x rw\n", 0.5,
			 "v2/pods/a"),
	   "of two mounts, the one that shows more");
	ok(finds("0::/b\n", V2_MOUNT "1 2 0:3 /b own\\040dir ro - cgroup2 x rw\n", 1.5, "own dir"),
	   "but not if the group is missing from it");
	ok(finds("0::/../tight\n", "1 2 0:3 / v2/pods/a/loose ro - cgroup2 x rw\n", 0, ""),
	   "a group outside the namespace is unknown");
	ok(finds("0::/\n", "1 2 0:3 /../.. own\\040dir ro - cgroup2 x rw\n", 0, ""),
	   "so is one whose mount was made outside");
	ok(finds("0::/xa\n", "1 2 0:3 /x v2/pods/ ro - cgroup2 x rw\n", 0, ""),
	   "a root must match whole names");
	ok(finds("\nx\n0:\n0::/pods/a", "\n - \n1 2 - cgroup2\n1 2 3 / - cgroup2 x y\n" V2_MOUNT, 0.5,
			 "v2/pods/a"),
	   "malformed lines are passed over");
}

static void
test_version_1(void)
{
	const char *groups =
		"5:cpuset:/other\n4:cpuacct,cpu:/docker/1f\n1:name=systemd:/\n0::/pods/a\n";
	WtCpuQuota quota;
	uint64 throttled_ns;

	put("v1/cpu.cfs_quota_us", "-1\n");
	put("v1/cpu.cfs_period_us", "100000\n");
	put("v1/docker/1f/cpu.cfs_quota_us", "150000\n");
	put("v1/docker/1f/cpu.cfs_period_us", "50000\n");
	put("v1/docker/1f/cpu.stat", "nr_periods 9\nnr_throttled 2\nthrottled_time 12345\n");
	put("cpuset/docker/1f/cpuset.cpus", "0\n");

	ok(finds("1:cpu:/\n", "3 1 0:6 / v1 rw - cgroup cgroup rw,cpu\n", 0, ""),
	   "version 1 without a quota");
	ok(finds(groups,
			 V2_MOUNT "2 1 0:5 / cpuset rw - cgroup cgroup rw,cpuset\n"
					  "3 1 0:6 / v1 rw - cgroup cgroup rw,cpuacct,cpu\n",
			 3, "v1/docker/1f"),
	   "a host with both versions");
	ok(finds(groups, "3 1 0:6 /docker/1f v1/docker/1f ro - cgroup cgroup rw,cpu,cpuacct\n", 3,
			 "v1/docker/1f"),
	   "a container without a namespace");
	wt_cgroup_find_quota(PostmasterPid, &quota);
	ok(wt_cgroup_read_throttled(&quota, &throttled_ns) && throttled_ns == 12345,
	   "version 1 counts throttling in nanoseconds");
}

static bool
limits_become(double cpus, bool knows_throttling, uint64 throttled_ns)
{
	WtCpuLimits limits;

	for (int i = 0; i < READINGS_PER_SEARCH; i++)
		limits = wt_machine_read_limits();
	return limits.cpus == cpus && limits.knows_throttling == knows_throttling &&
		   limits.throttled_ns == throttled_ns;
}

static void
test_limits(void)
{
	put("proc/self/mountinfo", V2_MOUNT);
	put_groups("0::/pods\n");
	ok(limits_become(1, false, 0), "without a quota, affinity gives the CPUs");

	put_groups("0::/pods/a/loose\n");
	put("v2/pods/a/cpu.stat", "usage_usec 7\nnr_throttled 3\nthrottled_usec 5000\nnr_bursts 0\n");
	ok(limits_become(0.5, true, 0), "a quota lowers them, and earlier throttling is not counted");
	put("v2/pods/a/cpu.stat", "throttled_usec 7000\n");
	ok(wt_machine_read_limits().throttled_ns == 2 * MS, "throttling shows at the next reading");

	put("v2/pods/a/cpu.stat", "throttled_usec 10\n");
	ok(limits_become(0.5, true, 2 * MS), "it does not fall with the group's counter");
	put("v2/pods/a/cpu.stat", "throttled_usec 1010\n");
	put("v2/pods/a/tight/cpu.stat", "throttled_usec 900000\n");
	put_groups("0::/pods/a/tight\n");
	ok(limits_become(0.25, true, 3 * MS), "nor jump when the server moves to another group");

	put("v2/pods/a/tight/cpu.stat", "");
	ok(limits_become(0.25, false, 3 * MS), "without a counter it is unknown");
	put("v2/pods/a/cpu.max", "200000 100000\n");
	put_groups("0::/pods/a\n");
	ok(limits_become(1, true, 3 * MS), "a quota does not raise the CPUs");
}

static int
remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
	return remove(path);
}

int
main(void)
{
	char directory[] = "/tmp/wait_timing_machine_XXXXXX";

	MyProcPid = PostmasterPid = getpid();
	keep_to_one_cpu();
	test_real_times();

	require(mkdtemp(directory) != NULL && chdir(directory) == 0);
	proc_directory = "proc";
	test_schedstat();
	test_many_followed();
	test_version_2();
	test_version_1();
	test_limits();
	require(nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
	return done_testing();
}
