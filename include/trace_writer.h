/*
 * trace_writer.h
 *	  What the tracer's own modules ask of this process's writer.
 *
 * The rules of the timed path apply.
 */
#ifndef WT_TRACE_WRITER_H
#define WT_TRACE_WRITER_H

#include "trace_extra.h"
#include "trace_settings.h"

/* What is asked of this process's trace; valid while it is traced. */
extern WtTraceOptions wt_trace_options;

/*
 * Attach an extra to the current wait, at any time from its wt_trace_begin() to
 * its booking.  Returns false if the process is not traced, or the wait has no
 * room left.
 */
extern bool wt_trace_add_extra(WtExtraTag tag, const void *value, uint32 length);

#endif /* WT_TRACE_WRITER_H */
