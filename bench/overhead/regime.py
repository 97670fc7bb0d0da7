"""Proof of the regime: what a workload really waits for, and what the machine does meanwhile."""

import time
from pathlib import Path

from .gate import Gate, Variant
from .results import Record
from .server import Server
from .workloads import Load

# The columns of /proc/stat, which has no header; from proc(5).
CPU_COLUMNS = ("user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal")


def cpu_ticks() -> dict[str, int]:
    return dict(zip(CPU_COLUMNS, map(int, Path("/proc/stat").read_text().split()[1:])))


def observe(server: Server, load: Load, seconds: float) -> Record:
    variant = Variant("stats", "stats")
    gate = Gate(server, load, variant)
    server.reload(variant.settings(server))
    gate.enter()
    ticks_before = cpu_ticks()
    commits_before, began, _ = server.monitor.rows(
        "SELECT probe_commits(), probe_clock(), wait_timing_reset()")[0]
    time.sleep(seconds)
    events = server.monitor.rows(
        "SELECT wait_event_type || ':' || wait_event, state, calls, total_ms, histogram "
        "FROM wait_timing_events WHERE backend_type = 'client backend' AND calls > 0 "
        "ORDER BY total_ms DESC")
    commits, ended = server.monitor.rows("SELECT probe_commits(), probe_clock()")[0]
    ticks = {name: count - ticks_before[name] for name, count in cpu_ticks().items()}
    return {
        "seconds": ended - began,
        "transactions": commits - commits_before,
        "clients": load.clients,
        "expected": load.workload.regime,
        "dominated": load.workload.dominated,
        "events": [dict(zip(("event", "state", "calls", "total_ms", "histogram"), event))
                   for event in events],
        "cpu_pct": {name: 100 * count / sum(ticks.values()) for name, count in ticks.items()},
    }
