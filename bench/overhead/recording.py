"""What it takes to record history: the worker's CPU time, and the files of a day."""

import itertools
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Sequence

from . import scale, tables
from .results import Results
from .server import BenchError, Server, poll
from .turns import cpu_seconds
from .workloads import CLIENTS

CROWD = "100 busy and 900 idle connections, 1,000 statements"
TPCB = "TPC-B, 32 clients"
IDLE = "none"

STATEMENTS = 1000
SCRIPTS = 100  # pgbench takes no more than 128

# A file has each name and text only once.  Those of relations, and all of the minutes' file, are
# written when a minute ends.  So a measurement begins this long after that.
SETTLE_SECONDS = 3

# A whole minute has all that the worker does but an hour's roll-up, once.
SECONDS = 60

# An idle server writes only each quarter of an hour, and one such quarter gives too low a figure.
IDLE_SECONDS = 3600

# How often each tier's growth counts.  A measurement is too short for the hours' own, but those
# are sums of the minutes, and so no larger.  The size of a day is therefore an upper bound.
TIER_WEIGHTS = {".seconds": 1, ".minutes": 2, ".hours": 0, ".held": 0}


def write_scripts(server: Server) -> list[object]:
    """Each list of types makes a statement with an id of its own.  Returns pgbench's arguments."""
    shapes = itertools.product(scale.TYPES, repeat=4)
    arguments: list[object] = []
    for number in range(SCRIPTS):
        script = server.scratch / f"statements{number}.sql"
        script.write_text("".join(
            "\\set aid random(1, 100000)\nSELECT abalance, "
            + ", ".join(f"NULL::{name}" for name in shape)
            + " FROM pgbench_accounts WHERE aid = :aid;\n"
            for shape in itertools.islice(shapes, STATEMENTS // SCRIPTS)))
        arguments += ["-f", script]
    return arguments


@contextmanager
def running(server: Server, clients: int, arguments: Sequence[object]) -> Iterator[None]:
    with subprocess.Popen(server.pgbench("-n", "-T", 3600, "-M", "prepared", "-c", clients,
                                         *arguments), stdout=subprocess.DEVNULL) as pgbench:
        try:
            if not poll(lambda: len(server.monitor.rows(CLIENTS)) == clients, 30):
                raise BenchError("pgbench did not get going")
            yield
            if pgbench.poll() is not None:
                raise BenchError("pgbench failed")
        finally:
            pgbench.kill()


def watch(server: Server, results: Results, load: str, seconds: int) -> None:
    """Reading history would make the worker write, so the files are measured from outside."""
    worker = server.monitor.value("SELECT trace_worker_pid FROM wait_timing_info")
    directory = Path(server.monitor.value("SHOW data_directory"),
                     server.monitor.value("SHOW wait_timing.history_directory"))

    def file_bytes() -> int:
        return sum(path.stat().st_size * TIER_WEIGHTS[path.suffix] for path in directory.iterdir())

    since = server.monitor.value("SELECT clock_timestamp()")
    time.sleep(SETTLE_SECONDS)
    time.sleep(-time.time() % 60 + SETTLE_SECONDS)
    used, written = cpu_seconds(worker), file_bytes()
    time.sleep(seconds)
    used, written = cpu_seconds(worker) - used, file_bytes() - written

    commits, recorded_ms = server.monitor.rows(
        "SELECT commits, recorded_ms FROM wait_timing_history_system(%s)", since)[0]
    if recorded_ms < seconds * 1000 or (load != IDLE and commits < seconds * 100):
        raise BenchError(f"history has only {recorded_ms:.0f} ms, with {commits} commits")
    results.add("recording", load=load, tps=commits / recorded_ms * 1000,
                worker_percent=100 * used / seconds, mb_a_day=written / seconds * 86400 / 1e6)


def measure_idle(server: Server, results: Results) -> None:
    server.start(settings={"autovacuum": "on", "checkpoint_timeout": "5min"})
    watch(server, results, IDLE, IDLE_SECONDS)
    print(tables.aligned(tables.recording(results.of_this_step())), flush=True)


def measure(server: Server, results: Results) -> None:
    scale.allow_many_connections()
    loads: list[tuple[str, int, int, list[object]]] = [
        (TPCB, 0, 32, []), (CROWD, 900, 100, write_scripts(server))]
    for load, idle_count, clients, arguments in loads:
        server.start(settings={"max_connections": 1020, "autovacuum": "on"})
        idle = scale.open_sessions(server, idle_count)
        with running(server, clients, arguments):
            watch(server, results, load, SECONDS)
        for session in idle:
            session.close()
    print(tables.aligned(tables.recording(results.of_this_step())), flush=True)
