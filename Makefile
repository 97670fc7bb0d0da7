EXTENSION = wait_timing
MODULE_big = wait_timing
PGFILEDESC = "wait_timing - exact timing of every wait event"

# What every process runs as it starts and exits lies side by side, so that it maps fewer pages.
# The first file has WT_USUAL_FIRST.
SOURCES = $(sort $(wildcard src/*.c src/*/*.c))
EVERY_PROCESS = src/source/direct_wrappers.c $(filter src/core/%,$(SOURCES)) \
	$(patsubst %,src/profile/%.c,share profile slow_log nested_hooks) \
	$(patsubst %,src/base/%.c,clock histogram rows) \
	$(patsubst %,src/stats/%.c,handover ledger nested_book statement_table totals) \
	$(patsubst %,src/trace/%.c,control drainer gap identity writer) \
	$(patsubst %,src/history/%.c,file_owners machine name_cache parcel session sheet sheet_copy \
		slow_parts slow_watch tally texts transaction) \
	$(patsubst %,src/source/%.c,commit_hook statement_hooks sleep_wrappers file_wrappers)
OBJS = $(patsubst %.c,%.o,$(EVERY_PROCESS) $(filter-out $(EVERY_PROCESS),$(SOURCES)))
DATA = $(sort $(wildcard wait_timing--*.sql))

REGRESS := $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --load-extension=wait_timing --encoding=UTF8 --no-locale
ISOLATION := $(sort $(basename $(notdir $(wildcard specs/*.spec))))
ISOLATION_OPTS = --load-extension=wait_timing
TAP_TESTS := $(if $(wildcard t/*.pl),1)

# Built on request and never installed.
TEST_MODULES = $(patsubst %.c,%.so,$(wildcard t/modules/*.c))
BENCH_MODULES = $(patsubst %.c,%.so,$(wildcard bench/*.c))
UNIT_TESTS = $(patsubst %.c,%.test,$(wildcard t/unit/*.c))
EXTRAS = $(TEST_MODULES) $(BENCH_MODULES) $(UNIT_TESTS)
DEPENDENCIES = $(addsuffix .d,$(basename $(OBJS) $(EXTRAS)))

PG_CPPFLAGS = -Iinclude -idirafter include/fallback

# Without a PLT, a wrapper reaches libc in one jump instead of two.
PG_CFLAGS = -fno-plt -MMD -MP

EXTRA_CLEAN = $(EXTRAS) $(DEPENDENCIES)

# JIT has nothing to gain from inlining our functions.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# The server may have been built elsewhere, by another or a newer compiler.
ifeq ($(shell command -v $(firstword $(CC))),)
CC = gcc
endif
ifneq ($(shell $(CC) -Werror -Wmissing-variable-declarations -E -xc /dev/null >/dev/null 2>&1 || echo no),)
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))
endif

# elfutils, if it is installed, names static functions in stacks.  Pass
# with_libdw=no to leave it out.
with_libdw ?= $(shell $(CC) -include elfutils/libdwfl.h -shared -xc /dev/null -ldw -o /dev/null 2>/dev/null && echo yes)
ifeq ($(with_libdw),yes)
override CPPFLAGS += -DWT_USE_LIBDW
endif

# Without this index of the library's own frames, taking a stack aborts the
# process.  Compilers ask for it by themselves, but the musl-gcc wrapper does not.
SHLIB_LINK += -Wl,--eh-frame-hdr

# Hidden symbols make calls within the library direct, which every wait pays
# for.  PGXS does this by itself from 16 on.
ifeq ($(MAJORVERSION),15)
$(OBJS) $(TEST_MODULES) $(BENCH_MODULES): override CPPFLAGS += \
	-fvisibility=hidden -include include/base/exports.h
endif

# Wrappers and hooks are a few dozen instructions, so a frame pointer would show.  So would the
# constants that the vectorizer loads from another page, to fill in a struct.  And GCC takes
# "likely" for 90%, by which the end of a row of such tests is not worth a straight line.
TRACED_OBJS = src/trace/markers.o src/trace/usual_wait.o
BLOCK_OBJS = src/history/lock_hooks.o src/history/transaction.o
$(filter src/core/% src/source/%,$(OBJS)) $(TRACED_OBJS) $(BLOCK_OBJS) bench/skeleton.so: \
	override CFLAGS += -fomit-frame-pointer --param=builtin-expect-probability=99
$(TRACED_OBJS) $(BLOCK_OBJS) src/core/execution.o src/source/commit_hook.o src/source/statement_hooks.o: \
	override CFLAGS += -fno-tree-slp-vectorize

$(TEST_MODULES) $(BENCH_MODULES): %.so: %.c
	$(CC) $(CFLAGS) $(CPPFLAGS) -shared $< $(LDFLAGS) -o $@

$(UNIT_TESTS): %.test: %.c
	$(CC) $(CFLAGS) $(CPPFLAGS) $< $(LDFLAGS) -L$(pkglibdir) -L$(libdir) \
		-lpgcommon -lpgport -lm -o $@

# These are for LD_PRELOAD, and so also get into the shell through which pg_ctl starts a server.
$(patsubst %,t/modules/%.so,fake_clock fake_counter fake_volume standing_in stepped_clock): \
	override LDFLAGS += $(PRELOAD_LDFLAGS)

.PHONY: test-programs bench-modules unitcheck dist
test-programs: $(TEST_MODULES) $(UNIT_TESTS)
bench-modules: $(BENCH_MODULES)

unitcheck: $(UNIT_TESTS)
	$(if $^,prove --exec '' $^)

installcheck: test-programs unitcheck
installcheck: export WT_TEST_MODULES = $(CURDIR)/t/modules
installcheck: export TEMP_CONFIG = $(CURDIR)/t/server.conf
PG_PROVE_FLAGS += -I t/lib

dist:
	git archive --prefix=wait_timing-1.1.0/ -o wait_timing-1.1.0.zip HEAD

$(OBJS) $(EXTRAS): Makefile
-include $(DEPENDENCIES)
