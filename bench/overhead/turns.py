"""Short turns: one client visits a server for each variant, in random order.

A round takes a few milliseconds a server, so the machine's drift cancels within it.  What does
not cancel is each server's luck in which pages of memory it got.  That changes only at a restart,
so each restart gives one figure for each variant, and the interval is over restarts.
"""

import os
import random
import time
from contextlib import closing, nullcontext
from ctypes import CDLL
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, median
from typing import Optional, Sequence

from . import tables, workloads
from .client import POINT_QUERY, BlockClient, Client, ConnectingClient, build_client, on_one_cpu
from .comparisons import compare_all
from .fleet import (NOT_LOADED, SCALE, SKELETON, Fleet, Member, Role, build_commit,
                    go_round_the_ring)
from .gate import Gate, GateError, SkeletonGate, Variant
from .results import Record, Results
from .server import Server, Session
from .workloads import RANGE_ROWS, ROWS_A_SCALE, THROUGHPUT, Load

# For each variant in each restart.  Longer would gain less than further restarts do.
SECONDS_A_VARIANT = 0.2
CONCURRENT_SECONDS_A_VARIANT = 0.4

# Enough point selects to go round the small shared buffers several times.
SELECTS_TO_FILL = 1000

TRIAL = -1  # a restart that does not count: files and caches are new to the workload
MIN_RESTARTS = 2
TRACE_CYCLES_SECONDS = 0.4  # two of the worker's
PGSS = "pg_stat_statements"

# By the index, since a scan of the table would keep to a small ring of buffers.
EVERY_PAGE = ("SELECT sum((SELECT abalance FROM pgbench_accounts WHERE aid = key)) "
              "FROM generate_series(1, %s, 50) key")


@dataclass(frozen=True)
class Workload:
    name: str
    query: str
    keys: int
    least_waits: float  # a transaction, or it is not the workload that it is meant to be
    transactions: int = 40  # a turn; a fifth as many go first, untimed, to refill the CPU's caches
    cached: bool = False
    prepared: bool = True
    in_blocks: bool = False
    reconnects: bool = False
    clients_a_core: int = 0  # none means one client, on one CPU with its backend

    @property
    def is_point_select(self) -> bool:
        return self.query == POINT_QUERY

    @property
    def misses(self) -> bool:
        return self.is_point_select and not self.cached


CACHED = Workload("cached", POINT_QUERY, ROWS_A_SCALE, 0.9, cached=True)
BUFFER_MISS = Workload("buffer-miss", POINT_QUERY, SCALE * ROWS_A_SCALE, 2)

WORKLOADS = {workload.name: workload for workload in (
    CACHED,
    BUFFER_MISS,
    replace(CACHED, name="unprepared", prepared=False, transactions=25),
    replace(BUFFER_MISS, name="unprepared-miss", prepared=False, transactions=25),
    replace(CACHED, name="block", in_blocks=True),
    replace(CACHED, name="unprepared-block", in_blocks=True, prepared=False, transactions=24),
    replace(CACHED, name="client-bound", least_waits=0.5, transactions=200,
            clients_a_core=THROUGHPUT["client-bound"].clients_a_core),
    replace(CACHED, name="connect", prepared=False, reconnects=True, transactions=1),
    Workload("bulk-read", "SELECT sum(abalance) FROM pgbench_accounts "
             f"WHERE aid BETWEEN $1 AND $1 + {RANGE_ROWS - 1}",
             SCALE * ROWS_A_SCALE - RANGE_ROWS, 20, transactions=1),
    Workload("lwlock-storm", "SELECT max(nextval('contended')) FROM generate_series($1::int, 200)",
             1, 1.5, transactions=160, clients_a_core=THROUGHPUT["lwlock-storm"].clients_a_core),
)}


def slowdown(baseline: Sequence[float], variant: Sequence[float], concurrent: bool) -> float:
    """The variant's time over the baseline's, from their turns in the same rounds.

    A lone client's slow turns are the machine's doing, so the median leaves them out.  Among
    several clients they may be convoys on a lock, which must count.
    """
    if concurrent:
        return sum(variant) / sum(baseline)
    return median(own / base for base, own in zip(baseline, variant))


def cpu_seconds(pid: Optional[int]) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9 if pid else 0


class Contender:
    """One variant during one restart: its sessions, its gate and the times of its turns."""

    def __init__(self, member: Member, workload: Workload, turns: "Turns") -> None:
        self.member = member
        self.workload = workload
        self.level = member.role.level
        self.seconds: list[float] = []
        self.go_first(turns.library)
        clients = max(1, workload.clients_a_core * turns.cores)
        kind = BlockClient if workload.in_blocks else Client
        self.client = kind(turns.library, [member.connect() for _ in range(clients)],
                           workload.query, workload.keys, workload.prepared)
        self.lasting_client = self.client
        if workload.reconnects:
            self.client = ConnectingClient(turns.library, member.sessions[0], workload.query,
                                           workload.keys)
        load = Load(replace(workloads.CACHED, fixed_clients=clients,
                            reconnects=workload.reconnects), turns.cores, SCALE)
        self.gate = Gate(member, load, Variant(member.role.name, self.level))
        self.skeleton_path = turns.skeleton_path

    def go_first(self, library: CDLL) -> None:
        """The first session to read a file names it for all others, and stays a little slower."""
        with closing(Session(self.member.directory)) as session:
            go_round_the_ring(session)
            client = Client(library, [session], self.workload.query, self.workload.keys,
                            self.workload.prepared)
            if self.workload.cached:
                session.run(EVERY_PAGE, self.workload.keys)
            client.run(2)

    def warm_up(self) -> None:
        """Each backend takes a page fault the first time that it touches a buffer."""
        for session in self.member.sessions if self.workload.cached else ():
            session.run(EVERY_PAGE, self.workload.keys)
        self.client.run(max(6, 3 * self.workload.transactions))
        if self.workload.misses:
            self.client.run(SELECTS_TO_FILL)
        self.client.transactions = 0
        self.worker = self.member.worker()
        if self.level and not self.worker:
            raise GateError("the worker is not running")

    def watch_worker(self) -> None:
        self.watched_since = (time.monotonic(), cpu_seconds(self.worker))

    def worker_share(self) -> float:
        """Of one CPU, since watch_worker()."""
        began, used = self.watched_since
        return (cpu_seconds(self.worker) - used) / (time.monotonic() - began)

    def measure_worker(self) -> None:
        """History costs the same each second, but a trace's cost needs an unbroken load."""
        if self.level == "trace":
            self.watch_worker()
            while time.monotonic() < self.watched_since[0] + TRACE_CYCLES_SECONDS:
                self.client.run(self.workload.transactions)
        self.worker_part = self.worker_share()

    def take_turn(self) -> None:
        self.client.run(self.workload.transactions // 5)
        self.seconds.append(self.client.run(self.workload.transactions))

    def pass_gate(self) -> Record:
        """Only after the turns: a server whose catalogs were read stays slower by a few tenths.

        So the gate judges them by what has been counted since the start, and watches some more.
        """
        timed = self.client.transactions
        self.member.create_extension()
        self.gate.enter()
        self.gate.check_the_past(timed * self.workload.least_waits / 2)
        further = SELECTS_TO_FILL if self.workload.misses else self.workload.transactions
        self.client.run(further)
        lost = self.gate.before.trace_dropped + self.gate.leave(0)
        waits = 0
        if self.level in ("stats", "trace"):
            waits = self.gate.counters().waits - self.gate.before.waits
        elif self.member.role.name == SKELETON:
            waits = self.pass_skeleton_gate(0 if self.workload.reconnects else timed, further)
        return {"lost": lost, "waits": waits / further, "polls": 0, "seconds": sum(self.seconds)}

    def pass_skeleton_gate(self, past: int, further: int) -> int:
        gate = SkeletonGate(self.member.sessions, self.skeleton_path)
        gate.leave(past)
        gate.enter()
        self.lasting_client.run(further)
        return gate.leave(further)


class Turns:
    def __init__(self, server: Server, results: Results, order: random.Random, seconds: float,
                 cores: int, levels: Sequence[str], pgss: str, against: Optional[str],
                 with_skeleton: bool) -> None:
        self.server = server
        self.results = results
        self.order = order
        self.seconds = seconds
        self.cores = cores
        self.levels = levels
        self.pgss = pgss
        self.against = against
        self.with_skeleton = with_skeleton
        self.skeleton_path = f"{server.build}/bench/skeleton"

    def roles(self, workload: Workload) -> list[Role]:
        """The first is the baseline, and the second is the same again: the noise floor."""
        others = [PGSS] if self.pgss == "with" else []
        baseline = Role(NOT_LOADED, None, others,
                        {} if workload.prepared else {"compute_query_id": "on"})
        roles = [baseline, replace(baseline, name=f"{NOT_LOADED} again"),
                 *(Role(level, level, others) for level in dict.fromkeys(self.levels))]
        if not workload.prepared and not others:
            roles.append(Role("no query ids"))
        if self.pgss == "both":
            roles.append(Role(PGSS, None, [PGSS]))
        if self.with_skeleton and workload.is_point_select:
            roles.append(Role(SKELETON, None, [*others, self.skeleton_path]))
        if self.against:
            build = build_commit(self.server, self.against)
            roles.append(Role(f"stats at {build.commit}", "stats", others, build=build))
        return roles

    def measure(self, workload: Workload) -> None:
        roles = self.roles(workload)
        self.library = build_client(self.server)
        fleet = Fleet(self.server, len(roles))
        settings = {"shared_buffers": "32MB" if workload.cached else "3MB",
                    "wait_timing.save": "off",  # the gate takes all counts for this run's
                    "max_connections": max(100, workload.clients_a_core * self.cores + 10)}
        deadline = time.monotonic() + self.seconds
        restart = TRIAL
        while restart < MIN_RESTARTS or time.monotonic() < deadline:
            with fleet.running(roles, settings, shift=restart) as members:
                self.compete(workload, members, restart)
            restart += 1

        comparisons = compare_all(self.results.of_this_step())
        for found in comparisons:
            if (found.variant in ("stats", "trace", SKELETON) and
                    found.waits < workload.least_waits):
                raise GateError(f"{found.variant} had only {found.waits:.2f} waits a transaction")
        print(tables.aligned(tables.turns(comparisons)), flush=True)

    def compete(self, workload: Workload, members: list[Member], restart: int) -> None:
        contenders = [Contender(member, workload, self) for member in members]
        if workload.clients_a_core:
            self.spread(members)
        with nullcontext() if workload.clients_a_core else on_one_cpu(
                [member.sessions[0] for member in members],
                [member.postmaster() for member in members if workload.reconnects]):
            for contender in self.order.sample(contenders, len(contenders)):
                contender.warm_up()
            for contender in contenders:
                contender.watch_worker()
            until = time.monotonic() + len(contenders) * (
                CONCURRENT_SECONDS_A_VARIANT if workload.clients_a_core else SECONDS_A_VARIANT)
            while time.monotonic() < until:
                for contender in self.order.sample(contenders, len(contenders)):
                    contender.take_turn()
            for contender in sorted(contenders, key=lambda one: one.level == "trace"):
                contender.measure_worker()
            ends = {contender: contender.pass_gate() for contender in contenders}

        if restart == TRIAL:
            return
        self.keep("turns", restart, contenders[0], ends)
        if self.against:
            self.keep("against", restart, contenders[-1],
                      {contender: end for contender, end in ends.items()
                       if contender.level == "stats"})

    def spread(self, members: list[Member]) -> None:
        """Pin each server's backends evenly, so that all have the same share of each CPU."""
        cpus = sorted(os.sched_getaffinity(0))[:self.cores]
        for member in members:
            for number, session in enumerate(member.sessions):
                os.sched_setaffinity(session.pid, {cpus[number % len(cpus)]})

    def keep(self, part: str, restart: int, baseline: Contender,
             ends: dict[Contender, Record]) -> None:
        """The worker runs during everyone's turns, so its time is added to its own variant's."""
        workload = baseline.workload
        concurrent = workload.clients_a_core > 0
        turn_seconds = fmean(baseline.seconds) if concurrent else median(baseline.seconds)
        base_seconds = turn_seconds / workload.transactions
        for contender, end in ends.items():
            ratio = slowdown(baseline.seconds, contender.seconds, concurrent)
            worker = ratio * contender.worker_part / (self.cores if concurrent else 1)
            self.results.add(
                "slice", part=part, workload=workload.name, pgss=self.pgss == "with", round=restart,
                variant=contender.member.role.name, baseline=baseline.member.role.name,
                tps=1 / (base_seconds * (ratio + worker)), worker_percent=100 * worker, **end)
