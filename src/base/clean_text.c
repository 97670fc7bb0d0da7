/*
 * clean_text.c
 *	  A statement's text without its constants and comments.  Safe in the timed path.
 *
 * Tokens are copied to the result in one pass.  When an item of a list ends and turns out
 * to be one value too many, it is taken out again.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "base/clean_text.h"
#include "base/lexer.h"

#define PLACEHOLDER '?'
#define ELLIPSIS "..."

/* How many values in a row a list keeps. */
#define KEPT_VALUES 5

/* Lists inside more brackets than this are left whole. */
#define MAX_LIST_DEPTH 16

typedef struct Output
{
	char *bytes;
	int length;
	bool is_cut;
} Output;

/* Items with commas between them, in brackets or outside all.  Offsets are into the result. */
typedef struct ItemList
{
	int item_start;		/* at the comma before the current item, if it has one */
	int previous_start; /* of the last item that was kept */
	int previous_length;
	int values_in_a_row;
	bool item_has_names; /* anything that a value is not made of */
	bool has_names;		 /* the same, of any item so far */
} ItemList;

/* What the first words of a statement have shown it to be. */
typedef enum Command
{
	COMMAND_NOT_BEGUN,
	COMMAND_CREATE_OR_ALTER,
	COMMAND_ROUTINE,
	COMMAND_ROLE,
	COMMAND_OTHER
} Command;

typedef struct Cleaner
{
	Output output;
	WtToken previous;
	Command command;
	int open_bodies; /* of BEGIN ATOMIC */
	int depth;		 /* of brackets */
	ItemList lists[MAX_LIST_DEPTH];
} Cleaner;

static void
append(Output *output, const char *bytes, int length)
{
	int room = WT_MAX_CLEAN_TEXT_BYTES - output->length;

	output->is_cut |= length > room;
	memcpy(output->bytes + output->length, bytes, Min(length, room));
	output->length += Min(length, room);
}

/*
 * To PostgreSQL, "a + -1" and "a + 1" are one statement, so they should have one text.  A
 * minus that follows a bracket, a comma or an operator can only be a sign.
 */
static void
drop_sign(Output *output)
{
	int before = output->length - 2;

	if (before > 0 && output->bytes[before] == ' ')
		before--;
	if (before >= 0 && output->bytes[output->length - 1] == '-' &&
		strchr("([,=<>+*/", output->bytes[before]) != NULL)
		output->length--;
}

static void
append_token(Output *output, const WtToken *token)
{
	static const char placeholder = PLACEHOLDER;
	bool is_constant = token->kind == WT_TOKEN_CONSTANT || token->kind == WT_TOKEN_UNCLEAR_CONSTANT;
	const char *bytes = is_constant ? &placeholder : token->start;

	if (is_constant && !token->follows_space)
		drop_sign(output);

	/* "?" is an operator too, and doc?'key' reads better as "doc? ?" than as "doc??". */
	if (output->length > 0 &&
		(token->follows_space ||
		 (*bytes == PLACEHOLDER && output->bytes[output->length - 1] == PLACEHOLDER)))
		append(output, " ", 1);
	append(output, bytes, is_constant ? 1 : token->length);
}

static int
finish_output(Output *output, int encoding)
{
	if (output->is_cut)
	{
		int room = Min(output->length, WT_MAX_CLEAN_TEXT_BYTES - (int) strlen(ELLIPSIS));

		output->length = pg_encoding_mbcliplen(encoding, output->bytes, output->length, room);
		append(output, ELLIPSIS, strlen(ELLIPSIS));
	}
	output->bytes[output->length] = '\0';
	return output->length;
}

/* Zero for a token of another kind. */
static char
symbol_of(const WtToken *token)
{
	return token->kind == WT_TOKEN_SYMBOL ? *token->start : '\0';
}

/* Values are such as 1, -1, $1, NULL and 'a'::text, and rows and arrays of them. */
static bool
can_be_in_value(const WtToken *token, const WtToken *previous)
{
	switch (token->kind)
	{
		case WT_TOKEN_SYMBOL:
			return *token->start == '-' || *token->start == '+' || *token->start == ':';
		case WT_TOKEN_WORD:
		case WT_TOKEN_QUOTED_NAME:
			return symbol_of(previous) == ':' || wt_token_is_keyword(token, "null") ||
				   wt_token_is_keyword(token, "true") || wt_token_is_keyword(token, "false") ||
				   wt_token_is_keyword(token, "default");
		default:
			return true;
	}
}

/*
 * An item also counts as a value if it differs from the one before only in its constants,
 * as DATE '2001-02-03' or (1, now()) may.
 */
static void
end_item(ItemList *list, Output *output)
{
	int start = list->item_start;
	int length;
	bool is_value;

	while (start < output->length && (output->bytes[start] == ',' || output->bytes[start] == ' '))
		start++;
	length = output->length - start;
	is_value = !list->item_has_names ||
			   (length == list->previous_length &&
				memcmp(output->bytes + start, output->bytes + list->previous_start, length) == 0 &&
				memchr(output->bytes + start, PLACEHOLDER, length) != NULL);

	/* The first of several that are alike is known for a value only once the second is seen. */
	if (is_value && list->item_has_names)
		list->values_in_a_row = Max(list->values_in_a_row, 1);
	list->values_in_a_row = is_value ? list->values_in_a_row + 1 : 0;

	if (list->values_in_a_row <= KEPT_VALUES)
	{
		list->previous_start = start;
		list->previous_length = length;
	}
	else
		output->length = list->item_start;
	if (list->values_in_a_row == KEPT_VALUES + 1)
		append(output, ", " ELLIPSIS, strlen(", " ELLIPSIS));

	list->has_names |= list->item_has_names;
	list->item_has_names = false;
	list->item_start = output->length;
}

static ItemList *
current_list(Cleaner *cleaner)
{
	return &cleaner->lists[Min(cleaner->depth, MAX_LIST_DEPTH - 1)];
}

static void
copy_token(Cleaner *cleaner, const WtToken *token)
{
	char symbol = symbol_of(token);
	ItemList *list = current_list(cleaner);
	bool opens = symbol == '(' || symbol == '[';
	bool closes = (symbol == ')' || symbol == ']') && cleaner->depth > 0;

	if ((symbol == ',' || closes) && cleaner->depth < MAX_LIST_DEPTH)
		end_item(list, &cleaner->output);
	append_token(&cleaner->output, token);

	if (opens)
	{
		if (++cleaner->depth < MAX_LIST_DEPTH)
			*current_list(cleaner) = (ItemList){.item_start = cleaner->output.length};
		else
			list->item_has_names = true;
	}
	else if (closes)
	{
		cleaner->depth--;
		current_list(cleaner)->item_has_names |= list->has_names;
	}
	else if (symbol != ',' && !list->item_has_names)
		list->item_has_names = !can_be_in_value(token, &cleaner->previous);
}

static Command
command_after_create(const WtToken *token)
{
	if (wt_token_is_keyword(token, "or") || wt_token_is_keyword(token, "replace"))
		return COMMAND_CREATE_OR_ALTER;
	if (wt_token_is_keyword(token, "function") || wt_token_is_keyword(token, "procedure"))
		return COMMAND_ROUTINE;
	if (wt_token_is_keyword(token, "role") || wt_token_is_keyword(token, "user") ||
		wt_token_is_keyword(token, "group"))
		return COMMAND_ROLE;
	return COMMAND_OTHER;
}

/*
 * Returns false at the semicolon that ends the statement.  A statement has others of its own
 * in two places: in the parentheses of CREATE RULE, and in a routine's BEGIN ATOMIC ... END.
 * That END comes where a statement of the body would begin, which tells it from the END of
 * a CASE.
 */
static bool
follow_statement(Cleaner *cleaner, const WtToken *token)
{
	if (cleaner->depth > 0)
		return true;
	if (symbol_of(token) == ';')
	{
		cleaner->command = COMMAND_NOT_BEGUN;
		return cleaner->open_bodies > 0;
	}

	if (cleaner->command == COMMAND_NOT_BEGUN)
	{
		if (cleaner->open_bodies > 0 && wt_token_is_keyword(token, "end"))
			cleaner->open_bodies--;
		if (wt_token_is_keyword(token, "create") || wt_token_is_keyword(token, "alter"))
			cleaner->command = COMMAND_CREATE_OR_ALTER;
		else
			cleaner->command = COMMAND_OTHER;
	}
	else if (cleaner->command == COMMAND_CREATE_OR_ALTER)
		cleaner->command = command_after_create(token);
	else if (cleaner->command == COMMAND_ROUTINE && wt_token_is_keyword(token, "atomic") &&
			 wt_token_is_keyword(&cleaner->previous, "begin"))
	{
		cleaner->open_bodies++;
		cleaner->command = COMMAND_NOT_BEGUN;
	}
	return true;
}

/* PASSWORD secret and PASSWORD "secret" are syntax errors, but the password is a real one. */
static bool
is_misquoted_password(const Cleaner *cleaner, const WtToken *token)
{
	return cleaner->command == COMMAND_ROLE && token->kind != WT_TOKEN_CONSTANT &&
		   wt_token_is_keyword(&cleaner->previous, "password") &&
		   !wt_token_is_keyword(token, "null") && symbol_of(token) != ')' &&
		   symbol_of(token) != ',';
}

/* Returns whether the lexer came to the statement before it had read too much. */
static bool
find_statement(WtStatementText text, WtLexer *lexer)
{
	int length = text.location >= 0 && text.length > 0 ? text.length : PG_INT32_MAX;

	lexer->string = text.string != NULL ? text.string + Max(text.location, 0) : "";
	lexer->position = 0;
	lexer->limit = Min(length, WT_MAX_CLEANED_INPUT_BYTES);
	for (;; lexer->position++)
	{
		wt_lexer_skip_space(lexer);
		if (lexer->position == lexer->limit || lexer->string[lexer->position] != ';')
			break;
	}

	/* One byte before the limit, the lexer cannot tell whether a comment starts. */
	if (lexer->position >= WT_MAX_CLEANED_INPUT_BYTES - 1)
		return false;

	/* Count from here, so that what came before makes no difference to the result. */
	lexer->string += lexer->position;
	lexer->limit = Min(length - lexer->position, WT_MAX_CLEANED_INPUT_BYTES);
	lexer->position = 0;
	return true;
}

static int
clean_statement(WtStatementText text, int encoding, bool is_cut, char *result)
{
	Cleaner cleaner = {.output.bytes = result, .previous.kind = WT_TOKEN_END};
	Output *output = &cleaner.output;
	WtLexer lexer;

	output->is_cut = !find_statement(text, &lexer);
	while (!output->is_cut)
	{
		WtToken token = wt_lexer_next(&lexer, &cleaner.previous);

		/* A token that reaches the limit may be only the start of something else. */
		if (lexer.position == WT_MAX_CLEANED_INPUT_BYTES && symbol_of(&token) != ';')
			output->is_cut = true;
		else if (token.kind == WT_TOKEN_END || !follow_statement(&cleaner, &token))
		{
			end_item(current_list(&cleaner), output);
			output->is_cut |= is_cut && token.kind == WT_TOKEN_END && output->length > 0;
			break;
		}
		else
		{
			if (is_misquoted_password(&cleaner, &token))
				token.kind = WT_TOKEN_UNCLEAR_CONSTANT;
			copy_token(&cleaner, &token);
			output->is_cut |= token.kind == WT_TOKEN_UNCLEAR_CONSTANT;
			cleaner.previous = token;
		}
	}
	return finish_output(output, encoding);
}

int
wt_clean_text(WtStatementText text, char result[WT_MAX_CLEAN_TEXT_BYTES + 1])
{
	return clean_statement(text, GetDatabaseEncoding(), false, result);
}

/* What follows \' depends on that process's standard_conforming_strings, even after ESCAPE. */
int
wt_clean_reported_text(char *reported, int encoding, bool is_cut,
					   char result[WT_MAX_CLEAN_TEXT_BYTES + 1])
{
	char *unclear = strstr(reported, "\\'");

	if (unclear != NULL)
		*unclear = '\0';
	return clean_statement((WtStatementText){reported}, encoding, is_cut || unclear != NULL,
						   result);
}
