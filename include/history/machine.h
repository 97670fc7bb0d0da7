/*
 * machine.h
 *	  What Linux tells of the CPUs: how many the server may use, and who had to queue.
 *
 * Nothing here raises an error.
 */
#ifndef WT_HISTORY_MACHINE_H
#define WT_HISTORY_MACHINE_H

/* Over a process's whole life. */
typedef struct WtCpuTimes
{
	uint64 cpu_ns;
	uint64 runqueue_ns;
} WtCpuTimes;

/* Returns false if they cannot be read.  It neither allocates nor changes errno. */
extern bool wt_machine_read_process(int pid, WtCpuTimes *times);

typedef struct WtCpuLimits
{
	double cpus;		   /* after affinity and the quotas of control groups; 0 if unknown */
	bool knows_throttling; /* false without a quota in sight, as a container may hide one */
	uint64 throttled_ns;   /* summed over CPUs; only ever grows, from an arbitrary start */
} WtCpuLimits;

/* For the worker, once a second.  A change of quota shows within ten calls. */
extern WtCpuLimits wt_machine_read_limits(void);

/* For the worker: the same times, from a file that stays open until a round does without it. */
extern bool wt_machine_follow_process(int procnumber, int pid, WtCpuTimes *times);
extern void wt_machine_end_round(void);

#endif /* WT_HISTORY_MACHINE_H */
