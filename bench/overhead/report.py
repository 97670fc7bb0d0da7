"""Write report.md and its chart from the raw results that bench/run left in a directory."""

import argparse
import sys
from pathlib import Path

from . import chart, tables
from .comparisons import compare_all
from .results import read_results
from .server import BenchError
from .summary import summarize
from .targets import Evidence, target_rows

CHART = "overhead.svg"
BEGIN = "<!-- begin bench/report -->\n"
END = "<!-- end bench/report -->\n"


def write_report(directory: Path) -> Path:
    records = read_results(directory)
    if not records:
        raise BenchError(f"there are no results in {directory}")
    comparisons = compare_all(records)
    drawn = chart.draw(comparisons, directory / CHART, (directory / CHART).with_suffix(".png"))
    sections = {
        "Failed steps": tables.failures(records),
        "Targets": tables.table(("Target", "Must reach (aim)", "Where", "Measured", "Verdict"),
                                target_rows(Evidence(records, comparisons))),
        "Against a server without the library, in short turns":
            (f"![Throughput lost, with 95% intervals]({CHART})\n\n" if drawn else "") +
            tables.turns(comparisons),
        "Against a server without the library, by restarts: throughput lost, %":
            tables.costs(comparisons, "ladder"),
        "One wait, ns": tables.one_wait(records),
        "Instructions added": tables.counts(records),
        "Throughput lost against `off`, %": tables.costs(comparisons, "levels"),
        "Latency added at half load, %": tables.costs(comparisons, "latency"),
        "Throughput lost to a polling reader, %": tables.costs(comparisons, "poller"),
        "Throughput lost beside pg_wait_sampling, %": tables.costs(comparisons, "peer"),
        "Accuracy beside pg_wait_sampling": tables.accuracy(records),
        "Reading, connecting and resetting, ms": tables.scale(records),
        "Exits beside readers, ms": tables.exits(records),
        "Recording history": tables.recording(records),
        "Reading a large trace": tables.trace_reading(records),
        "Shares of busy CPU time, %": tables.profiles(records),
        "Instructions a transaction": tables.instructions(records),
        "What the workloads waited for": tables.regimes(records),
        "Runs": tables.runs(records),
    }
    report = directory / "report.md"
    report.write_text("\n".join(f"### {title}\n\n{text}\n"
                                for title, text in sections.items() if text))
    return report


def paste(summary: str, page: Path) -> None:
    before, begin, rest = page.read_text().partition(BEGIN)
    _, end, after = rest.partition(END)
    if not end:
        raise BenchError(f"{page} lacks the lines {BEGIN.strip()} and {END.strip()}")
    page.write_text(f"{before}{begin}\n{summary}\n{end}{after}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/report", description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--into", type=Path, metavar="PAGE",
                        help="also put a summary between the markers of this page")
    options = parser.parse_args()
    try:
        report = write_report(options.directory)
        if options.into:
            paste(summarize(read_results(options.directory)), options.into)
    except (BenchError, OSError) as error:
        sys.exit(f"bench/report: {error}")
    print(report)


if __name__ == "__main__":
    main()
