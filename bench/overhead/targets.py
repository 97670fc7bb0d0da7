"""The project's targets, each judged by what was measured."""

from dataclasses import dataclass
from typing import Callable, Iterator

from .comparisons import Comparison
from .paired import MET, MIN_PAIRS, MISSED, UNRESOLVED, verdict
from .results import Record, of_kind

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


def one_wait(level: str, column: str) -> Judge:
    def judge(evidence: Evidence, limit: float) -> Iterator[Finding]:
        for server, row in evidence.script_rows("micro"):
            if row["what"] == f"one wait, {level}":
                yield (server, f"{row['ns']} ns, {row['x floor']}x floor",
                       met_if(float(row[column]) <= limit))
    return judge


def crossover(part: str, variant: str, measure: str = "tps", least_polls: float = 0) -> Judge:
    def judge(evidence: Evidence, limit: float) -> Iterator[Finding]:
        for found in evidence.comparisons:
            if (found.part, found.variant, found.measure) != (part, variant, measure):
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
            yield found.setting, f"{found.cost.mean:+.2f}%, at most {found.cost.high:.2f}%", outcome
    return judge


def reading_events(evidence: Evidence, limit: float) -> Iterator[Finding]:
    for record in of_kind(evidence.records, "scale"):
        if record["connections"] == 1000:
            ms = record["ms"]["events"]
            yield record["server"], f"{ms:.1f} ms", met_if(ms <= limit)


def trace_bytes(evidence: Evidence, limit: float) -> Iterator[Finding]:
    for server, row in evidence.script_rows("trace"):
        if row["load"] == "clients":
            yield server, row["bytes a wait"], met_if(float(row["bytes a wait"]) <= limit)


def trace_reading(evidence: Evidence, limit: float) -> Iterator[Finding]:
    for server, row in evidence.script_rows("trace"):
        rate = float(row["million records/s read"])
        yield f"{row['load']}, {server}", f"{rate:.2f} million", met_if(rate >= limit)
    for record in of_kind(evidence.records, "trace reading"):
        rate = record["records"] / record["seconds"] / 1e6
        yield (f"{record['records']:,} synthetic, {record['server']}", f"{rate:.2f} million",
               met_if(rate >= limit))


# What, the limit that must be reached, the aim, their unit, and the judge.
TARGETS: tuple[tuple[str, float, float, str, Judge], ...] = (
    ("One wait, `off`", 3, 1, " ns", one_wait("off", "ns")),
    ("One wait, `stats`", 1.6, 1.2, "x floor", one_wait("stats", "x floor")),
    ("One wait, `trace`", 2.2, 1.5, "x floor", one_wait("trace", "x floor")),
    ("Throughput lost, `stats`", 1, 0.3, "%", crossover("levels", "stats")),
    ("Throughput lost, `trace`", 3, 1, "%", crossover("levels", "trace")),
    ("Latency added, `trace`", 1.5, 0.5, "%", crossover("latency", "trace", "mean")),
    ("Polling at 10 Hz", 1, 0.3, "%", crossover("poller", "polled 10 Hz", least_polls=9)),
    ("Reading events, 1,000 connections", 50, 10, " ms", reading_events),
    ("Trace file, bytes a wait", 24, 10, "", trace_bytes),
    ("Reading a trace, records a second", 1, 3, " million", trace_reading),
)


def target_rows(evidence: Evidence) -> Iterator[tuple[str, ...]]:
    for name, limit, aim, unit, judge in TARGETS:
        heading = (name, f"{limit}{unit} ({aim}{unit})")
        for finding in list(judge(evidence, limit)) or [("", "", "not measured")]:
            yield (*heading, *finding)
            heading = ("", "")
