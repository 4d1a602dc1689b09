"""The hooks against the real PyTorch and JAX, on the CPU. Skipped where they are not installed."""

from traced import PYTHON, TracedCase


class RealFrameworkTest(TracedCase):
    def require(self, module):
        source = f"import importlib.util as u; print(bool(u.find_spec({module!r})))"
        if self.run_program(PYTHON, "-c", source).stdout != "True\n":
            self.skipTest(f"{module} is not installed")

    def test_pytorch(self):
        self.require("torch")
        source = """
            import torch
            torch.backends.cudnn.benchmark = True
            loader = torch.utils.data.DataLoader(torch.ones(3, 4), batch_size=2, num_workers=1)
            @torch.compile(backend="aot_eager", dynamic=False)
            def step(x):
                return x.sin().sum()
            for batch in loader:
                step(batch.requires_grad_()).backward()
            @torch.compile(backend="eager")
            def consume(batches):
                return next(batches) * 2
            print(consume(iter(loader)), dict(torch._dynamo.utils.counters["frames"]))
        """
        self.assert_unchanged_by_tracing(source, env={"CUDA_VISIBLE_DEVICES": ""})
        compiles = [span for span in self.spans("compile") if span.site == self.site("backward")]
        version = tuple(map(int, self.facts("version")["torch"].split(".")[:2]))
        backward = [("backward", 0)] if version >= (2, 8) else []
        self.assertEqual(
            [(span.detail, span.value) for span in compiles if span.name == "torch.compile"],
            [("step", 0), *backward, ("step", 1), *backward],
        )
        if version >= (2, 9):
            stages = [span.detail for span in compiles if span.name == "inductor"]
            self.assertEqual(stages.count("aot_stage2_compile"), 2)
        (reason,) = [span.detail for span in self.spans("compile_note") if span.name == "recompile"]
        self.assertIn("size mismatch", reason)
        self.assertIn(self.site("for batch"), {span.site for span in self.spans("data_wait")})
        self.assertEqual(self.facts("setting")["torch.backends.cudnn.benchmark"], "True")

    def test_jax(self):
        self.require("jax")
        source = """
            import jax, numpy
            jax.config.update("jax_compilation_cache_dir", "kept")
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
            @jax.jit
            def step(x):
                return x @ x
            step(numpy.ones((4, 4)))
        """
        for outcome, cache in (("miss", "empty"), ("hit", "filled")):
            self.trace(source, env={"JAX_PLATFORMS": "cpu"})
            (span,) = [span for span in self.spans("compile") if span.outcome]
            self.assertEqual((span.outcome, span.site), (outcome, self.site("numpy.ones")))
            self.assertEqual(self.facts("cache")["jax"], cache)
