/*
 * symbols.c
 *	  The names of stack frames.
 *
 * A frame gets a function's name only if it lies within that function's symbol,
 * in a file that is known to be the one that was loaded.  Otherwise it is shown
 * as an object and an offset.
 *
 * This runs in the worker, in readers and in the exiting postmaster, none of
 * which should fail for want of a name: so it uses malloc(), and does without.
 */
#include "postgres.h"

#include <dlfcn.h>
#include <link.h>

#ifdef WT_USE_LIBDW
#include <elfutils/libdwfl.h>
#endif

#include "common/hashfn.h"

#include "trace/stack.h"

#define EXECUTABLE 0
#define CACHED_FRAMES 8192

/* Longer names, which C++ has, are cut. */
#define MAX_NAME 256

typedef struct CachedFrame
{
	WtFrame frame;
	char *name; /* NULL if the place is free */
} CachedFrame;

static CachedFrame cache[CACHED_FRAMES];

#ifdef WT_USE_LIBDW

typedef struct Symbol
{
	uint32 start;
	uint32 size;
	char *name;
} Symbol;

/* The functions of an object, in order.  libdw would search through all of them for each frame. */
typedef struct SymbolTable
{
	bool loaded;
	int count;
	Symbol *symbols;
} SymbolTable;

static SymbolTable tables[WT_MAX_OBJECTS];

/* Were we linked with it, each connection would pay to map and leave three more libraries. */
static void *libdw;

#define LIBDW(function) ((__typeof__(&(function))) dlsym(libdw, #function))

/* Of several names for one function, every process must choose the same. */
static int
compare_symbols(const void *left, const void *right)
{
	const Symbol *a = left;
	const Symbol *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return strcmp(a->name, b->name);
}

static void
copy_symbols(Dwfl_Module *module, SymbolTable *table)
{
	__typeof__(&dwfl_module_getsym_info) get_symbol = LIBDW(dwfl_module_getsym_info);
	int count = LIBDW(dwfl_module_getsymtab)(module);

	if (count <= 0 || (table->symbols = malloc(count * sizeof(Symbol))) == NULL)
		return;
	for (int i = 1; i < count; i++)
	{
		GElf_Sym symbol;
		GElf_Addr start;
		const char *name = get_symbol(module, i, &symbol, &start, NULL, NULL, NULL);
		char *copy;

		/* What follows an "@" is the symbol's version. */
		if (name != NULL && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size > 0 &&
			symbol.st_shndx != SHN_UNDEF && start + symbol.st_size <= PG_UINT32_MAX &&
			(copy = strndup(name, strcspn(name, "@"))) != NULL)
			table->symbols[table->count++] = (Symbol){start, symbol.st_size, copy};
	}
	qsort(table->symbols, table->count, sizeof(Symbol), compare_symbols);
}

/* An upgrade can replace a library under a running server.  Only its build id would show that. */
static bool
is_same_build(Dwfl_Module *module, const WtSharedObject *object)
{
	const unsigned char *build_id;
	GElf_Addr address;

	return object->build_id_length > 0 &&
		   LIBDW(dwfl_module_build_id)(module, &build_id, &address) == object->build_id_length &&
		   memcmp(build_id, object->build_id, object->build_id_length) == 0;
}

static void
load_table(uint32 number, const WtSharedObject *object, SymbolTable *table)
{
	static Dwfl_Callbacks callbacks;
	const char *path = number == EXECUTABLE ? "/proc/self/exe" : object->path;
	Dwfl *session;
	Dwfl_Module *module;

	table->loaded = true;
	if ((libdw = dlopen("libdw.so.1", RTLD_NOW)) == NULL)
	{
		ereport(LOG,
				errmsg("wait_timing cannot name the functions of \"%s\": %s", path, dlerror()));
		return;
	}

	/* Unlike the standard one, this callback looks only on this machine: no debuginfod. */
	callbacks.find_debuginfo = LIBDW(dwfl_build_id_find_debuginfo);
	if ((session = LIBDW(dwfl_begin)(&callbacks)) == NULL)
		return;
	module = LIBDW(dwfl_report_elf)(session, path, path, -1, 0, true);
	if (LIBDW(dwfl_report_end)(session, NULL, NULL) == 0 && module != NULL &&
		(number == EXECUTABLE || is_same_build(module, object)))
		copy_symbols(module, table);
	LIBDW(dwfl_end)(session);
}

static const char *
find_function(WtFrame frame, const WtSharedObject *object)
{
	SymbolTable *table = &tables[frame.object];
	const Symbol *symbol;
	int low = 0;
	int high;

	if (!table->loaded)
		load_table(frame.object, object, table);

	/* Count the symbols that start at or before the frame. */
	for (high = table->count; low < high;)
	{
		int middle = low + (high - low) / 2;

		if (table->symbols[middle].start <= frame.offset)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0)
		return NULL;
	symbol = &table->symbols[low - 1];
	return frame.offset - symbol->start < symbol->size ? symbol->name : NULL;
}

#else

static int
note_base(struct dl_phdr_info *info, size_t size, void *base)
{
	*(uintptr_t *) base = info->dlpi_addr;
	return true;
}

/* The dynamic linker knows what the executable exports, and checks a symbol's size. */
static const char *
find_function(WtFrame frame, const WtSharedObject *object)
{
	uintptr_t base = 0;
	Dl_info info;

	dl_iterate_phdr(note_base, &base);
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	if (frame.object != EXECUTABLE || dladdr((void *) (base + frame.offset), &info) == 0)
		return NULL;
	return info.dli_sname;
}

#endif

static const char *
make_name(WtFrame frame)
{
	static char name[MAX_NAME];
	const WtSharedObject *object = wt_stack_object(frame.object);
	const char *function;
	const char *slash;

	if (object == NULL)
		return frame.object == WT_FRAME_TRUNCATED ? "[truncated]" : "[unknown]";

	function = find_function(frame, object);
	slash = strrchr(object->path, '/');
	if (function != NULL)
		strlcpy(name, function, sizeof(name));
	else if (frame.object == EXECUTABLE)
		snprintf(name, sizeof(name), "postgres+0x%x", frame.offset);
	else
		snprintf(name, sizeof(name), "%.200s+0x%x", slash != NULL ? slash + 1 : object->path,
				 frame.offset);
	return name;
}

const char *
wt_frame_name(WtFrame frame)
{
	CachedFrame *cached = &cache[murmurhash32(frame.offset + frame.object) % CACHED_FRAMES];
	const char *name;

	if (likely(cached->name != NULL && cached->frame.object == frame.object &&
			   cached->frame.offset == frame.offset))
		return cached->name;

	name = make_name(frame);
	free(cached->name);
	*cached = (CachedFrame){frame, strdup(name)};
	return name;
}
