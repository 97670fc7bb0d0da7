"""Measure what the library adds to one pread of a cached file, at each level.

The floor is what the least wrapper adds: one frame and two counter reads.  The skeleton also
keeps the figures that any design must.  "fast" and "slow" are the medians of the rounds in which
the machine ran in its fastest and slowest fifth.  Honours PG_CONFIG and WT_TEST_SOURCE.
"""

import argparse
import os
import random
import sys
import time
from collections import defaultdict
from contextlib import closing
from statistics import fmean, median
from typing import Sequence

import psycopg2

from . import tables
from .client import on_one_cpu
from .fleet import LEVELS, NOT_LOADED, SKELETON, Fleet, Member, Role
from .gate import WARM_UP_READS, GateError, SkeletonGate
from .paired import compare
from .server import BenchError, Server, Session, poll

# Most of the noise is in where the servers' code and data lie, which changes only at a restart.
RESTARTS = 28
SECONDS_A_RESTART = 0.25
READS = 100
LOOPS = ("server", "bare", "floor")

BARE = "a bare pread"
FLOOR = "the least wrapper (the floor)"

# Nanoseconds, by the name of the row.
Round = dict[str, float]


def counted_waits(member: Member, session: Session, event: str) -> int:
    waits: int = member.monitor.value(
        "SELECT coalesce(sum(calls), 0)::bigint FROM wait_timing_backends "
        "WHERE pid = %s AND wait_event = %s", session.pid, event) if member.role.level else 0
    return waits


def check_level(member: Member, session: Session, counted: int, made: int) -> None:
    """Every wait must have been counted, or under "off" none."""
    level = member.role.level
    if level is None:
        return
    if counted != (0 if level == "off" else made) or level != member.monitor.value(
            "SELECT capture FROM wait_timing_activity WHERE pid = %s", session.pid):
        raise GateError(f"{counted} of {made} waits were counted under {level}")
    if member.monitor.value("SELECT trace_dropped + trace_untraced FROM wait_timing_info"):
        raise GateError("the trace lost records")


def check_detail(member: Member, session: Session) -> None:
    if not poll(lambda: bool(member.monitor.rows(
            "SELECT FROM wait_timing_trace(%s) record WHERE wait_event = 'DataFileRead' "
            "AND record::text LIKE '%%pg_class%%' LIMIT 1", session.pid)), 10):
        raise GateError("the trace does not name the relation that was read")


def time_round(members: Sequence[Member], order: random.Random) -> Round:
    """Each backend's own bare loop is taken from its others, so its luck with memory cancels."""
    ns = {}
    for member in order.sample(members, len(members)):
        loops = order.sample(LOOPS, len(LOOPS))
        calls = ", ".join(f"micro_reads('{loop}', {READS})" for loop in ("bare", *loops))
        _, *times = member.sessions[0].rows(f"SELECT {calls}")[0]  # the first refills the caches
        ns[member.role.name] = dict(zip(loops, times))
    unloaded = ns[NOT_LOADED]
    return {BARE: fmean(own["bare"] for own in ns.values()),
            FLOOR: fmean(own["floor"] - own["bare"] for own in ns.values()),
            **{f"one wait, {level}":
               ns[level]["server"] - ns[level]["bare"] - (unloaded["server"] - unloaded["bare"])
               for level in (*LEVELS, SKELETON) if level in ns}}


def time_restart(members: Sequence[Member], order: random.Random) -> list[Round]:
    for member in members:
        member.create_extension()
    sessions = [member.connect() for member in members]
    with on_one_cpu(sessions):
        time_round(members, order)
        before = [counted_waits(*pair, "DataFileRead") for pair in zip(members, sessions)]
        rounds = []
        until = time.monotonic() + SECONDS_A_RESTART
        while time.monotonic() < until:
            rounds.append(time_round(members, order))
    timed = len(rounds) * READS
    for member, session, earlier in zip(members, sessions, before):
        check_level(member, session, counted_waits(member, session, "DataFileRead") - earlier,
                    timed)
        if member.role.name == SKELETON and SkeletonGate(
                [session], member.role.other_libraries[0]).leave(0) < WARM_UP_READS + timed:
            raise GateError("the skeleton did not count every read")
    return rounds


def summary(restarts: Sequence[Sequence[Round]]) -> str:
    medians = defaultdict(list)
    for rounds in restarts:
        for what in rounds[0]:
            medians[what].append(median(one[what] for one in rounds))

    # By the round before, or the noise in a round's own bare loop would bias its differences.
    by_speed = [one for _, one in sorted(
        ((before[BARE], one) for rounds in restarts for before, one in zip(rounds, rounds[1:])),
        key=lambda pair: pair[0])]
    fifth = max(1, len(by_speed) // 5)

    def row(what: str) -> list[str]:
        cost = compare([0] * len(restarts), medians[what])
        return [what, f"{cost.mean:.1f}", f"{cost.mean / fmean(medians[FLOOR]):.2f}",
                *(f"{median(one[what] for one in some):.1f}"
                  for some in (by_speed[:fifth], by_speed[-fifth:])),
                f"{cost.low:.1f} to {cost.high:.1f}"]

    return tables.aligned(tables.table(
        ("what", "ns", "x floor", "fast ns", "slow ns", "95% interval"), map(row, medians)))


def measure(server: Server, levels: Sequence[str]) -> None:
    settings = {"wait_timing.source": os.environ.get("WT_TEST_SOURCE") or "auto"}
    server.start(settings=settings)
    print(f"PostgreSQL {server.describe()}, clock "
          f"{server.monitor.value('SELECT clock FROM wait_timing_info')}")
    roles = [Role(NOT_LOADED), Role(SKELETON, None, [f"{server.build}/bench/skeleton"]),
             *(Role(level, level) for level in LEVELS if level in levels)]
    fleet = Fleet(server, len(roles))
    order = random.Random(1)
    restarts = []
    for restart in range(RESTARTS):
        with fleet.running(roles, settings, shift=restart) as members:
            restarts.append(time_restart(members, order))
            if restart == 0 and "trace" in levels:
                check_detail(members[-1], members[-1].sessions[0])
    print(summary(restarts))


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/micro", description=__doc__)
    parser.add_argument("levels", nargs="*", metavar="level", help=f"{', '.join(LEVELS)} (all)")
    levels = parser.parse_args().levels or LEVELS
    for level in set(levels) - set(LEVELS):
        parser.error(f'"{level}" is not one of {", ".join(LEVELS)}')
    try:
        with closing(Server()) as server:
            measure(server, levels)
    except KeyboardInterrupt:
        sys.exit(130)
    except (BenchError, psycopg2.Error) as error:
        sys.exit(f"bench/micro: {error}")


if __name__ == "__main__":
    main()
