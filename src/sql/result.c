/*
 * result.c
 *	  The rows that a set-returning function has made so far.
 *
 * Beyond work_mem they go to a temporary file, all of them, whatever LIMIT the
 * query has.  A trace stores a statement's text once and a row repeats it, so a
 * megabyte of trace can make hundreds of megabytes of rows.  That file must
 * leave free what our own files do, unless it is small.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "commands/tablespace.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/fd.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "sql/result.h"
#include "store/volume.h"

/* Free space is measured once for so many bytes of rows; a power of two. */
#define STEP_BYTES INT64CONST(1048576)

/*
 * A file of up to this size need leave only the margin.  Many servers have less free
 * than max_wal_size all their life, and their monitoring must still be able to read.
 */
#define SMALL_FILE_BYTES (16 * STEP_BYTES)

/* The most that a row takes beyond its tuple: a chunk's header, and its place in an array. */
#define ROW_MEMORY_BYTES 32

/* What the array takes before there is any row. */
#define EMPTY_MEMORY_BYTES 16384

/* Of the result that is being made.  The sizes are upper bounds. */
static struct
{
	const ReturnSetInfo *result;
	int64 memory_bytes;	 /* of the rows, if all were in memory */
	int64 file_bytes;	 /* if all were in a file */
	int64 granted_bytes; /* the size of file that there was room for */
} current;

ReturnSetInfo *
wt_result_begin(FunctionCallInfo fcinfo, uint32 flags)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, flags);
	current.result = result;
	current.memory_bytes = current.file_bytes = current.granted_bytes = 0;
	return result;
}

static void
require_room_in(Oid tablespace, int64 wanted_bytes)
{
	char path[MAXPGPATH];
	WtVolume volume;
	int64 kept_bytes;

	/* The directory of temporary files is made only for the first of them. */
	TempTablespacePath(path, OidIsValid(tablespace) ? tablespace : MyDatabaseTableSpace);
	get_parent_directory(path);

	/* If it cannot be measured, creating the file will say why. */
	if (!wt_volume_measure(path, wanted_bytes, &volume))
		return;
	kept_bytes =
		current.granted_bytes <= SMALL_FILE_BYTES ? volume.margin_bytes : volume.reserved_bytes;
	if (volume.free_bytes - kept_bytes >= wanted_bytes)
		return;
	ereport(ERROR, errcode(ERRCODE_DISK_FULL),
			errmsg("the result needs a temporary file that would leave less than "
				   "\"wait_timing.min_free_space\" free"),
			errdetail("The volume of directory \"%s\" has %lld MB free, and %lld MB must stay so.",
					  path, (long long) volume.free_bytes / (1024LL * 1024),
					  (long long) kept_bytes / (1024LL * 1024)),
			errhint("Read less, as with the arguments pid, since and until of a trace; raise "
					"\"work_mem\"; or set \"temp_tablespaces\" to another volume."));
}

/* The server takes the tablespaces in turn, and does not tell which one a file is in. */
static void
require_room(int64 wanted_bytes)
{
	Oid tablespaces[256];
	int count;

	PrepareTempTablespaces();
	count = GetTempTablespaces(tablespaces, lengthof(tablespaces));
	if (count == 0)
		require_room_in(InvalidOid, wanted_bytes);
	for (int i = 0; i < count; i++)
		require_room_in(tablespaces[i], wanted_bytes);
}

void
wt_result_add_row(ReturnSetInfo *result, Datum *values, bool *nulls)
{
	HeapTuple row = heap_form_tuple(result->setDesc, values, nulls);
	Size bytes = row->t_len - MINIMAL_TUPLE_OFFSET;
	Size chunk_bytes = bytes <= ALLOCSET_SEPARATE_THRESHOLD ? pg_nextpower2_size_t(bytes) : bytes;
	int64 written_bytes = tuplestore_in_memory(result->setResult) ? 0 : current.file_bytes;

	Assert(result == current.result);
	current.memory_bytes += (int64) MAXALIGN(chunk_bytes) + ROW_MEMORY_BYTES;
	current.file_bytes += (int64) bytes;

	/* Ask beforehand: the row that exceeds work_mem takes all earlier ones to the file. */
	if (current.memory_bytes >= (int64) work_mem * 1024 - EMPTY_MEMORY_BYTES &&
		current.file_bytes > current.granted_bytes)
	{
		current.granted_bytes = TYPEALIGN64(STEP_BYTES, current.file_bytes);
		require_room(current.granted_bytes - written_bytes + BLCKSZ);
	}
	tuplestore_puttuple(result->setResult, row);
	heap_freetuple(row);
}
