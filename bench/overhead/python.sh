# shellcheck shell=bash
# Runs the modules of this directory on Debian's Python.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib/common.sh"

# wt_exec_python MODULE [argument...]
wt_exec_python() {
	wt_need_packages python3-matplotlib python3-psycopg2 python3-scipy
	PYTHONPATH=$WT_ROOT/bench OPENBLAS_NUM_THREADS=1 exec /usr/bin/python3 -B -m "overhead.$1" "${@:2}"
}
