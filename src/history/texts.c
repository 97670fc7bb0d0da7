/*
 * texts.c
 *	  Statements' texts, from the processes that run them to the worker.
 *
 * Only the worker keeps texts.  Shared memory has a fingerprint of each, so that a
 * process which meets a statement for the first time can tell whether to send it.
 * The fingerprints are hints: a lost one makes a text come twice, and a worker that
 * lacks a text asks for it again.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "lib/ilist.h"
#include "mb/pg_wchar.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/clean_text.h"
#include "base/compat.h"
#include "base/shared.h"
#include "history/internal.h"

/* The worker forgets the statements that have not run for longest. */
#define MAX_TEXTS 20000
#define MAX_TEXT_BYTES ((size_t) 8 * 1024 * 1024)

#define FINGERPRINT_SETS 8192
#define FINGERPRINTS_PER_SET 8

#define CLEANED_TEXTS 256

#define ASK_AGAIN_NS (10 * WT_NS_PER_SECOND)

typedef struct TextKey
{
	uint64 dbid; /* widened, so that there is no padding to hash */
	int64 queryid;
	uint64 text_hash;
} TextKey;

typedef struct TextParcel
{
	TextKey key;
	int encoding;
	char text[WT_MAX_CLEAN_TEXT_BYTES + 1]; /* only as much is sent as is used */
} TextParcel;

/* A text that this process has published, and whose fingerprint it has seen. */
typedef struct CleanedText
{
	uint64 shape;
	uint64 hash;
	const volatile uint32 *place; /* NULL if the entry is free */
	uint32 fingerprint;
} CleanedText;

typedef struct KeptText
{
	TextKey key;
	dlist_node by_recency;
	char *text; /* NULL if it is missing */
	int encoding;
	uint64 ask_at_ns; /* if it is still missing then */
} KeptText;

/* Anyone writes any of this, without a lock. */
typedef struct WtSharedTexts
{
	volatile uint32 fingerprints[FINGERPRINT_SETS][FINGERPRINTS_PER_SET];
} WtSharedTexts;

static WtSharedTexts *shared;

/* The worker's. */
static MemoryContext context;
static HTAB *kept;
static dlist_head by_recency = DLIST_STATIC_INIT(by_recency);
static size_t kept_bytes;

/* Returns whether the fingerprint is at *place.  If it is not, that is where to put it. */
static bool
find_fingerprint(TextKey key, uint32 *fingerprint, volatile uint32 **place)
{
	uint64 hash = hash_combine64(key.queryid ^ key.text_hash, key.dbid);
	volatile uint32 *set = shared->fingerprints[hash % FINGERPRINT_SETS];

	*fingerprint = (uint32) (hash >> 32) | 1;
	*place = &set[hash / FINGERPRINT_SETS % FINGERPRINTS_PER_SET];
	for (int i = 0; i < FINGERPRINTS_PER_SET; i++)
	{
		uint32 found = set[i];

		if (found == *fingerprint || (found == 0 && **place != 0))
			*place = &set[i];
		if (found == *fingerprint)
			return true;
	}
	return false;
}

static bool
is_known(TextKey key)
{
	volatile uint32 *place;
	uint32 fingerprint;

	return find_fingerprint(key, &fingerprint, &place);
}

static void
set_known(TextKey key, bool known)
{
	volatile uint32 *place;
	uint32 fingerprint;

	if (find_fingerprint(key, &fingerprint, &place) != known)
		*place = known ? fingerprint : 0;
}

/* Any process */

static void
send_text(TextParcel *parcel, int length)
{
	WtParcelPart part = {parcel, offsetof(TextParcel, text) + length + 1};

	parcel->encoding = GetDatabaseEncoding();
	if (length > 0 && wt_parcel_send(WT_PARCEL_TEXT, &part, 1))
		set_known(parcel->key, true);
}

void
wt_texts_publish(int64 queryid, WtStatementText text)
{
	TextParcel parcel;

	parcel.key = (TextKey){MyDatabaseId, queryid, 0};
	if (queryid != 0 && text.string != NULL && wt_parcel_is_wanted() && !is_known(parcel.key))
		send_text(&parcel, wt_clean_text(text, parcel.text));
}

uint64
wt_texts_hash(const char *clean_text, int length)
{
	return hash_bytes_extended((const unsigned char *) clean_text, length, 0) | 1;
}

static uint64
publish_by_hash(WtStatementText text, bool even_if_known)
{
	TextParcel parcel;
	int length = text.string != NULL ? wt_clean_text(text, parcel.text) : 0;

	if (length == 0)
		return 0;
	parcel.key = (TextKey){MyDatabaseId, 0, wt_texts_hash(parcel.text, length)};
	if (even_if_known || !is_known(parcel.key))
		send_text(&parcel, length);
	return parcel.key.text_hash;
}

/* This comes only before a sleep, so the text is sent in any case: nobody can ask for it later. */
uint64
wt_texts_publish_without_id(WtStatementText text)
{
	return publish_by_hash(text, true);
}

static WT_COLD uint64
clean_and_publish(CleanedText *known, uint64 shape, WtStatementText text)
{
	uint64 hash = wt_parcel_is_wanted() ? publish_by_hash(text, false) : 0;
	volatile uint32 *place;
	uint32 fingerprint;

	if (hash != 0 && find_fingerprint((TextKey){MyDatabaseId, 0, hash}, &fingerprint, &place))
		*known = (CleanedText){shape, hash, place, fingerprint};
	return hash;
}

WT_BLOCK uint64
wt_texts_publish_own(uint64 shape, WtStatementText text)
{
	static CleanedText cleaned[CLEANED_TEXTS];
	CleanedText *known = &cleaned[shape % CLEANED_TEXTS];

	if (likely(known->shape == shape) && likely(known->place != NULL) &&
		likely(*known->place == known->fingerprint))
		return known->hash;
	return clean_and_publish(known, shape, text);
}

bool
wt_texts_request(const WtQuery *query)
{
	TextKey key = {query->dbid, query->queryid, query->text_hash};

	return wt_parcel_is_wanted() &&
		   wt_parcel_send(WT_PARCEL_TEXT_REQUEST, &(WtParcelPart){&key, sizeof(key)}, 1);
}

bool
wt_texts_are_asked_for(void)
{
	volatile WtSharedSession *session = &wt_sessions[MyProcNumber];

	if (!session->is_asked_for_texts)
		return false;
	session->is_asked_for_texts = false;
	return true;
}

/* The worker */

void
wt_texts_start(void)
{
	HASHCTL control = {.keysize = sizeof(TextKey), .entrysize = sizeof(KeptText)};

	control.hcxt = context =
		AllocSetContextCreate(TopMemoryContext, "wait_timing texts", ALLOCSET_DEFAULT_SIZES);
	kept = hash_create("wait_timing texts", 1024, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

static void
forget_oldest(void)
{
	KeptText *oldest = dlist_container(KeptText, by_recency, dlist_tail_node(&by_recency));

	set_known(oldest->key, false);
	dlist_delete(&oldest->by_recency);
	if (oldest->text != NULL)
	{
		kept_bytes -= GetMemoryChunkSpace(oldest->text);
		pfree(oldest->text);
	}
	hash_search(kept, &oldest->key, HASH_REMOVE, NULL);
}

static KeptText *
find_or_add(TextKey key)
{
	KeptText *entry;
	bool found;

	while (hash_get_num_entries(kept) > MAX_TEXTS || kept_bytes > MAX_TEXT_BYTES)
		forget_oldest();
	entry = hash_search(kept, &key, HASH_ENTER, &found);
	if (found)
		dlist_delete(&entry->by_recency);
	else
		*entry = (KeptText){.key = key};
	dlist_push_head(&by_recency, &entry->by_recency);
	return entry;
}

void
wt_texts_receive(const char *parcel)
{
	const TextParcel *sent = (const TextParcel *) parcel;
	KeptText *entry = find_or_add(sent->key);

	if (entry->text != NULL)
		return;
	entry->text = MemoryContextStrdup(context, sent->text);
	entry->encoding = sent->encoding;
	kept_bytes += GetMemoryChunkSpace(entry->text);
}

/* A file has only the texts that its records refer to. */
void
wt_texts_serve_request(const char *parcel)
{
	const TextKey *key = (const TextKey *) parcel;
	const KeptText *entry = hash_search(kept, key, HASH_FIND, NULL);
	uint32 query;

	if (entry == NULL || entry->text == NULL)
		return;
	query = wt_draft_query(
		(WtQuery){(Oid) key->dbid, key->queryid, key->text_hash, entry->text, entry->encoding}, 0);
	(void) wt_draft_add_incident(&(WtIncident){.kind = WT_INCIDENT_TEXT,
											   .time = GetCurrentTimestamp(),
											   .nqueries = 1,
											   .queries = &query,
											   .body = ""});
}

void
wt_texts_fill_in(WtQuery *query, int procnumber)
{
	KeptText *entry = find_or_add((TextKey){query->dbid, query->queryid, query->text_hash});

	query->text = entry->text;
	query->encoding = entry->encoding;
	if (entry->text != NULL || wt_clock_now() < entry->ask_at_ns)
		return;
	entry->ask_at_ns = wt_clock_now() + ASK_AGAIN_NS;
	set_known(entry->key, false);
	wt_sessions[procnumber].is_asked_for_texts = true;
	wt_slot_poke(&wt_slots->slots[procnumber]);
}

static Size
texts_size(void)
{
	return sizeof(WtSharedTexts);
}

static void
start_texts(void *memory)
{
	shared = memset(memory, 0, texts_size());
}

void
wt_texts_init(void)
{
	static const WtSharedArea area = {"wait_timing texts", texts_size, start_texts,
									  .for_every_process = true};

	wt_shared_add(&area);
}
