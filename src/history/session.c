/*
 * session.c
 *	  A process's own part in history: saying who it is, and sending its figures to the
 *	  worker before they leave its slot.  The usual wait and statement do not come here.
 *
 * The barriers in this file pair with those of take_session() in tally.c.
 */
#include "postgres.h"

#include <netdb.h>

#include "commands/dbcommands.h"
#include "common/ip.h"
#include "mb/pg_wchar.h"
#include "storage/shmem.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "base/change_count.h"
#include "base/compat.h"
#include "base/shared.h"
#include "core/book.h"
#include "core/execution.h"
#include "history/internal.h"
#include "history/name_cache.h"
#include "history/sheet.h"
#include "history/transaction.h"
#include "stats/handover.h"

WtSharedSession *wt_sessions;

/* NULL while the process has no slot. */
static WT_HOT_DATA WtSharedSession *my_session;

static GucStringAssignHook next_assign_application;

/* The worker has asked for the texts of this process's statements. */
static bool wants_renewal = false;

static inline WtApplication *
latest_application(WtSharedSession *session)
{
	return &session->applications[Max(session->napplications, 1) - 1];
}

static uint64
current_text_hash(void)
{
	uint32 index = WT_STATEMENT_INDEX(wt_owner.slot->statement);

	return index < my_session->ntext_hashes ? my_session->text_hashes[index] : 0;
}

static void
set_current_text_hash(uint64 hash)
{
	uint32 index = WT_STATEMENT_INDEX(wt_owner.slot->statement);

	for (uint32 i = my_session->ntext_hashes; i < index; i++)
		my_session->text_hashes[i] = 0;
	my_session->text_hashes[index] = hash;
	pg_write_barrier();
	my_session->ntext_hashes = Max(my_session->ntext_hashes, index + 1);
}

/* Generations */

/* A signal handler that takes the process to its exit can have interrupted an earlier end. */
static void
end_generation(WtTallyRequest request, bool ends_process)
{
	WtTally tally;

	if (my_session->generation % 2 == 0)
		wt_change_begin(&my_session->generation);

	/* Announce the end before asking; pairs with wt_parcel_set_wanted(). */
	pg_memory_barrier();
	if (!wt_parcel_is_wanted())
		return;
	request.ends_generation = true;
	request.with_shares = ends_process;
	tally = wt_tally_take(MyProcNumber, request);
	tally.head->ends_process = ends_process;
	tally.head->has_cpu = ends_process && wt_machine_read_process(MyProcPid, &tally.head->cpu);
	wt_tally_send(tally);
}

/* The current statement will be the slot's first. */
static void
slot_clears(uint64 running_ns, uint64 reset_ns)
{
	if (my_session == NULL)
		return;
	end_generation((WtTallyRequest){.until_ns = reset_ns,
									.running_ns = running_ns,
									.with_buckets = reset_ns != 0},
				   false);
	if (reset_ns != 0)
		wt_sheet_entries_clear(reset_ns);
	if (my_session->ntext_hashes > 0)
	{
		my_session->text_hashes[0] = current_text_hash();
		my_session->ntext_hashes = 1;
	}
	my_session->applications[0] = *latest_application(my_session);
	my_session->applications[0].first_statement = 0;
	my_session->napplications = 1;
}

static void
slot_cleared(void)
{
	if (my_session != NULL)
		wt_change_end(&my_session->generation);
}

/* A parallel worker is who its leader is, which outlasts it. */
static void
process_began(const WtSharedSlot *slot)
{
	my_session = &wt_sessions[MyProcNumber];
	wt_change_begin(&my_session->generation);
	my_session->pid = MyProcPid;
	my_session->is_connected = slot->leader_procnumber >= 0;
	my_session->napplications = 1;
	my_session->ntext_hashes = 0;
	my_session->has_sheet = my_session->has_prepared_in_string = false;
	my_session->activity = my_session->status = NULL;
	my_session->applications[0] = (WtApplication){0};
	if (slot->leader_procnumber >= 0)
	{
		WtSharedSession *leader = &wt_sessions[slot->leader_procnumber];
		const PgBackendStatus *status = ((volatile WtSharedSession *) leader)->status;

		my_session->connection = leader->connection;
		strlcpy(my_session->applications[0].name,
				status != NULL ? status->st_appname : latest_application(leader)->name,
				NAMEDATALEN);
	}
	wt_change_end(&my_session->generation);
}

static void
process_ends(const WtSharedSlot *slot)
{
	end_generation((WtTallyRequest){.running_ns = slot->current.running_ns, .with_buckets = true},
				   true);
	my_session->pid = 0;
	wt_change_end(&my_session->generation);
	my_session = NULL;
}

/* Who */

/* Like inet, history knows no zones of IPv6. */
static void
name_client(const SockAddr *address, char name[INET6_ADDRSTRLEN])
{
	char host[NI_MAXHOST];

	if ((address->addr.ss_family != AF_INET && address->addr.ss_family != AF_INET6) ||
		pg_getnameinfo_all(&address->addr, (int) address->salen, host, sizeof(host), NULL, 0,
						   NI_NUMERICHOST) != 0)
		return;
	host[strcspn(host, "%")] = '\0';
	strlcpy(name, host, INET6_ADDRSTRLEN);
}

static void
copy_name(char name[NAMEDATALEN], const char *from)
{
	strlcpy(name, from != NULL ? from : "", NAMEDATALEN);
}

/* What the process has done so far, and the worker has not yet seen, is this user's too. */
static void
connected(void)
{
	WtConnection connection = {.dbid = MyDatabaseId};

	if (my_session == NULL || my_session->is_connected)
		return;
	if (OidIsValid(MyDatabaseId))
		copy_name(connection.datname, get_database_name(MyDatabaseId));
	if (OidIsValid(MyBEEntry->st_userid))
		copy_name(connection.usename, GetUserNameFromId(MyBEEntry->st_userid, true));
	name_client(&MyBEEntry->st_clientaddr, connection.client_addr);

	my_session->connection = connection;
	my_session->encoding = GetDatabaseEncoding();
	my_session->activity = MyBEEntry;
	if (MyBackendType == B_BACKEND)
		copy_name(my_session->applications[0].name, application_name);
	else
		my_session->status = MyBEEntry;
	pg_write_barrier();
	my_session->is_connected = true;
}

/* Any number of these can come between two safe points, so each sees to its own room. */
static void
renew_statements(const char *application)
{
	uint64 text_hash;
	bool full;

	(void) wt_book_is_filling(&full);
	if (full || my_session->napplications == WT_SESSION_APPLICATIONS)
		wt_handover_statements();
	if (application != NULL)
	{
		WtApplication *next = &my_session->applications[my_session->napplications];

		next->first_statement = wt_owner.slot->nstatements;
		copy_name(next->name, application);
		pg_write_barrier();
		my_session->napplications++;
	}
	text_hash = current_text_hash();
	wt_book_renew_statements();
	if (text_hash != 0)
		set_current_text_hash(text_hash);
}

/* Following the setting costs nothing until it changes, and then the figures are cut exactly. */
static void
assign_application(const char *name, void *extra)
{
	next_assign_application(name, extra);
	if (MyBackendType != B_BACKEND || my_session == NULL || !my_session->is_connected ||
		strncmp(name, latest_application(my_session)->name, NAMEDATALEN - 1) == 0)
		return;
	wt_owner_catch_up();
	if (!wt_gate_has(WT_GATE_BUSY))
		renew_statements(name);
}

/* Texts */

void
wt_session_note_prepare(WtStatementText text)
{
	if (my_session != NULL && text.location > 0 && memchr(text.string, ';', text.location) != NULL)
		my_session->has_prepared_in_string = true;
}

/*
 * A statement can wait for a table before it has an id.  Only now is its text known to be
 * valid SQL: what fails to parse could be anything, such as a password at the wrong prompt.
 * Nothing tells which of several statements a background process has got to.
 */
static void
lock_wait_begins(const WtWait *wait)
{
	const char *text = NULL;

	wt_sheet_lock_wait_begins(wait);
	if (debug_query_string == NULL || !wt_parcel_is_wanted())
		return;
	if (wt_execution.phase == WT_PHASE_PREPARING && !wt_execution.identified)
		text = wt_execution.guessed_text;
	else if (my_session->status != NULL && my_session->connection.usename[0] != '\0' &&
			 !wt_owner.current->in_execution && wt_statement_text_is_single(debug_query_string))
	{
		wt_execution_background_guess();
		text = debug_query_string;
	}
	if (text != NULL && wt_book.provisional && wt_book.statement->queryid == 0 &&
		current_text_hash() == 0)
		set_current_text_hash(wt_texts_publish_without_id((WtStatementText){text}));
}

static bool
take_requests(WtCapture setting, const WtWait *wait, const WtExecution *execution)
{
	wt_sheet_take_requests();
	if (wt_texts_are_asked_for())
	{
		wants_renewal = true;
		wt_execution_want_safe_point();
	}
	return false;
}

/* Each statement is published again when it gets its new record. */
static void
safe_point(void)
{
	if (wants_renewal && my_session != NULL)
		renew_statements(NULL);
	wants_renewal = false;
}

static Size
sessions_size(void)
{
	return mul_size(wt_slot_count(), sizeof(WtSharedSession));
}

static void
start_sessions(void *memory)
{
	wt_sessions = memory;
	for (int i = 0; i < wt_slot_count(); i++)
		memset(&wt_sessions[i], 0, offsetof(WtSharedSession, connection));
}

void
wt_session_init(void)
{
	static const WtSharedArea area = {"wait_timing sessions", sessions_size, start_sessions,
									  .for_every_process = true};
	static const WtListener listener = {
		.process_began = process_began,
		.connected = connected,
		.process_ends = process_ends,
		.take_requests = take_requests,
		.safe_point = safe_point,
		.hooks_needed = wt_name_cache_follow_planner,
		.tracking_changes = wt_transaction_lose_track,
		.statement_added = wt_texts_publish,
		.lock_wait_begins = lock_wait_begins,
		.aio_wait_begins = wt_sheet_aio_wait_begins,
		.slot_clears = slot_clears,
		.slot_cleared = slot_cleared,
	};
	struct config_string *setting = WT_SETTING_AS(string, wt_find_setting("application_name"));

	wt_shared_add(&area);
	wt_listener_register(WT_LISTENER_HISTORY, &listener);
	next_assign_application = setting->assign_hook;
	setting->assign_hook = assign_application;
}
