/*
 * trace_status.h
 *	  Whether a request to trace can be met.
 */
#ifndef WT_TRACE_STATUS_H
#define WT_TRACE_STATUS_H

/* Raise an error, which names the setting at fault, if this server can trace nothing. */
extern void wt_trace_require_available(void);

/* Report at this level if the process has no ring and none is free. */
extern void wt_trace_check_ring(int pid, int level);

/* Warn if the foreground processes outnumber the rings that they can get. */
extern void wt_trace_check_foreground_rings(void);

#endif /* WT_TRACE_STATUS_H */
