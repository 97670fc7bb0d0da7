/*
 * share.h
 *	  The waits of the current execution, taken from the slot instead of heard one by one.
 *
 * All of this is for the slot's owner, and safe in the timed path.
 */
#ifndef WT_PROFILE_SHARE_H
#define WT_PROFILE_SHARE_H

#include "profile/profile.h"

/* Call this whenever the slot's cells start afresh. */
extern void wt_share_restart(void);

/*
 * Both account for the waits that have ended since either was last called, or the core set the
 * baseline of the watched reads.  The first chooses the cells that wt_watch follows.
 */
extern void wt_share_skip(void);
extern void wt_share_take(WtProfile *into);

/* A reset at this time is about to cut the open wait, if there is one: take its first part. */
extern void wt_share_take_cut_wait(WtProfile *into, uint64 reset_ns);

#endif /* WT_PROFILE_SHARE_H */
