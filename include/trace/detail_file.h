/*
 * detail_file.h
 *	  Which file, or which blocks of which relation, an I/O wait was for.
 *
 * All of this is part of the timed path (core/wait.h).
 */
#ifndef WT_TRACE_DETAIL_FILE_H
#define WT_TRACE_DETAIL_FILE_H

#include "base/hot.h"
#include "trace/extra.h"

/* max_files_per_process is 1000 by default; higher numbers share a place. */
#define WT_CACHED_DESCRIPTORS 1024

/* What calls did to a file.  Each member is -1 if it is not known. */
typedef struct WtTransfer
{
	int fd;
	int64 offset;
	int64 bytes;
} WtTransfer;

typedef struct WtDescriptor
{
	bool valid;
	bool is_relation;
	uint8 name_length; /* 0 if the name is not known */
	int fd;
	WtRelationFork relation;
	BlockNumber first_block; /* of the segment */
	char name[WT_MAX_FILE_NAME];
} WtDescriptor;

/* Written only by detail_file.c. */
extern WT_HIDDEN WtDescriptor wt_descriptors[WT_CACHED_DESCRIPTORS];

extern void wt_detail_file_init(void);
extern void wt_detail_add_transfer(uint32 event, const WtTransfer *transfer);
extern void wt_detail_forget_descriptor(int fd);

/* For a file that the executable will close itself.  If the result is not valid, ask each time. */
extern const WtDescriptor *wt_descriptor_find(int fd);

/* The place for a descriptor, which may hold another or none. */
static inline WtDescriptor *
wt_descriptor_place(int fd)
{
	return &wt_descriptors[(unsigned int) fd % WT_CACHED_DESCRIPTORS];
}

static inline bool
wt_descriptor_is(const WtDescriptor *descriptor, int fd)
{
	return likely(descriptor->valid) && likely(descriptor->fd == fd);
}

/* The descriptor must be a relation's. */
static inline BlockNumber
wt_descriptor_block(const WtDescriptor *descriptor, int64 offset)
{
	if (unlikely(offset < 0) || unlikely(offset % BLCKSZ != 0))
		return InvalidBlockNumber;
	return descriptor->first_block + offset / BLCKSZ;
}

#endif /* WT_TRACE_DETAIL_FILE_H */
