/*
 * trace_extra.h
 *	  The optional parts of a record.
 *
 * An extra is a tag and some bytes.  In a ring the bytes are a struct of this
 * build.  On the way to a file wt_extra_encode() turns them into something that
 * any server can read, and readers skip the tags that they do not know.
 */
#ifndef WT_TRACE_EXTRA_H
#define WT_TRACE_EXTRA_H

#include "trace_format.h"

/* The values are part of the file format. */
typedef enum WtExtraTag
{
	WT_EXTRA_LOST = 1,	  /* of a loss: records, and how many of them were waits */
	WT_EXTRA_OMITTED = 2, /* of a statement's end: calls and time of waits left out */
	WT_EXTRA_PARTIAL = 3, /* of a statement's marker: start_ns is when tracing began */
} WtExtraTag;

#define WT_EXTRA_MAX_NUMBERS 16

/*
 * Give the encoder the file's form of an extra from a ring.  This runs in the
 * worker, in readers and in the exiting postmaster, so it has no database.
 */
extern void wt_extra_encode(WtEncoder *encoder, WtExtraTag tag, WtBytes value);

/* Most extras are a few numbers in a file.  Getting them ignores any that follow. */
extern void wt_extra_put_numbers(WtEncoder *encoder, WtExtraTag tag, const uint64 *numbers,
								 int count);
extern bool wt_extra_get_numbers(WtBytes value, uint64 *numbers, int count);

#endif /* WT_TRACE_EXTRA_H */
