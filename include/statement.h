/*
 * statement.h
 *	  Which top-level statement a foreground process is working for.
 */
#ifndef WT_STATEMENT_H
#define WT_STATEMENT_H

#include "event.h"

typedef enum WtStatementPhase
{
	WT_STATEMENT_UNKNOWN,  /* a statement has begun, but no hook has said which */
	WT_STATEMENT_PREPARED, /* it is known, and its execution has not begun */
	WT_STATEMENT_RUNNING,
	WT_STATEMENT_RETURNED, /* executed; its commit, or the next statement, will end it */
	WT_STATEMENT_ENDED,	   /* later active waits are still counted as its own */
} WtStatementPhase;

/* Process-local; only the tracker writes it. */
typedef struct WtStatement
{
	WtStatementPhase phase;
	uint64 number;	 /* counts the process's statements from 1; 0 outside any */
	int64 queryid;	 /* 0 while unknown */
	uint64 start_ns; /* meaningless if capture was off then */
	bool executed;	 /* false for one that was only parsed or bound */
} WtStatement;

extern WtStatement wt_statement;

extern void wt_statement_init(void);
extern void wt_statement_follow_leader(int leader_procnumber);
extern void wt_statement_before_wait(WtKey key);
extern const char *wt_statement_text(int *length);

#endif /* WT_STATEMENT_H */
