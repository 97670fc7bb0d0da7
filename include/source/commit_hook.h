/*
 * commit_hook.h
 *	  Reporting the ends of transactions, and the connection that the first of them sets up.
 */
#ifndef WT_SOURCE_COMMIT_HOOK_H
#define WT_SOURCE_COMMIT_HOOK_H

/* Unless it is installed.  It then stays at least until the open transaction has ended. */
extern void wt_commit_hook_install(void);

/* For the listener's tracking_changes() and safe_point(). */
extern void wt_commit_hook_tracking_changes(void);
extern void wt_commit_hook_follow_capture(void);

#endif /* WT_SOURCE_COMMIT_HOOK_H */
