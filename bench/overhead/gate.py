"""The validity gate: proof that a variant is in force.  No gate, no number."""

import math
from dataclasses import dataclass
from typing import Optional, Protocol, Sequence

from .server import BenchError, Server, Session, poll
from .workloads import CLIENTS, Load

PEER = "pg_wait_sampling"
PEER_ASLEEP_MS = 3_600_000

# Of each session of a fleet.
WARM_UP_READS = 20_000


class GateError(BenchError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"the validity gate refused the run: {reason}")


class Watched(Protocol):
    """A running server."""

    monitor: Session
    libraries: Sequence[str]


@dataclass(frozen=True)
class Variant:
    name: str
    level: Optional[str]  # None if the library is not loaded
    polls_a_second: int = 0
    sampling_ms: int = 0

    def settings(self, server: Server) -> dict[str, object]:
        settings: dict[str, object] = {"wait_timing.capture": self.level} if self.level else {}
        if PEER in server.libraries:
            period = self.sampling_ms or PEER_ASLEEP_MS
            settings |= {f"{PEER}.profile_period": period, f"{PEER}.history_period": period}
        return settings


@dataclass(frozen=True)
class Counters:
    waits: int  # of all client backends, live and gone
    waits_by_client: dict[int, int]
    trace_dropped: int
    trace_bytes: int


class Gate:
    """Call enter() before a slice is timed, and leave() after."""

    def __init__(self, server: Watched, load: Load, variant: Variant,
                 patience: float = 10) -> None:
        self.server = server
        self.monitor = server.monitor
        self.load = load
        self.variant = variant
        self.patience = patience
        self.before = Counters(0, {}, 0, 0)

    def enter(self) -> None:
        loaded = self.monitor.value(
            "SELECT current_setting('wait_timing.source', true) IS NOT NULL")
        if loaded != (self.variant.level is not None):
            raise GateError(f"the library is {'' if loaded else 'not '}loaded")
        if not loaded:
            return
        if not poll(self.level_is_in_force, self.patience):
            raise GateError(f"capture is not {self.variant.level} in every client")
        if PEER in self.server.libraries:
            # This also wakes its collector, which then takes in the new period.
            self.monitor.run("SELECT pg_wait_sampling_reset_profile()")
        self.before = self.counters()

    def check_the_past(self, least_waits: float) -> None:
        """After enter(), on a server that has had this variant ever since it started.

        The reads with which sessions warm up come on top of the least waits.
        """
        if self.variant.level is None:
            return
        waits = (self.before.waits if self.load.workload.reconnects
                 else sum(self.before.waits_by_client.values()))
        least_waits += WARM_UP_READS * (self.load.clients + self.load.workload.reconnects)
        least, most = (0, 0) if self.variant.level == "off" else (least_waits, math.inf)
        if not least <= waits <= most:
            raise GateError(f"{waits} waits had been counted under {self.variant.level}")

    def leave(self, seconds: float) -> int:
        """Returns the number of trace records lost."""
        if self.variant.level is None:
            return 0
        if PEER in self.server.libraries:
            self.check_peer(seconds)
        if not poll(self.level_is_in_force, 0):
            raise GateError(f"capture did not stay {self.variant.level}")
        after = self.counters()
        if self.variant.level == "off":
            if after.waits != self.before.waits:
                raise GateError("counters moved while capture was off")

        # A client can spend a whole slice in one wait, so give it time to finish that.
        elif not (self.all_grew(after) or
                  poll(lambda: self.all_grew(self.counters()), self.patience)):
            raise GateError("the counters of some client stood still")
        if self.variant.level == "trace":
            self.check_trace()
        return after.trace_dropped - self.before.trace_dropped

    def level_is_in_force(self) -> bool:
        levels = [level for level, in self.monitor.rows(
            f"SELECT capture FROM wait_timing_activity WHERE pid IN ({CLIENTS})")]
        all_there = self.load.workload.reconnects or len(levels) == self.load.clients
        return all_there and all(level == self.variant.level for level in levels)

    def counters(self) -> Counters:
        waits, dropped, written = self.monitor.rows(
            "SELECT (SELECT coalesce(sum(calls), 0)::bigint FROM wait_timing_events "
            "        WHERE backend_type = 'client backend'), trace_dropped, trace_bytes "
            "FROM wait_timing_info")[0]
        by_client = [] if self.load.workload.reconnects else self.monitor.rows(
            "SELECT pid, coalesce(sum(calls), 0)::bigint "
            f"FROM ({CLIENTS}) clients LEFT JOIN wait_timing_backends USING (pid) GROUP BY pid")
        return Counters(waits, {pid: calls for pid, calls in by_client}, dropped, written)

    def all_grew(self, after: Counters) -> bool:
        return after.waits > self.before.waits and all(
            after.waits_by_client.get(pid, 0) > calls
            for pid, calls in self.before.waits_by_client.items())

    def check_trace(self) -> None:
        def is_tracing() -> bool:
            return bool(self.monitor.value(
                "SELECT trace_worker_pid IS NOT NULL AND trace_untraced = 0 AND trace_bytes <> %s "
                "AND trace_error IS NULL FROM wait_timing_info", self.before.trace_bytes))

        if not poll(is_tracing, self.patience):
            raise GateError("some client has no ring, or the worker is not writing")

    def check_peer(self, seconds: float) -> None:
        """The checkpointer always waits, so its count is the number of samples taken."""
        samples = self.monitor.value(
            "SELECT coalesce(sum(count), 0) FROM pg_wait_sampling_profile "
            "JOIN pg_stat_activity USING (pid) WHERE backend_type = 'checkpointer'")
        period_ms = self.variant.sampling_ms
        if not (samples >= seconds * 1000 / period_ms / 10 if period_ms else samples <= 1):
            raise GateError(f"{PEER} took {samples} samples in a slice of {self.variant.name}")


class SkeletonGate:
    """The same for bench/skeleton.c, whose figures only each session itself can read."""

    def __init__(self, sessions: Sequence[Session], module: str) -> None:
        self.sessions = sessions
        self.waits = self.executions = 0
        for name in ("skeleton_waits", "skeleton_executions"):
            sessions[0].run(f"CREATE OR REPLACE FUNCTION {name}() RETURNS bigint AS %s LANGUAGE C",
                            module)

    def total(self, function: str) -> int:
        return sum(session.value(f"SELECT {function}()") for session in self.sessions)

    def enter(self) -> None:
        self.waits = self.total("skeleton_waits")
        self.executions = self.total("skeleton_executions")

    def leave(self, transactions: int) -> int:
        """Returns the number of waits."""
        if self.total("skeleton_executions") - self.executions < transactions:
            raise GateError("the skeleton did not see every execution with a query id")
        return self.total("skeleton_waits") - self.waits
