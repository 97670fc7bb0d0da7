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

# Autovacuum's first visit, a minute after the start, adds the names of all the catalogs.
FIRST_VISIT_SECONDS = 65

# A whole minute has all that the worker does but an hour's roll-up, once.
SECONDS = 60

# An idle server writes only each quarter of an hour, and one such quarter gives too low a figure.
IDLE_SECONDS = 3600

# A measurement is too short for the hours' files.  They hold a copy of the minutes' incidents, and
# one sum of all else.  That is taken to be as large as this share of the sixty minutes' sums.
HOURS_SHARE_OF_SUMS = 0.1

# See docs/formats.md.
FILE_HEADER_BYTES = 28
INTERVAL_BLOCK = 2
INCIDENT_RECORD = 21


def number_at(data: bytes, offset: int) -> tuple[int, int]:
    """Returns it, and where it ends."""
    end = next(place for place in range(offset, len(data)) if data[place] < 0x80) + 1
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(data[offset:end])), end


def incident_bytes(data: bytes) -> int:
    """Of a whole file of history."""
    total = 0
    block = FILE_HEADER_BYTES
    while block < len(data):
        block_kind, after_kind = number_at(data, block + 3)
        record = block + data[block + 2]
        block = record + number_at(data, after_kind)[0]
        while block_kind == INTERVAL_BLOCK and record < block:
            kind, after_kind = number_at(data, record)
            end = sum(number_at(data, after_kind))
            total += (end - record) * (kind == INCIDENT_RECORD)
            record = end
    return total


def stored_bytes(directory: Path) -> float:
    """With what the hours will have of the minutes."""
    minutes = [path.read_bytes() for path in directory.glob("*.minutes")]
    incidents = sum(map(incident_bytes, minutes))
    sums = sum(map(len, minutes)) - incidents
    return (sum(path.stat().st_size for path in directory.glob("*.seconds")) +
            2 * incidents + (1 + HOURS_SHARE_OF_SUMS) * sums)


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

    since = server.monitor.value("SELECT clock_timestamp()")
    time.sleep(FIRST_VISIT_SECONDS)
    time.sleep(-time.time() % 60 + SETTLE_SECONDS)
    used, written = cpu_seconds(worker), stored_bytes(directory)
    time.sleep(seconds)
    used, written = cpu_seconds(worker) - used, stored_bytes(directory) - written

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
