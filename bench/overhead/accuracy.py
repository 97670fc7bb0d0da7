"""What wait_timing and pg_wait_sampling each make of waits whose true length is known."""

import time
from dataclasses import dataclass

from .gate import PEER, Variant
from .results import Results
from .server import Server


@dataclass(frozen=True)
class Case:
    name: str
    connections: int
    waits: int  # in each connection
    wait_us: int
    work_us: int


CASES = (
    Case("many short", 1, 4000, 100, 100),
    Case("a few long", 1, 4, 250_000, 10_000),
    Case("a few short", 1, 10, 500, 20_000),
    Case("short connections", 200, 1, 1000, 0),
)


def measure(server: Server, results: Results, repeats: int) -> None:
    """Both tools watch the same waits at the same time."""
    server.start(["wait_timing", PEER])
    server.monitor.run(f"CREATE EXTENSION IF NOT EXISTS {PEER}")
    for period_ms in (10, 1):
        server.reload(Variant("both", "stats", sampling_ms=period_ms).settings(server))
        time.sleep(0.1)
        for case in CASES * repeats:
            results.add("accuracy", case=case.name, period_ms=period_ms, **watch(server, case))


def watch(server: Server, case: Case) -> dict[str, float]:
    server.monitor.run("SELECT wait_timing_reset(), pg_wait_sampling_reset_profile()")
    began = time.monotonic()
    true_ms = 0.0
    for _ in range(case.connections):
        session = server.connect()
        true_ms += session.value("SELECT probe_sleep(%s, %s, %s)",
                                 case.waits, case.wait_us, case.work_us)
        session.close()

    # The sampler's real period is longer than its setting.  In fairness, measure it.
    samples, rounds = server.monitor.rows(
        "SELECT coalesce(sum(count) FILTER (WHERE event = 'PgSleep'), 0)::bigint, "
        "       sum(count) FILTER (WHERE event = 'CheckpointerMain')::bigint "
        "FROM pg_wait_sampling_profile")[0]
    real_period_ms = (time.monotonic() - began) * 1000 / rounds
    calls, total_ms = server.monitor.rows(
        "SELECT coalesce(sum(calls), 0)::bigint, coalesce(sum(total_ms), 0) "
        "FROM wait_timing_events WHERE wait_event = 'PgSleep'")[0]
    return {"true_calls": case.connections * case.waits, "true_ms": true_ms,
            "timed_calls": calls, "timed_ms": total_ms,
            "samples": samples, "sampled_ms": samples * real_period_ms}
