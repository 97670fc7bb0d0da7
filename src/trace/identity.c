/*
 * identity.c
 *	  Who each process is, for the requests that choose sessions and for the trace.
 *
 * A process that connects or changes its application_name pokes itself.  So the change is
 * published in the core's slower path, which no signal handler enters a second time, and
 * just before the process works out whether it is traced.
 */
#include "postgres.h"

#include <netinet/in.h>

#include "commands/dbcommands.h"
#include "storage/shmem.h"
#include "utils/backend_status.h"
#include "utils/lsyscache.h"

#include "base/change_count.h"
#include "base/compat.h"
#include "base/shared.h"
#include "core/owner.h"
#include "trace/identity.h"

/* A leader that is stopped in the middle of a change must not hold up its workers. */
#define MAX_TRIES 1000

/* Written by the process in the slot. */
typedef struct WtSharedIdentity
{
	uint32 changecount;
	WtIdentity identity;
} WtSharedIdentity;

static WtSharedIdentity *identities;

static WT_HOT_DATA WtIdentity own;

/* Whether "own" is filled in, but perhaps for its application. */
static WT_HOT_DATA bool has_connected = false;

static GucStringAssignHook next_assign_application;

static void
publish(void)
{
	WtSharedIdentity *shared = &identities[MyProcNumber];

	wt_change_begin(&shared->changecount);
	shared->identity = own;
	wt_change_end(&shared->changecount);
}

bool
wt_identity_read(int procnumber, WtIdentity *identity)
{
	const WtSharedIdentity *shared = &identities[procnumber];
	uint32 before = wt_copy_begin(&shared->changecount);

	*identity = shared->identity;
	return wt_copy_end(&shared->changecount, before);
}

const WtIdentity *
wt_identity_own(void)
{
	return &own;
}

void
wt_identity_process_began(const WtSharedSlot *slot)
{
	bool inherited = false;

	for (int i = 0; slot->leader_procnumber >= 0 && !inherited && i < MAX_TRIES; i++)
		inherited = wt_identity_read(slot->leader_procnumber, &own);
	if (!inherited)
		own = (WtIdentity){0};
	publish();
}

/* Background workers often report their name without the setting, so this asks the status. */
static bool
is_out_of_date(void)
{
	return has_connected && MyBEEntry != NULL &&
		   (!wt_identity_is_known(&own) ||
			strncmp(own.names[WT_NAME_APPLICATION], MyBEEntry->st_appname, NAMEDATALEN - 1) != 0);
}

bool
wt_identity_refresh(void)
{
	if (!is_out_of_date())
		return false;
	strlcpy(own.names[WT_NAME_APPLICATION], MyBEEntry->st_appname, NAMEDATALEN);
	own.since_ns = wt_clock_now();
	publish();
	return true;
}

static void
take_up_change(void)
{
	if (wt_owner.slot == NULL || !is_out_of_date())
		return;
	wt_slot_poke(wt_owner.slot);
	wt_owner_catch_up();
}

static void
set_name(WtIdentityName which, const char *name)
{
	if (name != NULL)
		strlcpy(own.names[which], name, NAMEDATALEN);
}

static void
set_address(const struct sockaddr_storage *client)
{
	if (client->ss_family == AF_INET)
	{
		own.address_bytes = WT_IPV4_BYTES;
		memcpy(own.address, &((const struct sockaddr_in *) client)->sin_addr, WT_IPV4_BYTES);
	}
	else if (client->ss_family == AF_INET6)
	{
		own.address_bytes = WT_IPV6_BYTES;
		memcpy(own.address, &((const struct sockaddr_in6 *) client)->sin6_addr, WT_IPV6_BYTES);
	}
}

void
wt_identity_connected(void)
{
	if (wt_owner.slot == NULL || has_connected || wt_identity_is_known(&own))
		return;
	if (OidIsValid(MyDatabaseId))
		set_name(WT_NAME_DATABASE, get_database_name(MyDatabaseId));
	if (OidIsValid(MyBEEntry->st_userid))
		set_name(WT_NAME_USER, GetUserNameFromId(MyBEEntry->st_userid, true));
	set_address(&MyBEEntry->st_clientaddr.addr);
	has_connected = true;
	take_up_change();
}

/* PostgreSQL's own hook, at the end of the chain, puts the name into the status. */
static void
assign_application(const char *name, void *extra)
{
	next_assign_application(name, extra);
	take_up_change();
}

static Size
identities_size(void)
{
	return mul_size(wt_slot_count(), sizeof(WtSharedIdentity));
}

static void
start_identities(void *memory)
{
	identities = memset(memory, 0, identities_size());
}

void
wt_identity_init(void)
{
	static const WtSharedArea area = {"wait_timing trace identities", identities_size,
									  start_identities, .for_every_process = true};
	struct config_string *setting = WT_SETTING_AS(string, wt_find_setting("application_name"));

	wt_shared_add(&area);
	next_assign_application = setting->assign_hook;
	setting->assign_hook = assign_application;
}
