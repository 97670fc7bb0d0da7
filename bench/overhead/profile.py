"""Where the CPU time of a level goes, from perf's samples of the whole machine.

Shares of one recording do not move with the machine's speed, so they resolve far less than a
crossover can.  They miss what the library costs other code, such as by using the CPU's caches.
"""

import re
import subprocess
import time
from collections import Counter
from pathlib import Path

from .crossover import WARM_UP_SECONDS, Crossover
from .gate import Gate, Variant
from .server import BenchError
from .workloads import Workload

LEVELS = ("off", "stats", "trace")
SECONDS = 3

# A prime, so that it does not keep step with the scheduler's tick.
SAMPLES_A_SECOND = 9973

SAMPLE = re.compile(r"\s*(?P<command>.*?)\s+(?P<pid>-?\d+)\s+[0-9a-f]+ (?P<function>.*) "
                    r"\((?P<object>.*)\)")


def perf(*arguments: object) -> str:
    done = subprocess.run(["perf", *map(str, arguments)], capture_output=True, text=True)
    if done.returncode != 0:
        raise BenchError(f"perf failed; it needs root, or kernel.perf_event_paranoid at 0:\n"
                         f"{done.stderr}")
    return done.stdout


def place_of(sample: re.Match[str], worker: int, mapped: set[str]) -> str:
    if int(sample["pid"]) == worker:
        return "worker's kernel" if sample["object"].startswith("[kernel") else "worker"
    if Path(sample["object"]).name == "wait_timing.so" and sample["object"] in mapped:
        return "library"
    if sample["command"].startswith(("kworker", "jbd2")):
        return "kernel threads"
    return "idle" if sample["pid"] == "0" else "other"


def measure(crossover: Crossover, workload: Workload) -> None:
    server = crossover.server
    server.shell("command -v perf || wt_need_packages linux-perf")
    recordings = crossover.results.directory / "perf"
    recordings.mkdir(exist_ok=True)
    load = crossover.load_of(workload)
    crossover.start(load, "wait_timing")
    with load.running(server):
        for level in LEVELS:
            variant = Variant(level, level)
            recording = recordings / ".".join([crossover.results.run, workload.name, level,
                                               *["pgss"] * crossover.with_pgss, "data"])
            gate = Gate(server, load, variant)
            server.reload(variant.settings(server))
            time.sleep(WARM_UP_SECONDS)
            gate.enter()
            perf("record", "--all-cpus", "--no-buildid-cache", "--event=cpu-clock",
                 f"--freq={SAMPLES_A_SECOND}", f"--output={recording}", "sleep", SECONDS)
            gate.leave(SECONDS)

            worker = server.monitor.value("SELECT trace_worker_pid FROM wait_timing_info")

            # Another cluster on the machine may have a library of the same name.
            mapped = set(re.findall("/.*", Path(f"/proc/{worker}/maps").read_text()))
            lines = perf("script", f"--input={recording}", "--fields=comm,pid,ip,sym,dso")
            samples = [(place_of(sample, worker, mapped), sample["function"])
                       for sample in map(SAMPLE.fullmatch, lines.splitlines()) if sample]
            functions = Counter(function for place, function in samples if place == "library")
            if not functions:
                raise BenchError("perf has no sample in the library")
            crossover.keep("profile", "profile", load, {
                "variant": level, "samples": Counter(place for place, _ in samples),
                "functions": functions.most_common(3)})
