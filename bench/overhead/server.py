"""A throwaway cluster, and sessions on it."""

import os
import shlex
import subprocess
import time
from pathlib import Path
from typing import Any, Callable, Mapping, Optional, Sequence

import psycopg2

ROOT = Path(__file__).resolve().parents[2]

Settings = Mapping[str, object]

FUNCTIONS = {
    "probe_commits() RETURNS bigint": "probe",
    "probe_progress() RETURNS float8": "probe",
    "probe_clock() RETURNS float8": "probe",
    "probe_sleep(int, int, int) RETURNS float8": "probe",
    "probe_wait_event(int) RETURNS text": "probe",
    "write_synthetic_trace(text, bigint) RETURNS bigint": "synthetic_trace",
}

# Nothing may start by itself in the middle of a measurement.
QUIET = {"autovacuum": "off", "checkpoint_timeout": "1h", "max_wal_size": "16GB",
         "max_parallel_workers_per_gather": 0, "jit": "off"}


class BenchError(Exception):
    """The benchmark cannot go on; the message is for the user."""


def poll(condition: Callable[[], bool], seconds: float) -> bool:
    """Whether the condition came true in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True


def postmaster_of(directory: Path) -> int:
    """The pid of the running server whose data directory is under this one."""
    return int((directory / "data/postmaster.pid").read_text().split()[0])


def configuration(settings: Settings) -> list[str]:
    return [f"{name} = '{value}'" for name, value in settings.items()]


class Session:
    def __init__(self, directory: Path, options: str = "", name: str = "bench") -> None:
        self.connection = psycopg2.connect(
            host=str(directory), port=5432, user="postgres", dbname="postgres",
            application_name=name, options=options)
        self.connection.autocommit = True
        self.cursor = self.connection.cursor()
        self.pid: int = self.connection.get_backend_pid()

    def run(self, query: str, *arguments: object) -> None:
        self.cursor.execute(query, arguments or None)

    def rows(self, query: str, *arguments: object) -> list[tuple[Any, ...]]:
        self.run(query, *arguments)
        return list(self.cursor.fetchall())

    def value(self, query: str, *arguments: object) -> Any:
        return self.rows(query, *arguments)[0][0]

    def close(self) -> None:
        self.connection.close()


class Server:
    """One cluster of the server that PG_CONFIG names, with the extension created."""

    monitor: Session  # never captured, so that it moves no counter that the gate reads

    def __init__(self, shared_buffers: str = "64MB") -> None:
        # Any of these could lead a client to another server, or change its session.
        for name in [name for name in os.environ if name.startswith("PG") and name != "PG_CONFIG"]:
            del os.environ[name]

        # In a session of its own, so that Ctrl-C cannot interrupt its cleaning up.
        self.keeper = subprocess.Popen(
            [ROOT / "bench/overhead/keeper"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            text=True, start_new_session=True)
        self.shared_buffers = shared_buffers
        self.running = False
        self.libraries: Sequence[str] = ()
        self.scratch = Path(self.shell('printf %s "$WT_SCRATCH"'))
        self.build = Path(self.shell('printf %s "$WT_BUILD"'))
        self.bindir = Path(self.shell('printf %s "$WT_BINDIR"'))
        self.start()
        self.monitor.run("CREATE EXTENSION wait_timing")
        for signature, module in FUNCTIONS.items():
            self.monitor.run(f"CREATE FUNCTION {signature} AS %s LANGUAGE C STRICT",
                             f"{self.build}/bench/{module}")

    def close(self) -> None:
        self.keeper.communicate()

    def shell(self, command: str) -> str:
        """Run a command where the functions of scripts/lib/cluster.sh are defined."""
        assert self.keeper.stdin and self.keeper.stdout
        self.keeper.stdin.write(command + "\0")
        self.keeper.stdin.flush()
        answer = ""
        while "\0" not in answer and (line := self.keeper.stdout.readline()):
            answer += line
        output, _, status = answer.partition("\0")
        if status != "0\n":
            raise BenchError(f"this failed: {command}")
        return output

    def start(self, libraries: Sequence[str] = ("wait_timing",),
              settings: Optional[Settings] = None) -> None:
        """Start or restart with these libraries preloaded."""
        self.stop()
        self.libraries = libraries
        (self.scratch / "reloaded.conf").write_text("")
        lines = configuration({
            "shared_preload_libraries": ",".join([f"{self.build}/bench/probe", *libraries]),
            "shared_buffers": self.shared_buffers,
            **QUIET,
            **(settings or {}),
            "include": self.scratch / "reloaded.conf",
        })
        self.shell(shlex.join(["wt_cluster_start", *lines]))
        self.open_monitor()

    def start_again_under(self, command: Sequence[str]) -> None:
        """Restart with the same settings, under a program such as valgrind."""
        self.stop()
        wrapper = self.scratch / "wrapper"
        wrapper.write_text(
            f'#!/bin/sh\nexec {shlex.join([*command, str(self.bindir / "postgres")])} "$@"\n')
        wrapper.chmod(0o755)
        self.shell('wt_as_server_user pg_ctl start -D "$PGDATA" -l "$WT_LOG" -t 300 '
                   '-p "$WT_SCRATCH/wrapper"')
        self.open_monitor()

    def open_monitor(self) -> None:
        self.running = True
        self.monitor = self.connect("-c wait_timing.capture=off")

    def stop(self) -> None:
        if self.running:
            self.monitor.close()
            self.shell("wt_cluster_stop")
        self.running = False

    def reload(self, settings: Settings) -> None:
        """Replace the last call's settings.  ALTER SYSTEM would add an fsync."""
        draft = self.scratch / "reloaded.draft"
        draft.write_text("\n".join(configuration(settings)) + "\n")
        draft.replace(self.scratch / "reloaded.conf")
        self.monitor.run("SELECT pg_reload_conf()")

    def connect(self, options: str = "") -> Session:
        return Session(self.scratch, options)

    def pgbench(self, *arguments: object) -> list[str]:
        return [str(word) for word in (self.bindir / "pgbench", "-h", self.scratch, "-p", 5432,
                                       "-U", "postgres", *arguments, "postgres")]

    def load_tables(self, scale: int) -> None:
        """Load pgbench's tables, and leave no writing behind to disturb what follows."""
        done = subprocess.run(self.pgbench("-i", "-q", "-s", scale), capture_output=True, text=True)
        if done.returncode != 0:
            raise BenchError(f"pgbench could not load its tables: {done.stderr}")
        self.monitor.run("CREATE UNLOGGED SEQUENCE contended")
        self.monitor.run("CHECKPOINT")

    def describe(self) -> str:
        version, source = self.monitor.rows(
            "SELECT split_part(current_setting('server_version'), ' ', 1), source "
            "FROM wait_timing_info")[0]
        return f"{version} {source}"
