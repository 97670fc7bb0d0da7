/*
 * rows.h
 *	  A reader's figures by event name.
 */
#ifndef WT_ROWS_H
#define WT_ROWS_H

#include "nodes/pg_list.h"

#include "slot_copy.h"

/* A Running row has only figures.histogram.total_ns. */
typedef struct WtRow
{
	const char *backend_type;
	WtState state;
	uint32 event; /* one of the events that have this name */
	WtEventName name;
	int waiting; /* waits in progress */
	WtTotalNs waiting_ns;
	WtFigures figures;
} WtRow;

/* What, besides the name of the event, keeps rows apart. */
#define WT_ROWS_BY_BACKEND_TYPE 0x01
#define WT_ROWS_BY_STATE 0x02

extern WtRow *wt_row_create(const char *backend_type, WtKey key);
extern List *wt_rows_of_slot(const char *backend_type, const WtSlotCopy *copy);
extern List *wt_rows_merge(List *rows, int apart);
extern List *wt_rows_top(List *rows, const char *backend_type);
extern WtTotalNs wt_rows_elapsed_ns(const List *rows);

/* Finished and in progress. */
static inline WtTotalNs
wt_row_elapsed_ns(const WtRow *row)
{
	return row->figures.histogram.total_ns + row->waiting_ns;
}

#endif /* WT_ROWS_H */
