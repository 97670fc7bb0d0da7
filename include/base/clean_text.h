/*
 * clean_text.h
 *	  A statement's text without its constants and comments.  Safe in the timed path.
 *
 * Each constant becomes "?", and each run of white space and comments one space.  A long
 * list of values keeps its first few: "IN (?, ?, ?, ?, ?, ...)".
 */
#ifndef WT_BASE_CLEAN_TEXT_H
#define WT_BASE_CLEAN_TEXT_H

#include "base/statement_text.h"

#define WT_MAX_CLEAN_TEXT_BYTES 1024

/*
 * The cost goes with the bytes read, and constants, comments and lists do not fill the
 * result.  So no more than this is read of a statement, nor of the comments before it.
 */
#define WT_MAX_CLEANED_INPUT_BYTES (256 * 1024)

/*
 * Clean the first statement of a text, which is in the database's encoding and need not be
 * valid SQL.  The result is the same whether or not the statement's length is given.
 *
 * Returns the length of the result, which is terminated.  One that had to be cut ends in
 * "...", after a whole character.  Besides the two limits, a text is cut after a constant
 * whose end is unclear: a plain string with \' in it, or a password without its quotes.
 */
extern int wt_clean_text(WtStatementText text, char result[WT_MAX_CLEAN_TEXT_BYTES + 1]);

/* The same for a copy of another process's text, which may have been cut.  This may change it. */
extern int wt_clean_reported_text(char *reported, int encoding, bool is_cut,
								  char result[WT_MAX_CLEAN_TEXT_BYTES + 1]);

#endif /* WT_BASE_CLEAN_TEXT_H */
