"""Tests of the statistics and the validity gate."""

import sys
import unittest
from contextlib import ExitStack, closing

from .comparisons import compare_all
from .gate import Gate, GateError, Variant
from .paired import MET, MISSED, UNRESOLVED, Difference, compare, holm, verdict
from .server import Server, poll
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
                                            (2, -1, 5): UNRESOLVED, (2, 0.5, 3.5): MISSED}.items():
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
