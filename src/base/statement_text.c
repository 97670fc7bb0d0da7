/*
 * statement_text.c
 *	  A statement's part of a query string.  Safe in the timed path.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "parser/scansup.h"

#include "base/hot.h"
#include "base/statement_text.h"

#define MAX_HASHED_BYTES 16384

/* A query string can hold any number of statements, so this looks at no more than it returns. */
const char *
wt_statement_text_clip(WtStatementText text, int max_bytes, int *length, bool *cut)
{
	const char *start = text.string != NULL ? text.string + Max(text.location, 0) : "";
	int bytes =
		text.string != NULL && text.location >= 0 && text.length > 0 ? text.length : PG_INT32_MAX;

	for (; bytes > 0 && scanner_isspace(*start); bytes--)
		start++;
	bytes = (int) strnlen(start, Min(bytes, max_bytes + MAX_MULTIBYTE_CHAR_LEN));
	while (bytes > 0 && bytes < max_bytes + MAX_MULTIBYTE_CHAR_LEN &&
		   scanner_isspace(start[bytes - 1]))
		bytes--;

	*cut = bytes > max_bytes;
	*length = *cut ? pg_mbcliplen(start, bytes, max_bytes) : bytes;
	return start;
}

/* The whole string has been through the parser, so comments are closed.  They can nest. */
static const char *
skip_comment(const char *rest)
{
	int depth = 0;

	if (*rest == '-')
		return rest + strcspn(rest, "\r\n");
	do
	{
		int step = (strncmp(rest, "/*", 2) == 0) - (strncmp(rest, "*/", 2) == 0);

		depth += step;
		rest += step != 0 ? 2 : 1;
	} while (depth > 0 && *rest != '\0');
	return rest;
}

WT_HOT const char *
wt_statement_text_next(WtStatementText text)
{
	const char *rest;

	if (wt_statement_text_ends_string(text))
		return NULL;
	for (rest = text.string + text.location + text.length; *rest != '\0';)
	{
		if (*rest == ';' || scanner_isspace(*rest))
			rest++;
		else if (strncmp(rest, "--", 2) == 0 || strncmp(rest, "/*", 2) == 0)
			rest = skip_comment(rest);
		else
			return rest;
	}
	return NULL;
}

bool
wt_statement_text_is_single(const char *string)
{
	const char *semicolon = strchr(string, ';');

	return semicolon == NULL || semicolon[strspn(semicolon, "; \t\r\n")] == '\0';
}

uint32
wt_statement_text_hash(const char *string)
{
	return hash_bytes((const unsigned char *) string, (int) strnlen(string, MAX_HASHED_BYTES));
}
