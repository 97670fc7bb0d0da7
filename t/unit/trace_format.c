/*
 * trace_format.c
 *	  Seeded tests of the trace format: what is encoded decodes the same, and
 *	  nothing makes the decoder stray outside its input.
 */
#include "postgres.h"

#include "unit_test.h"

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "../../src/format/trace_decoder.c"
#include "../../src/format/trace_encoder.c"
#include "../../src/format/trace_format.c"
/* NOLINTEND(bugprone-suspicious-include) */

#define MAX_RECORDS 20000
#define EVENTS 100

/* A record as it went in. */
typedef struct Sample
{
	uint64 seq;
	int64 start_ns;
	int64 duration_ns;
	int pid;
	int event;
	WtTraceStatement statement;
	WtRecordKind kind;
	uint32 tag; /* of its extra, or 0 */
	uint64 extra;
} Sample;

static WtEncoder encoder;
static WtDecoder decoder;
static Sample samples[MAX_RECORDS];

static WtTraceString backend_type = {.bytes = {"client backend", 14}};
static WtTraceString query = {.bytes = {"SELECT '\0\xFF'", 11}};

/* Of any magnitude up to so many bits. */
static uint64
any_size(int bits)
{
	return pg_prng_uint64(&generator) >> (63 - below(bits));
}

static bool
equals(WtBytes bytes, const char *text)
{
	return bytes.length == strlen(text) && memcmp(bytes.data, text, bytes.length) == 0;
}

static const char *
event_name(int event)
{
	static char name[16];

	snprintf(name, sizeof(name), "Event%d", event);
	return name;
}

/* Sometimes go on to another process or statement. */
static void
vary_context(Sample *sample)
{
	if (sample->pid == 0 || below(50) == 0)
	{
		WtTraceProcess process = {(int) any_size(30) + 1, 7, 1234, &backend_type};

		*sample = (Sample){.pid = process.pid, .seq = any_size(60)};
		wt_encoder_process(&encoder, &process, sample->seq);
	}
	if (below(5) == 0)
	{
		sample->statement = (WtTraceStatement){
			.number = below(2) ? sample->statement.number + 1 : any_size(64),
			.queryid = below(4) ? (int64) any_size(64) : 0,
		};
		if (below(4) == 0)
			sample->statement = (WtTraceStatement){sample->statement.number, -1, &query, 6};
		wt_encoder_statement(&encoder, &sample->statement);
	}
}

/* Fill a block with up to so many records, and return how many. */
static int
encode_samples(int limit)
{
	Sample sample = {0};
	int count = 0;

	wt_encoder_reset(&encoder);
	for (int i = 0; i < EVENTS; i++)
		wt_encoder_event(&encoder, (WtEventName){"IO", event_name(i)}, (WtState) (i % WT_STATES));

	for (; count < limit && !wt_encoder_is_full(&encoder); sample.seq++)
	{
		vary_context(&sample);
		sample.kind = below(2) ? WT_RECORD_WAIT : WT_RECORD_STATEMENT_START + below(7);
		sample.event = (int) below(EVENTS);
		sample.start_ns = (int64) any_size(62);
		sample.duration_ns = wt_record_is_start(sample.kind) ? 0 : (int64) any_size(62);
		sample.tag = below(4) ? 0 : (uint32) any_size(32);
		sample.extra = any_size(64);
		if (sample.tag != 0)
			wt_encoder_extra(&encoder, sample.tag, &sample.extra, sizeof(sample.extra));
		if (sample.kind == WT_RECORD_WAIT)
			wt_encoder_wait(&encoder, sample.event, sample.start_ns, sample.duration_ns);
		else
			wt_encoder_marker(&encoder, sample.kind, sample.start_ns, sample.duration_ns);
		samples[count++] = sample;
	}
	return count;
}

static bool
has_statement(const WtTraceRecord *record, const Sample *sample)
{
	const WtTraceStatement *got = record->statement;
	bool inside = sample->kind <= WT_RECORD_EXECUTOR_END ||
				  (sample->kind == WT_RECORD_WAIT && sample->event % WT_STATES == WT_STATE_ACTIVE);
	WtTraceStatement wanted = inside ? sample->statement : (WtTraceStatement){0};

	if (got->number != wanted.number || got->queryid != wanted.queryid)
		return false;
	if (got->text == NULL || wanted.text == NULL)
		return got->text == wanted.text;
	return got->encoding == wanted.encoding && got->text->bytes.length == query.bytes.length &&
		   memcmp(got->text->bytes.data, query.bytes.data, query.bytes.length) == 0;
}

static bool
matches(const WtTraceRecord *record, const Sample *sample)
{
	WtBytes extras = record->extras;
	WtBytes value;
	uint64 tag;

	if (sample->tag != 0 &&
		!(wt_extras_next(&extras, &tag, &value) && tag == sample->tag &&
		  value.length == sizeof(uint64) && memcmp(value.data, &sample->extra, value.length) == 0))
		return false;
	if (record->kind == WT_RECORD_WAIT &&
		!(equals(record->event->name->bytes, event_name(sample->event)) &&
		  (int) record->event->state == sample->event % WT_STATES))
		return false;
	return extras.length == 0 && record->kind == sample->kind && record->seq == sample->seq &&
		   record->start_ns == sample->start_ns && record->duration_ns == sample->duration_ns &&
		   record->process->pid == sample->pid && record->process->leader_pid == 7 &&
		   equals(record->process->backend_type->bytes, "client backend") &&
		   has_statement(record, sample);
}

static WtBytes
finish_payload(void)
{
	WtBytes block = wt_encoder_finish(&encoder);

	return (WtBytes){block.data + WT_BLOCK_HEADER_BYTES, block.length - WT_BLOCK_HEADER_BYTES};
}

static bool
round_trip(void)
{
	int count = encode_samples((int) below(MAX_RECORDS) + 1);
	WtBytes bytes = finish_payload();
	WtBlockHeader header;
	WtTraceRecord record;
	int64 first_ns = PG_INT64_MAX;
	int64 last_ns = 0;

	wt_decoder_begin(&decoder, bytes);
	for (int i = 0; i < count; i++)
	{
		if (!wt_decoder_next(&decoder, &record) || !matches(&record, &samples[i]))
			return false;
		first_ns = Min(first_ns, record.start_ns);
		last_ns = Max(last_ns, record.start_ns + record.duration_ns);
	}
	return !wt_decoder_next(&decoder, &record) && !decoder.malformed &&
		   wt_block_header_read(encoder.block, &header) && (int) header.records == count &&
		   header.first_ns == first_ns && header.last_ns == last_ns &&
		   header.payload_crc == wt_format_crc(bytes.data, header.payload_bytes);
}

static bool
lies_within(WtBytes part, WtBytes whole)
{
	return part.length == 0 ||
		   (part.data >= whole.data && part.data + part.length <= whole.data + whole.length);
}

/* The input ends at a page that cannot be read, so going past it is a crash. */
static bool
survives_damage(char *end, int *refused)
{
	WtBytes good;
	WtBytes input;
	WtTraceRecord record;

	encode_samples(50);
	good = finish_payload();
	input.length = below(4) ? good.length : below(good.length) + 1;
	input.data = memcpy(end - input.length, good.data, input.length);
	for (uint64 i = below(4); i > 0; i--)
		*(end - 1 - below(input.length)) = (char) below(256);

	wt_decoder_begin(&decoder, input);
	while (wt_decoder_next(&decoder, &record))
	{
		const WtTraceString *text = record.statement->text;

		if (record.start_ns < 0 || record.duration_ns < 0 ||
			record.duration_ns > PG_INT64_MAX - record.start_ns ||
			!lies_within(record.extras, input) ||
			!lies_within(record.process->backend_type->bytes, input) ||
			(text != NULL && !lies_within(text->bytes, input)) ||
			(record.kind == WT_RECORD_WAIT &&
			 (record.event->state >= WT_STATES || !lies_within(record.event->type->bytes, input) ||
			  !lies_within(record.event->name->bytes, input))))
			return false;
	}
	*refused += decoder.malformed;
	return true;
}

static void
test_damage(void)
{
	char *fence = make_fence(WT_BLOCK_MAX_PAYLOAD);
	bool passed = true;
	int refused = 0;

	for (int i = 0; passed && i < 20000; i++)
		passed = survives_damage(fence, &refused);
	ok(passed, "damaged payloads give only records that lie within them");
	ok(refused > 5000, "and many are refused");
}

static void
test_headers(void)
{
	char file[WT_FILE_HEADER_BYTES];
	WtBytes whole = {file, sizeof(file)};
	WtBlockHeader header;
	uint32 version;
	bool noticed = true;

	ok(wt_format_crc("123456789", 9) == 0xE3069283, "the checksum is CRC-32C");
	wt_file_header_write(file, 150000, 42);
	ok(wt_file_header_read(whole, &version) == WT_FILE_HEADER_VALID, "a file header reads back");
	ok(wt_file_header_read((WtBytes){file, 20}, &version) == WT_FILE_HEADER_DAMAGED, "a cut one");
	ok(wt_file_header_read((WtBytes){file, 3}, &version) == WT_FILE_HEADER_FOREIGN, "a stub");
	file[20] ^= 1;
	ok(wt_file_header_read(whole, &version) == WT_FILE_HEADER_DAMAGED, "a changed one");
	file[8] = 2;
	ok(wt_file_header_read(whole, &version) == WT_FILE_HEADER_NEWER && version == 2, "a newer one");

	encode_samples(10);
	wt_encoder_finish(&encoder);
	for (int bit = 0; bit < WT_BLOCK_HEADER_BYTES * 8; bit++)
	{
		encoder.block[bit / 8] ^= 1 << bit % 8;
		noticed = noticed && !wt_block_header_read(encoder.block, &header);
		encoder.block[bit / 8] ^= 1 << bit % 8;
	}
	ok(noticed, "every flipped bit of a block header is noticed");
}

/* One record that asks for more strings, of this length, and extras than a block can hold. */
static bool
survives_greed(size_t length)
{
	static char filler[1000];
	WtTraceProcess process = {1, 0, 0, &backend_type};
	WtTraceRecord record;
	WtBytes bytes;
	uint32 event;
	uint32 strings = 0;

	wt_encoder_reset(&encoder);
	wt_encoder_process(&encoder, &process, 1);
	event = wt_encoder_event(&encoder, (WtEventName){"IO", "Read"}, WT_STATE_ACTIVE);
	do
	{
		strings++;
		memcpy(filler, &strings, sizeof(strings));
	} while (wt_encoder_string(&encoder, filler, length) != 0);
	while (wt_encoder_extra(&encoder, 99, filler, length))
		continue;
	wt_encoder_wait(&encoder, event, 1, 1);

	bytes = finish_payload();
	wt_decoder_begin(&decoder, bytes);
	return wt_encoder_is_full(&encoder) && bytes.length <= WT_BLOCK_MAX_PAYLOAD &&
		   wt_encoder_string(&encoder, "IO", 2) == 2 && wt_decoder_next(&decoder, &record) &&
		   record.extras.length > 0;
}

int
main(void)
{
	bool passed = true;

	pg_prng_seed(&generator, 5);
	for (int i = 0; passed && i < 200; i++)
		passed = round_trip();
	ok(passed, "random blocks decode to what was encoded");
	test_damage();
	test_headers();
	ok(survives_greed(4), "a block refuses more strings than it may have");
	ok(survives_greed(1000), "and more bytes");
	return done_testing();
}
