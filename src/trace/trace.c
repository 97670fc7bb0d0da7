/*
 * trace.c
 *	  Sets the tracer up.  wait_timing.c has a map of its modules.
 */
#include "postgres.h"

#include "trace.h"
#include "trace_control.h"
#include "trace_detail.h"
#include "trace_ring.h"
#include "trace_settings.h"
#include "trace_store.h"
#include "trace_worker.h"

void
wt_trace_init(void)
{
	wt_trace_settings_init();
	wt_ring_init();
	wt_control_init();
	wt_store_init();
	wt_worker_init();
	wt_detail_init();
}
