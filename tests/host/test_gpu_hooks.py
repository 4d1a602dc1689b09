"""The hooks for CUDA graph recordings, allocations and a program that runs out of memory."""

from host.scoped import ScopedCase, has_monitoring, needs_monitoring
from traced import TracedCase

TREES = """
    from types import SimpleNamespace
    from torch._inductor.compile_fx import CompiledFxGraph
    class CUDAGraphTreeManager:
        ids_to_funcs = dict.fromkeys((0, 1), SimpleNamespace(model=len, static_input_idxs=[0]))
        def run_eager(self, inputs, function_id): inputs.clear()
        def record_function(self, inputs, function_id): inputs.clear()
"""
COMPILED = """
    import time
    class CompiledFxGraph:
        def __call__(self, function):
            time.sleep(0.01)
            function()
            time.sleep(0.01)
"""


class GpuHooks(TracedCase):
    def trace_trees(self, source):
        self.write("site-packages/torch/__init__.py", "")  # or an installed PyTorch wins
        self.write("site-packages/torch/_inductor/compile_fx.py", COMPILED)
        self.write("site-packages/torch/_inductor/cudagraph_trees.py", TREES)
        self.trace(source, env={"PYTHONPATH": self.folder / "site-packages"})

    def test_a_graph_for_a_new_size_is_a_repeat_with_its_shapes(self):
        self.trace_trees("""
            from types import SimpleNamespace as Tensor
            from torch._inductor.cudagraph_trees import CUDAGraphTreeManager as Trees
            for number, size in enumerate((16, 12)):
                for method in (Trees.run_eager, Trees.record_function):
                    method(Trees, [Tensor(shape=[9]), Tensor(shape=[size, 4])], number)
        """)
        self.assertEqual(
            [(span.name, span.detail, span.value) for span in self.spans("graph_recording")],
            [
                ("warm-up", "16x4", 0),
                ("record", "16x4", 0),
                ("warm-up", "12x4", 1),
                ("record", "12x4", 1),
            ],
        )

    def test_only_a_call_that_records_is_part_of_the_recording(self):
        self.trace_trees("""
            from types import SimpleNamespace as Tensor
            from torch._inductor.compile_fx import CompiledFxGraph
            from torch._inductor.cudagraph_trees import CUDAGraphTreeManager as Trees
            compiled = CompiledFxGraph()
            compiled(list)
            compiled(lambda: Trees.record_function(Trees, [None, Tensor(shape=[8])], 0))
            compiled(list)
        """)
        call, stage = self.spans("graph_recording")
        self.assertEqual((stage.name, call.name, call.detail), ("record", "call", "8"))
        self.assertGreater(min(stage.start - call.start, call.end - stage.end), 10_000_000)

    def test_running_out_of_memory_leaves_the_type_and_never_the_text(self):
        self.trace("raise RuntimeError('RESOURCE_EXHAUSTED: hunter2')", status=1)
        self.assertEqual(self.facts("ending"), {"out_of_memory": "builtins.RuntimeError"})

    def test_another_error_is_not_recorded(self):
        self.trace("raise ValueError('memory')", status=1)
        self.assertEqual(self.facts("ending"), {})

    def test_a_freeze_is_recorded(self):
        for source, recorded in (("gc.collect()", None), ("gc.freeze()", "True")):
            self.trace(f"import gc; {source}")
            self.assertEqual(self.facts("setting").get("gc.freeze"), recorded)


class Allocations(ScopedCase):
    def setUp(self):
        super().setUp()
        self.write(
            "site-packages/tensors.py",
            """
            import ctypes, gpu
            class Tensor:
                def __init__(self, size):
                    gpu.driver.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(size))
            """,
        )

    def test_growing_memory_has_the_line_that_allocates_however_brief(self):
        self.record("""
            import tensors
            def embed(step):
                return tensors.Tensor((16 << 20) + step)
            for step in range(40):
                embed(step); model(); torch.backward(); optimizer.step()
                time.sleep(0.02)
        """)
        site = self.site("return tensors.Tensor")
        self.assertEqual({span.site for span in self.spans("allocation")}, {site})
        text = " ".join(self.coldspot("report", self.database).stdout.split())
        if has_monitoring():
            self.assertIn(f"allocated at {site.rpartition('/')[2]} ", text)
        self.assertEqual(self.finding("host_stall")["site"], self.site("time.sleep"))

    @needs_monitoring
    def test_growth_in_pytorchs_free_blocks_is_no_leak(self):
        source = """
            import tensors
            from types import SimpleNamespace as Names
            peaks = {"reserved_bytes": 820 << 20, "allocated_bytes": %d << 20}
            counters = {name: {"all": {"peak": size}} for name, size in peaks.items()}
            torch.backends = Names(cudnn=Names(enabled=True, benchmark=False, deterministic=False))
            torch.cuda = Names(
                default_generators=[0],
                is_initialized=lambda: True,
                memory_stats_as_nested_dict=lambda _: {"num_alloc_retries": 0, **counters},
            )
            for step in range(40):
                tensors.Tensor((step + 1) << 20); model(); torch.backward(); optimizer.step()
        """
        for used_mib, is_leak in ((40, False), (800, True)):
            self.record(source % used_mib)
            text = " ".join(self.coldspot("report", self.database).stdout.split())
            self.assertEqual("in free blocks that PyTorch keeps" in text, not is_leak)
            self.assertEqual("release_memory" in self.remedies(), is_leak)
            self.assertNotIn("reuse_allocations", self.remedies())

    def test_a_burst_of_allocations_has_few_lines_read(self):
        self.record("""
            import tensors
            for size in range(1, 5000): tensors.Tensor(size)
        """)
        self.assertIn(len(self.spans("allocation")), range(1, 1000))

    def test_a_thread_outside_the_users_code_has_no_line(self):
        self.record("""
            import tensors, threading
            thread = threading.Thread(target=tensors.Tensor, args=(1,))
            thread.start(); thread.join()
        """)
        self.assertEqual(self.spans("allocation"), [])


@needs_monitoring
class Captures(ScopedCase):
    SOURCE = """
        import ctypes
        def capture():
            for _ in range(3): model()
            gpu.driver.cuStreamBeginCapture_v2(); model()
            gpu.driver.cuStreamEndCapture(None, ctypes.byref(ctypes.c_void_p()))
        model.forward = lambda: gpu.launch(3, 0.02)
        for step in range(60):
            if step in %r: capture()
            gpu.launch(); gpu.sync()
    """

    def test_the_runs_before_a_capture_are_its_warm_up(self):
        self.record(self.SOURCE % [0, 11, 19, 30, 47, 53])
        step = self.findings_report()["steps"][30]
        self.assertGreater(step["causes"]["graph_capture"], 0.9 * step["wall_ns"])
        finding = self.finding("graph_capture")
        self.assertEqual((finding["reason"], finding["inferred"]), ("graph_warm_up", True))
        self.assertIn("for a few sizes at start-up", self.remedies()["reuse_graph"]["action"])

    def test_one_late_capture_does_not_recur(self):
        self.record(self.SOURCE % [0, 30])
        self.assertNotIn("reuse_graph", self.remedies())
