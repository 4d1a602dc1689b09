"""The frameworks' hooks, against stand-ins."""

import stand_ins
from traced import MILLISECOND, TracedCase


class FrameworkTest(TracedCase):
    def setUp(self):
        super().setUp()
        for path, source in stand_ins.ALL.items():
            self.write(f"site-packages/{path}", source)
        self.env = {"PYTHONPATH": self.folder / "site-packages"}
        for cache in ("TORCHINDUCTOR", "TRITON", "CUPY"):
            self.env[f"{cache}_CACHE_DIR"] = self.folder / cache

    def summary(self, kind):
        return [(span.name, span.detail, span.outcome, span.value) for span in self.spans(kind)]

    def candidates(self, search):
        inside = [
            each for each in self.spans("candidate") if search.start <= each.start < search.end
        ]
        return [(each.name, each.value) for each in inside]

    def test_no_framework_is_imported_early(self):
        source = "import sys; print({'torch', 'triton', 'jax', 'cupy'} & set(sys.modules))"
        self.assertEqual(self.trace(source, env=self.env).stdout, "set()\n")

    def test_torch_settings(self):
        self.trace("import torch; torch.backends.cudnn.benchmark = True", env=self.env)
        self.assertEqual(self.facts("version")["torch"], "2.11.0")
        settings = self.facts("setting")
        self.assertEqual(settings["torch.backends.cudnn.benchmark"], "True")
        self.assertEqual(settings["torch.backends.cudnn.deterministic"], "False")
        self.assertEqual(settings["torch.cuda.memory_stats.num_alloc_retries"], "3")
        self.assertEqual(self.facts("ending")["torch_spare_bytes"], "400")

    def test_settings_do_not_wait_for_a_clean_exit(self):
        source = "import os, torch; torch.backends.cudnn.benchmark = True; os._exit(0)"
        self.trace(source, env=self.env)
        self.coldspot("sql", self.database, "SELECT 1")  # stores a spool, if one was left
        self.assertEqual(self.facts("setting")["torch.backends.cudnn.benchmark"], "True")

    def test_data_loader_waits(self):
        source = """
            from torch.utils.data.dataloader import DataLoader
            for item in DataLoader("ab", num_workers=4): pass
        """
        self.trace(source, env=self.env)
        waits = self.spans("data_wait")
        self.assertEqual([span.name for span in waits], ["start", "next", "next", "next"])
        self.assertEqual({(span.site, span.value) for span in waits}, {(self.site("for "), 4)})
        self.assertGreaterEqual(waits[1].end - waits[1].start, 10 * MILLISECOND)

    def test_patched_methods_look_and_fail_as_before(self):
        source = """
            import inspect, pickle
            from torch.utils.data.dataloader import DataLoader
            method = DataLoader.__iter__
            print(method.__name__, method.__doc__, inspect.signature(method))
            print(pickle.loads(pickle.dumps(method)) is method)
            for item in DataLoader(["odd", None], num_workers=0): print(item)
        """
        result = self.assert_unchanged_by_tracing(source, env=self.env, status=1)
        self.assertIn(self.site("for item") + ": UserWarning", result.stderr)

    def test_torch_compiles_with_their_caches_and_reasons(self):
        source = """
            from torch._dynamo import callback, convert_frame
            def step(): pass
            convert_frame._compile(step.__code__, "miss")
            convert_frame._compile(step.__code__, "hit", "0/0: n == 5")
            callback.announce("LAZY_BACKWARD")
        """
        self.trace(source, env=self.env)
        self.assertEqual(
            [row[1:] for row in self.summary("compile")],
            [("step", "miss", 0), ("step", "hit", 1), ("backward", "miss", 0)],
        )
        self.assertEqual(
            [row[:3] for row in self.summary("compile_note")],
            [
                ("fx_graph", None, "miss"),
                ("recompile", "the value of n changed", None),
                ("fx_graph", None, "hit"),
            ],
        )
        self.assertEqual(self.spans("compile")[0].site, self.site('"miss"'))
        self.assertEqual(self.facts("cache")["inductor"], "empty")

    def test_inductor_searches(self):
        source = """
            from torch import Tensor
            from torch._inductor.runtime.triton_heuristics import CachingAutotuner
            from torch._inductor.select_algorithm import AlgorithmSelectorCache
            CachingAutotuner().benchmark_all_configs(Tensor(8, 16), 128)
            for choices in (["aten"], []):
                AlgorithmSelectorCache().do_autotuning("mm", [Tensor(2, 3), Tensor(3, 4)], choices)
        """
        self.trace(source, env=self.env)
        kernel, algorithm, cached = self.spans("search")
        self.assertEqual(kernel.detail, "fused_sum 8x16")
        self.assertEqual(self.candidates(kernel), [("BLOCK: 2", 500_000), ("BLOCK: 4", 250_000)])
        self.assertEqual((algorithm.detail, algorithm.outcome), ("mm 2x3, 3x4", None))
        self.assertEqual(self.candidates(algorithm), [("aten", 125_000)])
        self.assertEqual(cached.outcome, "hit")

    def test_triton_compiles_and_searches(self):
        self.write("TRITON/hash/kernel.cubin", "")
        source = """
            import torch, triton
            def add(): pass
            for _ in range(2): triton.compile(triton.ASTSource("add"))
            tuner = triton.Autotuner(add, {16: 0.5, 4096: float("inf")})
            for _ in range(3): tuner.run(torch.Tensor(64), n=64)
            tuner.warmup()
            tuner.run(torch.Tensor(32), n=32, cached=True)
        """
        self.trace(source, env=self.env)
        self.assertEqual(
            self.summary("compile"), [("triton", "add", "miss", 0), ("triton", "add", "hit", 1)]
        )
        timed, cached = self.spans("search")
        self.assertEqual((timed.detail, timed.site), ("add n=64 (64)", self.site("n=64")))
        self.assertEqual(self.candidates(timed), [("BLOCK: 16", 500_000), ("BLOCK: 4096", 0)])
        self.assertEqual((cached.detail, cached.outcome), ("add n=32 (32)", "hit"))
        self.assertEqual(self.facts("cache")["triton"], "filled")

    def test_jax_compiles(self):
        source = """
            import jax
            jax.config.jax_compilation_cache_dir = "kept"
            jax.compile("f", cached=True)
            jax.compile("g", cached=False)
        """
        self.trace(source, env=self.env)
        spans = self.spans("compile")
        self.assertEqual([span.detail for span in spans[:3]], ["f (tracing)", "f (lowering)", "f"])
        self.assertEqual([span.outcome for span in spans], [None, None, "hit", None, None, "miss"])
        self.assertEqual(self.facts("setting")["jax_compilation_cache_dir"], "kept")
        self.assertEqual(self.facts("cache")["jax"], "empty")

    def test_cupy_compiles(self):
        source = """
            from cupy import compiler
            for rest in ("scale() {}", "scale() {}", "scale() {2}", "cupy_add(1)", "cupy_add(2)"):
                compiler._compile_module_with_cache("__global__ void " + rest)
        """
        self.trace(source, env=self.env)
        self.assertEqual(
            [row[1:] for row in self.summary("compile")],
            [("scale", "miss", 0), ("scale", "hit", 0), ("scale", "miss", 1)]
            + [("cupy_add", "miss", 0)] * 2,
        )

    def use_older_versions(self):
        for path, source in stand_ins.OLDER.items():
            self.write(f"site-packages/{path}", source)

    def test_older_searches_and_reasons(self):
        self.use_older_versions()
        source = """
            import torch, triton
            from torch._dynamo import convert_frame
            from torch._inductor.runtime.triton_heuristics import CachingAutotuner
            def add(): pass
            convert_frame._compile(add.__code__, "hit", "0/0: n == 5")
            triton.Autotuner(add, {16: 0.5}).run(torch.Tensor(64), n=64)
            CachingAutotuner().coordinate_descent_tuning(torch.Tensor(8, 16))
        """
        self.trace(source, env=self.env)
        self.assertIn("the value of n changed", [row[1] for row in self.summary("compile_note")])
        searches = [span.detail for span in self.spans("search")]
        self.assertEqual(searches, ["add n=64 (64)", "fused_sum 8x16"])

    def test_unknown_versions_cost_only_detail_and_leave_a_notice(self):
        for path in stand_ins.ALL:
            self.write(f"site-packages/{path}", "")
        self.write("site-packages/torch/_dynamo/convert_frame.py", "def _compile(): return 42")
        modules = [path[: -len(".py")].replace("/__init__", "") for path in stand_ins.ALL]
        source = "".join(f"import {module.replace('/', '.')}\n" for module in modules)
        source += "print(torch._dynamo.convert_frame._compile())"
        self.assertEqual(self.assert_unchanged_by_tracing(source, env=self.env).stdout, "42\n")
        misfits = self.misfits()
        self.assertIn("begin_frame raised TypeError", misfits)
        self.assertIn("triton.compiler.compiler has no function compile", misfits)

    def test_no_value_of_the_programs_is_stored(self):
        source = """
            import cupy, importlib, jax, sys, time, torch, triton
            from torch._dynamo import convert_frame
            from torch.utils.data.dataloader import DataLoader
            secret = "S3CRET"
            def add(): pass
            convert_frame._compile(add.__code__, "hit", f"0/0: keys[{secret!r}] == {secret!r}")
            triton.Autotuner(add, {secret: 0.5}).run(torch.Tensor(64), n=secret)
            jax.config.jax_compilation_cache_dir = f"s3://me:{secret}@bucket/{secret}?{secret}"
            jax.compile(f"jit(Model(key={secret!r}))", cached=False)
            cupy.compiler._compile_module_with_cache(f"__global__ void k() {{ f({secret}); }}")
            torch.backends.cudnn.benchmark_limit = torch.backends.cudnn.enabled = secret
            class Fails:
                @property
                def shape(self): raise ValueError(secret)
            triton.Autotuner(add, {1: 0.5}).run(Fails(), n=1)
            list(DataLoader([secret], num_workers=0))
            class Slow:
                def find_spec(*_): time.sleep(0.001)
            sys.meta_path.append(Slow)
            importlib.import_module(secret)
        """
        self.trace(source, env=self.env, status=1)
        self.assertNotIn(b"S3CRET", (self.folder / self.database).read_bytes())
        self.assertEqual(self.spans("search")[0].detail, "add n=... (64)")
        self.assertEqual(self.facts("setting")["jax_compilation_cache_dir"], "s3://...")
        self.assertIn("<failed>", [span.name for span in self.spans("import")])
        self.assertEqual(self.misfits(), ["note_choice raised ValueError"])
