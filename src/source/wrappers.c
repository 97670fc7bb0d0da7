/*
 * wrappers.c
 *	  The imports source: putting wrappers (internal.h) in front of the calls
 *	  that an unpatched server blocks in.
 */
#include "postgres.h"

#include "source/internal.h"

/*
 * The server must import one name of each line.  If it does not, it makes those
 * calls in a way that we cannot see, and a whole kind of wait would be missing.
 */
static const char *const required_imports[][4] = {
	{"epoll_wait"},
	{"sem_wait", "semop"},
	{"read", "__read_chk"},
	{"pread", "pread64", "__pread_chk", "__pread64_chk"},
	{"write"},
	{"pwrite", "pwrite64"},
	{"close"},
	{"fsync"},
	{"fdatasync"},
	{"nanosleep", "select"},
	{"system"},
#if WT_HAVE_COPY_EVENTS
	{"fread"},
	{"fwrite"},
	{"pclose"},
#endif
#ifdef USE_LIBURING
	{"io_uring_submit"},
	{"io_uring_wait_cqes"},
#endif
};

long
wt_end_call_unusually(long result, bool final)
{
	wt_wait_end(final);
	return result;
}

const char *
wt_wrappers_install(WtSource source)
{
	for (size_t i = 0; i < lengthof(required_imports); i++)
	{
		bool found = false;

		for (size_t j = 0; j < lengthof(required_imports[i]) && required_imports[i][j]; j++)
			found = found || wt_imports_has(required_imports[i][j]);
		if (!found)
			return psprintf("The server's executable does not import \"%s\".",
							required_imports[i][0]);
	}

	wt_notes_vouch_for_closes(wt_imports_are_intact);
	return wt_imports_rebind(list_make5(
		(void *) wt_direct_wrappers_prepare(source), (void *) wt_sleep_wrappers_prepare(source),
		(void *) wt_file_wrappers_prepare(source), (void *) wt_stdio_wrappers_prepare(source),
		(void *) wt_wake_wrappers_prepare()));
}
