#include "postgres.h"

#include "trace.h"

void
wt_trace_init(void)
{
}
void
wt_trace_get_status(WtTraceStatus *status)
{
	*status = (WtTraceStatus){0};
}
bool
wt_trace_check_capture(int guc_source)
{
	return false;
}
bool
wt_trace_update(WtCapture setting)
{
	return false;
}
void
wt_trace_begin(WtKey key)
{
}
void
wt_trace_wait(WtKey key, uint64 start_ns, uint64 end_ns, uint64 version)
{
}
void
wt_trace_marker(WtMarker marker, uint64 at_ns)
{
}
void
wt_trace_detach(void)
{
}
