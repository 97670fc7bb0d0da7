/*
 * source.c
 *	  Choosing the source, and the setting that turns capture on and off.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "source/internal.h"

/* wait_timing.source names a WtSource, or none and so leaves the choice to us. */
#define SETTING_AUTO WT_SOURCE_NONE

static const struct config_enum_entry source_options[] = {
	{"auto", SETTING_AUTO, false},
	{"core", WT_SOURCE_CORE, false},
	{"imports", WT_SOURCE_IMPORTS, false},
	{NULL, 0, false},
};

static const struct config_enum_entry capture_options[] = {
	{"off", WT_CAPTURE_OFF, false},
	{"stats", WT_CAPTURE_STATS, false},
	{"trace", WT_CAPTURE_TRACE, false},
	{NULL, 0, false},
};

/* The one in use. */
static WtSource source = WT_SOURCE_NONE;

static int source_setting = SETTING_AUTO;
static int capture_setting = WT_CAPTURE_STATS;

/* Why there is no source. */
static const char *install_problem = NULL;

/* NULL, or a sentence that says why this process's figures cannot be trusted. */
const char *
wt_source_problem(void)
{
	return source == WT_SOURCE_IMPORTS ? wt_imports_verify() : install_problem;
}

/* NULL if there is none that works. */
const char *
wt_source_name(void)
{
	return wt_source_problem() == NULL ? source_options[source].name : NULL;
}

/*
 * The paths of libraries in this process that set the wait event themselves.
 * Their own calls to libc do not pass through the executable's slots, and they
 * call the hooks only if they were compiled against the patched headers.
 */
List *
wt_source_uncovered(void)
{
	return wt_imports_libraries("my_wait_event_info",
								source == WT_SOURCE_CORE ? "wait_event_begin_hook" : NULL);
}

/*
 * A value from a file or a catalog is accepted even if it cannot take effect,
 * so that the server still starts and users still connect.
 */
static bool
check_capture(int *capture, void **extra, GucSource guc_source)
{
	const char *problem;

	if (*capture == WT_CAPTURE_OFF)
		return true;

	problem = guc_source >= PGC_S_INTERACTIVE ? wt_source_problem() : NULL;
	if (problem != NULL && !InitializingParallelWorker)
	{
		GUC_check_errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE);
		GUC_check_errmsg("wait_timing cannot capture waits on this server");
		GUC_check_errdetail("%s", problem);
		GUC_check_errhint("Remove the cause and restart the server.");
		return false;
	}
	return *capture != WT_CAPTURE_TRACE || wt_trace_check_capture(guc_source);
}

static void
assign_capture(int capture, void *extra)
{
	wt_owner_set_capture(source == WT_SOURCE_NONE ? WT_CAPTURE_OFF : capture);
}

static void
install_source(void)
{
	const char *problem = NULL;

	if (source_setting != WT_SOURCE_IMPORTS && (problem = wt_core_hook_install()) == NULL)
	{
		source = WT_SOURCE_CORE;
		if (source_setting == SETTING_AUTO &&
			(problem = wt_wrappers_install(WT_SOURCE_CORE)) != NULL)
			ereport(WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("wait_timing cannot add files and wakers to traces on this server"),
					errdetail("%s", problem),
					errhint("Remove the cause, or set \"wait_timing.source\" to \"core\"."));
	}
	else if (source_setting != WT_SOURCE_CORE &&
			 (problem = wt_wrappers_install(WT_SOURCE_IMPORTS)) == NULL)
		source = WT_SOURCE_IMPORTS;
	else if (source_setting != SETTING_AUTO)
		ereport(FATAL, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("wait_timing cannot use source \"%s\" on this server",
					   source_options[source_setting].name),
				errdetail("%s", problem), errhint("Set \"wait_timing.source\" to \"auto\"."));
	else
	{
		install_problem = MemoryContextStrdup(TopMemoryContext, problem);
		ereport(WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("wait_timing cannot capture waits on this server"), errdetail("%s", problem),
				errhint("Remove the cause and restart the server."));
	}
}

void
wt_source_init(void)
{
	DefineCustomEnumVariable("wait_timing.source", "Selects how waits are seen.",
							 "\"auto\" uses the core hook if the server has it, and otherwise "
							 "wraps the executable's imports.",
							 &source_setting, SETTING_AUTO, source_options, PGC_POSTMASTER, 0, NULL,
							 NULL, NULL);
	DefineCustomEnumVariable("wait_timing.capture", "Sets what is recorded about waits.", NULL,
							 &capture_setting, WT_CAPTURE_STATS, capture_options, PGC_SUSET, 0,
							 check_capture, assign_capture, NULL);
	install_source();
	assign_capture(capture_setting, NULL);
}

bool
wt_source_starts_off(void)
{
	return capture_setting == WT_CAPTURE_OFF;
}
