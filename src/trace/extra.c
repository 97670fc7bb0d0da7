/*
 * extra.c
 *	  Turns the extras of a ring's records into those of a file's.
 */
#include "postgres.h"

#include "trace_extra.h"

void
wt_extra_put_numbers(WtEncoder *encoder, WtExtraTag tag, const uint64 *numbers, int count)
{
	char value[WT_EXTRA_MAX_NUMBERS * WT_VARINT_MAX_BYTES];
	char *end = value;

	Assert(count <= WT_EXTRA_MAX_NUMBERS);
	for (int i = 0; i < count; i++)
		end = wt_varint_put(end, numbers[i]);
	wt_encoder_extra(encoder, tag, value, end - value);
}

bool
wt_extra_get_numbers(WtBytes value, uint64 *numbers, int count)
{
	for (int i = 0; i < count; i++)
		if (!wt_varint_get(&value, &numbers[i]))
			return false;
	return true;
}

void
wt_extra_encode(WtEncoder *encoder, WtExtraTag tag, WtBytes value)
{
	switch (tag)
	{
		case WT_EXTRA_LOST:
		case WT_EXTRA_OMITTED:
		case WT_EXTRA_PARTIAL:
			wt_extra_put_numbers(encoder, tag, (const uint64 *) value.data,
								 (int) (value.length / sizeof(uint64)));
			break;
	}
}
