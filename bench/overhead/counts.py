"""The exact instructions that the library adds to one wait and to one prepared select.

A backend under callgrind writes a profile each time that it calls pg_backend_pid().  A stretch of
few repetitions is taken from one of many, which removes what it costs to mark a stretch.  Each is
the least of several, which removes what a timer or a signal may add.
"""

import shutil
import time
from pathlib import Path
from typing import Callable, Sequence

from . import tables
from .client import POINT_QUERY, Client, build_client, on_one_cpu
from .fleet import NOT_LOADED, Fleet, Member, Role
from .instructions import total_of
from .micro import check_level, counted_waits
from .results import Results
from .server import Server

WAIT = "one pread wait"
SELECT = "a prepared select"

FEW, MANY = 10, 110
STRETCHES = 5

# The first works by the clock.  The others search glibc's heap, at a cost that differs by hundreds
# of instructions a select with what happens to have been allocated before.
LEFT_OUT = ("pgstat_report_stat", "_int_malloc", "_int_free")


def let_it_wait(member: Member) -> None:
    """Until the backend sleeps.  Slow as it is under valgrind, it would otherwise seldom wait."""
    stat = Path(f"/proc/{member.sessions[0].pid}/stat")
    while stat.read_text().rpartition(")")[2].split()[0] != "S":
        time.sleep(0.0002)


def stretch(member: Member, repeat: Callable[[int], None], count: int) -> Path:
    """Returns the profile of that many repetitions."""
    session = member.sessions[0]
    let_it_wait(member)
    session.run("SELECT pg_backend_pid()")
    repeat(count)
    let_it_wait(member)
    session.run("SELECT pg_backend_pid()")
    return max((member.directory / "data").glob(f"callgrind.out.{session.pid}.*"),
               key=lambda path: int(path.suffix[1:]))


def count_one(member: Member, repeat: Callable[[int], None], event: str, keep_as: Path) -> float:
    session = member.sessions[0]
    stretch(member, repeat, MANY)  # warms up, and settles on a generic plan

    def waits_in(count: int) -> int:
        let_it_wait(member)
        before = counted_waits(member, session, event)
        repeat(count)
        let_it_wait(member)
        return counted_waits(member, session, event) - before

    check_level(member, session, waits_in(FEW), FEW)
    (few, _), (many, profile) = (
        min((total_of(path), path)
            for path in [stretch(member, repeat, count) for _ in range(STRETCHES)])
        for count in (FEW, MANY))
    shutil.copy(profile, keep_as)
    return (many - few) / (MANY - FEW)


def count_both(member: Member, client: Client, profiles: Path) -> dict[str, float]:
    def read(count: int) -> None:
        member.sessions[0].run(f"SELECT micro_reads('server', {count:3}) > 0")

    def select(count: int) -> None:
        for _ in range(count):
            let_it_wait(member)
            client.run(1)

    member.create_extension()
    name = member.role.name.replace(" ", "-")
    with on_one_cpu(member.sessions):
        # Under valgrind, the statement that makes many reads can be slow enough for history to
        # keep, unlike the one that makes few.  That work is not a wait's.
        member.sessions[0].run("SET wait_timing.slow_min_duration = -1")
        wait = count_one(member, read, "DataFileRead", profiles / f"wait.{name}.out")
        member.sessions[0].run("RESET wait_timing.slow_min_duration")
        return {WAIT: wait,
                SELECT: count_one(member, select, "ClientRead", profiles / f"select.{name}.out")}


def measure(server: Server, results: Results, levels: Sequence[str]) -> None:
    server.shell("wt_need_packages valgrind")
    library = build_client(server)
    roles = [Role(NOT_LOADED), *(Role(level, level) for level in dict.fromkeys(levels))]
    profiles = results.directory / "callgrind"
    profiles.mkdir(exist_ok=True)
    with Fleet(server, len(roles)).running(
            roles, {"shared_buffers": "8MB"},
            under=["valgrind", "-q", "--tool=callgrind", "--dump-before=pg_backend_pid",
                   *(f"--toggle-collect={name}" for name in LEFT_OUT), "--collect-atstart=yes",
                   "--callgrind-out-file=data/callgrind.out.%p"]) as members:
        baseline, *others = (
            count_both(member, Client(library, [member.connect()], POINT_QUERY, keys=1), profiles)
            for member in members)
    for what in (WAIT, SELECT):
        for role, counted in zip(roles[1:], others):
            results.add("counts", what=what, level=role.level, baseline=baseline[what],
                        added=counted[what] - baseline[what])
    print(tables.aligned(tables.counts(results.of_this_step())))
    print(f"Profiles of {MANY} repetitions are in {profiles}", flush=True)
