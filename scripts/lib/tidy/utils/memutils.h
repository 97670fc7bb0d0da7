/*
 * For clang-tidy only.  PostgreSQL writes these sizes as products of ints, which
 * the check for implicit widening reports wherever they are used.
 */
#include_next "utils/memutils.h"

#undef ALLOCSET_DEFAULT_SIZES
#undef ALLOCSET_SMALL_SIZES
#undef ALLOCSET_START_SMALL_SIZES
#define ALLOCSET_DEFAULT_SIZES 0, 8192, 8388608
#define ALLOCSET_SMALL_SIZES 0, 1024, 8192
#define ALLOCSET_START_SMALL_SIZES 0, 1024, 8388608
