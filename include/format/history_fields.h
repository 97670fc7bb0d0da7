/*
 * history_fields.h
 *	  The numbers and strings of which history's records are made.
 *
 * Each "get" consumes a field, and returns false if it is malformed or out of range.
 * A string that it returns points into its input.
 */
#ifndef WT_FORMAT_HISTORY_FIELDS_H
#define WT_FORMAT_HISTORY_FIELDS_H

#include "port/pg_bitutils.h"

#include "format/history_format.h"

/* Up to the highest that is set. */
static inline int
wt_bits_in(uint64 number)
{
	return number == 0 ? 0 : pg_leftmost_one_pos64(number) + 1;
}

static inline void
wt_field_put_number(StringInfo out, uint64 number)
{
	char bytes[WT_VARINT_MAX_BYTES];

	appendBinaryStringInfo(out, bytes, (int) (wt_varint_put(bytes, number) - bytes));
}

/* Shorter than the number itself, if that is near the other. */
static inline void
wt_field_put_near(StringInfo out, uint64 number, uint64 other)
{
	wt_field_put_number(out, wt_zigzag(number - other));
}

static inline void
wt_field_put_string(StringInfo out, const char *text, size_t max_bytes)
{
	size_t length;

	if (text == NULL)
	{
		wt_field_put_number(out, 0);
		return;
	}

	/* Cut before a character of UTF-8, not within one. */
	length = strnlen(text, max_bytes);
	while (length > 0 && ((uint8) text[length] & 0xC0) == 0x80)
		length--;
	wt_field_put_number(out, length + 1);
	appendBinaryStringInfo(out, text, (int) length);
	appendStringInfoChar(out, '\0');
}

static inline bool
wt_field_get_at_most(WtBytes *input, uint64 most, uint64 *number)
{
	return wt_varint_get(input, number) && *number <= most;
}

static inline bool
wt_field_get_uint32(WtBytes *input, uint32 *result)
{
	uint64 number;
	bool valid = wt_field_get_at_most(input, PG_UINT32_MAX, &number);

	*result = (uint32) number;
	return valid;
}

static inline bool
wt_field_get_time(WtBytes *input, TimestampTz *time)
{
	uint64 number;
	bool valid = wt_varint_get(input, &number);

	*time = (TimestampTz) number;
	return valid && IS_VALID_TIMESTAMP(*time);
}

static inline bool
wt_field_get_near(WtBytes *input, uint64 other, uint64 *number)
{
	bool valid = wt_varint_get(input, number);

	*number = other + wt_unzigzag(*number);
	return valid;
}

static inline bool
wt_field_get_time_near(WtBytes *input, uint64 other, TimestampTz *time)
{
	uint64 number;
	bool valid = wt_field_get_near(input, other, &number);

	*time = (TimestampTz) number;
	return valid && IS_VALID_TIMESTAMP(*time);
}

static inline bool
wt_field_get_string(WtBytes *input, size_t max_bytes, const char **text)
{
	uint64 size;

	if (!wt_field_get_at_most(input, max_bytes + 1, &size) || size > input->length)
		return false;
	*text = size > 0 ? input->data : NULL;
	input->data += size;
	input->length -= size;
	return size == 0 || strnlen(*text, size) == size - 1;
}

static inline bool
wt_field_get_name(WtBytes *input, const char **name)
{
	return wt_field_get_string(input, WT_HISTORY_MAX_NAME, name);
}

static inline bool
wt_field_get_required_name(WtBytes *input, const char **name)
{
	return wt_field_get_name(input, name) && *name != NULL;
}

#endif /* WT_FORMAT_HISTORY_FIELDS_H */
