"""Time that a thread lost for want of a CPU."""

import sqlite3
from contextlib import closing

from harness import RECORDED, Case

MS = 1_000_000
POOL = RECORDED / "gpu_side" / "pool_shares_cpu.db.gz"
ALONE = RECORDED / "gpu_side" / "pinned_growth.db.gz"


def state(name):
    return f"(SELECT id FROM strings WHERE text = '{name}')"


class Queueing(Case):
    def report_with(self, recorded, new_state, where):
        trace = self.unpacked(recorded)
        with closing(sqlite3.connect(trace)) as db, db:
            change = f"UPDATE sample_records SET state_id = {state(new_state)} WHERE {where}"
            self.assertGreater(db.execute(change).rowcount, 0)
        return self.report(trace)

    def found(self, findings):
        return [each for each in findings if each["reason"] == "no_cpu"]

    def test_two_threads_of_a_pool_on_one_cpu_hold_up_the_step(self):
        """Steps 2 to 21 took 133 ms more than steady ones, with two OpenMP threads on one CPU."""
        report = self.report(POOL)
        found = self.found(report["findings"])
        self.assertEqual({each["site"] for each in found}, {"small_gpu.py:22"})
        self.assertAlmostEqual(sum(each["ns"] for each in found), 133 * MS, delta=133 * MS / 5)
        self.assertNotIn("fewer_threads", [each["id"] for each in report["remedies"]])

    def test_a_pool_that_had_its_cpus_explains_nothing(self):
        report = self.report_with(POOL, "running", f"state_id = {state('queued')}")
        self.assertEqual(self.found(report["findings"]), [])

    def test_a_steps_own_wait_is_no_computing(self):
        """One sample of 80 ms covers most of the copy in step 40. Steady steps queue for 3 ms."""
        report = self.report_with(ALONE, "queued", "duration_ns BETWEEN 80000000 AND 80400000")
        (found,) = self.found(report["findings"])
        self.assertEqual((found["step"], found["site"]), (40, "small_gpu.py:22"))
        self.assertAlmostEqual(found["ns"], 77 * MS, delta=2 * MS)
        self.assertNotIn("computing", [each["reason"] for each in report["findings"]])

    def test_only_slow_steps_are_charged(self):
        report = self.report_with(ALONE, "queued", f"state_id = {state('running')}")
        self.assertEqual(report["steady"]["causes"].get("host_stall", 0), 0)
        self.assertEqual([each["step"] for each in self.found(report["findings"])], [40, 1])

    def test_in_start_up_it_takes_the_place_of_work(self):
        before = self.report(ALONE)["startup"]["causes"]
        after = self.report_with(ALONE, "queued", f"state_id = {state('running')}")["startup"]
        self.assertGreater(after["causes"]["host_stall"], before["work"] / 2)
        self.assertLess(after["causes"]["unexplained"], before["work"] / 10)
