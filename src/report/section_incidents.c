/*
 * section_incidents.c
 *	  Lock episodes with their trees, and slow executions.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "base/clock.h"
#include "base/valid_text.h"
#include "history/lock_words.h"
#include "report/sections.h"

#define MAX_TREE_LINES 12
#define MAX_TREE_DEPTH 8
#define MAX_XACT_STATEMENTS 6
#define MAX_STATEMENT_CHARACTERS 200

static const char *
say_foreign(const char *name)
{
	return wt_say_name(wt_valid_name(name));
}

/* NULL if its text is not known. */
static const char *
say_statement(const WtNames *names, uint32 query, int max_characters)
{
	const char *text = wt_query_valid_text(wt_names_query(names, query));

	return text != NULL ? wt_say_short_name(text, max_characters) : NULL;
}

static const char *
say_process(const WtWho *who, int pid)
{
	bool has_application = who->application_name != NULL && who->application_name[0] != '\0';
	const char *name = say_foreign(has_application ? who->application_name : who->backend_type);

	return pid != 0 ? psprintf("%s (pid" WT_TIE "%d)", name, pid) : name;
}

static const char *
say_session(const WtWho *who, int pid)
{
	return psprintf("%s%s%s", say_process(who, pid),
					who->usename != NULL ? psprintf(" as %s", say_foreign(who->usename)) : "",
					who->datname != NULL ? psprintf(" in %s", say_foreign(who->datname)) : "");
}

static const char *
say_baseline_count(const WtReportFigures *figures, double count)
{
	if (!wt_report_compares(figures))
		return "";
	return psprintf(
		"  The baseline had %s, in %s.", wt_say_count(count),
		wt_say_duration(
			(double) figures->stretches[WT_BASELINE].coverage.whole.system.recorded_ns));
}

/* Episodes */

static double
episode_ns(const WtLockEpisode *episode)
{
	return Max((double) episode->end_time - (double) episode->start_time, 0) * WT_NS_PER_US;
}

const char *
wt_say_episode(const WtReportFigures *figures, const WtShownEpisode *shown, int max_characters)
{
	const WtLockEpisode *episode = shown->episode;
	const char *statement = say_statement(shown->names, episode->root.query, max_characters);
	const char *state = wt_activity_name(episode->root.activity);

	return psprintf(WT_STRONG "%s blocked %s%s." WT_STRONG "  That began at %s and lasted %s%s.%s",
					say_process(wt_names_who(shown->names, episode->root.who), episode->root.pid),
					wt_say_counted(episode->sessions_blocked, "session"),
					shown->relation != NULL ? psprintf(" on %s", say_foreign(shown->relation)) : "",
					wt_say_when(figures, episode->start_time), wt_say_duration(episode_ns(episode)),
					state != NULL ? psprintf("; at first it was %s", state) : "",
					statement != NULL ? psprintf("  It took the lock with %s.", statement) : "");
}

static const char *
say_transaction(const WtShownEpisode *shown)
{
	const WtLockEpisode *episode = shown->episode;
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfoString(&text, "its transaction:");
	for (uint32 i = 0; i < Min(episode->nstatements, MAX_XACT_STATEMENTS); i++)
	{
		const char *statement =
			say_statement(shown->names, episode->statements[i], MAX_STATEMENT_CHARACTERS / 2);

		appendStringInfo(&text, "%s %s", i > 0 ? ";" : "",
						 statement != NULL ? statement : "(not known)");
	}
	if (episode->nstatements > MAX_XACT_STATEMENTS || episode->lacks_statements)
		appendStringInfoString(&text, "; and more");
	return text.data;
}

static void
add_episode(WtTable *table, const WtReportFigures *figures, const WtShownEpisode *shown)
{
	const WtLockEpisode *episode = shown->episode;
	const WtLockParty *root = &episode->root;
	const char *state = wt_activity_name(root->activity);
	const char *statement = say_statement(shown->names, root->query, MAX_STATEMENT_CHARACTERS);
	WtTableRow *row = wt_table_add_row(
		table, psprintf("%s%s%s", say_session(wt_names_who(shown->names, root->who), root->pid),
						state != NULL ? ", " : "", state != NULL ? state : ""));

	if (shown->relation != NULL)
		wt_table_add_detail(row, psprintf("on %s", say_foreign(shown->relation)));
	if (statement != NULL)
		wt_table_add_detail(row, psprintf("locked by %s", statement));
	if (episode->nstatements > (statement != NULL ? 1 : 0))
		wt_table_add_detail(row, say_transaction(shown));
	wt_table_add_cell(row, wt_say_when(figures, episode->start_time), NULL);
	wt_table_add_cell(row, wt_say_duration(episode_ns(episode)), NULL);
	wt_table_add_cell(row, wt_say_count(episode->sessions_blocked), NULL);
	wt_table_add_cell(row, wt_say_duration((double) episode->blocked_us * WT_NS_PER_US), NULL);
}

/* Trees */

/* Sessions that block nobody, and differ in nothing that a line shows, share one. */
typedef struct Branch
{
	const WtLockParty *party;
	const char *role;
	uint32 depth;
	bool is_leaf;
	uint32 count;
	double longest_ns;
} Branch;

static Branch
make_branch(const WtShownEpisode *shown, uint32 place, const char *own_database)
{
	const WtLockForest *forest = shown->forest;
	uint32 party = forest->order[place];
	const WtLockNode *node = &forest->nodes[party];
	Branch branch = {&forest->graph->parties[party],
					 wt_lock_role_text(node, wt_lock_of_party(forest, party, own_database)),
					 node->depth, .count = 1};

	branch.is_leaf =
		place + 1 == forest->count || forest->nodes[forest->order[place + 1]].depth <= node->depth;
	if (node->wait != WT_NO_PLACE)
		branch.longest_ns = ((double) shown->episode->end_time -
							 (double) forest->graph->waiters[node->wait].since) *
							WT_NS_PER_US;
	return branch;
}

/* Returns whether one of the latest leaves has taken it in. */
static bool
join_twin(List *branches, const Branch *branch)
{
	for (int i = list_length(branches) - 1; i >= 0 && branch->is_leaf; i--)
	{
		Branch *twin = list_nth(branches, i);

		if (!twin->is_leaf || twin->depth != branch->depth)
			break;
		if (twin->party->who == branch->party->who && twin->party->query == branch->party->query &&
			strcmp(twin->role, branch->role) == 0)
		{
			twin->count++;
			twin->longest_ns = Max(twin->longest_ns, branch->longest_ns);
			return true;
		}
	}
	return false;
}

static WtTreeLine *
make_line(const WtNames *names, const Branch *branch)
{
	const WtLockParty *party = branch->party;
	const char *process = say_process(wt_names_who(names, party->who), party->pid);
	const char *statement = say_statement(names, party->query, MAX_STATEMENT_CHARACTERS);
	WtTreeLine *line = palloc0(sizeof(WtTreeLine));

	line->depth = (int) Min(branch->depth, MAX_TREE_DEPTH);
	line->text = psprintf("%s %s", process, say_foreign(branch->role));
	if (branch->count > 1)
		line->text = psprintf("%s, " WT_STRONG "and so %s %s more" WT_STRONG, line->text,
							  branch->count == 2 ? "does" : "do", wt_say_count(branch->count - 1));
	if (branch->longest_ns > 0)
		line->text = psprintf("%s, for %s%s", line->text, branch->count > 1 ? "up to " : "",
							  wt_say_duration(branch->longest_ns));
	if (statement != NULL)
		line->details = wt_texts_append(
			NIL, psprintf("%s %s", party->activity == WT_ACTIVITY_ACTIVE ? "in" : "idle after",
						  statement));
	return line;
}

static List *
tree_lines(const WtShownEpisode *shown, const char *own_database)
{
	const WtLockForest *forest = shown->forest;
	List *branches = NIL;
	List *lines = NIL;
	uint32 left_out = 0;
	uint32 place = shown->first_place;
	ListCell *cell;

	do
	{
		Branch *branch = palloc(sizeof(Branch));

		*branch = make_branch(shown, place, own_database);
		if (left_out == 0 && join_twin(branches, branch))
			continue;
		if (list_length(branches) < MAX_TREE_LINES)
			branches = lappend(branches, branch);
		else
			left_out++;
	} while (++place < forest->count && forest->nodes[forest->order[place]].depth > 0);

	foreach(cell, branches)
		lines = lappend(lines, make_line(forest->graph->names, lfirst(cell)));
	if (left_out > 0)
	{
		WtTreeLine *line = palloc0(sizeof(WtTreeLine));

		line->depth = 1;
		line->text = psprintf("and %s more: see wait_timing_blocking()", wt_say_count(left_out));
		lines = lappend(lines, line);
	}
	return lines;
}

void
wt_fill_locks(WtSection *section, const WtReportFigures *figures)
{
	const WtIncidents *incidents = &figures->stretches[WT_PERIOD].incidents;
	const char *before =
		say_baseline_count(figures, figures->stretches[WT_BASELINE].incidents.nepisodes);
	WtTable *table;
	ListCell *cell;

	wt_section_add_text(
		section, WT_BLOCK_PARAGRAPH,
		incidents->nepisodes == 0 ?
			psprintf("No wait for a lock was long enough to be kept with its tree.%s", before) :
			psprintf("%s kept others waiting for long.%s",
					 wt_say_counted(incidents->nepisodes, "transaction"), before));
	if (incidents->nepisodes == 0)
		return;

	table = wt_section_add_table(section, "At the root", "Began", "Lasted", "Blocked", "Their time",
								 NULL);
	foreach(cell, incidents->episodes)
		add_episode(table, figures, lfirst(cell));
	foreach(cell, incidents->episodes)
	{
		const WtShownEpisode *shown = lfirst(cell);

		if (shown->forest == NULL)
			continue;
		wt_section_add_text(
			section, WT_BLOCK_HEADING,
			psprintf("Who waited for whom at %s", wt_say_when(figures, shown->episode->end_time)));
		wt_section_add(
			section, (WtBlock){WT_BLOCK_TREE, .list = tree_lines(shown, incidents->own_database)});
	}
	wt_section_add_text(section, WT_BLOCK_NOTE,
						"The worst come first.  An episode's figures are of all of it, even if the "
						"period has only a part.");
}

/* Slow executions */

static void
add_execution(WtTable *table, const WtReportFigures *figures, const WtShownExecution *shown)
{
	const WtIncidents *incidents = &figures->stretches[WT_PERIOD].incidents;
	const WtShownExecution *slowest = linitial(incidents->executions);
	const WtWho *who = wt_names_who(incidents->slow_names, shown->who);
	char *label = wt_grouping_label(&(WtGrouping){1, {WT_BY_QUERY}}, who,
									wt_names_query(incidents->slow_names, shown->query),
									shown->shares[0].key);
	WtTableRow *row = wt_table_add_row(table, wt_say_short_name(label, MAX_STATEMENT_CHARACTERS));

	if (shown->duration_ns > 0)
		row->slices[WT_PERIOD] =
			wt_slice_shares(figures, shown->shares, shown->nshares, (double) shown->duration_ns,
							(double) shown->duration_ns / (double) slowest->duration_ns);
	wt_table_add_detail(
		row,
		psprintf(
			"%s%s%s%s", say_session(who, (int) shown->pid),
			shown->relation != NULL ? psprintf("; waited on %s", say_foreign(shown->relation)) : "",
			shown->blocker_pid != 0 ? psprintf("; blocked by pid %u", shown->blocker_pid) : "",
			shown->sqlstate != NULL ? psprintf("; failed with %s", say_foreign(shown->sqlstate)) :
									  ""));
	wt_table_add_cell(row, wt_say_duration((double) shown->duration_ns), NULL);
	wt_table_add_cell(row, wt_say_when(figures, shown->start_time), NULL);
	wt_table_add_cell(row, wt_say_count((double) shown->count), NULL);
}

void
wt_fill_slow(WtSection *section, const WtReportFigures *figures)
{
	const WtIncidents *incidents = &figures->stretches[WT_PERIOD].incidents;
	const char *before =
		say_baseline_count(figures, (double) figures->stretches[WT_BASELINE].incidents.nexecutions);
	WtTable *table;
	ListCell *cell;

	wt_section_add_text(section, WT_BLOCK_PARAGRAPH,
						psprintf("History kept %s for being slow, or slow for the statement.%s",
								 incidents->nexecutions == 0 ?
									 "no execution" :
									 wt_say_counted((double) incidents->nexecutions, "execution"),
								 before));
	if (incidents->nexecutions == 0)
		return;
	table = wt_section_add_table(section, "The slowest of each statement", "Took", "Began", "Kept",
								 NULL);
	foreach(cell, incidents->executions)
		add_execution(table, figures, lfirst(cell));
}
