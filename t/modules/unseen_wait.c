/*
 * unseen_wait.c
 *	  A library whose wait neither source can see: it stores the event itself,
 *	  as one built for an unpatched server does, and calls libc itself.
 */
#include "postgres.h"

#include <unistd.h>

#include "fmgr.h"
#include "utils/wait_event.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	*(volatile uint32 *) my_wait_event_info = PG_WAIT_EXTENSION;
	usleep(1000);
	*(volatile uint32 *) my_wait_event_info = 0;
}
