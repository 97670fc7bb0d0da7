"""Measure what wait_timing costs, on a throwaway cluster of the server that PG_CONFIG names.

Runs with the same --results make one report.  docs/overhead.md explains the method.
"""

import argparse
import os
import random
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Callable, Iterable, Iterator

import psycopg2

from . import accuracy, counts, exits, instructions, profile, recording, scale, turns
from .crossover import Crossover
from .fleet import LEVELS
from .report import write_report
from .results import Results, of_kind, read_results
from .scripts import run_script
from .server import ROOT, BenchError, Server
from .workloads import BUFFER_MISS, CACHED, THROUGHPUT

UNDER_LOAD = ("latency", "poller", "ladder", "peer", "profile", "levels")
PARTS = ("turns", *UNDER_LOAD, "accuracy", "scale", "exits", "reading", "micro", "trace",
         "counts", "instructions", "recording", "idle")
NEEDING_TABLES = (*UNDER_LOAD, "scale", "exits", "instructions", "recording")
WORKLOADS = list(dict.fromkeys([*THROUGHPUT, *turns.WORKLOADS]))
DEFAULTS = {"seconds": 60, "pgss": "both", "records": [10_000_000, 100_000_000], "repeats": 3,
            "parts": list(PARTS)}
QUICK = {"seconds": 14, "pgss": "without", "records": [10_000_000], "repeats": 1,
         "parts": [part for part in PARTS
                   if part not in ("profile", "instructions", "recording", "idle")]}


@dataclass
class Step:
    name: str
    seconds: float  # exact for the crossovers, which run to a deadline; otherwise a guess
    action: Callable[[], None]


def names_from(known: Iterable[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for name in text.split(","):
            if name not in known:
                raise argparse.ArgumentTypeError(f'"{name}" is not one of {", ".join(known)}')
        return text.split(",")
    return parse


def positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return float(text)


def count(text: str) -> int:
    return max(1, round(positive(text)))


def count_list(text: str) -> list[int]:
    return [count(word) for word in text.split(",")]


def parse_options() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("--quick", action="store_true", help="defaults that take about eight minutes")
    add("--results", type=Path, default=ROOT / "bench/results", metavar="DIRECTORY",
        help="for raw results and the report (bench/results)")
    add("--parts", type=names_from(PARTS), help=f"some of {','.join(PARTS)} (all)")
    add("--workloads", type=names_from(WORKLOADS), default=WORKLOADS,
        help=f"some of {','.join(WORKLOADS)} (all)")
    add("--levels", type=names_from(LEVELS), default=list(LEVELS),
        help=f"for turns and counts, some of {','.join(LEVELS)} (all)")
    add("--against", metavar="GIT-REF", help="in turns, also run the library of this commit")
    add("--skeleton", action="store_true",
        help="in turns of point selects, also run the least module that could time their waits")
    add("--pgss", choices=("without", "with", "both"), help="pg_stat_statements (both)")
    add("--patched", choices=("15", "18"), help="build and use a server with the core hook")
    add("--seconds", type=positive, help="for each workload of turns and of each crossover (60)")
    add("--slice", type=positive, default=0.2, help="seconds timed at a stretch (0.2)")
    add("--settle", type=positive, default=0.02, help="seconds between reload and gate (0.02)")
    add("--cores", type=count, default=cores, help=f"to size the workloads for ({cores})")
    add("--unpinned", action="store_true", help="let the scheduler place clients and backends")
    add("--scale", type=count, help="of pgbench's tables (10 a core, and at least 20)")
    add("--shared-buffers", default="32MB", help="must be far below the tables' size (32MB)")
    add("--records", type=count_list, help="sizes of trace to read (1e7,1e8)")
    add("--repeats", type=count, help="of each accuracy case (3)")
    add("--seed", type=int, default=1, help="for the order within rounds (1)")
    options = parser.parse_args()
    for name, value in (QUICK if options.quick else DEFAULTS).items():
        if getattr(options, name) is None:
            setattr(options, name, value)
    options.scale = options.scale or max(20, 10 * options.cores)
    if options.cores > cores and not options.unpinned:
        parser.error(f"there are only {cores} cores to pin clients to; add --unpinned")
    if set(options.parts) & set(UNDER_LOAD):
        refuse_other_sizes(parser, options)
    return options


def refuse_other_sizes(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    """The report would pool their rounds."""
    records = read_results(options.results)
    loaded = {record["run"] for record in of_kind(records, "slice")
              if record["part"] in UNDER_LOAD}
    for earlier in of_kind(records, "run"):
        for size in ("cores", "scale", "shared_buffers"):
            if earlier["run"] in loaded and earlier[size] != getattr(options, size):
                parser.error(f"{options.results} has rounds with --{size.replace('_', '-')} "
                             f"{earlier[size]}; use another --results")


def crossover_steps(crossover: Crossover, workloads: list[str]) -> dict[str, list[Step]]:
    def step(name: str, action: Callable[[], None], seconds: float = crossover.seconds) -> Step:
        suffix = " with pg_stat_statements" if crossover.with_pgss else ""
        return Step(name + suffix, seconds, action)

    chosen = [workload for name, workload in THROUGHPUT.items() if name in workloads]
    return {
        "latency": [step(f"latency of {workload.name}", partial(crossover.latency, workload))
                    for workload in (CACHED, BUFFER_MISS) if workload.name in workloads],
        "poller": [step("poller", crossover.poller)],
        "ladder": [step(f"ladder of {workload.name}", partial(crossover.ladder, workload))
                   for workload in (BUFFER_MISS, *(workload for workload in chosen
                                                   if workload.name not in turns.WORKLOADS))],
        "peer": [step("peer", crossover.peer)],
        "profile": [step(f"profile of {workload.name}",
                         partial(profile.measure, crossover, workload), 6 * profile.SECONDS)
                    for workload in chosen],
        "levels": [step(f"levels of {workload.name}", partial(crossover.levels, workload))
                   for workload in chosen],
    }


def plan(options: argparse.Namespace, server: Server, results: Results) -> Iterator[Step]:
    taker = turns.Turns(server, results, random.Random(options.seed), options.seconds,
                        options.cores, options.levels, options.pgss, options.against,
                        options.skeleton)
    parts = {
        "turns": [Step(f"turns of {name}", options.seconds, partial(taker.measure, workload))
                  for name, workload in turns.WORKLOADS.items() if name in options.workloads],
        "counts": [Step("counts", 40, partial(counts.measure, server, results, options.levels))],
        "accuracy": [Step("accuracy", 7 * options.repeats,
                          partial(accuracy.measure, server, results, options.repeats))],
        "scale": [Step("scale", 20, partial(scale.measure_readers, server, results))],
        "exits": [Step("exits", 40, partial(exits.measure, server, results))],
        "recording": [Step("recording", 340, partial(recording.measure, server, results))],
        "idle": [Step("idle", recording.IDLE_SECONDS,
                      partial(recording.measure_idle, server, results))],
        "reading": [Step(f"reading {records:,} trace records", records / 1.5e6,
                         partial(scale.measure_trace_reading, server, results, records))
                    for records in options.records],
        "micro": [Step("bench/micro", 25, partial(run_script, server, results, "micro"))],
        "trace": [Step("bench/trace", 70, partial(run_script, server, results, "trace"))],
    }
    counted = [name for name in instructions.TRANSACTIONS if name in options.workloads]
    for with_pgss in {"without": [False], "with": [True], "both": [False, True]}[options.pgss]:
        steps = crossover_steps(Crossover(
            server, results, random.Random(f"{options.seed} {with_pgss}"), options.cores,
            options.scale, options.seconds, options.slice, options.settle, with_pgss,
            not options.unpinned), options.workloads)
        counter = instructions.Counter(server, results, options.scale, with_pgss)
        steps["instructions"] = [Step("instructions" + " with pg_stat_statements" * with_pgss,
                                      20 + 25 * len(counted),
                                      partial(counter.measure, counted))]
        for part, more in steps.items():
            parts.setdefault(part, []).extend(more)
    return (step for part in PARTS if part in options.parts for step in parts[part])


def run_steps(steps: list[Step], results: Results) -> int:
    """A step that fails does not stop the others, but its results are void.  Returns how many."""
    failures = 0
    for number, step in enumerate(steps):
        left = round(sum(later.seconds for later in steps[number:]))
        print(f"== {number + 1}/{len(steps)} {step.name}; about {left // 60}:{left % 60:02} left",
              file=sys.stderr)
        results.step = step.name
        try:
            step.action()
        except (BenchError, psycopg2.Error, subprocess.SubprocessError) as error:
            print(f"bench/run: {step.name}: {error}", file=sys.stderr)
            results.add("failure", reason=str(error))
            failures += 1
    return failures


def processor() -> str:
    found = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else os.uname().machine


def run(options: argparse.Namespace) -> int:
    if options.patched:
        os.environ["PG_CONFIG"] = subprocess.check_output(
            [ROOT / "scripts/build-postgres", options.patched], text=True).strip()
    with closing(Server(options.shared_buffers)) as server:
        results = Results(options.results, server.describe())
        results.add("run", command=shlex.join(["bench/run", *sys.argv[1:]]), cores=options.cores,
                    machine_cores=os.cpu_count(), processor=processor(),
                    kernel=os.uname().release, scale=options.scale,
                    shared_buffers=options.shared_buffers, date=time.strftime("%Y-%m-%d"),
                    clock=server.monitor.value("SELECT clock FROM wait_timing_info"))
        if {"peer", "accuracy"} & set(options.parts):
            server.shell('[[ $WT_BINDIR != /usr/lib/postgresql/* ]] || '
                         'wt_need_packages "postgresql-$WT_MAJOR-pg-wait-sampling"')
            if not server.monitor.rows(
                    "SELECT FROM pg_available_extensions WHERE name = 'pg_wait_sampling'"):
                print("== leaving out peer and accuracy: this server has no pg_wait_sampling",
                      file=sys.stderr)
                options.parts = set(options.parts) - {"peer", "accuracy"}
        steps = list(plan(options, server, results))
        if not steps:
            raise BenchError("these parts have nothing to measure on these workloads")
        if set(options.parts) & set(NEEDING_TABLES):
            server.load_tables(options.scale)
        return run_steps(steps, results)


def main() -> None:
    options = parse_options()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        failures = run(options)
        print(f"== the report is {write_report(options.results)}", file=sys.stderr)
    except KeyboardInterrupt:
        print(f"bench/run: interrupted; bench/report {options.results} shows what was measured",
              file=sys.stderr)
        sys.exit(130)
    except (BenchError, OSError, subprocess.SubprocessError) as error:
        sys.exit(f"bench/run: {error}")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
