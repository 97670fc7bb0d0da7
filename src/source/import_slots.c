/*
 * import_slots.c
 *	  Finding and rebinding the executable's import slots.
 *
 * A call from the executable to a shared library jumps through a pointer, the
 * symbol's slot in the global offset table, which the dynamic linker fills in.
 * We store another pointer there.  No machine code changes, no page becomes
 * executable, and other libraries, which have slots of their own, still reach
 * the real function.  That includes this library.
 */
#include "postgres.h"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/string.h"
#include "utils/memutils.h"

#include "source/import_slots.h"

/* A call through the PLT uses the first kind; under -fno-plt, the second. */
#ifdef __x86_64__
#define RELOCATION_JUMP_SLOT R_X86_64_JUMP_SLOT
#define RELOCATION_GLOB_DAT R_X86_64_GLOB_DAT
#else
#define RELOCATION_JUMP_SLOT R_AARCH64_JUMP_SLOT
#define RELOCATION_GLOB_DAT R_AARCH64_GLOB_DAT
#endif

/* The executable or a shared library, as it lies in memory. */
typedef struct Object
{
	const char *path;
	Elf64_Addr base;
	const Elf64_Phdr *segments;
	int nsegments;
} Object;

typedef struct ImportSlot
{
	const WtImport *import;
	void **address;
} ImportSlot;

static List *rebound_slots = NIL;

typedef struct ObjectSearch
{
	Object *objects;
	int capacity;
	int count;
} ObjectSearch;

/* Runs under the dynamic linker's lock, so it must not raise an error. */
static int
note_object(struct dl_phdr_info *info, size_t size, void *arg)
{
	ObjectSearch *search = arg;

	if (search->count < search->capacity)
		search->objects[search->count] =
			(Object){info->dlpi_name, info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
	search->count++;
	return 0;
}

/* The executable is always the first object. */
static Object
find_executable(void)
{
	Object executable = {0};
	ObjectSearch search = {&executable, 1, 0};

	dl_iterate_phdr(note_object, &search);
	return executable;
}

static void *
to_pointer(Elf64_Addr address)
{
	return (void *) address; /* NOLINT(performance-no-int-to-ptr) */
}

static const Elf64_Phdr *
find_segment(const Object *object, Elf64_Word type)
{
	for (int i = 0; i < object->nsegments; i++)
		if (object->segments[i].p_type == type)
			return &object->segments[i];
	return NULL;
}

/* The loaded segment that holds an address, or NULL. */
static const Elf64_Phdr *
segment_at(const Object *object, const void *address)
{
	for (int i = 0; i < object->nsegments; i++)
	{
		const Elf64_Phdr *segment = &object->segments[i];

		if (segment->p_type == PT_LOAD &&
			(Elf64_Addr) address - (object->base + segment->p_vaddr) < segment->p_memsz)
			return segment;
	}
	return NULL;
}

/* An entry of the dynamic section, or zero. */
static Elf64_Xword
dynamic_value(const Object *object, Elf64_Sxword tag)
{
	const Elf64_Phdr *segment = find_segment(object, PT_DYNAMIC);

	if (segment == NULL)
		return 0;
	for (const Elf64_Dyn *entry = to_pointer(object->base + segment->p_vaddr);
		 entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

/* glibc adds the base to these entries in most objects; musl and the vDSO do not. */
static const void *
dynamic_pointer(const Object *object, Elf64_Sxword tag)
{
	Elf64_Addr address = dynamic_value(object, tag);

	if (address == 0)
		return NULL;
	return to_pointer(address < object->base ? object->base + address : address);
}

static List *
append_slots(List *slots, const Object *object, const char *symbol, Elf64_Sxword table_tag,
			 Elf64_Sxword size_tag)
{
	const Elf64_Rela *relocations = dynamic_pointer(object, table_tag);
	const Elf64_Sym *symbols = dynamic_pointer(object, DT_SYMTAB);
	const char *strings = dynamic_pointer(object, DT_STRTAB);
	size_t count = dynamic_value(object, size_tag) / sizeof(Elf64_Rela);

	if (relocations == NULL || symbols == NULL || strings == NULL)
		return slots;

	for (size_t i = 0; i < count; i++)
	{
		Elf64_Xword type = ELF64_R_TYPE(relocations[i].r_info);
		const Elf64_Sym *target = &symbols[ELF64_R_SYM(relocations[i].r_info)];

		if ((type == RELOCATION_JUMP_SLOT || type == RELOCATION_GLOB_DAT) &&
			target->st_shndx == SHN_UNDEF && strcmp(strings + target->st_name, symbol) == 0)
			slots =
				list_append_unique_ptr(slots, to_pointer(object->base + relocations[i].r_offset));
	}
	return slots;
}

/* The addresses of all of an object's slots for a symbol. */
static List *
find_slots(const Object *object, const char *symbol)
{
	List *slots = append_slots(NIL, object, symbol, DT_JMPREL, DT_PLTRELSZ);

	return append_slots(slots, object, symbol, DT_RELA, DT_RELASZ);
}

bool
wt_imports_has(const char *symbol)
{
	Object executable = find_executable();

	return find_slots(&executable, symbol) != NIL;
}

static const char *
library_at(const void *address)
{
	Dl_info info;

	return dladdr(address, &info) != 0 && info.dli_fname != NULL ? info.dli_fname : "(unknown)";
}

/*
 * Before 2.34, glibc's libpthread had hidden copies of some functions, such as system().
 * The dynamic linker puts those in slots, although dlsym() finds the ones in libc.
 */
static bool
is_own_definition(const void *target, const void *real)
{
	const char *library = library_at(target);

	return strcmp(library, library_at(real)) == 0 || pg_str_endswith(library, "/libpthread.so.0");
}

bool
wt_imports_is_from_libc(const char *symbol)
{
	const char *library = library_at(dlsym(RTLD_DEFAULT, symbol));

	return pg_str_endswith(library, "/libc.so.6") || pg_str_endswith(library, "/libpthread.so.0") ||
		   strstr(library, "/ld-musl-") != NULL;
}

static const char *
check_slot(const Object *executable, const ImportSlot *slot)
{
	const char *symbol = slot->import->symbol;
	const void *real = dlsym(RTLD_DEFAULT, symbol);
	const Elf64_Phdr *segment = segment_at(executable, slot->address);

	if (real == NULL || segment == NULL || (segment->p_flags & (PF_W | PF_X)) != PF_W)
		return psprintf("The import slot of \"%s\" is not of the usual kind.", symbol);

	/* Then a wrapper's own call could come back through the slot. */
	if (segment_at(executable, real) != NULL)
		return psprintf("The server's executable stands in for \"%s\".", symbol);

	/* Under lazy binding, a slot points into the executable until its first use. */
	if (segment_at(executable, *slot->address) == NULL && !is_own_definition(*slot->address, real))
		return psprintf("Library \"%s\" has already taken the import slot of \"%s\".",
						library_at(*slot->address), symbol);
	return NULL;
}

/*
 * The pages that the dynamic linker made read-only once it had filled them.  It
 * rounds both ends down, since the last page can hold writable data too.
 */
static int
protect_relocated_pages(const Object *executable, int protection)
{
	const Elf64_Phdr *segment = find_segment(executable, PT_GNU_RELRO);
	Elf64_Addr page_size = sysconf(_SC_PAGESIZE);
	Elf64_Addr start;
	Elf64_Addr end;

	if (segment == NULL)
		return 0;
	start = TYPEALIGN_DOWN(page_size, executable->base + segment->p_vaddr);
	end = TYPEALIGN_DOWN(page_size, executable->base + segment->p_vaddr + segment->p_memsz);
	return start == end ? 0 : mprotect(to_pointer(start), end - start, protection);
}

static List *
append_import_slots(List *slots, const Object *executable, const WtImport *import)
{
	ListCell *cell;

	foreach(cell, slots)
		if (strcmp(((const ImportSlot *) lfirst(cell))->import->symbol, import->symbol) == 0)
			return slots;
	foreach(cell, find_slots(executable, import->symbol))
	{
		ImportSlot *slot = palloc(sizeof(ImportSlot));

		*slot = (ImportSlot){import, lfirst(cell)};
		slots = lappend(slots, slot);
	}
	return slots;
}

/*
 * Point every slot of the given symbols at its wrapper, or change nothing.  Each
 * table is a static array that ends with a null symbol.  Symbols that the
 * executable does not import are skipped, and so are those that an earlier table
 * has.  Call this at most once.
 */
const char *
wt_imports_rebind(const List *tables)
{
	Object executable = find_executable();
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	List *slots = NIL;
	ListCell *cell;

	foreach(cell, tables)
		for (const WtImport *import = lfirst(cell); import->symbol != NULL; import++)
			slots = append_import_slots(slots, &executable, import);
	MemoryContextSwitchTo(caller);

	foreach(cell, slots)
	{
		const char *problem = check_slot(&executable, lfirst(cell));

		if (problem != NULL)
			return problem;
	}

	if (protect_relocated_pages(&executable, PROT_READ | PROT_WRITE) != 0)
		return psprintf("The import slots could not be made writable: %m.");
	rebound_slots = slots;
	foreach(cell, slots)
	{
		const ImportSlot *slot = lfirst(cell);

		*slot->address = (void *) slot->import->wrapper;
	}

	/* Do not run a server that is less protected than it was built to be. */
	if (protect_relocated_pages(&executable, PROT_READ) != 0)
		ereport(FATAL, errcode(ERRCODE_SYSTEM_ERROR),
				errmsg("could not make the server's import slots read-only again: %m"));
	return NULL;
}

/* Another library can rebind the same slots later, and nothing would tell us. */
static const ImportSlot *
find_taken_slot(void)
{
	ListCell *cell;

	foreach(cell, rebound_slots)
	{
		const ImportSlot *slot = lfirst(cell);

		if (*slot->address != (void *) slot->import->wrapper)
			return slot;
	}
	return NULL;
}

bool
wt_imports_are_intact(void)
{
	return find_taken_slot() == NULL;
}

const char *
wt_imports_verify(void)
{
	const ImportSlot *slot = find_taken_slot();

	if (slot == NULL)
		return NULL;
	return psprintf("Library \"%s\" has taken the import slot of \"%s\".",
					library_at(*slot->address), slot->import->symbol);
}

/* The paths of other loaded libraries that import one symbol and not another, which may be NULL. */
List *
wt_imports_libraries(const char *with_symbol, const char *without_symbol)
{
	ObjectSearch search = {NULL, 0, 0};
	List *paths = NIL;

	dl_iterate_phdr(note_object, &search);
	search = (ObjectSearch){palloc(search.count * sizeof(Object)), search.count, 0};
	dl_iterate_phdr(note_object, &search);

	for (int i = 1; i < Min(search.count, search.capacity); i++)
	{
		const Object *object = &search.objects[i];

		if (segment_at(object, &rebound_slots) == NULL && find_slots(object, with_symbol) != NIL &&
			(without_symbol == NULL || find_slots(object, without_symbol) == NIL))
			paths = lappend(paths, pstrdup(object->path));
	}
	return paths;
}
