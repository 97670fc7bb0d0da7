/*
 * statement_text.h
 *	  A statement's part of a query string.  Safe in the timed path.
 */
#ifndef WT_BASE_STATEMENT_TEXT_H
#define WT_BASE_STATEMENT_TEXT_H

/* As in a Query. */
typedef struct WtStatementText
{
	const char *string; /* NULL if it is not known */
	int location;
	int length;
} WtStatementText;

#define WT_TEXT_OF(string, node) \
	((WtStatementText){string, (node)->stmt_location, (node)->stmt_len})

/* The text without the space around it.  It is not terminated, and empty if it is not known. */
extern const char *wt_statement_text_clip(WtStatementText text, int max_bytes, int *length,
										  bool *cut);

/* A quick test, which misses a statement that more than a semicolon follows. */
static inline bool
wt_statement_text_ends_string(WtStatementText text)
{
	/* The parser gives a length only to a statement that a semicolon ends. */
	if (likely(text.length <= 0) || text.location < 0)
		return true;
	return text.string[text.location + text.length] == ';' &&
		   text.string[text.location + text.length + 1] == '\0';
}

/* Where the next statement of the string starts, or NULL if there is none. */
extern const char *wt_statement_text_next(WtStatementText text);

/* Whether a string surely has no second statement. */
extern bool wt_statement_text_is_single(const char *string);

/* Of as much of a string as anyone keeps. */
extern uint32 wt_statement_text_hash(const char *string);

#endif /* WT_BASE_STATEMENT_TEXT_H */
