/*
 * compat.h
 *	  What differs between PostgreSQL 15, 16, 17, 18 and 19.
 *
 * The rest of the code is written for 18; this file supplies 18's names on
 * other majors, and refuses platforms on which the library would be wrong.
 */
#ifndef WT_BASE_COMPAT_H
#define WT_BASE_COMPAT_H

#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "port/atomics.h"
#include "storage/proc.h"
#include "utils/guc_tables.h"
#include "utils/tuplestore.h"
#include "utils/wait_event.h"

/* 15.0 lacks InitMaterializedSRF(). */
#if PG_VERSION_NUM < 150001 || PG_VERSION_NUM >= 200000
#error "wait_timing supports PostgreSQL 15.1 to 19"
#endif
#if !defined(__linux__) || SIZEOF_VOID_P != 8 || !(defined(__x86_64__) || defined(__aarch64__))
#error "wait_timing supports 64-bit Linux on x86-64 and aarch64"
#endif
#ifdef EXEC_BACKEND
#error "wait_timing needs server processes that inherit the postmaster's memory"
#endif
#ifdef PG_HAVE_ATOMIC_U64_SIMULATION
#error "wait_timing needs 64-bit atomics that take no lock"
#endif

#if PG_VERSION_NUM >= 160000
#include "nodes/queryjumble.h"
#include "varatt.h"
#else
#include "utils/queryjumble.h"
#endif

#if PG_VERSION_NUM >= 190000
#define WtSysCacheId SysCacheIdentifier
#else
#define WtSysCacheId int
#endif

/* 16 renamed what identifies a relation's files. */
#if PG_VERSION_NUM >= 160000
#define WT_BUFFER_TAG_DATABASE(tag) ((tag)->dbOid)
#else
#define WT_BUFFER_TAG_DATABASE(tag) ((tag)->rnode.dbNode)
#define BufTagGetRelNumber(tag) ((tag)->rnode.relNode)
#define RelationMapFilenumberToOid RelationMapFilenodeToOid
#endif

/* An index into ProcGlobal->allProcs; unlike MyBackendId, every process has one. */
#if PG_VERSION_NUM < 170000
#define MyProcNumber (MyProc->pgprocno)
#endif

#if PG_VERSION_NUM < 170000
#define PG_WAIT_BUFFERPIN PG_WAIT_BUFFER_PIN
#define PG_WAIT_INJECTIONPOINT 0x0B000000U
#define WAIT_EVENT_WAL_SENDER_WAIT_FOR_WAL WAIT_EVENT_WAL_SENDER_WAIT_WAL
#endif

#if PG_VERSION_NUM < 160000
#define BACKEND_NUM_TYPES (B_LOGGER + 1)
#endif

/* 15 lacks this event; no wait is ever reported under the stand-in. */
#if PG_VERSION_NUM < 160000
#define WAIT_EVENT_RELATION_MAP_REPLACE (PG_WAIT_IO | 0xFFFF)
#endif

/* This one came with 15.6 and 16.2. */
#if PG_VERSION_NUM < 150006 || (PG_VERSION_NUM >= 160000 && PG_VERSION_NUM < 160002)
#define WAIT_EVENT_VERSION_FILE_SYNC (PG_WAIT_IO | 0xFFFE)
#endif

/* Before 17 extensions cannot name events: all are "Extension". */
#if PG_VERSION_NUM >= 170000
#define WT_HAVE_CUSTOM_EVENTS 1
#else
#define WaitEventExtensionNew(name) PG_WAIT_EXTENSION
#endif

/* From 18 extensions can add options to EXPLAIN. */
#if PG_VERSION_NUM >= 180000
#define WT_HAVE_EXPLAIN_OPTIONS 1
#endif

#if PG_VERSION_NUM >= 180000
#define WT_MODULE_MAGIC(version_) PG_MODULE_MAGIC_EXT(.name = "wait_timing", .version = (version_))
#define WT_EXECUTOR_RUN_PARAMS QueryDesc *query, ScanDirection direction, uint64 count
#define WT_EXECUTOR_RUN_ARGS query, direction, count
#else
#define WT_MODULE_MAGIC(version_) PG_MODULE_MAGIC
#define WT_EXECUTOR_RUN_PARAMS QueryDesc *query, ScanDirection direction, uint64 count, bool once
#define WT_EXECUTOR_RUN_ARGS query, direction, count, once
#endif

/* 15 hashes the text of a utility statement; later majors hash its tree. */
#if PG_VERSION_NUM >= 160000
#define wt_jumble_query(query, text) JumbleQuery(query)
#else
#define wt_jumble_query(query, text) JumbleQuery(query, text)
#endif

/* 15 has a function for each catalog; we ask only about functions. */
#if PG_VERSION_NUM < 160000
#define object_aclcheck(catalog, function, role, mode) pg_proc_aclcheck(function, role, mode)
#endif

/* A setting that must exist.  15 does not export find_option(). */
static inline struct config_generic *
wt_find_setting(const char *name)
{
#if PG_VERSION_NUM >= 160000
	return find_option(name, false, false, ERROR);
#else
	for (int i = 0; i < GetNumConfigOptions(); i++)
		if (strcmp(get_guc_variables()[i]->name, name) == 0)
			return get_guc_variables()[i];
	elog(ERROR, "setting \"%s\" is not defined", name);
#endif
}

/* The fields of a setting's type, such as "int".  Before 19, they enclose the common ones. */
#if PG_VERSION_NUM >= 190000
#define WT_SETTING_AS(type, setting) (&(setting)->_##type)
#else
#define WT_SETTING_AS(type, setting) ((struct config_##type *) (setting))
#endif

/* From 16 on the array is allocated. */
static inline struct config_generic **
wt_all_settings(int *count)
{
#if PG_VERSION_NUM >= 160000
	return get_guc_variables(count);
#else
	*count = GetNumConfigOptions();
	return get_guc_variables();
#endif
}

/* 18 has asynchronous I/O. */
#define WT_HAVE_AIO (PG_VERSION_NUM >= 180000)

static inline bool
wt_event_is_aio(uint32 event)
{
#if WT_HAVE_AIO
	return event == WAIT_EVENT_AIO_IO_COMPLETION || event == WAIT_EVENT_AIO_IO_URING_EXECUTION ||
		   event == WAIT_EVENT_AIO_IO_URING_SUBMIT;
#else
	return false;
#endif
}

/* 19 has events for COPY's files, and gives a tranche its name along with its id. */
#define WT_HAVE_COPY_EVENTS (PG_VERSION_NUM >= 190000)
#define WT_HAVE_SHARED_TRANCHES (PG_VERSION_NUM >= 190000)

/* The name must last as long as the process. */
static inline int
wt_new_tranche(const char *name)
{
#if WT_HAVE_SHARED_TRANCHES
	return LWLockNewTrancheId(name);
#else
	int tranche = LWLockNewTrancheId();

	LWLockRegisterTranche(tranche, name);
	return tranche;
#endif
}

/*
 * From 19 on the lock of a buffer's contents is no LWLock, and has an event for each
 * mode.  It is queued for and slept on in the same way, so traces keep it under a
 * tranche that no LWLock can have.
 */
#define WT_HAVE_BUFFER_LOCKS (PG_VERSION_NUM >= 190000)

#if WT_HAVE_BUFFER_LOCKS
#define PG_WAIT_BUFFERPIN PG_WAIT_BUFFER
#define LWTRANCHE_BUFFER_CONTENT PG_UINT16_MAX
#endif

static inline bool
wt_event_is_buffer_lock(uint32 event)
{
#if WT_HAVE_BUFFER_LOCKS
	return event == WAIT_EVENT_BUFFER_EXCLUSIVE || event == WAIT_EVENT_BUFFER_SHARED ||
		   event == WAIT_EVENT_BUFFER_SHARE_EXCLUSIVE;
#else
	return false;
#endif
}

/* Whether a process in this event is on a lock's queue, and asleep on its semaphore. */
static inline bool
wt_event_is_lightweight(uint32 event)
{
	return (event & 0xFF000000U) == PG_WAIT_LWLOCK || wt_event_is_buffer_lock(event);
}

/* From 19 on the startup process's second latch is public. */
#define WT_HAVE_RECOVERY_CONTROL (PG_VERSION_NUM >= 190000)

/* What else 19 gave other arguments, or took away. */
#if PG_VERSION_NUM >= 190000
typedef const JumbleState WtParseJumble;
#define WT_PLANNER_PARAMS \
	Query *query, const char *string, int options, ParamListInfo params, ExplainState *explain
#define WT_PLANNER_ARGS query, string, options, params, explain
#define standard_conforming_strings true
#define XLOGShmemSize() ((Size) SHMEM_ATTACH_UNKNOWN_SIZE)
#define wt_register_boolean_explain_option(name, handler) \
	RegisterExtensionExplainOption(name, handler, GUCCheckBooleanExplainOption)
#else
typedef JumbleState WtParseJumble;
#define WT_PLANNER_PARAMS Query *query, const char *string, int options, ParamListInfo params
#define WT_PLANNER_ARGS query, string, options, params
#define wt_register_boolean_explain_option RegisterExtensionExplainOption
#endif

#endif /* WT_BASE_COMPAT_H */
