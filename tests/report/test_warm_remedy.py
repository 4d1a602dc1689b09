"""`coldspot warm` as a remedy, and the report on a run that started from a bundle."""

from compare.scripted import MS, Run
from harness import ROOT, Case

RECORDED = ROOT / "tests" / "traces"
FILLING = {"bundle": "writable"} | dict.fromkeys(
    ("bytecode", "caches", "read_ahead", "triton", "cupy", "cudnn"), "absent"
)
SERVED = dict.fromkeys(FILLING, "used") | {"bundle": "read_only"}


class Remedy(Case):
    def remedies(self, trace="t.db"):
        return {remedy["id"]: remedy for remedy in self.report(trace)["remedies"]}

    def record(self, states=None, disk=0):
        (self.folder / "t.db").unlink(missing_ok=True)
        run = Run(self.folder / "t.db")
        for name, state in (states or {}).items():
            run.set("warm", name, state)
        run.start_up(imports=1000)
        if disk:
            run.block(disk, "disk")
        run.compile(900, "triton").steady().compile(700, "cupy").steady().end()

    def text(self):
        return " ".join(self.coldspot("report", "t.db").stdout.split())

    def test_it_sums_the_caches_that_it_includes(self):
        self.record()
        warm = self.remedies()["warm_bundle"]
        self.assertIn("coldspot warm BUNDLE -- ", warm["action"])
        self.assertEqual(warm["saving_ns"], 1600 * MS)
        self.assertEqual(warm["includes"], ["keep_triton_cache", "keep_cupy_cache"])
        self.assertIn("saves about 1.60 s (includes no. 2 and 3)", self.text())
        self.assertIn("saves about 900 ms (part of no. 1)", self.text())

    def order_beside_a_pickle(self, triton, cupy):
        run = Run(self.folder / "t.db").span("unpickle", 600, "pickle.load").start_up()
        run.compile(triton, "triton").steady().compile(cupy, "cupy").steady().end()
        return list(self.remedies())[:3]

    def test_its_parts_do_not_crowd_out_another_fix(self):
        order = self.order_beside_a_pickle(triton=900, cupy=700)
        self.assertEqual(order, ["warm_bundle", "avoid_pickle", "keep_triton_cache"])

    def test_it_follows_a_fix_that_saves_more_than_it_adds(self):
        order = self.order_beside_a_pickle(triton=900, cupy=300)
        self.assertEqual(order, ["keep_triton_cache", "avoid_pickle", "warm_bundle"])

    def test_a_compile_in_a_search_counts_once(self):
        remedies = self.remedies(RECORDED / "densenet.db.gz")
        warm, cache, untuned = (
            remedies[name]["saving_ns"]
            for name in ("warm_bundle", "keep_cuda_cache", "disable_cudnn_search")
        )
        self.assertGreater(cache, untuned / 4)
        self.assertTrue(untuned <= warm < untuned + cache / 2, (warm, untuned, cache))

    def test_reading_ahead_hides_no_more_than_the_work_before_it_lasts(self):
        self.record(disk=500)
        self.assertEqual(self.remedies()["warm_bundle"]["saving_ns"], 2100 * MS)
        self.record(disk=20_000)
        other_ns = self.report("t.db")["startup"]["causes"]["import"]
        saving_ns = self.remedies()["warm_bundle"]["saving_ns"]
        self.assertAlmostEqual(saving_ns, 1600 * MS + other_ns, delta=50 * MS)

    def test_the_run_that_fills_a_bundle_is_offered_it(self):
        self.record(FILLING)
        self.assertEqual(self.remedies()["warm_bundle"]["saving_ns"], 1600 * MS)
        self.assertIn("The bundle was empty, so this run was cold", self.text())

    def test_what_a_bundle_served_is_not_offered_again(self):
        self.record(SERVED, disk=500)
        self.assertNotIn("warm_bundle", self.remedies())
        served = "bytecode, the triton cache, the cupy cache, cuDNN's search results, read-ahead."
        self.assertIn(f"The bundle served {served}", self.text())
        self.assertIn("It is read-only, so this run added nothing.", self.text())
        self.assertIn("Still cold: JIT compiling 1.60 s", self.text())
        self.record(SERVED | {"cupy": "absent", "triton": "placed_by_user"})
        self.assertEqual(self.remedies()["warm_bundle"]["saving_ns"], 700 * MS)
        self.assertIn("the triton cache (left where your variable puts it)", self.text())

    def test_bytecode_that_nothing_needed_is_no_miss(self):
        self.record(SERVED | {"bytecode": "absent"})
        self.assertNotIn("It missed", self.text())

    def test_it_says_why_a_bundle_missed(self):
        self.record(SERVED | dict.fromkeys(("caches", "triton", "cupy", "cudnn"), "stale_driver"))
        self.assertIn("compile and tuning caches (made for another driver)", self.text())
        self.record({"bundle": "untrusted"})
        self.assertIn("The bundle was not used: it is writable by others.", self.text())
