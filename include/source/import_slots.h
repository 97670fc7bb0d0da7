/*
 * import_slots.h
 *	  Redirecting the calls that the executable makes to shared libraries.
 */
#ifndef WT_SOURCE_IMPORT_SLOTS_H
#define WT_SOURCE_IMPORT_SLOTS_H

#include "nodes/pg_list.h"

typedef struct WtImport
{
	const char *symbol;
	void (*wrapper)(void);
} WtImport;

extern bool wt_imports_has(const char *symbol);

/* False if another library, such as one from LD_PRELOAD, stands in for libc's function. */
extern bool wt_imports_is_from_libc(const char *symbol);

/* These return NULL, or a sentence that says what is wrong. */
extern const char *wt_imports_rebind(const List *tables);
extern const char *wt_imports_verify(void);

/* Whether wt_imports_verify() would find nothing; safe in the timed path. */
extern bool wt_imports_are_intact(void);

extern List *wt_imports_libraries(const char *with_symbol, const char *without_symbol);

#endif /* WT_SOURCE_IMPORT_SLOTS_H */
