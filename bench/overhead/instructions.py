"""Instructions that one backend executes for a transaction, counted by callgrind.

They are those of user space, and do not depend on how busy the machine is.
"""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import Optional

from .gate import GateError, Variant
from .results import Results
from .server import BenchError, Server, poll, postmaster_of
from .workloads import THROUGHPUT, Workload, pgbench_arguments

# Under valgrind the backend is so slow that it would otherwise never wait for its client.
PAUSE = "\\sleep 2 ms\n"

# A session of the first length is taken from one of the second, which leaves the steady state.
TRANSACTIONS = {"cached": (100, 600), "unprepared": (100, 600), "buffer-miss": (100, 600),
                "bulk-read": (7, 12), "write": (50, 250), "connect": (0, 1)}


class Counter:
    def __init__(self, server: Server, results: Results, scale: int, with_pgss: bool) -> None:
        self.server = server
        self.results = results
        self.scale = scale
        self.with_pgss = with_pgss
        self.dumps = server.scratch / "callgrind"

    def measure(self, workloads: list[str]) -> None:
        self.server.shell('wt_need_packages valgrind && wt_as_server_user mkdir -p callgrind')
        ladder: list[list[Optional[str]]] = [[None], ["off", "stats", "trace"]]
        for levels in ladder:
            self.discard_dumps()
            # With few buffers, a short run misses them as often as a long one.
            self.server.start([*(["pg_stat_statements"] if self.with_pgss else []),
                               *(["wait_timing"] if levels[0] else [])], {"shared_buffers": "2MB"})
            self.server.monitor.run("VACUUM")  # or readers would prune what "write" left
            self.server.start_again_under(
                ["valgrind", "-q", "--tool=callgrind", "--zero-before=InitPostmasterChild",
                 f"--callgrind-out-file={self.dumps}/%p"])
            try:
                for name in workloads:
                    for level in levels:
                        self.measure_one(THROUGHPUT[name], level)
            finally:
                self.stop()

    def stop(self) -> None:
        """The postmaster writes its profile after pg_ctl has returned."""
        dump = self.dumps / self.postmaster()
        self.server.stop()
        poll(lambda: dump.exists() and "\ntotals:" in dump.read_text(), 30)

    def measure_one(self, workload: Workload, level: Optional[str]) -> None:
        few, many = TRANSACTIONS[workload.name]
        self.server.reload(Variant("", level).settings(self.server))
        self.count(workload, level, many if workload.script is None else max(few, 1))  # warms up
        base, base_waits = self.count(workload, level, few) if few else (0, 0)
        total, waits = self.count(workload, level, many)
        if (waits > 0) != (level in ("stats", "trace")):
            raise GateError(f"{waits} waits were counted under {level}")
        self.results.add("instructions", workload=workload.name, variant=level or "not loaded",
                         pgss=self.with_pgss, instructions=(total - base) / (many - few),
                         waits=(waits - base_waits) / (many - few))

    def count(self, workload: Workload, level: Optional[str], transactions: int) -> tuple[int, int]:
        """The instructions and waits of one session, from fork to exit.  Keeps its profile."""
        unwarmed = replace(workload, cached=False)
        arguments = pgbench_arguments(self.server, unwarmed, self.scale, PAUSE)
        if workload.cached:
            arguments += ["-D", "rows=1000"]
        if workload.script is None:
            self.server.monitor.run("VACUUM (INDEX_CLEANUP off) pgbench_accounts, "
                                    "pgbench_branches, pgbench_tellers")
        if level:
            self.server.monitor.run("SELECT wait_timing_reset()")
        others = self.processes()
        subprocess.run(self.server.pgbench(*arguments, "-t", transactions, "--random-seed=1"),
                       check=True, capture_output=True)
        if not poll(lambda: self.processes() <= others, 60):
            raise BenchError("a backend under callgrind did not exit")

        # pgbench also opens a session in which it does next to nothing.
        total, dump = max((total_of(dump), dump) for dump in self.dumps.iterdir())
        profiles = self.results.directory / "callgrind"
        profiles.mkdir(exist_ok=True)
        shutil.copy(dump, profiles / f"{workload.name}.{level or 'not-loaded'}.out")
        self.discard_dumps()
        return total, self.server.monitor.value(
            "SELECT coalesce(sum(calls), 0)::bigint FROM wait_timing_events "
            "WHERE backend_type = 'client backend'") if level else 0

    def discard_dumps(self) -> None:
        for dump in self.dumps.iterdir():
            dump.unlink()

    def postmaster(self) -> str:
        return str(postmaster_of(self.server.scratch))

    def processes(self) -> set[str]:
        postmaster = self.postmaster()
        return set(Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split())


def total_of(dump: Path) -> int:
    """The line "totals" would include some of what the postmaster did before the fork."""
    found = re.search(r"^summary: (\d+)", dump.read_text(), re.MULTILINE)
    return int(found[1]) if found else 0
