/*
 * source.h
 *	  The two ways in which waits reach the core, and the choice between them.
 */
#ifndef WT_SOURCE_SOURCE_H
#define WT_SOURCE_SOURCE_H

#include "nodes/pg_list.h"

typedef enum WtSource
{
	WT_SOURCE_NONE,
	WT_SOURCE_CORE,
	WT_SOURCE_IMPORTS,
} WtSource;

extern void wt_source_init(void);
extern bool wt_source_starts_off(void); /* only while preloading */
extern const char *wt_source_name(void);
extern const char *wt_source_problem(void);
extern List *wt_source_uncovered(void);

/* Only while preloading. */
extern void wt_statement_hooks_install(bool with_queryids);

#endif /* WT_SOURCE_SOURCE_H */
