# shellcheck shell=bash
# Build the extension in the cache and make it loadable by the server that
# PG_CONFIG names, writing neither into the checkout nor into that server.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

WT_DEBIAN_PG_CONFIG=/usr/lib/postgresql/15/bin/pg_config

# Set PG_CONFIG to an absolute path, and WT_MAJOR.  The default is the server
# on PATH or, if there is none, Debian's, which is installed if need be.
wt_find_server() {
	local found packages=(gcc libc6-dev libdw-dev make)

	if [[ -z ${PG_CONFIG:-} ]]; then
		if found=$(pg_config --bindir 2>/dev/null) && [[ -x $found/postgres ]]; then
			PG_CONFIG=$found/pg_config
		else
			wt_need_packages "${packages[@]}" postgresql-15 postgresql-server-dev-15
			PG_CONFIG=$WT_DEBIAN_PG_CONFIG
		fi
	fi
	found=$(command -v "$PG_CONFIG") || wt_die "PG_CONFIG: \"$PG_CONFIG\" is not a program"
	PG_CONFIG=$(realpath -s "$found")
	found=$("$PG_CONFIG" --version) || wt_die "PG_CONFIG: \"$PG_CONFIG\" is not a pg_config"
	[[ $found =~ ^PostgreSQL\ (1[5-9]) ]] ||
		wt_die "PostgreSQL 15 to 19 is needed, but $PG_CONFIG reports \"$found\""
	WT_MAJOR=${BASH_REMATCH[1]}
	[[ -x $("$PG_CONFIG" --bindir)/postgres ]] ||
		wt_die "the installation of $PG_CONFIG has no server"
	export PG_CONFIG

	if [[ $("$PG_CONFIG" --bindir) == /usr/lib/postgresql/* ]]; then
		packages+=("postgresql-server-dev-$WT_MAJOR")
	fi
	wt_need_packages "${packages[@]}"
	[[ -e $("$PG_CONFIG" --includedir-server)/postgres.h ]] ||
		wt_die "the installation of $PG_CONFIG has no server headers; install its development package"
}

# Mirror the checkout's sources in WT_BUILD as links.  A VPATH build would pick
# up whatever objects a plain "make" has left in the checkout.
wt_link_sources() {
	if [[ -n $(find "$WT_BUILD" -xtype l -print -delete) ]]; then
		rm -f "$WT_BUILD"/*.so "$WT_BUILD"/*.sql
	fi
	(
		cd "$WT_ROOT" || exit
		find . -name .git -prune -o -type f \
			\( -name '*.[ch]' -o -name '*.sql' -o -name '*.control' -o -name Makefile \) -print0 |
			while IFS= read -r -d '' file; do
				[[ -L $WT_BUILD/$file ]] && continue
				mkdir -p "$WT_BUILD/${file%/*}"
				ln -sf "$WT_ROOT/${file#./}" "$WT_BUILD/$file"
			done
	)
}

# Print the directory of headers to fall back on, for builds without the Makefile.
wt_header_shims() {
	echo "$WT_ROOT/include/fallback"
}

# Add no flags here: the tests are to prove that a user's plain "make" works.
wt_make() {
	make -s -C "$WT_BUILD" -j"${WT_JOBS:-2}" PG_CONFIG="$PG_CONFIG" COPT="${COPT:-}" "$@" >&2
}

# Set WT_BUILD: one directory for each checkout, server, COPT and argument.
wt_choose_build() {
	wt_open_cache
	wt_find_server
	WT_BUILD=$WT_CACHE/build/$WT_MAJOR-$(wt_digest "$WT_ROOT" "$PG_CONFIG" "${COPT:-}" "$@" \
		"$("$PG_CONFIG" --version --configure)")
	mkdir -p "$WT_BUILD"
}

# Copy the server into the stage, around our files.  PostgreSQL finds its
# directories relative to its executable, except in builds whose paths were
# rewritten after linking, such as conda's.
wt_relocate_server() {
	local stage=$1 bindir directory program

	bindir=$("$PG_CONFIG" --bindir)
	mkdir -p "$stage$bindir"
	cp "$bindir/pg_config" "$stage$bindir/"
	if [[ $("$stage$bindir/pg_config" --pkglibdir 2>/dev/null) != "$stage"/* ]]; then
		rm "$stage$bindir/pg_config"
		return 1
	fi
	for program in postgres initdb pg_ctl; do
		[[ $stage$bindir/$program -nt $bindir/$program ]] || cp "$bindir/$program" "$stage$bindir/"
	done
	for directory in "$bindir" $("$PG_CONFIG" --pkglibdir --sharedir); do
		cp -rsn "$directory/." "$stage$directory/"
	done
}

# Make a private, hard-linked clone of a conda environment.
wt_clone_conda_server() {
	local clone=$1 prefix

	prefix=$(dirname "$("$PG_CONFIG" --bindir)")
	[[ -d $prefix/conda-meta ]] && command -v micromamba >/dev/null || return 1
	if [[ ! -e $clone/.complete ]]; then
		rm -rf "$clone"
		micromamba create -q -y -p "$clone" --clone "$prefix" >&2 || return 1
		touch "$clone/.complete"
	fi
	[[ $("$clone/bin/pg_config" --pkglibdir) == "$clone"/* ]]
}

# Install what was built into a stage, and set WT_BINDIR and WT_SETTINGS.  The
# server finds it there by a setting (18 and later, and Debian's), or else is
# itself copied into the stage (built from source) or cloned (conda's 16 and 17).
# shellcheck disable=SC2034 # WT_SETTINGS is for the caller
wt_install() {
	local stage=$WT_BUILD.stage pkglibdir sharedir library_path where

	WT_BINDIR=$("$PG_CONFIG" --bindir)
	pkglibdir=$("$PG_CONFIG" --pkglibdir)
	sharedir=$("$PG_CONFIG" --sharedir)
	library_path="dynamic_library_path = '$stage$pkglibdir:\$libdir'"
	where=("DESTDIR=$stage")
	WT_SETTINGS=

	if ((WT_MAJOR >= 18)); then
		WT_SETTINGS="extension_control_path = '$stage$sharedir:\$system'"$'\n'$library_path
	elif grep -q extension_destdir "$sharedir/postgresql.conf.sample"; then
		WT_SETTINGS="extension_destdir = '$stage'"$'\n'$library_path
	elif wt_relocate_server "$stage"; then
		WT_BINDIR=$stage$WT_BINDIR
	elif wt_clone_conda_server "$WT_BUILD.conda"; then
		WT_BINDIR=$WT_BUILD.conda/bin
		where=("pkglibdir=$("$WT_BINDIR/pg_config" --pkglibdir)"
			"datadir=$("$WT_BINDIR/pg_config" --sharedir)")
	else
		wt_die "the server of $PG_CONFIG cannot load an extension from outside its installation," \
			"and could not be copied (a conda environment needs micromamba for that)"
	fi

	# Another run may be using the stage, so leave it alone if it is current.
	if [[ ! -e $stage.done || -n $(find -L "$WT_BUILD" -maxdepth 1 -name 'wait_timing*' -newer "$stage.done") ]]; then
		wt_make install "${where[@]}" || wt_die "could not stage the extension"
		touch "$stage.done"
	fi
}

# wt_stage [make target...]
#
# Build the library and the targets, and set:
#   WT_BUILD     the build tree, laid out like the checkout
#   WT_BINDIR    the server programs to run
#   WT_SETTINGS  lines for postgresql.conf, with which they find the extension
wt_stage() {
	local lock

	wt_choose_build native
	exec {lock}>"$WT_BUILD.lock"
	flock "$lock"
	wt_link_sources
	wt_make all "$@" || wt_die "the build failed"
	wt_install
	exec {lock}>&-
}
