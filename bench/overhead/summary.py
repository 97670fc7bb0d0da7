"""What docs/overhead.md shows of a report: one figure for each thing."""

from collections import defaultdict

from . import tables
from .comparisons import Comparison, compare_all
from .fleet import SKELETON
from .paired import MISSED, verdict
from .results import Record, of_kind
from .targets import MOST_LOST, OTHER_TARGETS, POINT_SELECTS, Evidence
from .turns import PGSS, WORKLOADS

NOISE = "noise"
COLUMNS = (NOISE, "off", "stats", "trace", PGSS, SKELETON)

# pg_wait_sampling's default.
SAMPLING_PERIOD_MS = 10


def release(text: str) -> str:
    """The source is named only where it is not the usual one."""
    return text.replace(" imports", "")


def throughput_cell(found: Comparison) -> str:
    """Bold if it misses a target.  The skeleton is held to that of the defaults."""
    level = "stats" if found.variant == SKELETON else found.variant
    has_target = level == "stats" or (level in MOST_LOST and found.workload in POINT_SELECTS)
    cell = tables.interval(found.cost) + (f", {found.lost:,} records lost" if found.lost else "")
    if has_target and (found.lost or verdict(found.cost, MOST_LOST[level]) == MISSED):
        return f"**{cell}**"
    return cell


def throughput(comparisons: list[Comparison]) -> str:
    """From turns, and from restarts for the workloads that have no turns."""
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for found in comparisons:
        if found.part == ("turns" if found.workload in WORKLOADS else "ladder"):
            rows[found.setting][NOISE if found.is_floor else found.variant] = throughput_cell(found)
    return tables.table(("Workload, server", *COLUMNS), (
        (release(setting), *(row.get(column, "") for column in COLUMNS))
        for setting, row in rows.items()))


def other_targets(evidence: Evidence) -> str:
    def measured(where: str, figure: str, outcome: str) -> str:
        shown = f"**{figure}**" if outcome.startswith(MISSED) else figure
        return f"{shown} ({release(where)})"

    return tables.table(("What", "Target", "Measured"), (
        (name, f"{limit}{unit}",
         "; ".join(measured(*finding) for finding in judge(evidence, limit)) or "not measured")
        for name, limit, _, unit, judge in OTHER_TARGETS))


def sampling(records: list[Record], comparisons: list[Comparison]) -> str:
    costs = tables.table(("Against `off`", "Throughput lost, %"), (
        (found.variant, tables.interval(found.cost))
        for found in comparisons if found.part == "peer"))
    accuracy = tables.accuracy([record for record in of_kind(records, "accuracy")
                                if record["period_ms"] == SAMPLING_PERIOD_MS])
    return "\n\n".join(filter(None, (costs, release(accuracy))))


def commands(records: list[Record]) -> str:
    runs = of_kind(records, "run")
    machines = dict.fromkeys(f"{tables.machine(run)}, {run['date']}." for run in runs)
    return "\n".join([*machines, "",
                      *(f"- {release(run['server'])}: {tables.command(run)}" for run in runs)])


def summarize(records: list[Record]) -> str:
    comparisons = [found for found in compare_all(records) if not found.pgss]
    sections = {
        "Failed steps": tables.failures(records),
        "Throughput lost, %": throughput(comparisons),
        "Other targets": other_targets(Evidence(records, comparisons)),
        "Beside pg_wait_sampling": sampling(records, comparisons),
        "Machine and commands": commands(records),
    }
    return "\n".join(f"### {title}\n\n{text}\n" for title, text in sections.items() if text)
