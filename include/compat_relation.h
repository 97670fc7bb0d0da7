/*
 * compat_relation.h
 *	  The part of compat.h that is about relations' files, which 16 renamed.
 */
#ifndef WT_COMPAT_RELATION_H
#define WT_COMPAT_RELATION_H

#if PG_VERSION_NUM >= 160000
#include "utils/relfilenumbermap.h"
#define WT_BUFFER_TAG_DATABASE(tag) ((tag)->dbOid)
#else
#include "utils/relfilenodemap.h"
#define WT_BUFFER_TAG_DATABASE(tag) ((tag)->rnode.dbNode)
#define BufTagGetRelNumber(tag) ((tag)->rnode.relNode)
#define RelidByRelfilenumber RelidByRelfilenode
#endif

#endif /* WT_COMPAT_RELATION_H */
