/*
 * detail_columns.c
 *	  The columns of a trace that come from a record's extras.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/relpath.h"
#include "mb/pg_wchar.h"
#include "storage/lock.h"
#include "utils/array.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"
#include "utils/numeric.h"

#include "sql/trace_describe.h"
#include "sql/trace_records.h"

#define MAX_FIELDS 12

/* As a numeric, a block's number has from none to three digits of base 10,000. */
#define BLOCK_NUMBER_SIZES 4

/* A JSON object while it is built.  pushJsonbValue() would take several times as long. */
typedef struct Object
{
	int count;
	JsonbPair fields[MAX_FIELDS]; /* in jsonb's order: by length, then by bytes */
} Object;

/* What the functions below are reading, and for whom. */
typedef struct Reading
{
	WtOutput *output;
	WtTraceStream *stream;
	const WtTraceRecord *record;
} Reading;

/* The detail of some of a relation's blocks, and what went into it besides the first's number. */
typedef struct BlocksDetail
{
	uint64 bytes;
	uint64 blocks;
	Jsonb *detail; /* or NULL */
	Numeric block; /* within the detail */
} BlocksDetail;

/* What pg_locks calls the fields of a lock's tag; NULL if one is unused. */
typedef struct LockFields
{
	const char *locktype;
	const char *names[4];
} LockFields;

static const LockFields lock_fields[] = {
	{"relation", {"database", "relation"}},
	{"extend", {"database", "relation"}},
	{"frozenid", {"database"}},
	{"page", {"database", "relation", "page"}},
	{"tuple", {"database", "relation", "page", "tuple"}},
	{"transactionid", {"transactionid"}},
	{"virtualxid", {"virtualxid"}},
	{"spectoken", {"transactionid", "objid"}},
	{"object", {"database", "classid", "objid", "objsubid"}},
	{"userlock", {"database", "classid", "objid", "objsubid"}},
	{"advisory", {"database", "classid", "objid", "objsubid"}},
	{"applytransaction", {"database", "objid", "transactionid", "objsubid"}},
};

static inline JsonbValue
string_value(const char *string, size_t length)
{
	return (JsonbValue){.type = jbvString, .val.string = {(int) length, (char *) string}};
}

static inline JsonbValue
object_value(Object *object)
{
	return (JsonbValue){.type = jbvObject, .val.object = {object->count, object->fields}};
}

static inline int
compare_keys(const JsonbValue *a, const JsonbValue *b)
{
	if (a->val.string.len != b->val.string.len)
		return a->val.string.len - b->val.string.len;
	return memcmp(a->val.string.val, b->val.string.val, a->val.string.len);
}

/* Only a malformed file can repeat a name, or have too many. */
static void
add_field(Object *object, const char *name, JsonbValue value)
{
	JsonbValue key = string_value(name, strlen(name));
	JsonbPair *end = object->fields + object->count;
	JsonbPair *place = end;

	while (place > object->fields && compare_keys(&place[-1].key, &key) >= 0)
		place--;
	if (object->count == MAX_FIELDS || (place < end && compare_keys(&place->key, &key) == 0))
		return;
	if (place < end)
		memmove(place + 1, place, (end - place) * sizeof(JsonbPair));
	*place = (JsonbPair){.key = key, .value = value};
	object->count++;
}

static void
add_number(Object *object, const char *name, Numeric number)
{
	add_field(object, name, (JsonbValue){.type = jbvNumeric, .val.numeric = number});
}

static void
add_count(Object *object, const char *name, uint64 count)
{
	add_number(object, name, int64_to_numeric((int64) count));
}

/* In a file these are one more than their value, and zero if they are not known. */
static void
add_count_if_known(Object *object, const char *name, uint64 successor)
{
	if (successor != 0)
		add_count(object, name, successor - 1);
}

static void
add_flag(Object *object, const char *name)
{
	add_field(object, name, (JsonbValue){.type = jbvBool, .val.boolean = true});
}

static void
add_string(Object *object, const char *name, const char *string)
{
	if (string != NULL)
		add_field(object, name, string_value(string, strlen(string)));
}

static void
add_text(Object *object, const char *name, const text *value)
{
	add_field(object, name, string_value(VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)));
}

static void
add_relation(Object *object, const Reading *reading, const WtTracedRelation *relation)
{
	add_string(object, "fork", forkNames[relation->fork.fork]);
	add_count(object, "database", relation->fork.database);
	add_string(object, "relation", wt_relation_name_by_file(reading->output, relation));
	add_count(object, "relfilenode", relation->fork.relfilenode);
	if (relation->fork.temporary)
		add_flag(object, "temporary");
}

static Jsonb *
to_jsonb(Object *object)
{
	JsonbValue whole = object_value(object);

	return JsonbValueToJsonb(&whole);
}

/* The numbers are those of the extra: relation, bytes, block and blocks. */
static Jsonb *
build_blocks_detail(const Reading *reading, const uint64 *numbers)
{
	WtTracedRelation relation;
	Object object;

	if (!wt_read_relation(reading->stream, numbers[0], &relation))
		return NULL;
	object.count = 0;
	add_count_if_known(&object, "block", numbers[2]);
	add_count_if_known(&object, "bytes", numbers[1]);
	if (numbers[2] != 0 && (numbers[1] != 0 || numbers[3] != 0))
		add_count(&object, "blocks", numbers[3]);
	add_relation(&object, reading, &relation);
	return to_jsonb(&object);
}

static void
keep_blocks_detail(BlocksDetail *kept, MemoryContext context, const Jsonb *detail)
{
	JsonbValue block;

	if (kept->detail != NULL)
		pfree(kept->detail);
	kept->detail = memcpy(MemoryContextAlloc(context, VARSIZE(detail)), detail, VARSIZE(detail));
	kept->block =
		getKeyJsonValueFromContainer(&kept->detail->root, "block", strlen("block"), &block)
			->val.numeric;
}

/*
 * Building a jsonb takes longer than all the rest of a row, and the reads of one relation
 * mostly differ only in their block.  So an earlier one is reused if it can be.  The
 * result lasts until the next call.
 */
static Jsonb *
describe_blocks(const Reading *reading, WtBytes value)
{
	MemoryContext context = wt_stream_block_context(reading->stream);
	WtTraceString *relation;
	BlocksDetail *kept;
	uint64 numbers[4];
	Numeric block;
	Jsonb *detail;

	if (!wt_extra_get_numbers(value, numbers, lengthof(numbers)) ||
		(relation = wt_stream_string(reading->stream, numbers[0])) == NULL)
		return NULL;
	if (numbers[2] == 0)
		return build_blocks_detail(reading, numbers);

	if (relation->details == NULL)
		relation->details = MemoryContextAllocZero(context, BLOCK_NUMBER_SIZES * sizeof(*kept));
	block = int64_to_numeric((int64) (numbers[2] - 1));
	kept = (BlocksDetail *) relation->details + VARSIZE(block) / sizeof(int16) % BLOCK_NUMBER_SIZES;
	if (kept->detail != NULL && VARSIZE(kept->block) == VARSIZE(block) &&
		kept->bytes == numbers[1] && kept->blocks == numbers[3])
	{
		memcpy(kept->block, block, VARSIZE(block));
		return kept->detail;
	}

	detail = build_blocks_detail(reading, numbers);
	if (detail != NULL)
	{
		kept->bytes = numbers[1];
		kept->blocks = numbers[3];
		keep_blocks_detail(kept, context, detail);
	}
	return detail;
}

static void
add_file(Object *object, const Reading *reading, WtBytes value)
{
	WtTraceString *name;
	uint64 numbers[3];

	if (!wt_extra_get_numbers(value, numbers, lengthof(numbers)))
		return;
	if ((name = wt_stream_string(reading->stream, numbers[0])) != NULL)
		add_text(object, "file", wt_stream_text(reading->stream, name, PG_SQL_ASCII));
	add_count_if_known(object, "bytes", numbers[1]);
	add_count_if_known(object, "offset", numbers[2]);
}

static void
add_lock_field(Object *object, const Reading *reading, const char *name, uint64 cluster,
			   const uint64 *fields, int field)
{
	if (strcmp(name, "virtualxid") == 0)
		add_string(object, name, psprintf("%d/%u", (int) fields[0], (uint32) fields[1]));
	else if (strcmp(name, "relation") == 0)
	{
		const char *relation =
			wt_relation_name_by_oid(reading->output, cluster, fields[0], fields[field]);

		/* As with regclass, the number stands in for a name that cannot be had. */
		if (relation != NULL)
			add_string(object, name, relation);
		else
			add_count(object, name, fields[field]);
		add_count(object, "relid", fields[field]);
	}
	else
		add_count(object, name, fields[field]);
}

/* The wait's event is named after the type of the tag. */
static void
add_lock(Object *object, const Reading *reading, WtBytes value)
{
	const WtTraceEvent *event = reading->record->event;
	const WtTraceString *string;
	uint64 numbers[6];
	uint64 cluster;

	if (event == NULL || !wt_extra_get_numbers(value, numbers, lengthof(numbers)) ||
		(string = wt_stream_string(reading->stream, numbers[0])) == NULL ||
		!wt_extra_get_numbers(string->bytes, &cluster, 1))
		return;

	if (numbers[1] >= AccessShareLock && numbers[1] <= MaxLockMode)
		add_string(object, "mode", GetLockmodeName(DEFAULT_LOCKMETHOD, (LOCKMODE) numbers[1]));
	add_text(object, "locktype", wt_stream_text(reading->stream, event->name, PG_SQL_ASCII));

	for (const LockFields *type = lock_fields; type < lock_fields + lengthof(lock_fields); type++)
	{
		if (strlen(type->locktype) != event->name->bytes.length ||
			memcmp(type->locktype, event->name->bytes.data, event->name->bytes.length) != 0)
			continue;
		for (size_t i = 0; i < lengthof(type->names) && type->names[i] != NULL; i++)
			add_lock_field(object, reading, type->names[i], cluster, numbers + 2, (int) i);
	}
}

static void
add_lwlock(Object *object, const Reading *reading, const WtTracedLWLock *lock)
{
	add_string(object, "mode", lock->mode);
	if (lock->place == WT_PLACE_INDEX)
		add_count(object, "lock_index", lock->number);
	else if (lock->place == WT_PLACE_PAGE)
	{
		add_count(object, "block", lock->number);
		add_relation(object, reading, &lock->relation);
	}
}

static void
add_lwlocks(Object *object, const Reading *reading, WtBytes value)
{
	WtTracedLWLock lock;
	JsonbValue *held;
	uint64 total;
	int count = 0;

	if (!wt_varint_get(&value, &total) || !wt_read_lwlock(reading->stream, &value, &lock))
		return;
	add_lwlock(object, reading, &lock);
	if (total == 0)
	{
		if (wt_held_locks_are_unknown(value))
			add_field(object, "held_unknown", (JsonbValue){.type = jbvBool, .val.boolean = true});
		return;
	}

	held = palloc(Min(total, WT_MAX_HELD_LWLOCKS) * sizeof(JsonbValue));
	while ((uint64) count < Min(total, WT_MAX_HELD_LWLOCKS) &&
		   wt_read_lwlock(reading->stream, &value, &lock))
	{
		Object *element = palloc(sizeof(Object));

		element->count = 0;
		add_text(element, "lock", lock.name);
		add_lwlock(element, reading, &lock);
		held[count++] = object_value(element);
	}
	add_field(object, "held", (JsonbValue){.type = jbvArray, .val.array = {count, held}});
	if (total > (uint64) count)
		add_count(object, "held_omitted", total - count);
}

static void
add_extra(Object *object, const Reading *reading, uint64 tag, WtBytes value)
{
	uint64 numbers[2];

	if (tag == WT_EXTRA_FILE)
		add_file(object, reading, value);
	else if (tag == WT_EXTRA_LOCK)
		add_lock(object, reading, value);
	else if (tag == WT_EXTRA_LWLOCK)
		add_lwlocks(object, reading, value);
	else if (tag == WT_EXTRA_LOST && wt_extra_get_numbers(value, numbers, 2))
	{
		add_count(object, "records", numbers[0]);
		add_count(object, "waits", numbers[1]);
	}
	else if (tag == WT_EXTRA_OMITTED && wt_extra_get_numbers(value, numbers, 2))
	{
		add_count(object, "omitted_calls", numbers[0]);
		add_number(object, "omitted_ms", int64_div_fast_to_numeric((int64) numbers[1], 6));
	}
	else if (tag == WT_EXTRA_PARTIAL)
		add_flag(object, "partial");
	else if (tag == WT_EXTRA_UNTRACED)
		add_flag(object, "untraced");
	else if (tag == WT_EXTRA_PREPARED)
		add_flag(object, "prepared");
	else if (tag == WT_EXTRA_IDLE && wt_extra_get_numbers(value, numbers, 1))
		add_number(object, "idle_ms", int64_div_fast_to_numeric((int64) numbers[0], 6));
}

static void
put_waker(WtOutput *output, WtTraceStream *stream, WtBytes value)
{
	const WtTraceString *string;
	uint64 numbers[3];
	int64 queryid = 0;

	if (!wt_extra_get_numbers(value, numbers, lengthof(numbers)))
	{
		wt_put_nulls(output, 3);
		return;
	}
	string = wt_stream_string(stream, numbers[1]);
	if (string != NULL && string->bytes.length == sizeof(queryid))
		memcpy(&queryid, string->bytes.data, sizeof(queryid));
	wt_put_pid(output, (int) numbers[0]);
	wt_put_queryid(output, queryid);
	wt_put_ms(output, (double) numbers[2]);
}

static void
put_stack(WtOutput *output, WtTraceStream *stream, WtBytes value)
{
	const text *frames[WT_MAX_FRAMES];
	Datum elements[WT_MAX_FRAMES];
	int count = wt_read_stack(stream, value, frames);

	for (int i = 0; i < count; i++)
		elements[i] = PointerGetDatum(frames[i]);
	if (count > 0)
		wt_put(output,
			   PointerGetDatum(construct_array(elements, count, TEXTOID, -1, false, TYPALIGN_INT)));
	else
		wt_put_nulls(output, 1);
}

void
wt_put_trace_detail(WtOutput *output, WtTraceStream *stream, const WtTraceRecord *record)
{
	Reading reading = {output, stream, record};
	WtBytes extras = record->extras;
	WtBytes waker = {0};
	WtBytes stack = {0};
	WtBytes value;
	Object detail;
	Jsonb *made = NULL;
	uint64 tag;

	detail.count = 0;
	while (wt_extras_next(&extras, &tag, &value))
	{
		if (tag == WT_EXTRA_WAKER)
			waker = value;
		else if (tag == WT_EXTRA_STACK)
			stack = value;
		else if (tag == WT_EXTRA_BLOCKS)
			made = describe_blocks(&reading, value);
		else
			add_extra(&detail, &reading, tag, value);
	}

	if (made == NULL && detail.count > 0)
		made = to_jsonb(&detail);
	wt_put_if(output, made != NULL, PointerGetDatum(made));
	put_waker(output, stream, waker);
	put_stack(output, stream, stack);
}
