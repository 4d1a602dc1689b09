"""A slow step that computed on the host: step 40 copies 1 GiB at line 22, and the others 16 MiB."""

import sqlite3
from contextlib import closing

from harness import RECORDED, Case

MS = 1_000_000
TRACE = RECORDED / "gpu_side" / "pinned_growth.db.gz"
LONG_COPY = "duration_ns BETWEEN 80000000 AND 80400000"


class Computing(Case):
    def test_it_is_named_with_its_line_and_function(self):
        report = self.report(TRACE)
        (found,) = (each for each in report["findings"] if each["reason"] == "computing")
        self.assertEqual(
            (found["cause"], found["step"], found["site"]), ("work", 40, "small_gpu.py:22")
        )
        # The thread ran for 85 ms at that line, and waited 10 ms for OpenMP's threads to finish.
        # A steady step spends 4 to 7 ms there.
        self.assertAlmostEqual(found["ns"], 89.5 * MS, delta=2 * MS)
        step = report["steps"][40]
        self.assertLess(step["causes"]["unexplained"], 0.05 * step["wall_ns"])
        text = " ".join(self.coldspot("report", TRACE).stdout.split())
        self.assertRegex(text, r"work \[small_gpu.py:22\] .* extra computing on the host: \S*copy_")

    def test_a_long_line_that_doubles_is_named_but_does_not_take_the_gpus_time(self):
        """Step 3 saves a picture for 318 ms at line 93, and the others for 132 to 144 ms."""
        trace = RECORDED / "gpu_side" / "diffuse.db.gz"
        findings = self.report(trace)["findings"]
        (found,) = (each for each in findings if each["reason"] == "computing")
        self.assertEqual((found["step"], found["site"]), (3, "diffuse.py:93"))
        self.assertAlmostEqual(found["ns"], 182 * MS, delta=15 * MS)
        text = " ".join(self.coldspot("report", trace).stdout.split())
        self.assertRegex(text, r" work 2.87 s 93% \S+ the GPU was busy for 2.65 s")
        self.assertRegex(text, r"also 1\d\d ms of extra computing on the host: .*\[diffuse.py:93]")

    def test_time_that_no_stack_shows_as_computing_stays_unexplained(self):
        in_cuda = """(SELECT frames.id FROM frames JOIN strings ON strings.id = symbol_id
                      WHERE text = 'cudaStreamSynchronize')"""
        for change in (
            "frame_id = NULL",
            f"frame_id = {in_cuda}",
            "state_id = (SELECT id FROM strings WHERE text = 'lock')",
        ):
            trace = self.unpacked(TRACE)
            with self.subTest(change), closing(sqlite3.connect(trace)) as db:
                self.assertIsNotNone(db.execute(f"SELECT {in_cuda}").fetchone()[0])
                db.execute(f"UPDATE sample_records SET {change} WHERE {LONG_COPY}")
                db.commit()
                report = self.report(trace)
                self.assertNotIn("computing", [each["reason"] for each in report["findings"]])
                self.assertGreater(report["steps"][40]["causes"]["unexplained"], 85 * MS)
