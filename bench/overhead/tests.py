"""Tests of the statistics, the verdicts on targets, and the validity gates."""

import os
import random
import re
import sys
import unittest
from contextlib import ExitStack, closing
from dataclasses import replace

from . import counts, micro, recording
from .client import POINT_QUERY, Client, ConnectingClient, build_client
from .comparisons import compare_all
from .exits import Exit, summary
from .fleet import NOT_LOADED, Fleet, Role, build_commit
from .gate import Gate, GateError, Variant
from .paired import MET, MISSED, UNRESOLVED, Difference, compare, holm, verdict
from .results import Record
from .server import BenchError, Server, poll
from .summary import summarize
from .targets import Evidence, target_rows
from .turns import slowdown
from .workloads import CACHED, Load

# Mean latency in ms of ten paired rounds, from NikolayS's benchmark of the wait_event_timing
# proposal (June 2026), which also gives the differences and p-values expected below.
OFF = (0.364, 0.362, 0.363, 0.363, 0.361, 0.383, 0.381, 0.381, 0.384, 0.377)
STATS = (0.365, 0.360, 0.363, 0.369, 0.365, 0.380, 0.381, 0.380, 0.383, 0.380)
TRACE = (0.365, 0.368, 0.368, 0.367, 0.372, 0.385, 0.390, 0.385, 0.389, 0.386)


class Statistics(unittest.TestCase):
    def test_known_difference(self) -> None:
        found = compare(OFF, TRACE).times(1000)
        self.assertEqual((round(found.mean, 1), round(found.p, 4)), (5.6, 0.0020))

    def test_known_absence_of_a_difference(self) -> None:
        found = compare(OFF, STATS).times(1000)
        self.assertEqual((round(found.mean, 1), round(found.p, 2)), (0.7, 0.53))

    def test_interval(self) -> None:
        # The standard error is 1 / sqrt(3), and t for two degrees of freedom is 4.303.
        found = compare((0, 0, 0), (1, 2, 3))
        self.assertEqual((round(found.low, 2), round(found.high, 2)), (-0.48, 4.48))

    def test_one_pair_is_refused(self) -> None:
        self.assertRaises(ValueError, compare, (1,), (2,))

    def test_holm(self) -> None:
        self.assertEqual([round(p, 6) for p in holm((0.01, 0.04, 0.03, 0.005))],
                         [0.03, 0.06, 0.06, 0.02])

    def test_verdicts(self) -> None:
        for (mean, low, high), expected in {(0.2, -0.5, 0.9): MET, (0.2, -0.8, 1.2): UNRESOLVED,
                                            (2, 0.5, 3.5): UNRESOLVED, (2, 1.1, 2.9): MISSED,
                                            (0.9, 0.7, 1.1): MET, (1.1, 0.9, 1.3): MISSED}.items():
            self.assertEqual(verdict(Difference(mean, low, high, 1, 10), 1), expected)

    def test_pairs_stay_within_a_round_and_lost_throughput_is_a_cost(self) -> None:
        slices = (("a", 0, "off", 100), ("a", 0, "stats", 98), ("a", 1, "stats", 5),
                  ("b", 0, "stats", 298), ("b", 0, "off", 300))
        found, = compare_all([
            {"kind": "slice", "part": "levels", "server": "", "workload": "", "pgss": False,
             "baseline": "off", "lost": 0, "polls": 0, "seconds": 1,
             "run": run, "round": number, "variant": variant, "tps": tps}
            for run, number, variant, tps in slices])
        self.assertEqual((found.cost.pairs, found.cost.mean, found.cost.high), (2, 1, 1))

    def test_a_slow_turn_counts_only_among_several_clients(self) -> None:
        baseline, variant = (1, 2, 1), (1.5, 3, 7.5)
        self.assertEqual(slowdown(baseline, variant, concurrent=False), 1.5)
        self.assertEqual(slowdown(baseline, variant, concurrent=True), 3)


class Targets(unittest.TestCase):
    def verdicts(self, target: str, records: list[Record]) -> list[str]:
        records = [{"server": "", **record} for record in records]
        verdicts: dict[str, list[str]] = {}
        for name, *_, outcome in target_rows(Evidence(records, compare_all(records))):
            if name:
                current = verdicts.setdefault(name, [])
            current.append(outcome)
        return verdicts[target]

    def slices(self, part: str, baseline: str, variant: str, lost: int = 0) -> list[Record]:
        """The variant loses 2%."""
        return [{"kind": "slice", "part": part, "workload": "cached", "pgss": False, "run": "",
                 "baseline": baseline, "lost": lost, "polls": 0, "seconds": 1, "round": number,
                 "variant": name, "tps": tps}
                for number in range(6) for name, tps in ((baseline, 100), (variant, 98))]

    def test_point_selects_are_judged_only_against_no_library(self) -> None:
        target = "Point selects, `stats`"
        self.assertEqual(self.verdicts(target, self.slices("turns", NOT_LOADED, "stats")), [MISSED])
        self.assertEqual(self.verdicts(target, self.slices("levels", "off", "stats")),
                         ["not measured"])

    def test_the_summary_marks_what_misses_its_target(self) -> None:
        """2% is too much for `stats`, but not for `trace`, and a peer has no target."""
        for variant, cell in {"stats": "**2.00±0.00**", "trace": "2.00±0.00",
                              "pg_stat_statements": "2.00±0.00"}.items():
            records = [{"server": "15", **record}
                       for record in self.slices("turns", NOT_LOADED, variant)]
            self.assertIn(f"| {cell} |", summarize(records))

    def test_a_trace_that_loses_records_misses(self) -> None:
        for lost, expected in ((0, MET), (1, f"{MISSED}: 6 records lost")):
            self.assertEqual(self.verdicts("Point selects, `trace`",
                                           self.slices("turns", NOT_LOADED, "trace", lost)),
                             [expected])

    def test_instructions(self) -> None:
        self.assertEqual(self.verdicts("Instructions a wait, `stats`", [
            {"kind": "counts", "what": what, "level": "stats", "added": added}
            for what, added in ((counts.WAIT, 90), (counts.WAIT, 91), (counts.SELECT, 0))]),
            [MET, MISSED])

    def test_only_the_servers_own_locks_excuse_a_held_exit(self) -> None:
        for slowest, expected in {Exit(54): MET, Exit(56): MISSED,
                                  Exit(150, "LWLock:ProcArray"): MET,
                                  Exit(150, "LWLock:wait_timing"): MISSED,
                                  Exit(150, "LWLock:extension"): MISSED,
                                  Exit(150, "no wait event"): MISSED}.items():
            self.assertEqual(self.verdicts("Longest that a reader delays an exit", [
                {"kind": "exits", "source": "wait_timing_events", **summary([Exit(5), slowest], 5)},
                {"kind": "exits", "source": "pg_stat_activity", **summary([Exit(99)], 5)}]),
                [expected], slowest)


class Recording(unittest.TestCase):
    def test_finds_the_incidents_of_a_file(self) -> None:
        def block(kind: int, payload: bytes) -> bytes:
            length = [len(payload) % 128 + 128, len(payload) // 128]
            return b"\xF7H\x06" + bytes([kind, *length]) + payload

        incident, rows = b"\x15\x81\x01" + b"\x15" * 129, b"\x11\x02\x15\x00"
        self.assertEqual(recording.incident_bytes(
            bytes(28) + block(1, incident) + block(2, rows + incident + incident) + block(2, rows)),
            2 * len(incident))


class SideBySide(unittest.TestCase):
    server: Server
    fleet: Fleet
    roles = (Role(NOT_LOADED), Role("off", "off"), Role("stats", "stats"))

    @classmethod
    def setUpClass(cls) -> None:
        cls.server = Server()
        cls.addClassCleanup(cls.server.close)
        cls.fleet = Fleet(cls.server, len(cls.roles))

    def test_each_role_visits_each_data_directory(self) -> None:
        visits = set()
        for shift in range(len(self.roles)):
            with self.fleet.running(self.roles, {}, shift) as members:
                visits |= {member.connect().rows(
                    "SELECT current_setting('wait_timing.capture', true), "
                    "       current_setting('data_directory')")[0] for member in members}
        self.assertEqual(len(visits), len(self.roles) ** 2)

    def test_the_servers_of_a_restart_have_the_same_addresses(self) -> None:
        places = []
        for _ in range(3):
            with self.fleet.running(self.roles, {}) as members:
                places.append({re.findall(r"^\w+(?=.*libc\.so)", member.mapped_files(), re.M)[0]
                               for member in members})
        self.assertEqual([len(of_one_restart) for of_one_restart in places], [1, 1, 1])
        self.assertGreater(len(set().union(*places)), 1)

    def test_the_gate_judges_what_came_before_it(self) -> None:
        load = Load(replace(CACHED, fixed_clients=1), cores=1, scale=1)
        with self.fleet.running(self.roles[1:], {"wait_timing.save": "off"}) as members:
            for member in members:
                member.connect().run("SET wait_timing.capture = stats; "
                                     "SELECT micro_reads('server', 1); RESET wait_timing.capture")
                member.create_extension()
            off, stats = (Gate(member, load, Variant(member.role.name, member.role.level))
                          for member in members)
            off.enter()
            stats.enter()
            self.assertRaisesRegex(GateError, "counted under off", off.check_the_past, 0)
            stats.check_the_past(1)
            self.assertRaisesRegex(GateError, "counted under stats", stats.check_the_past, 1000)
            self.assertEqual(members[1].worker(), members[1].monitor.value(
                "SELECT trace_worker_pid FROM wait_timing_info"))

    def test_only_the_servers_loop_is_a_wait(self) -> None:
        with self.fleet.running(self.roles[-1:], {}) as (member,):
            member.create_extension()
            session = member.connect()
            session.run("SELECT micro_reads('server', 1)")  # reads the catalogs
            for loop, expected in (("server", 7), ("bare", 0), ("floor", 0)):
                before = micro.counted_waits(member, session, "DataFileRead")
                session.run("SELECT micro_reads(%s, 7)", loop)
                self.assertEqual(micro.counted_waits(member, session, "DataFileRead") - before,
                                 expected)

    def test_micro_refuses_a_level_that_is_not_in_force(self) -> None:
        roles = (Role(NOT_LOADED), Role("stats", "stats", settings={"wait_timing.capture": "off"}))
        cpus = os.sched_getaffinity(0)
        with self.fleet.running(roles, {}) as members:
            self.assertRaisesRegex(GateError, ": 0 of", micro.time_restart, members,
                                   random.Random(1))
        self.assertEqual(os.sched_getaffinity(0), cpus)

    def test_a_turn_runs_its_transactions_and_checks_their_rows(self) -> None:
        library = build_client(self.server)
        with self.fleet.running(self.roles[:1], {}) as (member,):
            for prepared in (True, False):
                member.monitor.run("SELECT setval('contended', 1)")
                sessions = [member.connect() for _ in range(3)]
                Client(library, sessions, "SELECT nextval('contended') + $1", 5, prepared).run(20)
                self.assertEqual(member.monitor.value("SELECT last_value FROM contended"), 21)
            missing_rows = Client(library, [member.connect()], POINT_QUERY, keys=10**9)
            self.assertRaisesRegex(BenchError, "its one row", missing_rows.run, 20)

    def test_a_connecting_turn_has_a_backend_for_each_transaction(self) -> None:
        library = build_client(self.server)
        with self.fleet.running(self.roles[:1], {}) as (member,):
            member.monitor.run("CREATE TABLE visits (pid int)")
            ConnectingClient(library, member.connect(),
                             "WITH visit AS (INSERT INTO visits VALUES (pg_backend_pid())) "
                             "SELECT $1", 5).run(4)
            self.assertEqual(member.monitor.value("SELECT count(DISTINCT pid) FROM visits"), 4)

    def test_an_unknown_commit_is_refused(self) -> None:
        self.assertRaisesRegex(BenchError, "not a commit", build_commit, self.server, "no such")


class ValidityGate(unittest.TestCase):
    server: Server
    load = Load(CACHED, cores=1, scale=1, rate=500)

    @classmethod
    def setUpClass(cls) -> None:
        stack = ExitStack()
        cls.addClassCleanup(stack.close)
        cls.server = stack.enter_context(closing(Server()))
        cls.server.load_tables(1)
        stack.enter_context(cls.load.running(cls.server))

    def gate(self, claimed: str, actual: str, patience: float = 0.1) -> Gate:
        self.server.reload({"wait_timing.capture": actual})
        settled = Gate(self.server, self.load, Variant(actual, actual))
        self.assertTrue(poll(settled.level_is_in_force, 60))
        return Gate(self.server, self.load, Variant(claimed, claimed), patience)

    def test_passes_each_level_that_is_in_force(self) -> None:
        for level in ("off", "stats", "trace"):
            gate = self.gate(level, level, patience=60)
            gate.enter()
            self.assertEqual(gate.leave(0), 0)

    def test_refuses_capture_that_is_off(self) -> None:
        for level in ("stats", "trace"):
            self.assertRaisesRegex(GateError, f"is not {level}", self.gate(level, "off").enter)

    def test_refuses_capture_that_goes_off_during_a_slice(self) -> None:
        gate = self.gate("stats", "stats")
        gate.enter()
        self.gate("off", "off")
        self.assertRaisesRegex(GateError, "did not stay stats", gate.leave, 0)

    def test_refuses_a_baseline_that_captured_for_a_while(self) -> None:
        gate = self.gate("off", "off")
        gate.enter()
        self.gate("stats", "stats")
        self.assertTrue(poll(lambda: gate.counters().waits > gate.before.waits, 60))
        self.gate("off", "off")
        self.assertRaisesRegex(GateError, "counters moved", gate.leave, 0)

    def test_refuses_counters_that_stand_still(self) -> None:
        gate = self.gate("stats", "stats")
        with closing(self.server.connect("-c wait_timing.capture=off")) as blocker:
            blocker.run("BEGIN; LOCK pgbench_accounts")
            self.assertTrue(poll(lambda: bool(self.server.monitor.value(
                "SELECT count(*) = %s FROM pg_locks WHERE NOT granted", self.load.clients)), 60))
            gate.enter()
            self.assertRaisesRegex(GateError, "stood still", gate.leave, 0)

    def test_refuses_a_library_that_should_not_be_loaded(self) -> None:
        gate = Gate(self.server, self.load, Variant("not loaded", None))
        self.assertRaisesRegex(GateError, "is loaded", gate.enter)


if __name__ == "__main__":
    result = unittest.main(exit=False).result
    failed = len(result.failures) + len(result.errors)
    print(f"{max(0, result.testsRun - failed)} passed, {failed} failed")
    sys.exit(failed > 0)
