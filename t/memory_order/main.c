/*
 * main.c
 *	  Runs the scenarios as the code stands, and then once more for each barrier
 *	  in it, with that barrier left out.  Prints TAP.
 *
 * Usage: memory_order RUNS
 *
 * The code as it stands must survive RUNS runs of each scenario.  Without a
 * barrier it must fail within MAX_TRIES, or the check would prove nothing about
 * that barrier.  A run's number is its seed.
 *
 * What this does not prove:
 *
 * - It samples schedules, and is not exhaustive.
 * - The machine never lets a store overtake an earlier load, which aarch64 can.  It also takes an
 *	 owner's loads to come after its reading of the clock.
 * - It lets a load through a pointer be older than the pointer, which no real processor of ours
 *	 does.  copy_current() counts on them, so "process" can fail falsely after some 10,000 runs.
 * - It orders memory in words of 8 bytes, runs no signal handlers, and takes the code as gcc
 *	 compiled it for the host.
 * - A wait that ends during a reset may be left out, and its time taken for Running.
 * - No process is stopped inside a hand-over, since readers do wait for that.
 * - The sources, the tracker of executions and the worker's loop are stand-ins.  Idle and lock
 *	 waits, full slots, gaps, the waker's mailbox, the walk of an LWLock's queue and stacks are
 *	 not run.
 */
#include "postgres.h"

#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "world.h"

#define MAX_SITES 128
#define MAX_PLACES 512
#define MAX_TRIES 30000
#define RUN_LIMIT_SECONDS 5

static const struct
{
	const char *name;
	void (*run)(void);
} scenarios[] = {
	{"process", run_process}, {"totals", run_totals},	{"statements", run_statements},
	{"ledger", run_ledger},	  {"stopped", run_stopped}, {"floors", run_floors},
	{"metrics", run_metrics}, {"rings", run_rings},		{"last ring", run_last_ring},
};

/* Barriers that need not make a run fail: a function, which of its barriers, and why. */
static const struct
{
	const char *function;
	int ordinal;
	const char *reason;
} beyond_reach[] = {
	{"wt_ring_consume", 1, "it orders a load before a store, as this machine always does"},
	{"measure_room", 1, "it orders a load before a store, as this machine always does"},
	{"wt_ring_discard", 1, "no scenario discards a ring"},
	{"wt_slot_copy", 1, "copy_standing() loads the same word again, before its own barrier"},
	{"wt_slot_owner", 1, "every reader of figures has another before it loads any"},
	{"wt_ring_free", 1, "too narrow: the worker has just read the state and the head"},
	{"count_loss", 1, "the head has been published already, before the barrier in publish()"},
	{"wt_slot_copy_entry", 1, "buckets that are too old do not add up, and are copied again"},
	{"wt_slot_copy_buckets", 1, "with a wrong floor the buckets do not add up either"},
	{"wt_slot_copy_buckets", 2, "with a wrong floor the buckets do not add up either"},
	{"wt_book_raise_floors", 2, "without it, readers only copy again until the floors arrive"},
	{"wt_slot_copy", 2, "too narrow: a second reset of the process in one baseline's copy"},
	{"copy_slots", 1, "too narrow: a change of hands after the last barrier of the copy"},
	{"wt_book_raise_floors", 1, "the next wait is hardly ever filled in before another barrier"},
	{"make_current", 2, "too narrow: a statement must be left and taken up again within it"},
	{"wt_slot_copy_cell", 1, "needed, but it can take too many runs to show that"},
	{"wt_slot_copy_cell", 2, "needed, but it can take too many runs to show that"},
	{"wt_ledger_end_handover", 1, "needed, but it can take too many runs to show that"},
};

/* To save time: the scenario that soonest shows a function's barriers to be needed. */
static const struct
{
	const char *function;
	void (*run)(void);
} best_scenarios[] = {
	{"wt_copy_begin", run_rings},
	{"wt_copy_end", run_rings},
	{"wt_slot_copy_cell", run_statements},
	{"catch_up", run_ledger},
	{"wt_control_set_untraced", run_last_ring},
};

/* A barrier.  One in an inline function has a place in each file that uses it. */
typedef struct Site
{
	Place place;
	uint32 scenarios;		   /* a bit for each that passes it */
	const struct Site *before; /* the one that a process last came from */
} Site;

/* Shared with the child that makes the runs, since a faulty one may crash. */
typedef struct Trial
{
	Site sites[MAX_SITES];
	Site *site_of_place[MAX_PLACES];
	const Site *left_out;
	const Site *trap; /* where processes are often preempted in this run */
	int nsites;
	int scenario;
	long run;
	const char *fault;
} Trial;

static Trial *trial;

void
fail(const char *what)
{
	trial->fault = what;
	_exit(1);
}

/* The linker's names for the ends of the section. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
extern const Place __start_places[], __stop_places[];

static int
compare_places(const void *a, const void *b)
{
	const Place *left = a;
	const Place *right = b;
	int order = strcmp(left->file, right->file);

	return order != 0 ? order : left->line - right->line;
}

static void
find_sites(void)
{
	size_t count = __stop_places - __start_places;
	Place sorted[MAX_PLACES];

	if (count > MAX_PLACES)
		abort();
	qsort(memcpy(sorted, __start_places, count * sizeof(Place)), count, sizeof(Place),
		  compare_places);
	for (size_t i = 0; i < count; i++)
	{
		if (i > 0 && compare_places(&sorted[i - 1], &sorted[i]) == 0)
			continue;
		if (trial->nsites == MAX_SITES)
			abort();
		trial->sites[trial->nsites++].place = sorted[i];
	}
	for (size_t i = 0; i < count; i++)
		trial->site_of_place[i] =
			bsearch(&__start_places[i], trial->sites, trial->nsites, sizeof(Site), compare_places);
}

void
barrier_in_source(const Place *place)
{
	static const Site *last_passed; /* by this process */
	Site *site = trial->site_of_place[place - __start_places];

	require(site != NULL, "a barrier that the linker did not list");
	if (site != last_passed)
		site->before = last_passed;
	last_passed = site;
	if (site == trial->trap && machine_random(2) == 0)
		machine_preempt();
	site->scenarios |= 1U << trial->scenario;
	machine_barrier(site == trial->left_out ? BARRIER_NONE : place->barrier);
}

/* A missing barrier shows if others act just before it, or just after. */
static const Site *
choose_trap(void)
{
	if (trial->left_out == NULL)
		return &trial->sites[machine_random(trial->nsites)];
	return machine_random(3) == 0 ? trial->left_out : trial->left_out->before;
}

static void
make_runs(uint32 chosen, long runs)
{
	for (trial->run = 1; chosen != 0 && runs > 0; trial->run++)
	{
		for (trial->scenario = 0; trial->scenario < lengthof(scenarios); trial->scenario++)
		{
			if ((chosen & 1U << trial->scenario) == 0)
				continue;
			setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = RUN_LIMIT_SECONDS},
					  NULL);
			machine_reset(trial->run);
			trial->trap = choose_trap();
			scenarios[trial->scenario].run();
			runs--;
		}
	}
}

/* If a run of the chosen scenarios fails, says how. */
static bool
survives(uint32 chosen, long runs)
{
	int status;
	pid_t child;

	trial->fault = "it crashed or hung";
	(void) fflush(stdout);
	child = fork();
	if (child == 0)
	{
		make_runs(chosen, runs);
		_exit(0);
	}
	if (child < 0 || waitpid(child, &status, 0) != child)
		abort();
	if (status != 0)
		printf("# %s, run %ld: %s\n", scenarios[trial->scenario].name, trial->run, trial->fault);
	return status == 0;
}

/* NULL if a run must fail without it. */
static const char *
why_beyond_reach(const Site *site)
{
	const Place *place = &site->place;
	int ordinal = 1;

	while (site - trial->sites >= ordinal && strcmp(site[-ordinal].place.file, place->file) == 0 &&
		   strcmp(site[-ordinal].place.function, place->function) == 0)
		ordinal++;
	for (size_t i = 0; i < lengthof(beyond_reach); i++)
		if (strcmp(beyond_reach[i].function, place->function) == 0 &&
			beyond_reach[i].ordinal == ordinal)
			return beyond_reach[i].reason;
	return NULL;
}

static uint32
choose_scenarios(const Site *site)
{
	for (size_t i = 0; i < lengthof(best_scenarios); i++)
		for (size_t j = 0; j < lengthof(scenarios); j++)
			if (strcmp(best_scenarios[i].function, site->place.function) == 0 &&
				best_scenarios[i].run == scenarios[j].run)
				return 1U << j;
	return site->scenarios;
}

static void
leave_out(const Site *site, int *tests)
{
	const Place *place = &site->place;
	const char *reason = why_beyond_reach(site);

	trial->left_out = site;
	if (reason != NULL)
		printf("# not checked: the barrier at %s:%d, in %s(): %s\n", place->file, place->line,
			   place->function, reason);
	else
		printf("%sok %d - it fails without the barrier at %s:%d, in %s()\n",
			   survives(choose_scenarios(site), MAX_TRIES) ? "not " : "", ++*tests, place->file,
			   place->line, place->function);
}

int
main(int argc, char **argv)
{
	long runs = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
	bool sound = true;
	int tests = 0;

	trial = mmap(NULL, sizeof(Trial), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (runs <= 0 || trial == MAP_FAILED)
		return 2;
	find_sites();

	for (size_t i = 0; i < lengthof(scenarios); i++)
	{
		bool ok = survives(1U << i, runs);

		printf("%sok %d - %s: %ld runs\n", ok ? "" : "not ", ++tests, scenarios[i].name, runs);
		sound &= ok;
	}

	for (int i = 0; sound && i < trial->nsites; i++)
		leave_out(&trial->sites[i], &tests);
	printf("1..%d\n", tests);
	return 0;
}
