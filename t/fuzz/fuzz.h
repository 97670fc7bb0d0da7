/*
 * fuzz.h
 *	  What the libFuzzer targets share.
 */
#ifndef WT_FUZZ_H
#define WT_FUZZ_H

#include "c.h"

extern int LLVMFuzzerTestOneInput(const uint8 *data, size_t size);

/* libFuzzer reports the stack, and keeps the input. */
static inline void
require(bool condition)
{
	if (!condition)
		abort();
}

static inline bool
lies_within(const char *part, size_t part_length, const char *whole, size_t whole_length)
{
	return part >= whole && part_length <= whole_length &&
		   (size_t) (part - whole) <= whole_length - part_length;
}

#endif /* WT_FUZZ_H */
