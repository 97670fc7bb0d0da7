/*
 * lock_hooks.h
 *	  Telling from plans and commands which relations a statement locks.
 */
#ifndef WT_HISTORY_LOCK_HOOKS_H
#define WT_HISTORY_LOCK_HOOKS_H

#include "executor/execdesc.h"

/* Before the statement hooks, so that those have reported a command when these see it. */
extern void wt_lock_hooks_install(void);

/* A top-level statement in a block has been parsed, and the tracker knows of it. */
extern void wt_lock_hooks_note_query(const Query *query);

/* The executor is about to start, while wt_transaction_is_remembered is set. */
extern void wt_lock_hooks_note_plan(const QueryDesc *query);

#endif /* WT_HISTORY_LOCK_HOOKS_H */
