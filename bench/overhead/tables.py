"""The report's tables, in Markdown.  Each is empty if nothing was measured for it."""

import re
from collections import defaultdict
from statistics import fmean
from typing import Iterable, Sequence

from .comparisons import Comparison, setting_of
from .paired import Difference
from .results import Record, of_kind

# In waits a transaction: what counts as none, and what counts as part of the workload.
RARE_WAITS = 0.1
USUAL_WAITS = 0.5


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Iterable[object]) -> str:
        return "| " + " | ".join(" ".join(str(cell).split()).replace("|", "\\|")
                                 for cell in cells) + " |"

    body = [line(row) for row in rows]
    return "\n".join([line(header), "|" + "---|" * len(header), *body]) if body else ""


def aligned(markdown: str) -> str:
    """A table for a terminal, laid out as psql would."""
    header, _, *body = (line[2:-2].split(" | ") for line in markdown.splitlines())
    widths = [max(map(len, column)) for column in zip(header, *body)]
    lines = [" | ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *body)]
    return "\n".join([lines[0], "-+-".join("-" * width for width in widths), *lines[1:]])


def command(run: Record) -> str:
    """Where the results were kept is of no use to a reader elsewhere."""
    return "`" + re.sub(r" --results[ =]('[^']*'|\S+)", "", run["command"]) + "`"


def machine(run: Record) -> str:
    return f"{run['machine_cores']}-core {run['processor']}, Linux {run['kernel']}"


def runs(records: list[Record]) -> str:
    return table(("Command", "Date", "Server, source", "Machine", "Clock"), (
        (command(run), run["date"], run["server"], machine(run), run["clock"])
        for run in of_kind(records, "run")))


def failures(records: list[Record]) -> str:
    return table(("Step", "Server", "Why it has no figures"), (
        (failure["step"], failure["server"], failure["reason"])
        for failure in of_kind(records, "failure")))


def interval(cost: Difference) -> str:
    return f"{cost.mean:.2f}±{cost.high - cost.mean:.2f}"


def cost_cell(comparison: Comparison) -> str:
    cost = comparison.cost
    cell = f"{cost.mean:+.2f} ({cost.low:+.2f}, {cost.high:+.2f}), p {comparison.corrected_p:.2g}"
    if comparison.lost:
        cell += f", {comparison.lost:,} records lost"
    if comparison.polls_a_second:
        cell += f", at {comparison.polls_a_second:.1f} Hz"
    return cell


def costs(comparisons: list[Comparison], part: str) -> str:
    rows: dict[str, dict[str, Comparison]] = defaultdict(dict)
    for found in comparisons:
        if found.part == part:
            label = found.setting + ("" if found.measure == "tps" else f": {found.measure}")
            rows[label][found.variant] = found
    variants = list(dict.fromkeys(variant for row in rows.values() for variant in row))

    def cells(label: str, row: dict[str, Comparison]) -> list[object]:
        one = next(iter(row.values()))
        baseline = (f"{one.baseline_mean:,.0f} tps" if one.measure == "tps"
                    else f"{one.baseline_mean:.1f} us")
        return [label, one.cost.pairs, f"{one.baseline}: {baseline}",
                *(cost_cell(row[variant]) if variant in row else "" for variant in variants)]

    return table(("Workload", "Rounds", "Baseline", *variants),
                 (cells(label, row) for label, row in rows.items()))


def turns(comparisons: list[Comparison]) -> str:
    return table(("Workload", "Variant", "Against", "Its us", "Throughput lost, %",
                  "Worker's part", "Waits", "Restarts"), (
        (found.setting, found.variant, found.baseline, f"{1e6 / found.baseline_mean:,.1f}",
         cost_cell(found), f"{found.worker_percent:.2f}" if found.worker_percent else "",
         f"{found.waits:.2f}" if found.waits else "", found.cost.pairs)
        for found in comparisons if found.part in ("turns", "against")))


def counts(records: list[Record]) -> str:
    return table(("Server", "What", "Level", "Not loaded", "Added"), (
        (record["server"], record["what"], record["level"], f"{record['baseline']:,.0f}",
         f"{record['added']:,.0f}") for record in of_kind(records, "counts")))


def delay(record: Record) -> str:
    return f"{'over ' * record['unbounded']}{record['delay_ms']:.1f}"


def exits(records: list[Record]) -> str:
    return table(("Server", "Reading", "Readers", "Exits", "Median", "Longest delay", "Held by"), (
        (record["server"], record["source"], "one stopped" if record["stopped"] else "running",
         record["exits"], f"{record['median_ms']:.1f}", delay(record),
         ", ".join(f"{event} {count}" for event, count in record["held_by"].items()))
        for record in of_kind(records, "exits")))


def recording(records: list[Record]) -> str:
    return table(("Server", "Load", "Transactions a second", "Worker, % of a core", "MB a day"), (
        (record["server"], record["load"], f"{record['tps']:,.0f}",
         f"{record['worker_percent']:.2f}", f"{record['mb_a_day']:,.1f}")
        for record in of_kind(records, "recording")))


def regime_row(record: Record) -> tuple[object, ...]:
    waits = sum(event["calls"] for event in record["events"])
    transactions = max(1, record["transactions"])
    active = [event for event in record["events"] if event["state"] == "active"]
    active_ms = sum(event["total_ms"] for event in active) or 1
    expected = record["expected"].lower()
    if expected:
        meant = [event for event in active if expected in event["event"].lower()]
        holds = sum(event["calls"] for event in meant) / transactions >= USUAL_WAITS and (
            not record["dominated"] or sum(event["total_ms"] for event in meant) > active_ms / 2)
    else:
        holds = sum(event["calls"] for event in active) / transactions < RARE_WAITS

    # The first bucket ends at 1 us, the fifth at 16 us and the eleventh at 1 ms.
    buckets = [sum(counts) for counts in zip(*(event["histogram"] for event in active))]
    shares = (100 * sum(buckets[first:last]) / max(1, sum(buckets))
              for first, last in ((0, 1), (1, 5), (5, 11), (11, None)))
    return (f"{record['part']}: {setting_of(record['server'], record['workload'], record['pgss'])}",
            record["clients"], f"{waits / record['seconds']:,.0f}", f"{waits / transactions:,.1f}",
            ", ".join(f"{event['event']} {100 * event['total_ms'] / active_ms:.0f}%"
                      for event in active[:2]) or "none",
            " / ".join(f"{share:.0f}" for share in shares),
            " / ".join(f"{record['cpu_pct'][name]:.0f}" for name in ("idle", "iowait", "steal")),
            "yes" if holds else "**no**")


def regimes(records: list[Record]) -> str:
    rows = {row[0]: row for row in map(regime_row, of_kind(records, "regime"))}
    return table(("Workload", "Clients", "Waits a second", "a transaction", "Top active waits",
                  "% under 1 us / 16 us / 1 ms / longer", "CPU % idle / I/O wait / steal",
                  "As meant"), rows.values())


def accuracy(records: list[Record]) -> str:
    cases: dict[tuple[str, int, str], list[Record]] = defaultdict(list)
    for record in of_kind(records, "accuracy"):
        cases[record["case"], record["period_ms"], record["server"]].append(record)

    def error(repeats: list[Record], field: str) -> str:
        errors = [100 * (record[field] / record["true_ms"] - 1) for record in repeats]
        spread = f" ({min(errors):+.1f} to {max(errors):+.1f})" if len(errors) > 1 else ""
        return f"{fmean(errors):+.1f}%{spread}"

    def mean(repeats: list[Record], field: str) -> str:
        return f"{fmean(record[field] for record in repeats):,.0f}"

    return table(("Waits", "True count", "True ms", "wait_timing: count", "error in time",
                  "Sampling period", "samples", "error in time"), (
        (f"{case}, {server}", mean(repeats, "true_calls"), mean(repeats, "true_ms"),
         mean(repeats, "timed_calls"), error(repeats, "timed_ms"), f"{period_ms} ms",
         mean(repeats, "samples"), error(repeats, "sampled_ms"))
        for (case, period_ms, server), repeats in sorted(cases.items())))


def scale(records: list[Record]) -> str:
    found = of_kind(records, "scale")
    timed = list(found[0]["ms"]) if found else []
    header = ("Server", "Connections", "Statements (limit)", *timed, "Shared MB", "Reader MB")
    return table(header, (
        (record["server"], f"{record['connections']:,}",
         f"{record['statements']:,} ({record['max_statements']:,})",
         *(f"{record['ms'][name]:.2f}" for name in timed),
         f"{record['shared_mb']:.0f}", f"{record['reader_mb']:.0f}") for record in found))


def one_wait(records: list[Record]) -> str:
    return table(("Server", "What", "Fast", "Median", "Slow"), (
        (record["server"], row["what"], row["fast ns"], row["ns"], row["slow ns"])
        for record in of_kind(records, "bench/micro") for row in record["rows"]))


def trace_reading(records: list[Record]) -> str:
    return table(("Server", "Records", "File MB", "Seconds", "Reader's peak MB", "Temporary MB"), (
        (record["server"], f"{record['records']:,}", f"{record['file_mb']:,.0f}",
         f"{record['seconds']:.1f}", f"{record['reader_mb']:.0f}", f"{record['temporary_mb']:,.0f}")
        for record in of_kind(records, "trace reading")))


def instructions(records: list[Record]) -> str:
    rows: dict[str, dict[str, Record]] = defaultdict(dict)
    for record in of_kind(records, "instructions"):
        setting = setting_of(record["server"], record["workload"], record["pgss"])
        rows[setting][record["variant"]] = record

    def added(row: dict[str, Record], level: str) -> str:
        base = row["not loaded"]["instructions"]
        more = row[level]["instructions"] - base
        return f"{more:+,.0f} ({100 * more / base:+.2f}%)"

    levels = ("off", "stats", "trace")
    return table(("Workload", "Waits", "Not loaded", *levels), (
        (setting, f"{row['stats']['waits']:,.1f}", f"{row['not loaded']['instructions']:,.0f}",
         *(added(row, level) for level in levels))
        for setting, row in rows.items() if len(row) == len(levels) + 1))


def profiles(records: list[Record]) -> str:
    def row(record: Record) -> tuple[str, ...]:
        busy = sum(count for place, count in record["samples"].items() if place != "idle")
        places = ("library", "worker", "worker's kernel", "kernel threads")
        return (setting_of(record["server"], record["workload"], record["pgss"]), record["variant"],
                *(f"{100 * record['samples'].get(place, 0) / busy:.2f}" for place in places),
                ", ".join(f"`{name}` {100 * count / busy:.2f}"
                          for name, count in record["functions"]))

    latest = {cells[:2]: cells for cells in map(row, of_kind(records, "profile"))}
    return table(("Workload", "Level", "Library", "Worker", "Worker in the kernel",
                  "Kernel threads", "The library's top functions"), latest.values())
