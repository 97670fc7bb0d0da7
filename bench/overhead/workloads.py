"""The workloads, and pgbench running one until it is told to stop."""

import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Optional

from .server import BenchError, Server, poll

ROWS_A_SCALE = 100_000
RANGE_ROWS = 50_000
LATENCY_SAMPLES_A_SECOND = 5000

CLIENTS = "SELECT pid FROM pg_stat_activity WHERE application_name = 'pgbench'"

POINT_SELECT = """\\set aid random(1, :rows)
SELECT abalance FROM pgbench_accounts WHERE aid = :aid;
"""
RANGE_SELECT = f"""\\set aid random(1, :rows - {RANGE_ROWS})
SELECT sum(abalance) FROM pgbench_accounts WHERE aid BETWEEN :aid AND :aid + {RANGE_ROWS - 1};
"""
# Each call takes the content lock of the sequence's one page.
CONTENDED_SELECT = "SELECT max(nextval('contended')) FROM generate_series(1, 200);\n"


@dataclass(frozen=True)
class Workload:
    name: str
    script: Optional[str]  # None is pgbench's TPC-B
    clients_a_core: int
    regime: str  # part of the name of the waits it is meant to have; "" for no active waits
    dominated: bool = True  # they must also take most of its active waiting time
    cached: bool = False  # it touches only as many rows as stay in shared buffers
    reconnects: bool = False
    protocol: str = "prepared"
    fixed_clients: int = 0

    def clients(self, cores: int) -> int:
        return self.fixed_clients or self.clients_a_core * cores


CACHED = Workload("cached", POINT_SELECT, 2, "", cached=True)
BUFFER_MISS = Workload("buffer-miss", POINT_SELECT, 2, "IO:DataFileRead")
POLLED = Workload("100 clients", POINT_SELECT, 0, "IO:DataFileRead", fixed_clients=100)

THROUGHPUT = {workload.name: workload for workload in (
    CACHED,
    Workload("client-bound", POINT_SELECT, 4, "", cached=True),
    Workload("unprepared", POINT_SELECT, 2, "", cached=True, protocol="simple"),
    BUFFER_MISS,
    Workload("bulk-read", RANGE_SELECT, 1, "IO:DataFileRead"),
    Workload("lwlock-storm", CONTENDED_SELECT, 8, "LWLock:"),
    Workload("connect", POINT_SELECT, 2, "IO:RelationMapRead",
             dominated=False, cached=True, reconnects=True),
    Workload("write", None, 4, "WAL", dominated=False),
)}


def pgbench_arguments(server: Server, workload: Workload, scale: int, pause: str = "") -> list[str]:
    """The options that choose the workload.  This also warms shared buffers for it."""
    rows = ROWS_A_SCALE * (1 if workload.cached else scale)
    arguments = ["-n", "-D", f"rows={rows}"]
    arguments += ["-C"] if workload.reconnects else ["-M", workload.protocol]
    if workload.cached:
        # Several times, or the pages would be the first to be evicted.
        for _ in range(3):
            server.monitor.run("SELECT sum(abalance) FROM pgbench_accounts WHERE aid <= %s", rows)
    if workload.script is not None:
        script = server.scratch / "workload.sql"
        script.write_text(workload.script + pause)
        arguments += ["-f", str(script)]
    return arguments


@dataclass
class Load:
    """A workload on a machine: what pgbench is to do."""

    workload: Workload
    cores: int
    scale: int
    rate: Optional[float] = None  # with a rate, a sample of latencies is logged
    pinned: bool = True

    @property
    def clients(self) -> int:
        return self.workload.clients(self.cores)

    @property
    def name(self) -> str:
        """In the results, where rounds of one name are pooled."""
        return self.workload.name + ("" if self.pinned else " (unpinned)")

    def is_in_place(self, server: Server) -> bool:
        """Whether every lasting client has connected, and its backend has been pinned."""
        if self.workload.reconnects:
            return True
        pids = [pid for pid, in server.monitor.rows(CLIENTS)]
        try:
            return len(pids) == self.clients and all(
                len(os.sched_getaffinity(pid)) == 1 for pid in pids if self.pinned)
        except ProcessLookupError:
            return False

    def commands(self, server: Server, arguments: list[str]) -> Iterator[list[str]]:
        """One pgbench a core, with its share of the clients and of the rate."""
        available = sorted(os.sched_getaffinity(0))
        count = min(self.cores, self.clients)
        for number in range(count):
            clients = len(range(number, self.clients, count))
            pinning = ["env", f"PGOPTIONS=-c probe.core={available[number]}",
                       "taskset", "-c", str(available[number])] if self.pinned else []
            rate = [f"--rate={self.rate * clients / self.clients}"] if self.rate else []
            yield [*pinning, *server.pgbench("-T", 7 * 86400, "-c", clients, *rate, *arguments)]

    @contextmanager
    def running(self, server: Server) -> Iterator[None]:
        arguments = pgbench_arguments(server, self.workload, self.scale)
        if self.rate:
            arguments += ["--log", f"--log-prefix={server.scratch}/latency",
                          f"--sampling-rate={min(0.5, LATENCY_SAMPLES_A_SECOND / self.rate)}"]
        before = server.monitor.value("SELECT probe_commits()")
        with ExitStack() as stack:
            pgbenches = []
            for command in self.commands(server, arguments):
                pgbenches.append(
                    stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL)))
                stack.callback(pgbenches[-1].kill)
            if not poll(lambda: self.is_in_place(server) and
                        server.monitor.value("SELECT probe_commits()") > before, 30):
                raise BenchError(f"pgbench did not get {self.workload.name} going")
            yield

            # pgbench takes this for the end of its -T, and so flushes its log.
            for pgbench in pgbenches:
                pgbench.send_signal(signal.SIGALRM)
            if any(pgbench.wait(60) != 0 for pgbench in pgbenches):
                raise BenchError(f"pgbench failed in {self.workload.name}")

        # Or the next workload would start by pruning and writing what TPC-B has left.
        if self.workload.script is None:
            server.monitor.run("VACUUM")
            server.monitor.run("CHECKPOINT")


def take_latencies(directory: Path) -> list[tuple[float, int]]:
    """Consume pgbench's logs: when each sample ended, and its microseconds less schedule lag."""
    samples = []
    for log in directory.glob("latency.*"):
        for line in log.read_text().splitlines():
            _, _, latency, _, seconds, microseconds, lag = map(int, line.split())
            samples.append((seconds + microseconds / 1e6, latency - lag))
        log.unlink()
    return sorted(samples)
