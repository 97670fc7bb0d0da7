/*
 * trace_detail.c
 *	  The columns of a trace that come from a record's extras.
 */
#include "postgres.h"

#include "utils/jsonb.h"
#include "utils/numeric.h"

#include "trace_api.h"
#include "trace_extra.h"

/* The detail column while it is built; NULL until it has a field. */
typedef struct Detail
{
	JsonbParseState *object;
} Detail;

static void
add_field(Detail *detail, const char *name, JsonbValue value)
{
	JsonbValue key = {.type = jbvString, .val.string = {(int) strlen(name), (char *) name}};

	if (detail->object == NULL)
		pushJsonbValue(&detail->object, WJB_BEGIN_OBJECT, NULL);
	pushJsonbValue(&detail->object, WJB_KEY, &key);
	pushJsonbValue(&detail->object, WJB_VALUE, &value);
}

static void
add_number(Detail *detail, const char *name, Numeric number)
{
	add_field(detail, name, (JsonbValue){.type = jbvNumeric, .val.numeric = number});
}

static void
add_count(Detail *detail, const char *name, uint64 count)
{
	add_number(detail, name, int64_to_numeric((int64) count));
}

static void
add_extra(Detail *detail, uint64 tag, WtBytes value)
{
	uint64 numbers[2];

	if (tag == WT_EXTRA_LOST && wt_extra_get_numbers(value, numbers, 2))
	{
		add_count(detail, "records", numbers[0]);
		add_count(detail, "waits", numbers[1]);
	}
	else if (tag == WT_EXTRA_OMITTED && wt_extra_get_numbers(value, numbers, 2))
	{
		add_count(detail, "omitted_calls", numbers[0]);
		add_number(detail, "omitted_ms", int64_div_fast_to_numeric((int64) numbers[1], 6));
	}
	else if (tag == WT_EXTRA_PARTIAL)
		add_field(detail, "partial", (JsonbValue){.type = jbvBool, .val.boolean = true});
}

void
wt_put_trace_detail(WtOutput *output, WtTraceStream *stream, const WtTraceRecord *record)
{
	Detail detail = {0};
	WtBytes extras = record->extras;
	WtBytes value;
	uint64 tag;

	while (wt_extras_next(&extras, &tag, &value))
		add_extra(&detail, tag, value);

	if (detail.object != NULL)
		wt_put(output, JsonbPGetDatum(
						   JsonbValueToJsonb(pushJsonbValue(&detail.object, WJB_END_OBJECT, NULL))));
	else
		wt_put_nulls(output, 1);
	wt_put_nulls(output, 4);
}
