/*
 * packing.h
 *	  History's rows and buckets bit by bit; docs/formats.md specifies them.
 *
 * A second's rows are most of what history stores, and are seldom read.  So they are kept in this
 * form, which is small but slower to decode than that of the minutes and hours.
 */
#ifndef WT_FORMAT_PACKING_H
#define WT_FORMAT_PACKING_H

#include "format/history_format.h"

/* They must be in the order of their names, with no combination twice. */
extern void wt_packed_rows_put(StringInfo out, const WtHistoryRow *rows, size_t nrows);

extern void wt_packed_counts_put(StringInfo out, const uint64 *counts, size_t ncounts);

/* These return false if the input is malformed. */
extern bool wt_packed_counts_get(WtBytes input, uint64 *counts, size_t ncounts);
extern bool wt_packed_rows_get(WtBytes input, WtHistoryRow *rows, size_t nrows);

#endif /* WT_FORMAT_PACKING_H */
