# shellcheck shell=bash
# Throwaway clusters, reachable only through a Unix socket in a private
# directory.  For example:
#
#   source scripts/lib/cluster.sh
#   wt_stage
#   wt_cluster_start "shared_buffers = 1GB"
#   psql -c 'CREATE EXTENSION wait_timing'
#
# Servers are stopped and files removed when the script exits.

# shellcheck source=scripts/lib/stage.sh
source "$(dirname "${BASH_SOURCE[0]}")/stage.sh"

# A command and its options, through which wt_cluster_start runs pg_ctl.
WT_LAUNCHER=()

# Run a command in a clean environment and, since PostgreSQL refuses to run as
# root, as "nobody" if we are root.  Leading NAME=value arguments are allowed.
wt_as_server_user() {
	local keep become=()

	mapfile -d '' keep < <(env -0 | grep -zE '^(WT|PG_TEST)_')
	((EUID != 0)) || become=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
	"${become[@]}" env -i -C "$WT_SCRATCH" HOME="$WT_SCRATCH" LC_ALL=C \
		PATH="$WT_BINDIR:/usr/local/bin:/usr/bin:/bin" "${keep[@]}" "$@"
}

# Hand the scratch directory, with all that is in it, to the server's user.
wt_scratch_hand_over() {
	((EUID != 0)) || chown -Rh nobody: "$WT_SCRATCH"
}

# Set WT_SCRATCH to a new directory that goes away at exit, unless WT_KEEP is
# set by then.  This takes the EXIT trap.
wt_scratch_create() {
	[[ -z ${WT_SCRATCH:-} ]] || return 0
	WT_SCRATCH=$(mktemp -d -t wait_timing.XXXXXX)
	trap wt_scratch_remove EXIT
	trap 'exit 130' INT
	trap 'exit 143' TERM HUP
	wt_scratch_hand_over
	wt_as_server_user test -x "$WT_BINDIR/postgres" -a -r "$WT_BUILD/wait_timing.so" ||
		wt_die "servers run as \"nobody\", who cannot read $WT_BINDIR or $WT_CACHE"
}

wt_scratch_remove() {
	local pid_file

	while IFS= read -r pid_file; do
		wt_as_server_user pg_ctl stop -D "${pid_file%/*}" -m immediate >/dev/null 2>&1 || true
	done < <(find "$WT_SCRATCH" -name postmaster.pid)
	[[ -n ${WT_KEEP:-} ]] || rm -rf "$WT_SCRATCH"
}

# wt_cluster_start [setting...]
#
# Start the cluster, which is created on the first call, with wait_timing
# preloaded and these lines of postgresql.conf in place of any earlier call's.
# Client programs then reach it with no options.  Sets PGDATA and WT_LOG.
wt_cluster_start() {
	wt_scratch_create

	# Any of these could lead a client to another server, or change its session.
	unset PGHOSTADDR PGSERVICE PGOPTIONS PGTARGETSESSIONATTRS
	export PGDATA=$WT_SCRATCH/data PGHOST=$WT_SCRATCH PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
	[[ $PATH == "$WT_BINDIR":* ]] || export PATH=$WT_BINDIR:$PATH
	WT_LOG=$WT_SCRATCH/server.log

	if [[ ! -d $PGDATA ]]; then
		wt_as_server_user initdb -D "$PGDATA" -U postgres -A trust -E UTF8 --no-sync >/dev/null ||
			wt_die "initdb failed"
		echo "include 'scratch.conf'" >>"$PGDATA/postgresql.conf"
	fi
	printf '%s\n' "listen_addresses = ''" "port = $PGPORT" "unix_socket_directories = '$PGHOST'" \
		"shared_preload_libraries = 'wait_timing'" "$WT_SETTINGS" "$@" >"$PGDATA/scratch.conf"
	if ! wt_as_server_user "${WT_LAUNCHER[@]}" pg_ctl start -D "$PGDATA" -l "$WT_LOG" >/dev/null; then
		tail -n 20 "$WT_LOG" >&2
		wt_die "the server did not start"
	fi
}

wt_cluster_stop() {
	wt_as_server_user pg_ctl stop -D "$PGDATA" -m fast >/dev/null
}

# wt_pg_regress OUTPUT PROGRAM [argument...]
#
# Run pg_regress or pg_isolation_regress on the cluster, with its results in the
# directory OUTPUT, and add its counts to $WT_SCRATCH/counts.  Its own
# --temp-instance would override our configuration with fsync = off.
wt_pg_regress() {
	local output=$1 status=0 passed failed
	shift

	wt_as_server_user "$1" --bindir="$WT_BINDIR" --outputdir="$output" \
		--host="$PGHOST" --port="$PGPORT" --user="$PGUSER" "${@:2}" >"$output.log" 2>&1 || status=$?

	# It writes TAP from 16 on.
	passed=$(grep -cE '^ok |\.\.\. ok' "$output.log" || true)
	failed=$(grep -cE '^not ok |\.\.\. FAILED' "$output.log" || true)
	grep -E '^(not )?ok |\.\.\. (ok|FAILED)' "$output.log" || true
	if ((status != 0 && failed == 0)); then
		failed=1
		cat "$output.log" >&2
	fi
	echo "$passed $failed 0" >>"$WT_SCRATCH/counts"
	return "$status"
}

# End a test run: keep the logs if anything failed, and print the closing line.
wt_close_tests() {
	wt_summarize "$WT_SCRATCH/counts" >/dev/null || WT_KEEP=yes
	[[ -z ${WT_KEEP:-} ]] || wt_say "the logs and results are in $WT_SCRATCH"
	wt_summarize "$WT_SCRATCH/counts"
}
