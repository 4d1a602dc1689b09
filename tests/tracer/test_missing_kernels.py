"""A launch whose kernel CUPTI never reported is a loss, and the report says so."""

import gzip
import sqlite3
from contextlib import closing

from harness import RECORDED, Case
from tracer.scripted import TRACE, ScriptCase

MESSAGE = "No kernel can be found for"


class Scripted(ScriptCase):
    def losses(self, words, fault=""):
        self.traced(words, FAKE_CUPTI_FAULT=fault)
        trace = self.report(TRACE)["trace"]
        return trace["complete"], trace["dropped"]

    def test_kernels_left_out_without_a_word_are_counted(self):
        self.assertEqual(self.losses("init launch=100 sync", "omit"), (False, 50))
        self.assertIn(f"{MESSAGE} 50 launches", self.coldspot("report", TRACE).stdout)

    def test_a_known_loss_is_not_counted_twice(self):
        self.assertEqual(self.losses("init launch=100 sync", "drop"), (False, 50))

    def test_launches_that_repeat_an_id_cannot_be_matched_and_are_counted(self):
        self.traced("init launch=100 sync")
        with closing(sqlite3.connect(self.folder / TRACE)) as db, db:
            for table in ["call_records", "kernel_records"]:
                db.execute(f"UPDATE {table} SET correlation = min(correlation, 50)")
        launches = self.count("api_calls WHERE name = 'cuLaunchKernel' AND correlation = 50")
        self.assertGreater(launches, 50)
        self.assertIn(f"{MESSAGE} {launches - 1} launches", self.coldspot("report", TRACE).stdout)

    def test_captured_launches_are_no_loss(self):
        self.assertEqual(self.losses("init capture=50 launch=3 capture=7"), (True, 0))

    def test_a_capture_does_not_hide_later_losses(self):
        self.assertEqual(self.losses("init capture=50 launch=20", "omit"), (False, 10))


class Recorded(Case):
    def test_no_recorded_trace_lacks_a_kernel(self):
        for trace in sorted(RECORDED.glob("*.db.gz")):
            with self.subTest(trace.name):
                self.assertNotIn(MESSAGE, self.coldspot("report", trace).stdout)

    def test_check_does_not_pass_a_trace_that_lacks_kernels(self):
        trace = self.folder / TRACE
        trace.write_bytes(gzip.decompress((RECORDED / "batch_large.db.gz").read_bytes()))
        self.coldspot("check", trace, "--no-cold-after", 2)
        with closing(sqlite3.connect(trace)) as db, db:
            db.execute("DELETE FROM kernel_records WHERE correlation % 7 = 0")
        result = self.coldspot("check", trace, "--no-cold-after", 2, status=None)
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("the trace is incomplete: it lost", result.stdout + result.stderr)
