/*
 * plan_waits.c
 *	  Which node or trigger of a running plan each wait is for.
 *
 * PostgreSQL has no hook for entering a node.  Most nodes are called through a pointer,
 * which we replace with a wrapper that notes the innermost one.  The others, and triggers,
 * are "timed": we turn their timer on, also under TIMING off, and so its start time is set
 * exactly while they run.  A wait is for the innermost wrapped node, or for a timed one that
 * runs just below it.
 *
 * The table of a parallel plan's figures is in a DSM segment, and the workers add to it too.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "executor/executor.h"
#include "executor/instrument.h"
#include "lib/ilist.h"
#include "nodes/nodeFuncs.h"
#include "storage/dsm.h"
#include "storage/shmem.h"
#include "utils/fmgrprotos.h"

#include "base/compat.h"
#include "base/shared.h"
#include "core/owner.h"
#include "profile/plan_waits.h"

typedef struct WatchedNode
{
	PlanState *state;
	ExecProcNodeMtd run; /* what the wrapper has replaced */
	List *timed;		 /* the timed nodes just below it */
} WatchedNode;

/* It lives in the executor's memory. */
typedef struct WatchedPlan
{
	dlist_node link;
	EState *estate;
	WtSharedPlanTable *table; /* NULL once its segment is detached */
	dsm_segment *segment;
	MemoryContextCallback on_end;

	WatchedNode *nodes; /* by plan_node_id */
	int nnodes;
	WatchedNode *innermost; /* of the wrapped ones; "outside" if none runs */
	WatchedNode outside;	/* its timed nodes are the Gathers, which are shut down from there */
	uint64 outside_part;	/* 0 but in a worker */

	int trigger_depth; /* when it started */
	const Instrumentation *last_trigger_timer;
	Oid last_trigger;
} WatchedPlan;

typedef struct TreeWalk
{
	WatchedPlan *plan;
	WatchedNode *parent;
} TreeWalk;

/* The latest first: a function that a plan calls can run another EXPLAIN. */
static dlist_head plans = DLIST_STATIC_INIT(plans);

/* The EXPLAINs that are under way. */
static int nexpected = 0;

/* By slot: the segment of its innermost parallel plan.  Written by the leader. */
static volatile dsm_handle *leaders_segments;

static ExecutorStart_hook_type next_start;

/* What is running */

static inline WatchedPlan *
find_plan(const EState *estate)
{
	dlist_iter iterator;

	dlist_foreach(iterator, &plans)
	{
		WatchedPlan *plan = dlist_container(WatchedPlan, link, iterator.cur);

		if (plan->estate == estate)
			return plan;
	}
	return NULL;
}

/* A paused wait is reported late, and must not be taken for the next node's. */
static inline void
move_to(WatchedPlan *plan, WatchedNode *node)
{
	if (unlikely(wt_current_is_waiting(wt_owner.current)))
		wt_owner_catch_up();
	plan->innermost = node;
}

/* An error ends the whole plan, so there is nothing to put back then. */
static TupleTableSlot *
run_node(PlanState *state)
{
	WatchedPlan *plan = find_plan(state->state);
	WatchedNode *node = &plan->nodes[state->plan->plan_node_id];
	WatchedNode *caller = plan->innermost;
	TupleTableSlot *row;

	move_to(plan, node);
	row = node->run(state);
	move_to(plan, caller);
	return row;
}

/* From 19 on, the instrumentation of a node or a trigger only begins with this struct. */
static Instrumentation *
as_timer(void *instrumentation)
{
	return instrumentation;
}

static bool
is_running(const Instrumentation *timer)
{
	return !INSTR_TIME_IS_ZERO(timer->starttime);
}

static const WatchedNode *
running_node(const WatchedNode *node)
{
	for (int i = 0; i < list_length(node->timed);)
	{
		const WatchedNode *below = list_nth(node->timed, i++);

		if (is_running(as_timer(below->state->instrument)))
		{
			node = below;
			i = 0;
		}
	}
	return node;
}

static int
trigger_depth(void)
{
	LOCAL_FCINFO(no_arguments, 0);

	InitFunctionCallInfoData(*no_arguments, NULL, 0, InvalidOid, NULL, NULL);
	return DatumGetInt32(pg_trigger_depth(no_arguments));
}

static bool
find_running_trigger(WatchedPlan *plan, const List *relations)
{
	ListCell *cell;

	foreach(cell, relations)
	{
		const ResultRelInfo *relation = lfirst(cell);

		for (int i = 0; relation->ri_TrigInstrument && i < relation->ri_TrigDesc->numtriggers; i++)
			if (is_running(as_timer(&relation->ri_TrigInstrument[i])))
			{
				plan->last_trigger_timer = as_timer(&relation->ri_TrigInstrument[i]);
				plan->last_trigger = relation->ri_TrigDesc->triggers[i].tgoid;
				return true;
			}
	}
	return false;
}

/* Returns 0 if the process is outside all nodes and triggers. */
static uint64
running_part(WatchedPlan *plan)
{
	const WatchedNode *node = running_node(plan->innermost);

	if (trigger_depth() > plan->trigger_depth &&
		((plan->last_trigger_timer != NULL && is_running(plan->last_trigger_timer)) ||
		 find_running_trigger(plan, plan->estate->es_opened_result_relations) ||
		 find_running_trigger(plan, plan->estate->es_tuple_routing_result_relations) ||
		 find_running_trigger(plan, plan->estate->es_trig_target_relations)))
		return WT_PART_TRIGGER | plan->last_trigger;
	return node->state != NULL ? WT_PART_NODE | node->state->plan->plan_node_id :
								 plan->outside_part;
}

void
wt_plan_waits_add(const WtWait *wait)
{
	dlist_iter iterator;

	dlist_foreach(iterator, &plans)
	{
		WatchedPlan *plan = dlist_container(WatchedPlan, link, iterator.cur);
		uint64 part = running_part(plan);

		if (part != 0 && plan->table != NULL)
			wt_plan_table_add(plan->table, part, wait);
	}
}

/* Watching a plan */

static bool
is_gather(const PlanState *state)
{
	return IsA(state, GatherState) || IsA(state, GatherMergeState);
}

/*
 * The first four are called by name, not through the pointer.  A parallel hash join sets
 * the pointer anew when its workers are about to start.
 */
static bool
cannot_be_wrapped(const PlanState *state)
{
	return IsA(state, HashState) || IsA(state, BitmapIndexScanState) ||
		   IsA(state, BitmapAndState) || IsA(state, BitmapOrState) ||
		   (IsA(state, HashJoinState) && state->plan->parallel_aware);
}

static bool
count_nodes(PlanState *state, void *arg)
{
	WatchedPlan *plan = arg;

	plan->nnodes = Max(plan->nnodes, state->plan->plan_node_id + 1);
	return planstate_tree_walker(state, count_nodes, plan);
}

static void
time_node(WatchedNode *node, WatchedNode *parent)
{
	as_timer(node->state->instrument)->need_timer = true;
	parent->timed = lappend(parent->timed, node);
}

/*
 * A subplan can be met twice.  A custom scan can make nodes of its own, with any id or
 * executor; their waits are then its own.
 */
static bool
watch_node(PlanState *state, void *arg)
{
	const TreeWalk *above = arg;
	WatchedPlan *plan = above->plan;
	int id = state->plan->plan_node_id;
	TreeWalk walk = {plan};

	if (id < 0 || plan->nodes[id].state != NULL || state->state != plan->estate ||
		state->instrument == NULL)
		return false;
	walk.parent = &plan->nodes[id];
	*walk.parent = (WatchedNode){.state = state, .run = state->ExecProcNodeReal};

	if (cannot_be_wrapped(state))
		time_node(walk.parent, above->parent);
	else
		state->ExecProcNodeReal = run_node;
	(void) planstate_tree_walker(state, watch_node, &walk);
	if (is_gather(state))
		time_node(walk.parent, &plan->outside);
	return false;
}

List *
wt_plan_waits_trigger_relations(const EState *estate)
{
	List *relations = list_concat_copy(estate->es_opened_result_relations,
									   estate->es_tuple_routing_result_relations);
	List *with_triggers = NIL;
	ListCell *cell;

	relations = list_concat(relations, estate->es_trig_target_relations);
	foreach(cell, relations)
		if (((const ResultRelInfo *) lfirst(cell))->ri_TrigInstrument != NULL)
			with_triggers = lappend(with_triggers, lfirst(cell));
	list_free(relations);
	return with_triggers;
}

/* Relations that are opened later, such as partitions, follow es_instrument. */
static void
time_triggers(EState *estate)
{
	List *relations = wt_plan_waits_trigger_relations(estate);
	ListCell *cell;

	estate->es_instrument |= INSTRUMENT_TIMER;
	foreach(cell, relations)
	{
		const ResultRelInfo *relation = lfirst(cell);

		for (int i = 0; i < relation->ri_TrigDesc->numtriggers; i++)
			as_timer(&relation->ri_TrigInstrument[i])->need_timer = true;
	}
}

static void
publish_segment(void)
{
	dsm_handle handle = DSM_HANDLE_INVALID;
	dlist_iter iterator;

	dlist_reverse_foreach(iterator, &plans)
	{
		const WatchedPlan *plan = dlist_container(WatchedPlan, link, iterator.cur);

		if (plan->segment != NULL)
			handle = dsm_segment_handle(plan->segment);
	}
	leaders_segments[MyProcNumber] = handle;
}

/* After an error, the segment can go before the executor's memory does. */
static void
forget_segment(dsm_segment *segment, Datum arg)
{
	WatchedPlan *plan = (WatchedPlan *) DatumGetPointer(arg);

	plan->segment = NULL;
	plan->table = NULL;
	publish_segment();
}

static void
forget_plan(void *arg)
{
	WatchedPlan *plan = arg;

	dlist_delete(&plan->link);
	if (plan->segment != NULL)
		dsm_detach(plan->segment);
}

static void
use_segment(WatchedPlan *plan, dsm_segment *segment)
{
	on_dsm_detach(segment, forget_segment, PointerGetDatum(plan));
	plan->segment = segment;
	plan->table = dsm_segment_address(segment);
}

/* If the server is out of segments, the plan will get no workers either. */
static void
create_table(WatchedPlan *plan, const QueryDesc *query)
{
	Size size = wt_plan_table_size(plan->nnodes);
	dsm_segment *segment = query->plannedstmt->parallelModeNeeded ?
							   dsm_create(size, DSM_CREATE_NULL_IF_MAXSEGMENTS) :
							   NULL;
	void *memory = segment != NULL ? dsm_segment_address(segment) : palloc(size);

	plan->table = wt_plan_table_create(memory, plan->nnodes, query->sourceText);
	if (segment == NULL)
		return;
	use_segment(plan, segment);
	publish_segment();
}

static void
join_leaders_table(WatchedPlan *plan, const QueryDesc *query)
{
	dsm_handle handle = leaders_segments[wt_owner.slot->leader_procnumber];
	dsm_segment *segment = handle != DSM_HANDLE_INVALID ? dsm_attach(handle) : NULL;

	if (segment == NULL)
		return;
	use_segment(plan, segment);
	if (!wt_plan_table_is_for(plan->table, query->sourceText))
		dsm_detach(segment);
	plan->outside_part = WT_PART_SENDER | query->plannedstmt->planTree->plan_node_id;
}

static void
watch_plan(QueryDesc *query, bool is_leaders)
{
	MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	WatchedPlan *plan = palloc0(sizeof(WatchedPlan));
	TreeWalk walk = {plan, &plan->outside};

	plan->estate = query->estate;
	plan->innermost = &plan->outside;
	plan->trigger_depth = trigger_depth();
	plan->on_end = (MemoryContextCallback){forget_plan, plan};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &plan->on_end);
	dlist_push_head(&plans, &plan->link);

	(void) count_nodes(query->planstate, plan);
	plan->nodes = palloc0(plan->nnodes * sizeof(WatchedNode));
	(void) watch_node(query->planstate, &walk);
	if (query->operation != CMD_SELECT || query->plannedstmt->hasModifyingCTE)
		time_triggers(query->estate);

	if (is_leaders)
		join_leaders_table(plan, query);
	else
		create_table(plan, query);
	MemoryContextSwitchTo(caller);
}

/*
 * Extensions such as auto_explain ask for instrumentation further down the chain, so only
 * an EXPLAIN has done so by now.  A worker's first query is its part of the leader's.
 */
static void
start_executor(QueryDesc *query, int flags)
{
	static bool started_any = false;
	bool is_leaders = IsParallelWorker() && !started_any && wt_owner.slot != NULL &&
					  wt_owner.slot->leader_procnumber >= 0;
	bool wanted = query->instrument_options != 0 && (nexpected > 0 || is_leaders);

	started_any = true;
	next_start(query, flags);
	if (wanted)
		watch_plan(query, is_leaders);
}

/* A process pays nothing for the hook until it first needs it. */
static void
install_hook(void)
{
	if (next_start != NULL)
		return;
	wt_owner_need_hooks();
	next_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
}

static void
stop_expecting(void *arg)
{
	nexpected--;
}

void
wt_plan_waits_expect(void)
{
	MemoryContextCallback *callback = palloc0(sizeof(MemoryContextCallback));

	callback->func = stop_expecting;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
	nexpected++;
	install_hook();
}

void
wt_plan_waits_follow_leader(const WtSharedSlot *slot)
{
	if (leaders_segments[slot->leader_procnumber] != DSM_HANDLE_INVALID)
		install_hook();
}

/* Reading */

void
wt_plan_waits_of_node(const PlanState *state, WtPlanWaitVisitor visit, void *arg)
{
	const WatchedPlan *plan = find_plan(state->state);
	int id = state->plan->plan_node_id;

	if (plan == NULL || plan->table == NULL || id < 0 || id >= plan->nnodes ||
		plan->nodes[id].state != state)
		return;
	wt_plan_table_visit(plan->table, WT_PART_NODE | id, visit, arg);
	if (is_gather(state))
		wt_plan_table_visit(plan->table, WT_PART_SENDER | outerPlan(state->plan)->plan_node_id,
							visit, arg);
}

void
wt_plan_waits_of_trigger(const EState *estate, Oid trigger, WtPlanWaitVisitor visit, void *arg)
{
	const WatchedPlan *plan = find_plan(estate);

	if (plan != NULL && plan->table != NULL)
		wt_plan_table_visit(plan->table, WT_PART_TRIGGER | trigger, visit, arg);
}

static Size
segments_size(void)
{
	return mul_size(wt_slot_count(), sizeof(dsm_handle));
}

static void
start_segments(void *memory)
{
	StaticAssertStmt(DSM_HANDLE_INVALID == 0, "zeroed memory must stand for no segment");
	leaders_segments = memset(memory, 0, segments_size());
}

void
wt_plan_waits_init(void)
{
	static const WtSharedArea area = {"wait_timing plans", segments_size, start_segments};

	wt_shared_add(&area);
}
