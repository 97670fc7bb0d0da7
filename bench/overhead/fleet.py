"""Several small servers that run side by side, one for each variant of a comparison."""

import os
import random
import select
import shlex
import signal
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator, Optional, Sequence

from .gate import WARM_UP_READS
from .server import QUIET, ROOT, BenchError, Server, Session, Settings, configuration, postmaster_of

LEVELS = ("off", "stats", "trace")
SCALE = 2
NOT_LOADED = "not loaded"
SKELETON = "skeleton"
WORKER = "wait_timing trace writer"
LAYOUTS = 1 << 18
MAX_PADDING = 4096


@dataclass(frozen=True)
class Build:
    """Of the library at another commit."""

    commit: str
    directory: str  # the path of the installed library starts with this
    variables: str  # assignments that make the functions of cluster.sh use it


@dataclass(frozen=True)
class Role:
    """How a server is set up for one variant."""

    name: str
    level: Optional[str] = None  # None if the library is not loaded
    other_libraries: Sequence[str] = ()
    settings: Settings = field(default_factory=dict)
    build: Optional[Build] = None  # None for the checkout's

    @property
    def libraries(self) -> list[str]:
        return [*self.other_libraries, *(["wait_timing"] if self.level else [])]


def go_round_the_ring(session: Session) -> None:
    """A trace's first trip takes a page fault for each page, which a session pays only once.

    Sessions that are not traced do the same, so as to differ in nothing else.
    """
    for _ in range(10):
        session.run("SELECT micro_reads('server', %s), pg_sleep(0.001)", WARM_UP_READS // 10)


class Member:
    """A running server of the fleet."""

    def __init__(self, directory: Path, role: Role) -> None:
        self.directory = directory
        self.role = role
        self.libraries: Sequence[str] = role.libraries
        self.sessions: list[Session] = []
        self.monitor = Session(directory, "-c wait_timing.capture=off")
        if role.build and role.build.directory not in self.mapped_files():
            raise BenchError(f"the server did not load the library of {role.build.commit}")

    def create_extension(self) -> None:
        if self.role.level:
            # The directory may last have served another build.
            self.monitor.run("DROP EXTENSION IF EXISTS wait_timing; CREATE EXTENSION wait_timing")

    def postmaster(self) -> int:
        return postmaster_of(self.directory)

    def worker(self) -> Optional[int]:
        """Found without a query."""
        postmaster = self.postmaster()
        for pid in Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split():
            with suppress(FileNotFoundError, ProcessLookupError):
                if WORKER in Path(f"/proc/{pid}/cmdline").read_text():
                    return int(pid)
        return None

    def mapped_files(self) -> str:
        return Path(f"/proc/{self.monitor.pid}/maps").read_text()

    def connect(self) -> Session:
        """The validity gate knows the sessions that it must check by this name."""
        session = Session(self.directory, name="pgbench")
        self.sessions.append(session)
        go_round_the_ring(session)
        return session

    def close(self) -> None:
        for session in (*self.sessions, self.monitor):
            session.close()


def build_commit(server: Server, reference: str) -> Build:
    """Build in the cache, where a later run finds it done."""
    found = subprocess.run(["git", "-C", ROOT, "rev-parse", "--verify", "--quiet", "--short",
                            "--end-of-options", f"{reference}^{{commit}}"],
                           stdout=subprocess.PIPE, text=True)
    if found.returncode != 0:
        raise BenchError(f'"{reference}" is not a commit of this repository')
    commit = found.stdout.strip()
    directory, variables = server.shell(f"stage_commit {commit}").split("\n", 1)
    return Build(commit, directory, variables)


def stop_all(directories: Sequence[Path]) -> None:
    """A fast shutdown.  pg_ctl looks ten times a second, which would slow every restart."""
    postmasters = [os.pidfd_open(postmaster_of(directory))
                   for directory in directories if (directory / "data/postmaster.pid").exists()]
    for postmaster in postmasters:
        signal.pidfd_send_signal(postmaster, signal.SIGINT)
    for postmaster in postmasters:
        ended, _, _ = select.select([postmaster], [], [], 60)
        os.close(postmaster)
        if not ended:
            raise BenchError("a server did not stop")


class Fleet:
    """Its files are in the scratch directory of `server`, and go away with that."""

    def __init__(self, server: Server, size: int) -> None:
        server.stop()
        self.server = server
        self.template = server.scratch / "template"
        self.directories = [server.scratch / f"member{number}" for number in range(size)]
        if not self.template.exists():
            self.create_template()
        for directory in self.directories:
            if not directory.exists():
                server.shell(shlex.join(["cp", "-a", str(self.template), str(directory)]))

        # Or the kernel would write the copies out in the middle of a measurement.
        server.shell('sync -f "$WT_SCRATCH"')

    def create_template(self) -> None:
        self.server.shell("wt_as_server_user mkdir template")
        little_wal = {"wal_level": "minimal", "max_wal_senders": 0}
        with self.running_in([self.template], [Role("")], little_wal) as (member,):
            subprocess.run([self.server.bindir / "pgbench", "-h", self.template, "-p", "5432",
                            "-U", "postgres", "-i", "-s", str(SCALE), "postgres"],
                           check=True, capture_output=True)
            member.monitor.run("CREATE UNLOGGED SEQUENCE contended")
            member.monitor.run("CREATE FUNCTION micro_reads(text, int) RETURNS float8 "
                               "AS %s LANGUAGE C STRICT", f"{self.server.build}/bench/micro")

    @contextmanager
    def running(self, roles: Sequence[Role], settings: Settings, shift: int = 0,
                under: Sequence[str] = ()) -> Iterator[list[Member]]:
        """Yields a member for each role, in order; `under` is a program such as valgrind.

        Copies of one data directory differ in speed, so `shift` moves each role to another.
        """
        directories = [self.directories[(number + shift) % len(roles)]
                       for number in range(len(roles))]
        with self.running_in(directories, roles, settings, under) as members:
            yield members

    @contextmanager
    def running_in(self, directories: Sequence[Path], roles: Sequence[Role], settings: Settings,
                   under: Sequence[str] = ()) -> Iterator[list[Member]]:
        """Where a server lies in memory is worth a percent or two, so all get the same place."""
        members: list[Member] = []
        layout = random.randrange(LAYOUTS)
        try:
            commands = (self.start_command(directory, role, settings, under, layout)
                        for directory, role in zip(directories, roles))
            self.server.shell(shlex.join(["at_once", *commands]))
            members.extend(map(Member, directories, roles))
            yield members
        finally:
            for member in members:
                member.close()
            stop_all(directories)

    def start_command(self, directory: Path, role: Role, settings: Settings,
                      under: Sequence[str], layout: int) -> str:
        lines = configuration({
            # Each heap gets another layout, or a variant would have the same luck each time.
            "bench.padding": "x" * random.randrange(MAX_PADDING),
            **QUIET, "fsync": "off", "shared_preload_libraries": ",".join(role.libraries),
            **({"wait_timing.capture": role.level} if role.level else {}),
            **settings, **role.settings})
        return (f"{role.build.variables if role.build else ''} " +
                shlex.join(["start_member", str(directory), shlex.join(under), str(layout),
                            *lines]))
