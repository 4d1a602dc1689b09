"""The hooks for CUDA graph recordings, and for a program that runs out of memory."""

from traced import TracedCase

TREES = """
    from types import SimpleNamespace
    class CUDAGraphTreeManager:
        ids_to_funcs = dict.fromkeys((0, 1), SimpleNamespace(model=len, static_input_idxs=[0]))
        def run_eager(self, inputs, function_id): inputs.clear()
        def record_function(self, inputs, function_id): inputs.clear()
"""
METRICS = """
    class RuntimeMetricsContext:
        def __init__(self, on_exit): self._on_exit = on_exit
        def finish(self): self._on_exit()
"""


class GpuHooks(TracedCase):
    def test_a_graph_for_a_new_size_is_a_repeat_with_its_shapes(self):
        self.write("site-packages/torch/__init__.py", "")  # or an installed PyTorch wins
        self.write("site-packages/torch/_inductor/cudagraph_trees.py", TREES)
        source = """
            from types import SimpleNamespace as Tensor
            from torch._inductor.cudagraph_trees import CUDAGraphTreeManager as Trees
            for number, size in enumerate((16, 12)):
                for method in (Trees.run_eager, Trees.record_function):
                    method(Trees, [Tensor(shape=[9]), Tensor(shape=[size, 4])], number)
        """
        self.trace(source, env={"PYTHONPATH": self.folder / "site-packages"})
        self.assertEqual(
            [(span.name, span.detail, span.value) for span in self.spans("graph_recording")],
            [
                ("warm-up", "16x4", 0),
                ("record", "16x4", 0),
                ("warm-up", "12x4", 1),
                ("record", "12x4", 1),
            ],
        )

    def test_only_the_logging_that_follows_a_stage_belongs_to_it(self):
        self.write("site-packages/torch/__init__.py", "")
        self.write("site-packages/torch/_inductor/cudagraph_trees.py", TREES)
        self.write("site-packages/torch/_dynamo/metrics_context.py", METRICS)
        source = """
            import time
            from types import SimpleNamespace as Tensor
            from torch._dynamo.metrics_context import RuntimeMetricsContext
            from torch._inductor.cudagraph_trees import CUDAGraphTreeManager as Trees
            metrics = RuntimeMetricsContext(on_exit=lambda: time.sleep(0.02))
            metrics.finish()
            Trees.record_function(Trees, [None, Tensor(shape=[8])], 0)
            metrics.finish()
            metrics.finish()
        """
        self.trace(source, env={"PYTHONPATH": self.folder / "site-packages"})
        stage, logging = self.spans("graph_recording")
        self.assertEqual((stage.name, logging.name, logging.detail), ("record", "logging", "8"))
        self.assertGreater(logging.end - logging.start, 20_000_000)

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
