/*
 * fake_counter.c
 *	  A library for LD_PRELOAD that gives the server a CPU counter which can go wrong.
 *
 * The instruction that reads the counter is made to fault, and the signal handler
 * supplies a value.  The kernel's clocks would use that instruction too, so they are
 * read by system call.  A test chooses the fault in the file that WT_FAKE_COUNTER names.
 *
 * It is also loaded into pg_ctl, so it must use nothing of the server's.
 */
#include "postgres.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "fmgr.h"

#ifdef __x86_64__

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(true_ms);
PG_FUNCTION_INFO_V1(stop_after_readings);

#define NS_PER_SECOND INT64CONST(1000000000)
#define TICKS_PER_NS 3
#define HEAD_START_NS (3600 * NS_PER_SECOND)
#define SLEW_PERCENT 8

typedef enum Fault
{
	FAULT_NONE,
	FAULT_RESTART, /* the counter begins again at zero */
	FAULT_RACE,	   /* it runs at twice its rate, and the kernel has dropped it */
	FAULT_SLEW,	   /* CLOCK_MONOTONIC runs slow */
} Fault;

/* The layout is known to t/016_clock.pl. */
typedef struct Control
{
	int64 since_ns; /* by CLOCK_MONOTONIC_RAW; stored before the fault */
	uint8 fault;
	bool in_effect;		 /* set here, once the instruction faults */
	bool told_of_change; /* set here, once a process has read that the counter was dropped */
} Control;

static volatile Control *control;
static volatile int readings_until_stop;

static int64
kernel_ns(clockid_t clock)
{
	struct timespec now;

	syscall(SYS_clock_gettime, clock, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static bool
has_fault(Fault fault)
{
	return control != NULL && control->fault == fault;
}

static uint64
fake_ticks(void)
{
	Fault fault = control->fault;
	int64 now_ns = kernel_ns(CLOCK_MONOTONIC_RAW);

	if (fault == FAULT_RESTART)
		return TICKS_PER_NS * (now_ns - control->since_ns);
	if (fault == FAULT_RACE)
		now_ns += now_ns - control->since_ns;
	return TICKS_PER_NS * (HEAD_START_NS + now_ns);
}

static void
emulate_instruction(int signal_number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *) context)->uc_mcontext.gregs;
	const uint8 *code;
	uint64 ticks = fake_ticks();

	memcpy(&code, &registers[REG_RIP], sizeof(code));
	if (code[0] == 0x0F && code[1] == 0x31) /* rdtsc */
		registers[REG_RIP] += 2;
	else if (code[0] == 0x0F && code[1] == 0x01 && code[2] == 0xF9) /* rdtscp */
		registers[REG_RIP] += 3;
	else
	{
		/* A real crash, which now happens again. */
		(void) signal(SIGSEGV, SIG_DFL);
		return;
	}
	registers[REG_RAX] = (uint32) ticks;
	registers[REG_RDX] = (uint32) (ticks >> 32);
	if (readings_until_stop > 0 && --readings_until_stop == 0)
		(void) raise(SIGSTOP);
}

/* Only in the server: a program that is run with the instruction forbidden cannot start. */
__attribute__((constructor)) static void
take_over_counter(void)
{
	struct sigaction action = {.sa_sigaction = emulate_instruction, .sa_flags = SA_SIGINFO};
	const char *path = getenv("WT_FAKE_COUNTER");
	int fd;

	if (path == NULL || strcmp(program_invocation_short_name, "postgres") != 0)
		return;
	fd = open(path, O_RDWR);
	control = mmap(NULL, sizeof(Control), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (control == MAP_FAILED)
		abort();
	close(fd);

	/* Another handler may read the counter, which it could not do from within this one. */
	sigfillset(&action.sa_mask);
	sigaction(SIGSEGV, &action, NULL);
	control->in_effect = prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0;
}

PGDLLEXPORT int
clock_gettime(clockid_t clock, struct timespec *now)
{
	int64 now_ns;

	if (clock != CLOCK_MONOTONIC || !has_fault(FAULT_SLEW))
		return (int) syscall(SYS_clock_gettime, clock, now);
	now_ns = kernel_ns(clock);
	now_ns -= (kernel_ns(CLOCK_MONOTONIC_RAW) - control->since_ns) * SLEW_PERCENT / 100;
	now->tv_sec = now_ns / NS_PER_SECOND;
	now->tv_nsec = now_ns % NS_PER_SECOND;
	return 0;
}

/* Under another name in C, because the type of "zone" differs between releases of libc. */
extern PGDLLEXPORT int plain_gettimeofday(struct timeval *now, void *zone) __asm__("gettimeofday");

int
plain_gettimeofday(struct timeval *now, void *zone)
{
	return (int) syscall(SYS_gettimeofday, now, zone);
}

PGDLLEXPORT FILE *
fopen(const char *path, const char *mode)
{
	static char counter[] = "tsc\n";
	static char other[] = "hpet\n";
	FILE *(*real_fopen)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen");

	if (control == NULL || strstr(path, "/current_clocksource") == NULL)
		return real_fopen(path, mode);
	if (!has_fault(FAULT_RACE))
		return fmemopen(counter, strlen(counter), mode);
	control->told_of_change = true;
	return fmemopen(other, strlen(other), mode);
}

/* The time by a clock that no fault touches. */
Datum
true_ms(PG_FUNCTION_ARGS)
{
	PG_RETURN_FLOAT8((double) kernel_ns(CLOCK_MONOTONIC_RAW) / 1e6);
}

/* The caller is to lose the CPU just after so many more readings of the counter. */
Datum
stop_after_readings(PG_FUNCTION_ARGS)
{
	readings_until_stop = PG_GETARG_INT32(0);
	PG_RETURN_VOID();
}

#endif
