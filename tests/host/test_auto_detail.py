"""With marked steps, `auto` traces a few of each kind in full and watches the rest."""

from host.scoped import ScopedCase, needs_monitoring
from tracer.scripted import PLUGINS

HELPERS = """
    import ctypes
    from transformers.generation.utils import GenerationMixin
    class Slow(torch.Module):
        def forward(self): gpu.launch(3, 0.02); gpu.sync()
    def load(): gpu.driver.cuModuleLoadData(ctypes.byref(ctypes.c_void_p()), b"")
"""


class AutoDetail(ScopedCase):
    def run_auto(self, source):
        self.record(HELPERS + source, env={"COLDSPOT_DETAIL": "auto"})
        report = self.report(self.database)
        self.assertTrue(report["trace"]["complete"])
        return report, [step["detail"] for step in report["steps"]]

    def levels(self):
        return [
            level for (level,) in self.rows("SELECT level FROM detail_changes ORDER BY time_ns")
        ]

    def test_loads_in_every_request_do_not_hold_it_at_full(self):
        report, details = self.run_auto("""
    for request in range(30):
        load(); GenerationMixin().generate(Slow())
""")
        self.assertEqual(details[:3], ["full"] * 3)
        self.assertEqual(details[20:], ["watch"] * 10)
        self.assertEqual(report["steps"][2]["kernels"], 15)

    def test_slow_requests_are_seen_whole_however_many_kernels_they_launch(self):
        _, details = self.run_auto("""
    class Large(torch.Module):
        def forward(self): gpu.launch(1500, 0.2)
    def handle():
        GenerationMixin().generate(Large()); gpu.launch(1, 0.05)
    for request in range(6): handle()
""")
        self.assertEqual(details[:3], ["full"] * 3)
        self.assertEqual(details[5], "watch")

    def test_a_search_among_routine_plans_brings_back_full(self):
        _, details = self.run_auto(f"""
    cudnn = ctypes.CDLL("{PLUGINS}/framework9.so")
    for request in range(30):
        cudnn.try_plans() if request == 25 else cudnn.run_plan()
        GenerationMixin().generate(Slow())
""")
        self.assertEqual(details[20:25], ["watch"] * 5)
        self.assertIn("full", details[26:])

    @needs_monitoring
    def test_an_evaluation_and_a_late_load_leave_it_at_watch(self):
        report, _ = self.run_auto("""
    def evaluate():
        for _ in range(50): Slow()()
    for step in range(100):
        Slow()(); torch.backward(); optimizer.step()
        if step == 60: evaluate()
        if step == 80:
            for _ in range(20): load()
""")
        self.assertEqual(self.levels(), ["full", "watch"])
        self.assertEqual(self.rows("SELECT * FROM launch_counts"), [])
        self.assertIn("evaluation", [phase["kind"] for phase in report["phases"]])
        self.assertIn("lazy_loading", report["steps"][80]["causes"])

    @needs_monitoring
    def test_without_steps_another_model_call_gets_a_look(self):
        self.run_auto("""
    class Other(Slow): pass
    for _ in range(60): Slow()()
    for _ in range(60): Other()()
""")
        self.assertEqual(self.levels(), ["full", "watch", "full", "watch"])
