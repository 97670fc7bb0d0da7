"""The project's targets, each judged by what was measured."""

from dataclasses import dataclass
from typing import Callable, Iterator, Optional, Sequence

from .comparisons import Comparison
from .counts import SELECT, WAIT
from .fleet import NOT_LOADED, SKELETON
from .paired import MET, MIN_PAIRS, MISSED, UNRESOLVED, verdict
from .recording import CROWD, IDLE, TPCB
from .results import Record, of_kind
from .tables import delay, interval

POINT_SELECTS = ("cached", "buffer-miss", "unprepared", "unprepared-miss")
OTHERS = ("block", "unprepared-block", "client-bound", "bulk-read", "lwlock-storm", "write",
          "connect")

# Where it was measured, the figure, and the verdict.
Finding = tuple[str, str, str]


@dataclass(frozen=True)
class Evidence:
    records: list[Record]
    comparisons: list[Comparison]

    def script_rows(self, script: str) -> Iterator[tuple[str, dict[str, str]]]:
        for record in of_kind(self.records, f"bench/{script}"):
            for row in record["rows"]:
                yield record["server"], row


Judge = Callable[[Evidence, float], Iterator[Finding]]


def met_if(condition: bool) -> str:
    return MET if condition else MISSED


def one_wait(level: str) -> Judge:
    def judge(evidence: Evidence, limit: float) -> Iterator[Finding]:
        for server, row in evidence.script_rows("micro"):
            if row["what"] == f"one wait, {level}":
                yield (server, f"{row['ns']} ns, {row['x floor']}x floor",
                       met_if(float(row["x floor"]) <= limit))
    return judge


def instructions(what: str, level: str) -> Judge:
    def judge(evidence: Evidence, limit: float) -> Iterator[Finding]:
        for record in of_kind(evidence.records, "counts"):
            if (record["what"], record["level"]) == (what, level):
                yield record["server"], f"{record['added']:,.0f}", met_if(record["added"] <= limit)
    return judge


def cost(parts: Sequence[str], variant: str, workloads: Optional[Sequence[str]] = None,
         measure: str = "tps", least_polls: float = 0) -> Judge:
    def judge(evidence: Evidence, limit: float) -> Iterator[Finding]:
        for found in evidence.comparisons:
            if found.part not in parts or (found.variant, found.measure) != (variant, measure):
                continue
            if workloads and found.workload.removesuffix(" (unpinned)") not in workloads:
                continue
            outcome = verdict(found.cost, limit)
            if found.lost:
                outcome = f"{MISSED}: {found.lost:,} records lost"
            elif found.polls_a_second < least_polls:
                outcome = f"{MISSED}: only {found.polls_a_second:.1f} polls a second"
            elif found.cost.pairs < MIN_PAIRS:
                outcome += " (too few rounds)"
            elif outcome == UNRESOLVED:
                outcome += f" (under {found.cost.high:.1f}%)"
            where = found.setting + (f", against {found.baseline}" * (found.baseline != NOT_LOADED))
            yield where, f"{interval(found.cost)}%", outcome
    return judge


def exit_delay(evidence: Evidence, limit: float) -> Iterator[Finding]:
    ours = [record for record in of_kind(evidence.records, "exits")
            if record["source"].startswith("wait_timing")]
    for server in dict.fromkeys(record["server"] for record in ours):
        worst = max((record for record in ours if record["server"] == server),
                    key=lambda record: (record["unbounded"], record["delay_ms"]))
        yield (f"{worst['source']}, {server}", f"{delay(worst)} ms",
               met_if(not worst["unbounded"] and worst["delay_ms"] <= limit))


def reading_events(evidence: Evidence, limit: float) -> Iterator[Finding]:
    for record in of_kind(evidence.records, "scale"):
        if record["connections"] == 1000:
            ms = record["ms"]["events"]
            yield record["server"], f"{ms:.1f} ms", met_if(ms <= limit)


def recording(load: str, figure: str, unit: str) -> Judge:
    def judge(evidence: Evidence, limit: float) -> Iterator[Finding]:
        for record in of_kind(evidence.records, "recording"):
            if record["load"] == load:
                yield (record["server"], f"{record[figure]:.2f}{unit}",
                       met_if(record[figure] <= limit))
    return judge


# These two limits are what version 1.0 measured, to two digits, so figures are rounded alike.

def trace_bytes(evidence: Evidence, limit: float) -> Iterator[Finding]:
    for server, row in evidence.script_rows("trace"):
        if row["load"] == "clients":
            yield server, row["bytes a wait"], met_if(round(float(row["bytes a wait"])) <= limit)


def trace_reading(evidence: Evidence, limit: float) -> Iterator[Finding]:
    for server, row in evidence.script_rows("trace"):
        rate = float(row["million records/s read"])
        yield f"{row['load']}, {server}", f"{rate:.2f} million", met_if(round(rate, 1) >= limit)
    for record in of_kind(evidence.records, "trace reading"):
        rate = record["records"] / record["seconds"] / 1e6
        yield (f"{record['records']:,} synthetic, {record['server']}", f"{rate:.2f} million",
               met_if(round(rate, 1) >= limit))


# What, the limit that must be reached, the aim, their unit, and the judge.
Target = tuple[str, float, float, str, Judge]

# The percentage of throughput that each level may cost.
MOST_LOST = {"stats": 1, "off": 0.5, "trace": 3}

THROUGHPUT_TARGETS: tuple[Target, ...] = (
    *((f"Point selects, `{level}`", MOST_LOST[level], aim, "%",
       cost(["turns"], level, POINT_SELECTS))
      for level, aim in (("stats", 0.3), ("off", 0.1), ("trace", 1.5))),
    ("Other workloads, `stats`", MOST_LOST["stats"], 0.3, "%",
     cost(["turns", "ladder"], "stats", OTHERS)),
)
OTHER_TARGETS: tuple[Target, ...] = (
    ("Latency added, `stats`", 1, 0.3, "%", cost(["latency"], "stats", measure="mean")),
    ("Polling at 10 Hz", 1, 0.3, "%", cost(["poller"], "polled 10 Hz", least_polls=9)),
    ("One wait, `stats`", 1.5, 1.15, "x floor", one_wait("stats")),
    ("One wait, the skeleton", 1.5, 1.15, "x floor", one_wait(SKELETON)),
    ("One wait, `trace`", 3, 2, "x floor", one_wait("trace")),
    ("Instructions a wait, `stats`", 90, 60, "", instructions(WAIT, "stats")),
    ("Instructions a select, `off`", 120, 60, "", instructions(SELECT, "off")),
    ("Instructions a select, `stats`", 450, 300, "", instructions(SELECT, "stats")),
    ("Longest that a reader delays an exit", 50, 0, " ms", exit_delay),
    ("Reading events, 1,000 connections", 10, 2, " ms", reading_events),
    ("History's worker, of a core", 0.5, 0.2, "%", recording(CROWD, "worker_percent", "%")),
    ("History a day, TPC-B", 50, 25, " MB", recording(TPCB, "mb_a_day", " MB")),
    ("History a day, idle", 1, 0.2, " MB", recording(IDLE, "mb_a_day", " MB")),
    ("Trace file, bytes a wait", 17, 10, "", trace_bytes),
    ("Reading a trace, records a second", 1.2, 3, " million", trace_reading),
)


def target_rows(evidence: Evidence) -> Iterator[tuple[str, ...]]:
    for name, limit, aim, unit, judge in THROUGHPUT_TARGETS + OTHER_TARGETS:
        heading = (name, f"{limit}{unit} ({aim}{unit})")
        for finding in list(judge(evidence, limit)) or [("", "", "not measured")]:
            yield (*heading, *finding)
            heading = ("", "")
