"""Costs on the GPU's side, in programs that were also timed with their fix."""

import sqlite3
from contextlib import closing

from harness import RECORDED, Case

MS = 1_000_000

# The reason, its site, how it recurs, the fix, and the ms that it saved by the program's clock.
# The first two savings are medians of five untraced pairs.
CASES = {
    "managed": ("managed_gpu_faults", "main", "per_process", "prefetch_managed", 51),
    "managed_touch": ("managed_host_faults", "main", "unknown", "prefetch_managed", 34),
    "lazy_wait": ("load_wait", "main", "unknown", "eager_module_loading", 404),
    "handles": ("handle", "main", "every_step", "reuse_handles", 13),
    "fft_plans": ("plan", "small.py:168", "every_step", "reuse_fft_plans", 109),
    "graph_sizes": ("graph_rerecording", "small_gpu.py:31", "per_shape", "fix_shapes", 134),
    "graph_each_step": ("capture", "small_gpu.py:41", "every_step", "reuse_graph", 133),
    "search_threads": ("search", "small_gpu.py:61", "per_thread", "reuse_threads", 1757),
}


def trace(name):
    return RECORDED / "gpu_side" / f"{name}.db.gz"


class GpuSide(Case):
    def remedies(self, name):
        return [remedy["id"] for remedy in self.report(trace(name))["remedies"]]

    def test_the_fix_that_worked_comes_first_or_second_with_its_saving(self):
        for name, (reason, site, recurs, fix, saved_ms) in CASES.items():
            with self.subTest(name):
                report = self.report(trace(name))
                self.assertIn(
                    (reason, site, recurs),
                    [(f["reason"], f["site"], f["recurs"]) for f in report["findings"]],
                )
                savings = {each["id"]: each["saving_ns"] for each in report["remedies"][:2]}
                self.assertAlmostEqual(savings[fix] / MS, saved_ms, delta=saved_ms / 5)

    def test_faults_are_charged_what_they_take_untraced(self):
        for name, step, untraced_ms in (("managed", 0, 60), ("managed_touch", 25, 84)):
            causes = self.report(trace(name))["steps"][step]["causes"]
            self.assertAlmostEqual(causes["io"] / MS, untraced_ms, delta=untraced_ms * 0.15)
            self.assertGreater(causes["tracer"], causes["io"] / 2)

    def test_recording_the_drivers_cache_hits_is_the_tracers_cost(self):
        """Untraced, a step takes 4.8 ms."""
        steady = self.report(trace("fft_plans"))["steady"]
        self.assertAlmostEqual(steady["causes"]["tracer"] / MS, 2.3, delta=0.3)
        self.assertLess(steady["causes"]["library_setup"] / MS, 4.8 * 1.2)

    def test_a_saving_leaves_out_what_tracing_adds_to_calls(self):
        """In each of 39 later steps, that and what the GPU's work hides come to about 0.43 ms."""
        report = self.report(trace("graph_each_step"))
        cost_ns = sum(
            step["causes"]["graph_capture"] + step["causes"].get("allocation", 0)
            for step in report["steps"][1:]
        )
        saving_ns = report["remedies"][0]["saving_ns"]
        self.assertAlmostEqual(cost_ns - saving_ns, 39 * 430_000, delta=2 * MS)

    def test_one_stalled_step_among_capturing_ones_is_not_the_steady_state(self):
        """Step 9 takes 45 ms, and a median step 5.6 ms. The fix saved 247 ms."""
        report = self.report(trace("graph_stalled"))
        self.assertAlmostEqual(report["steady"]["wall_ns"] / MS, 5.6, delta=0.3)
        self.assertEqual(report["remedies"][0]["id"], "reuse_graph")
        self.assertAlmostEqual(report["remedies"][0]["saving_ns"] / MS, 247, delta=247 / 5)

    def test_a_typical_steps_brief_costs_have_the_lines_of_all_steps(self):
        text = self.coldspot("report", trace("graph_stalled")).stdout
        self.assertRegex(text, r"typical.*\n\n.*capture \[small_gpu.py:41\]")
        self.assertRegex(text, r"\n  allocation +\[small_gpu.py:44\]")

    def test_what_does_not_fit_is_not_offered(self):
        self.assertNotIn("build_for_this_gpu", self.remedies("fft_plans"))
        self.assertNotIn("fix_shapes", self.remedies("search_threads"))
        self.assertNotIn("reuse_pinned", self.remedies("graph_each_step"))
        self.assertEqual(self.remedies("lazy_wait_fix"), [])

    def test_a_run_that_died_of_growing_memory_says_so_first(self):
        self.assertRegex(
            " ".join(self.coldspot("report", trace("oom")).stdout.split()),
            r"^The run ran out of memory \(torch.OutOfMemoryError\) and died after 77 steps. "
            r"Device memory grows by 6\d.\d MiB a step, .* allocated at oom.py:17 ",
        )
        self.assertEqual(self.remedies("oom")[0], "release_memory")

    def test_registering_pinned_memory_saves_more_with_more_cpus(self):
        for cpus, saved_ms in ((3, 230), (8, 383)):
            (remedy, *_) = self.report(trace(f"pinned_on_{cpus}_cpus"))["remedies"]
            self.assertEqual(remedy["id"], "register_pinned")
            self.assertAlmostEqual(remedy["saving_ns"] / MS, saved_ms, delta=saved_ms / 5)

    def test_but_nothing_where_a_small_block_was_slow(self):
        path = self.unpacked(trace("pinned_on_3_cpus"))
        with closing(sqlite3.connect(path)) as db:
            db.executescript("UPDATE memory_records SET bytes = 4 WHERE bytes > 0;")
        self.assertNotIn("register_pinned", [each["id"] for each in self.report(path)["remedies"]])

    def test_a_watched_step_that_waits_longer_for_the_gpu_has_more_work(self):
        """Step 3 makes a larger picture. It waits 1.9 s for room to launch, launches for 0.4 s
        between those waits, and then waits 0.3 s in a copy."""
        step = self.report(trace("diffuse"))["steps"][3]
        self.assertEqual(step["detail"], "watch")
        self.assertLess(step["causes"]["unexplained"], 0.05 * step["wall_ns"])
        self.assertIn("the GPU was busy for 2.6", self.coldspot("report", trace("diffuse")).stdout)
