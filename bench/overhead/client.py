"""Runs a query on open sessions through client/turn.c, and places both sides on CPUs."""

import ctypes
import os
from contextlib import contextmanager
from typing import Iterator, Sequence

from .server import BenchError, Server, Session

POINT_QUERY = "SELECT abalance FROM pgbench_accounts WHERE aid = $1"


def build_client(server: Server) -> ctypes.CDLL:
    """It is linked with the system's libpq, since psycopg2's connections are that library's."""
    server.shell('wt_need_packages libpq-dev && gcc -O2 -Wall -shared -fPIC '
                 '-I"$("$PG_CONFIG" --includedir)" "$WT_ROOT/bench/client/turn.c" '
                 '-l:libpq.so.5 -o "$WT_SCRATCH/turn.so"')
    library = ctypes.CDLL(str(server.scratch / "turn.so"))
    for turn in (library.take_turn, library.take_turn_in_blocks, library.take_connecting_turn):
        turn.restype = ctypes.c_double
    return library


class Client:
    """The query returns one row for each $1 from 1 to `keys`.  If unprepared, it ends in $1."""

    def __init__(self, library: ctypes.CDLL, sessions: Sequence[Session], query: str, keys: int,
                 prepared: bool = True) -> None:
        self.library = library
        self.keys = keys
        self.text = None if prepared else query.removesuffix("$1").encode()
        self.connections = (ctypes.c_void_p * len(sessions))(
            *(session.connection.pgconn_ptr for session in sessions))
        self.transactions = 0
        for connection in self.connections:
            if prepared and not library.prepare_turn(ctypes.c_void_p(connection), query.encode()):
                raise BenchError(f"this could not be prepared: {query}")

    def run(self, transactions: int) -> float:
        """Returns the seconds that they took."""
        seconds = self.time(transactions)
        if seconds < 0:
            raise BenchError("a query failed, or did not return its one row")
        self.transactions += transactions
        return seconds

    def time(self, transactions: int) -> float:
        seconds: float = self.library.take_turn(
            self.connections, len(self.connections), transactions, self.text, self.keys)
        return seconds


class BlockClient(Client):
    """Runs the queries of its one session in transaction blocks."""

    def time(self, transactions: int) -> float:
        seconds: float = self.library.take_turn_in_blocks(
            ctypes.c_void_p(self.connections[0]), transactions, self.text, self.keys)
        return seconds


class ConnectingClient(Client):
    """Runs each query, unprepared, on a new connection like that of the session."""

    def __init__(self, library: ctypes.CDLL, session: Session, query: str, keys: int) -> None:
        super().__init__(library, [session], query, keys, prepared=False)
        self.parameters = session.connection.dsn.encode()

    def time(self, transactions: int) -> float:
        seconds: float = self.library.take_connecting_turn(
            self.parameters, transactions, self.text, self.keys)
        return seconds


@contextmanager
def on_one_cpu(sessions: Sequence[Session], postmasters: Sequence[int] = ()) -> Iterator[None]:
    """Share a CPU with these backends, and with any of these postmasters.  Never preempt them.

    A client that preempts its backend has the next query there before the backend looks for it.
    The backend would then never wait for its client, and that wait would go unmeasured.
    """
    available = os.sched_getaffinity(0)
    for pid in (0, *postmasters, *(session.pid for session in sessions)):
        os.sched_setaffinity(pid, {max(available)})
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    try:
        yield
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
        os.sched_setaffinity(0, available)
