/*
 * world.c
 *	  What a backend does, and the record of it.
 *
 * This stands in for the sources and for execution.c.  The record is kept in memory
 * that all see at once, and takes its times from the clock as that is read.
 */
#include "postgres.h"

#include <time.h>

#include "storage/ipc.h"
#include "storage/sinval.h"

#include "base/shared.h"
#include "core/internal.h"
#include "core/wait.h"
#include "stats/handover.h"
#include "stats/statement_table.h"
#include "trace/detail.h"
#include "trace/writer.h"
#include "world.h"

#define USER 10

/* Few, so that statements come again. */
#define QUERYIDS 3

/* More than any pause may take. */
#define WORK_NS 1000000

World *world;

static TrueOwner *me;
static TrueStatement *statement;
static TrueWait *open_wait;
static pg_on_exit_callback exit_callback;
static bool ending; /* the call of the open wait has returned */
static long cpu_ns;

/* Where to note the next reading of the clock, and each. */
static uint64 *next_reading;
static uint64 *each_reading;

/* An owner relies on its loads coming after a reading that goes before them.  Readers may not. */
uint64
read_counter(void)
{
	uint64 now_ns = ++world->clock_ns;

	if (next_reading != NULL)
		*next_reading = now_ns;
	if (each_reading != NULL)
		*each_reading = now_ns;
	next_reading = NULL;
	if (ending && wt_current_is_waiting(wt_owner.current) && wt_owner.current->paused_ns == 0)
		open_wait->end_ns = now_ns;
	if (me != NULL)
		machine_catch_up();
	return now_ns;
}

/* It is asked only for CPU time. */
int
clock_gettime(clockid_t clock, struct timespec *time)
{
	*time = (struct timespec){.tv_nsec = cpu_ns};
	return 0;
}

void
on_shmem_exit(pg_on_exit_callback function, Datum arg)
{
	exit_callback = function;
}

/* These backends hear of requests at their waits. */
void
SendSharedInvalidMessages(const SharedInvalidationMessage *messages, int count)
{
}

void
wt_detail_wait_ended(const WtWait *wait)
{
	open_wait->traced = true;
	wt_trace_add_extra(WT_EXTRA_PARTIAL, &open_wait->start_ns, sizeof(uint64));
}

static void
let_time_pass(void)
{
	world->clock_ns += 500 + machine_random(5000);
}

void
note_progress(bool make_visible)
{
	uint64 now_ns = ++world->clock_ns;

	machine_barrier(make_visible ? BARRIER_FULL : BARRIER_NONE);
	me->made = (Progress){now_ns, open_wait != NULL ? Min(now_ns, open_wait->end_ns) : now_ns};
	if (make_visible)
		me->visible = me->made;
}

static void
note_booked(void)
{
	if (open_wait != NULL)
		open_wait->booked_ns = ++world->clock_ns;
	open_wait = NULL;
}

/* As each statement hook does first. */
static void
catch_up(void)
{
	wt_owner_catch_up();
	note_booked();
}

static void
add_statement(uint64 hook_ns, uint64 start_ns, bool provisional)
{
	int64 queryid = 1 + machine_random(QUERYIDS);

	require(world->nstatements < MAX_STATEMENTS, "too many statements for the record");
	if (statement != NULL)
	{
		statement->next_hook_ns = hook_ns;
		statement->end_ns = start_ns;
	}
	statement = &world->statements[world->nstatements++];
	*statement = (TrueStatement){
		.pid = MyProcPid,
		.queryid = queryid,
		.guessed_queryid = provisional ? QUERYIDS + world->nstatements : queryid,
		.named_ns = provisional ? NEVER : 0,
		.hook_ns = hook_ns,
		.next_hook_ns = NEVER,
		.start_ns = start_ns,
		.end_ns = NEVER,
	};
}

void
wt_execution_attach(void)
{
	wt_owner.slot->dbid = 1;
	wt_owner.current->in_execution = true;
	wt_book_name_statement(statement->queryid, USER);
	wt_book.statement->executions++;
}

void
start_backend(int pid, int procnumber, WtCapture capture)
{
	me = &world->owners[world->nowners++];
	*me = (TrueOwner){.pid = pid, .born_ns = NEVER, .exit_ns = NEVER};
	MyProcPid = pid;
	next_reading = &me->born_ns;
	wt_owner_init();
	add_statement(me->born_ns, me->born_ns, false);
	let_time_pass();

	/* Taking a PGPROC takes a spinlock. */
	machine_barrier(BARRIER_FULL);
	MyProc = &ProcGlobal->allProcs[procnumber];
	MyProcNumber = procnumber;
	MyProc->pid = pid;
	my_wait_event_info = &MyProc->wait_event_info;
	wt_owner_set_capture(capture);
	wt_owner_catch_up();
}

static TrueWait *
add_wait(WtKey key)
{
	TrueWait *wait = &world->waits[world->nwaits];

	require(world->nwaits++ < MAX_WAITS, "too many waits for the record");
	*wait = (TrueWait){MyProcPid, key, statement, NEVER, NEVER, NEVER, NEVER, NEVER, NEVER};
	return wait;
}

/* As WT_WRAPPER() does. */
static void
make_call(TrueWait *wait, bool final)
{
	bool usual;

	*my_wait_event_info = wait->key;
	each_reading = &wait->start_ns;
	usual = wt_wait_gate_is_open(WT_GATE_OF_WAITS) && wt_wait_begin_usual(wait->key);
	if (wait == open_wait)
		each_reading = NULL;
	if (!usual)
		require(wt_wait_begin(wait->key, (WtAwaited){0}), "a wait was not begun");
	each_reading = NULL;
	if (wait != open_wait)
		note_booked();
	open_wait = wait;
	wait->end_ns = wait->returned_ns = NEVER;

	note_progress(machine_random(4) == 0);
	let_time_pass();
	ending = true;
	if (!usual || !final || !wt_wait_end_usual())
		wt_wait_end(final);
	ending = false;
	*my_wait_event_info = 0;
	wait->returned_ns = world->clock_ns;
	if (final)
		note_booked();
}

const TrueWait *
wait_once(bool may_stay_paused)
{
	int event = MyProcNumber * EVENTS_PER_SLOT + (machine_random(3) == 0);
	TrueWait *wait = add_wait(key_of_event(event));

	let_time_pass();
	cpu_ns += WORK_NS;
	if (machine_random(6) == 0)
	{
		make_call(wait, false);
		wait->paused_ns = wait->end_ns;
		note_progress(machine_random(2) == 0);
		let_time_pass();
	}
	make_call(wait, !may_stay_paused || machine_random(6) != 0);
	return wait;
}

void
name_statement(void)
{
	if (statement->named_ns != NEVER)
		return;
	catch_up();
	wt_book_name_statement(statement->queryid, USER);
	statement->named_ns = ++world->clock_ns;
}

void
begin_statement(void)
{
	uint64 hook_ns;

	name_statement();
	let_time_pass();
	hook_ns = ++world->clock_ns;
	machine_catch_up();
	catch_up();
	add_statement(hook_ns, wt_boundary_set(), machine_random(3) == 0);
	if (statement->named_ns == NEVER)
		wt_book_add_provisional_statement(statement->guessed_queryid, USER);
	else
		wt_book_find_statement(statement->queryid, USER);
	wt_book.statement->executions++;
}

/* As handover.c does when the slot is full. */
void
hand_over(void)
{
	name_statement();
	catch_up();
	(void) wt_boundary_set();
	LWLockAcquire(wt_stats_lock, LW_EXCLUSIVE);
	wt_statement_table_take_own_slot();
	LWLockRelease(wt_stats_lock);
}

void
turn_off_for_a_while(void)
{
	TrueWait *gap = add_wait(0);

	each_reading = &gap->start_ns;
	wt_owner_set_capture(WT_CAPTURE_OFF);
	each_reading = NULL;
	note_booked();
	let_time_pass();
	note_progress(machine_random(2) == 0);
	let_time_pass();
	gap->asked_ns = ++world->clock_ns;
	each_reading = &gap->end_ns;
	wt_owner_set_capture(WT_CAPTURE_STATS);
	each_reading = NULL;
}

void
exit_backend(void)
{
	name_statement();
	proc_exit_inprogress = true;
	next_reading = &me->exit_ns;
	exit_callback(0, 0);
	statement->end_ns = me->exit_ns;
	note_booked();
	note_progress(true);
}

/* The record is made first, and its time comes with the lock. */
void
reset(int pid)
{
	TrueReset *record = &world->resets[world->nresets++];

	*record = (TrueReset){pid, NEVER, NEVER};
	next_reading = &record->at_ns;
	if (pid == 0)
		(void) wt_reset_cluster();
	else
		(void) wt_reset_process(pid);
	next_reading = NULL;
	record->done_ns = ++world->clock_ns;
}
