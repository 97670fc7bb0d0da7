/*
 * parcel.c
 *	  The way from any process to the worker.  Sending is part of the timed path.
 *
 * A sender claims free chunks, fills them, and pushes the first on a stack.  The
 * worker takes the whole stack at once.  Nobody waits for anybody, so a sender that
 * is stopped half way holds up only its own chunks.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/shmem.h"

#include "base/compat.h"
#include "base/shared.h"
#include "history/internal.h"

#define CHUNK_BYTES 1024
#define WORD_BITS 64

/* Room for all processes to exit at once with well-filled slots, and for a busy second besides. */
#define CHUNKS_PER_SLOT 16
#define SPARE_CHUNKS 4096

/* The lowest free chunk is always taken, so that the others take no memory. */
#define WAKE_AT_CHUNK 1024

#define NO_CHUNK PG_UINT32_MAX

typedef struct WtSharedChunk
{
	uint32 next_chunk; /* of this parcel */

	/* These three only in its first. */
	uint32 next_parcel;
	uint32 parcel_bytes;
	WtParcelKind kind;

	char bytes[CHUNK_BYTES - 4 * sizeof(uint32)];
} WtSharedChunk;

typedef struct WtSharedPost
{
	volatile bool wanted;		  /* written by the worker */
	Latch *volatile worker_latch; /* the same; NULL while it is not running */
	pg_atomic_uint32 latest;	  /* the top of the stack */
	pg_atomic_uint32 losses;
	uint32 nwords;
	WtSharedChunk *chunks;

	/* A bit for each chunk: set by its sender, cleared by the worker. */
	pg_atomic_uint64 in_use[FLEXIBLE_ARRAY_MEMBER];
} WtSharedPost;

static WtSharedPost *post;

bool
wt_parcel_is_wanted(void)
{
	return post->wanted;
}

/* SetLatch() is made for signal handlers and critical sections. */
void
wt_parcel_wake_worker(void)
{
	Latch *latch = post->worker_latch;
	int saved_errno = errno;

	if (latch != NULL)
		SetLatch(latch);
	errno = saved_errno;
}

/* Search from *word on.  The claim is a full barrier, which pairs with free_chunks(). */
static uint32
claim_chunk(uint32 *word, uint32 nwords)
{
	for (; *word < nwords; (*word)++)
	{
		uint64 bits = pg_atomic_read_u64(&post->in_use[*word]);

		while (bits != PG_UINT64_MAX)
		{
			int bit = pg_rightmost_one_pos64(~bits);

			if (pg_atomic_compare_exchange_u64(&post->in_use[*word], &bits,
											   bits | UINT64CONST(1) << bit))
				return *word * WORD_BITS + bit;
		}
	}
	return NO_CHUNK;
}

static void
free_chunks(uint32 chunk)
{
	while (chunk != NO_CHUNK)
	{
		uint32 next = post->chunks[chunk].next_chunk;

		pg_atomic_fetch_and_u64(&post->in_use[chunk / WORD_BITS],
								~(UINT64CONST(1) << chunk % WORD_BITS));
		chunk = next;
	}
}

/* Returns the first of a chain with room for so many bytes, which is the highest; or NO_CHUNK. */
static uint32
claim_chunks(size_t bytes, uint32 nwords)
{
	uint32 first = NO_CHUNK;
	uint32 word = 0;

	for (size_t room = 0; room < bytes; room += sizeof(post->chunks->bytes))
	{
		uint32 chunk = claim_chunk(&word, nwords);

		if (chunk == NO_CHUNK)
		{
			free_chunks(first);
			return NO_CHUNK;
		}
		post->chunks[chunk].next_chunk = first;
		first = chunk;
	}
	return first;
}

static void
fill_chunks(WtSharedChunk *chunk, const WtParcelPart *parts, int nparts)
{
	size_t used = 0;

	for (const WtParcelPart *part = parts; part < &parts[nparts]; part++)
		for (size_t done = 0; done < part->bytes;)
		{
			size_t bytes;

			if (used == sizeof(chunk->bytes))
			{
				chunk = &post->chunks[chunk->next_chunk];
				used = 0;
			}
			bytes = Min(part->bytes - done, sizeof(chunk->bytes) - used);
			memcpy(chunk->bytes + used, (const char *) part->start + done, bytes);
			used += bytes;
			done += bytes;
		}
}

bool
wt_parcel_send(WtParcelKind kind, const WtParcelPart *parts, int nparts)
{
	WtSharedChunk *head;
	size_t bytes = 0;
	uint32 first;
	uint32 latest;

	for (int i = 0; i < nparts; i++)
		bytes += parts[i].bytes;
	Assert(bytes > 0);

	/* There can be any number of slow executions, which must leave room for the sums. */
	first = claim_chunks(bytes, kind == WT_PARCEL_SLOW ? post->nwords / 2 : post->nwords);
	if (first == NO_CHUNK)
	{
		pg_atomic_fetch_add_u32(&post->losses, kind == WT_PARCEL_TALLY);
		return false;
	}
	head = &post->chunks[first];
	head->kind = kind;
	head->parcel_bytes = bytes;
	fill_chunks(head, parts, nparts);

	/* The exchange is a full barrier, which pairs with that in wt_parcel_receive(). */
	latest = pg_atomic_read_u32(&post->latest);
	do
		head->next_parcel = latest;
	while (!pg_atomic_compare_exchange_u32(&post->latest, &latest, first));

	if (first >= WAKE_AT_CHUNK)
		wt_parcel_wake_worker();
	return true;
}

/* The worker's side */

/* Taken off the stack and not yet received, oldest first. */
static uint32 oldest = NO_CHUNK;

static char *
unpack(uint32 chunk)
{
	size_t bytes = post->chunks[chunk].parcel_bytes;
	char *parcel = palloc(bytes);

	for (size_t done = 0; done < bytes; done += sizeof(post->chunks->bytes))
	{
		memcpy(parcel + done, post->chunks[chunk].bytes,
			   Min(bytes - done, sizeof(post->chunks->bytes)));
		chunk = post->chunks[chunk].next_chunk;
	}
	return parcel;
}

static void
drop_oldest(void)
{
	uint32 first = oldest;

	oldest = post->chunks[first].next_parcel;
	free_chunks(first);
}

void
wt_parcel_receive(WtParcelReceiver receive)
{
	uint32 latest = pg_atomic_exchange_u32(&post->latest, NO_CHUNK);

	Assert(oldest == NO_CHUNK);
	while (latest != NO_CHUNK)
	{
		uint32 earlier = post->chunks[latest].next_parcel;

		post->chunks[latest].next_parcel = oldest;
		oldest = latest;
		latest = earlier;
	}
	while (oldest != NO_CHUNK)
	{
		WtParcelKind kind = post->chunks[oldest].kind;
		char *parcel = unpack(oldest);

		drop_oldest();
		receive(kind, parcel);
		pfree(parcel);
	}
}

uint32
wt_parcel_take_losses(void)
{
	return pg_atomic_exchange_u32(&post->losses, 0);
}

/* An error can end the worker while it receives. */
static void
leave_post(int code, Datum argument)
{
	post->wanted = false;
	post->worker_latch = NULL;
	while (oldest != NO_CHUNK)
		drop_oldest();
}

void
wt_parcel_set_wanted(bool wanted)
{
	if (post->worker_latch == NULL)
		on_shmem_exit(leave_post, 0);
	post->worker_latch = MyLatch;
	post->wanted = wanted;

	/* Any generation that the caller sees from now will end with a tally; see end_generation(). */
	pg_memory_barrier();
}

static uint32
word_count(void)
{
	return (SPARE_CHUNKS + (Size) wt_slot_count() * CHUNKS_PER_SLOT) / WORD_BITS;
}

static Size
post_size(void)
{
	return offsetof(WtSharedPost, in_use) + word_count() * sizeof(pg_atomic_uint64);
}

static void
start_post(void *memory)
{
	post = memory;
	post->wanted = wt_history_is_expected();
	post->worker_latch = NULL;
	pg_atomic_init_u32(&post->latest, NO_CHUNK);
	pg_atomic_init_u32(&post->losses, 0);
	post->nwords = word_count();
	for (uint32 i = 0; i < post->nwords; i++)
		pg_atomic_init_u64(&post->in_use[i], 0);
}

static Size
chunks_size(void)
{
	return mul_size(word_count(), WORD_BITS * sizeof(WtSharedChunk));
}

static void
start_chunks(void *memory)
{
	post->chunks = memory;
}

void
wt_parcel_init(void)
{
	static const WtSharedArea head = {"wait_timing post", post_size, start_post,
									  .for_every_process = true};
	static const WtSharedArea chunks = {"wait_timing parcels", chunks_size, start_chunks,
										.for_every_process = true};

	wt_shared_add(&head);
	wt_shared_add(&chunks);
}
