"""--from, --to and --last show of a recording what all of it shows there."""

import gzip
import json
import os
import sqlite3
import sys
import time
from contextlib import closing
from unittest.mock import patch

from harness import RECORDED, ROOT, Case

sys.path.insert(0, str(ROOT / "scripts"))
from measure.large_trace import write_large_trace

TRACE = RECORDED / "new_length.db.gz"  # 40 steps; step 25 compiles
SHOWN = ("index", "start_ns", "wall_ns", "kernels")


def between(first, last):
    return ["--from", f"{first['start_ns']}ns", "--to", f"{last['start_ns'] + last['wall_ns']}ns"]


def outline(steps):
    return [[step[key] for key in SHOWN] + [step["causes"].get("jit")] for step in steps]


class Windows(Case):
    def setUp(self):
        super().setUp()
        self.steps = self.report(TRACE)["steps"]
        self.middle = between(self.steps[15], self.steps[32])

    def json(self, *arguments):
        return json.loads(self.coldspot(*arguments).stdout)

    def refusal(self, trace, *window):
        return self.coldspot("report", trace, *window, status=2).stderr

    def test_a_window_keeps_the_runs_step_numbers_and_has_no_start_up(self):
        report = self.json("report", TRACE, "--json", *self.middle)
        self.assertEqual(outline(report["steps"]), outline(self.steps[15:33]))
        self.assertEqual(report["window"]["start_ns"], self.steps[15]["start_ns"])
        self.assertIsNone(report["first_result_ns"])
        self.assertEqual(report["startup"]["tree"], [])
        for form in ([], ["--markdown"], ["--html", "-"]):
            text = self.coldspot("report", TRACE, *self.middle, *form).stdout
            self.assertIn("The window is", text)
            self.assertIn("Step 25 took", text)
            self.assertNotIn("The first result came after", text)

    def test_chosen_steps_keep_their_numbers_too(self):
        report = self.json("report", TRACE, "--json", "--step", "small_host.py:79", *self.middle)
        self.assertEqual(outline(report["steps"]), outline(self.steps[15:33]))

    def test_a_step_that_an_edge_cuts_is_not_judged(self):
        window = ["--from", f"{self.steps[25]['start_ns'] + 10**8}ns"]
        report = self.json("report", TRACE, "--json", *window)
        self.assertEqual(outline(report["steps"]), outline(self.steps[26:]))
        self.assertNotIn("jit", [finding["cause"] for finding in report["findings"]])
        self.assertIn(
            "1 step that", " ".join(self.coldspot("report", TRACE, *window).stdout.split())
        )

    def test_durations_and_clock_times(self):
        def window(*options):
            return tuple(self.json("report", TRACE, "--json", *options)["window"].values())

        self.assertEqual(window("--from", "0.05m", "--to", "6s500ms"), (3 * 10**9, 65 * 10**8))
        self.assertEqual(window("--last", "2s", "--to", "0.001h"), (16 * 10**8, 36 * 10**8))
        start_ns, end_ns = window("--last", "1500ms")
        self.assertEqual(end_ns - start_ns, 15 * 10**8)
        self.assertEqual(self.json("report", TRACE, "--json", "--last", "3d"), self.report(TRACE))

        asked = self.json(
            "sql", "--format=json", TRACE, "SELECT * FROM meta WHERE key = 'epoch_ns'"
        )
        epoch_ns = asked[0]["value"]
        second = epoch_ns // 10**9 + 3
        with patch.dict(os.environ, TZ="XYZ-2"):
            for form in ("%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S"):
                first, last = (time.strftime(form, time.gmtime(second + 7200 + s)) for s in (0, 2))
                expected = (second * 10**9 - epoch_ns, (second + 2) * 10**9 - epoch_ns)
                self.assertEqual(window("--from", first, "--to", last), expected)

    def test_a_window_that_holds_nothing_is_refused(self):
        for window, words in (
            (["--from", "5s", "--to", "2s"], "is not before"),
            (["--from", "5s", "--to", "5s"], "is not before"),
            (["--from", "2h"], "ends after"),
            (["--to", "2001-01-01"], "had not begun"),
            (["--from", "5"], "such as 90s"),
            (["--to", "25:00"], "clock time"),
            (["--last", "0s"], "takes a duration"),
            (["--last", "-1s"], "takes a duration"),
            (["--from", "1s", "--last", "1s"], "not both"),
        ):
            with self.subTest(window):
                self.assertIn(words, self.refusal(TRACE, *window))

    def test_stats_and_export_count_the_windows_kernels(self):
        expected = sum(step["kernels"] for step in self.steps[15:33])
        options = ["--report", "cuda_gpu_kern_sum", "--format", "json"]
        rows = self.json("stats", TRACE, *options, *self.middle)
        self.assertEqual(sum(row["Instances"] for row in rows), expected)
        one = ["stats", TRACE, *options, "--step", "20"]
        self.assertEqual(self.json(*one, *self.middle), self.json(*one))
        self.assertIn("that step", self.coldspot(*one, "--last", "1s", status=2).stderr)
        events = self.json("export", TRACE, "-o", "-", *self.middle)["traceEvents"]
        self.assertEqual(sum(event.get("cat") == "kernel" for event in events), expected)

    def test_what_was_thinned_is_named(self):
        trace = self.folder / "thinned.db"
        self.coldspot("import", TRACE, "-o", trace)
        with closing(sqlite3.connect(trace)) as db, db:
            db.execute("INSERT INTO record_holes SELECT id, 7e9, 8e9 FROM processes")
        self.assertIn("were thinned", self.refusal(trace, "--from", "7.2s", "--to", "7.8s"))
        self.assertIn("Left out: 1.00 s", self.coldspot("stats", trace).stdout)
        self.assertIn("Left out: 1.00 s", self.coldspot("export", trace, "-o", "-").stderr)

    def test_a_start_without_records_is_not_compared(self):
        trace = self.folder / "thinned.db"
        self.coldspot("import", TRACE, "-o", trace)
        with closing(sqlite3.connect(trace)) as db, db:
            end_ns = self.steps[3]["start_ns"]
            db.execute("INSERT INTO record_holes SELECT id, 0, ? FROM processes", [end_ns])
        text = self.coldspot("diff", trace, TRACE).stdout
        self.assertNotRegex(text, "start-up takes|first step takes")
        self.assertRegex(text, r"Start-up +none")

    def test_time_at_watch_is_the_windows(self):
        window = ["--from", "14.5s", "--to", "14.6s"]
        text = self.coldspot("report", RECORDED / "resnet_training.db.gz", *window).stdout
        self.assertIn("Detail was watch for 100 ms", " ".join(text.split()))


class LongTrace(Case):
    def setUp(self):
        super().setUp()
        self.trace = self.folder / "long.db"
        write_large_trace(self.trace, 1_600_000)

    def test_a_report_loads_a_part_and_counts_the_whole(self):
        report = self.report("long.db")
        self.assertEqual((report["totals"]["steps"], report["trace"]["kernels"]), (800, 800_000))
        self.assertLess(len(report["steps"]), 400)
        self.assertEqual((report["steps"][0]["index"], report["steps"][-1]["index"]), (0, 799))
        for step in report["steps"][1:]:
            self.assertEqual(step["kernels"], 1000)
            self.assertAlmostEqual(step["start_ns"], step["index"] * 1001 * 5000, delta=5000)

    def test_reading_ahead_changes_nothing_even_where_rows_are_missing(self):
        with closing(sqlite3.connect(self.trace)) as db, db:
            db.execute("DELETE FROM kernel_records WHERE rowid IN (450000, 700000)")
        # What is unpacked into memory is read by one thread.
        (self.folder / "long.db.gz").write_bytes(gzip.compress(self.trace.read_bytes(), 1))
        report, alone = self.report("long.db"), self.report("long.db.gz")
        self.assertEqual(report["trace"]["kernels"], 799_998)
        self.assertEqual(json.dumps(report), json.dumps(alone).replace("long.db.gz", "long.db"))

    def test_damage_in_what_is_read_ahead_is_reported(self):
        [(pages, size)] = self.query("long.db", "SELECT * FROM pragma_page_count, pragma_page_size")
        with self.trace.open("r+b") as file:
            file.seek(int(pages * 0.28) * size)  # calls fill the first half; this is the 450,000th
            file.write(bytes(size))
        self.assertIn("malformed", self.coldspot("report", "long.db", status=2).stderr)
