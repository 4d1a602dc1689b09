"""The hooks against the real frameworks, on the CPU. `scripts/test frameworks` provides them."""

import os

from traced import PYTHON, TracedCase


class RealFrameworkTest(TracedCase):
    def require(self, module):
        source = f"import importlib.util as u; print(bool(u.find_spec({module!r})))"
        if self.run_program(PYTHON, "-c", source).stdout != "True\n":
            self.assertNotIn("COLDSPOT_TEST_FRAMEWORKS", os.environ, f"{module} is missing")
            self.skipTest(f"{module} is not installed")
        self.env = {
            "CUDA_VISIBLE_DEVICES": "",
            "JAX_PLATFORMS": "cpu",
            "TORCHINDUCTOR_CACHE_DIR": self.folder / "inductor",
            "TORCHINDUCTOR_COMPILE_THREADS": 1,
            "TRITON_CACHE_DIR": self.folder / "triton_cache",
        }

    def version(self, framework):
        return tuple(map(int, self.facts("version")[framework].split(".")[:2]))

    def assert_fits_and_keeps_no_secret(self):
        self.assertEqual(self.misfits(), [])
        self.assertNotIn(b"S3CRET", (self.folder / self.database).read_bytes())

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
            @torch.compile(backend="eager")
            def answer(x, prompt, keys):
                return x + len(prompt) + len(keys["S3CRET"])
            for prompt, key in (("S3CRET", "S3CRET"), ("S3CRET", "S3CRET 2"), ("S3CRET 2", "")):
                answer(torch.ones(2), prompt, {"S3CRET": key or "S3CRET 2"})
        """
        self.assert_unchanged_by_tracing(source, env=self.env)
        self.assert_fits_and_keeps_no_secret()
        compiles = [span for span in self.spans("compile") if span.site == self.site("backward")]
        backward = [("backward", 0)] if self.version("torch") >= (2, 8) else []
        self.assertEqual(
            [(span.detail, span.value) for span in compiles if span.name == "torch.compile"],
            [("step", 0), *backward, ("step", 1), *backward],
        )
        self.assertEqual(
            [span.detail for span in self.spans("compile_note") if span.name == "recompile"],
            [
                "tensor 'x' size mismatch at index 0. expected 2, actual 1",
                "the value of keys[...] changed",
                "the value of prompt changed",
            ],
        )
        self.assertIn(self.site("for batch"), {span.site for span in self.spans("data_wait")})
        self.assertEqual(self.facts("setting")["torch.backends.cudnn.benchmark"], "True")

    def test_a_restart_costs_its_page_faults_but_not_its_first_batches(self):
        self.require("torch")
        source = """
            import time, torch
            def read_slowly(items): return [time.sleep(items[0] == 0)]
            torch.set_num_threads(1)
            net = torch.nn.Linear(2000, 2000)
            optimizer = torch.optim.SGD(net.parameters(), 0.1)
            loader = torch.utils.data.DataLoader(range(8), num_workers=1, collate_fn=read_slowly)
            net.weight.grad = torch.ones(2000, 2000)
            for epoch in range(3):
                for batch in loader:
                    net(net.bias)
                    optimizer.step()
        """
        self.trace(source, env=self.env)
        faults = [span.value for span in self.spans("page_faults")]
        self.assertEqual(len(faults), 16)
        self.assertGreater(faults[0], 5 * faults[4])
        self.assertRegex(
            self.report(self.database)["findings"][0]["evidence"],
            r"^waiting for the data loader (1\.9|2\.)\d+ s",
        )

    def test_kept_workers_would_not_set_their_dataset_up_again(self):
        self.require("torch")
        source = """
            import functools, sys, time, torch
            @functools.cache
            def open_table(): time.sleep(0.5)
            class Indexed(torch.utils.data.Dataset):
                def __len__(self): return 12
                def __getitem__(self, index): open_table(); return index
            class Streamed(torch.utils.data.IterableDataset):
                def __iter__(self): time.sleep(0.5); yield from range(6)
            torch.set_num_threads(1)
            net = torch.nn.Linear(100, 100)
            optimizer = torch.optim.SGD(net.parameters(), 0.1)
            loader = torch.utils.data.DataLoader(%s(), num_workers=2)
            for epoch in range(3):
                start = time.perf_counter()
                for index, _ in enumerate(loader):
                    if index == 1: print(time.perf_counter() - start)
                    net(net.weight)
                    optimizer.step()
            if sys.version_info < (3, 11): print("no qualified names")
        """
        printed = self.trace(source % "Indexed", env=self.env).stdout
        if "no qualified names" in printed:
            self.skipTest("stacks do not name the class that fetches")
        waited_ns = sum(map(float, printed.split()[1:])) * 1e9
        saving_ns = self.remedies()["persistent_workers"]["saving_ns"]
        self.assertAlmostEqual(saving_ns, waited_ns, delta=waited_ns / 4)
        self.assertEqual(self.facts("setting")["torch.set_num_threads"], "1")

        self.trace(source % "Streamed", env=self.env)
        self.assertLess(self.remedies().get("persistent_workers", {}).get("saving_ns", 0), 0.7e9)

    def trace_loader(self, context, epochs, in_worker="pass"):
        self.require("torch")
        self.write("decoder.py", "import time; time.sleep(0.5)")
        source = f"""
            import time, torch
            def collate(items):
                {in_worker}
            if __name__ == "__main__":
                torch.set_num_threads(1)
                net = torch.nn.Linear(1000, 1000)
                optimizer = torch.optim.SGD(net.parameters(), 0.1)
                loader = torch.utils.data.DataLoader(
                    list(range(80_000)), 10_000, num_workers=1, collate_fn=collate,
                    multiprocessing_context={context!r})
                for epoch in range({epochs}):
                    start = time.perf_counter()
                    for index, _ in enumerate(loader):
                        if index == 0: print(time.perf_counter() - start)
                        net(net.weight)
                        optimizer.step()
        """
        return [float(wait) * 1e9 for wait in self.trace(source, env=self.env).stdout.split()]

    def test_spawned_workers_import_again(self):
        """The dataset is more than a pipe holds, so the wait is in handing it over."""
        (wait,) = self.trace_loader("spawn", epochs=1)
        remedies = self.remedies()
        self.assertAlmostEqual(remedies["fork_workers"]["saving_ns"], wait, delta=wait / 5)
        self.assertNotIn("warm_up", remedies)
        self.assertNotIn("skip_child", remedies)

    def test_kept_workers_would_not_import_again(self):
        _, *later_waits = self.trace_loader("fork", epochs=3, in_worker="import decoder")
        remedies = self.remedies()
        saving = remedies["persistent_workers"]["saving_ns"]
        self.assertAlmostEqual(saving, sum(later_waits), delta=sum(later_waits) / 5)
        self.assertNotIn("fork_workers", remedies)
        self.assertNotIn("skip_child", remedies)

    def test_a_tied_weight_is_overwritten_with_its_twin(self):
        self.require("torch")
        source = """
            import torch
            net = torch.nn.Sequential(*(torch.nn.Linear(8, 8, bias=False) for _ in range(3)))
            net[1].weight = net[0].weight
            net.load_state_dict({"0.weight": torch.ones(8, 8)}, strict=False)
        """
        self.trace(source, env=self.env)
        self.assertEqual(self.misfits(), [])
        # The first two layers, and the tying, which comes after the layer that was not loaded.
        self.assertEqual(len(self.spans("overwritten")), 2)

    def test_a_compile_for_another_mode_can_only_be_moved(self):
        self.require("torch")
        modes = "net.train(step != 20)", "torch.set_grad_enabled(step != 20)"
        for switch in (*modes, "net.bias = bias if step == 20 else None"):
            source = f"""
                import torch
                class Net(torch.nn.Linear):
                    def forward(self, x):
                        return super().forward(x) * (2 if self.training else 1)
                net = Net(256, 256)
                bias = net.bias
                compiled = torch.compile(net, backend="aot_eager")
                optimizer = torch.optim.SGD(net.parameters(), 0.1)
                # The compiler's imports would dwarf the recompile, if step 0 made them.
                torch.compile(lambda x: x * 2, backend="aot_eager")(bias)
                for step in torch.utils.data.DataLoader(range(30)):
                    step = step.item(); {switch}
                    compiled(net.weight)
                    optimizer.step()
            """
            self.trace(source, env=self.env)
            remedies = self.remedies()
            self.assertNotIn("tensor_argument", remedies)
            # This backend keeps nothing there.
            self.assertNotIn("keep_inductor_cache", remedies)
            if self.version("python") >= (3, 12):
                self.assertEqual(remedies["warm_up_modes"]["effect"], "moves")

    def test_weights_loaders_and_graph_breaks(self):
        self.require("torch")
        source = """
            import io, torch
            from torch.nn import Linear, Sequential
            loaded = Sequential(Linear(4096, 4096), Linear(4096, 4096))
            kept = Sequential(Linear(4096, 4096), Linear(4096, 4096))
            file = io.BytesIO()
            torch.save(kept.state_dict(), file)
            file.seek(0)
            loaded.load_state_dict(torch.load(file))
            kept.load_state_dict({}, strict=False)
            for stays in (False, True):
                loader = torch.utils.data.DataLoader([0], num_workers=1, persistent_workers=stays)
                list(loader), list(loader)
            @torch.compile(backend="eager")
            def step(x):
                if x.sum() > 0:
                    x = x * 2
                print("S3CRET")
                return x + 1
            step(torch.ones(2))
        """
        self.trace(source, env=self.env)
        self.assert_fits_and_keeps_no_secret()
        (overwritten,) = self.spans("overwritten")
        drawn = {
            span.site
            for span in self.spans("python_line")
            if "uniform_" in span.name
            and overwritten.start < (span.start + span.end) / 2 < overwritten.end
        }
        self.assertEqual(drawn, {self.site("loaded = ")})
        self.assertEqual(
            [s.outcome for s in self.spans("unpickle") if s.name == "torch.load"], ["read"]
        )
        self.assertEqual(
            [span.outcome for span in self.spans("data_wait") if span.name == "start"],
            ["new", "restarted", "new", "kept"],
        )
        self.assertEqual(
            {(s.detail, s.site) for s in self.spans("compile_note") if s.name == "graph_break"},
            {
                ("a branch on a tensor's value", self.site("if x.sum")),
                ("printing or logging", self.site("print")),
            },
        )

    def test_the_time_between_compiled_pieces_is_what_a_graph_break_costs(self):
        """The break in `prepare` comes first, but the steps never run it."""
        self.require("torch")
        source = """
            import torch
            @torch.compile(backend="aot_eager")
            def prepare(x): return x.sin() if x.sum() > 0 else x
            prepare(torch.ones(2))
            class Block(torch.nn.Linear):
                def forward(self, x):
                    x = super().forward(x).tanh()
                    if {breaks} and x.max() > 2:
                        return x / 2
                    return x
            net = torch.nn.Sequential(*[Block(8, 8) for _ in range(20)])
            compiled = torch.compile(net, backend="aot_eager")
            optimizer = torch.optim.SGD(net.parameters(), 0.1)
            compiled(torch.ones(2, 8)).sum().backward()
            for _ in torch.utils.data.DataLoader(range(300)):
                compiled(torch.ones(2, 8)).sum().backward()
                optimizer.step()
        """
        self.trace(source.format(breaks=True), env=self.env)
        steps_ns = sum(step["wall_ns"] for step in self.report(self.database)["steps"])
        remedy = self.remedies()["remove_graph_breaks"]
        self.assertIn(os.path.basename(self.site("if True")), remedy["action"])
        self.assertTrue(0.1 < remedy["saving_ns"] / steps_ns < 0.8, remedy["saving_ns"] / steps_ns)
        self.trace(source.format(breaks=False), env=self.env)
        self.assertNotIn("remove_graph_breaks", self.remedies())

    def test_real_work_at_a_graph_break_would_stay(self):
        self.require("torch")
        source = """
            import torch
            @torch.compiler.disable
            def look_up(x):
                return x + sum(range(1_000_000)) % 2
            net = torch.nn.Linear(8, 8)
            compiled = torch.compile(lambda x: net(look_up(net(x))), backend="aot_eager")
            optimizer = torch.optim.SGD(net.parameters(), 0.1)
            compiled(torch.ones(2, 8)).sum().backward()
            for _ in torch.utils.data.DataLoader(range(150)):
                compiled(torch.ones(2, 8)).sum().backward()
                optimizer.step()
        """
        self.trace(source, env=self.env)
        report = self.report(self.database)
        self.assertIn("graph_breaks", [each["id"] for each in report["advice"]])
        saving_ns = self.remedies().get("remove_graph_breaks", {}).get("saving_ns", 0)
        self.assertLess(saving_ns, sum(step["wall_ns"] for step in report["steps"]) / 3)

    def test_jax_says_which_shape_changed(self):
        self.require("jax")
        source = """
            import jax, numpy
            double = jax.jit(lambda x: x * 2)
            for rows in (4, 4, 3):
                double(numpy.ones((rows, 8)))
        """
        self.trace(source, env=self.env)
        self.assertEqual(
            [span.detail for span in self.spans("compile_note") if span.name == "recompile"],
            ["an argument changed from 4x8 to 3x8"],
        )

    def test_inductor_and_its_cache(self):
        self.require("torch")
        # A lone matrix product goes to ATen, so that no C++ is compiled.
        source = """
            import torch, torch._inductor.runtime.triton_heuristics, torch._inductor.cudagraph_trees
            torch._inductor.config.cpp.vec_isa_ok = False
            torch.compile(lambda a, b: a @ b)(torch.ones(2, 3), torch.ones(3, 4))
        """
        for outcome in ("miss", "hit"):
            self.trace(source, env={**self.env, "TORCHINDUCTOR_FX_GRAPH_CACHE": 1})
            self.assertEqual(self.misfits(), [])
            compiles = self.spans("compile")
            self.assertEqual((compiles[0].name, compiles[0].outcome), ("torch.compile", outcome))
            has_skippable_work = any(span.name == "inductor" for span in compiles)
            self.assertEqual(has_skippable_work, outcome == "miss")

    def test_triton_compiles(self):
        self.require("triton")
        source = """
            import importlib.util, triton
            from triton.backends.compiler import GPUTarget
            @triton.jit
            def plain(): pass
            sources = [triton.compiler.ASTSource(plain, {})]
            if importlib.util.find_spec("triton.experimental"):
                from triton.experimental import gluon
                @gluon.jit
                def gluey(): pass
                sources.append(gluon._runtime.GluonASTSource(gluey, {}))
            for source in 2 * sources:
                triton.compile(source, target=GPUTarget("cuda", 80, 32))
        """
        self.trace(source, env=self.env)
        self.assertEqual(self.misfits(), [])
        kernels = ["plain", "gluey"] if self.version("triton") >= (3, 4) else ["plain"]
        self.assertEqual(
            [(span.detail, span.outcome) for span in self.spans("compile")],
            [(kernel, outcome) for outcome in ("miss", "hit") for kernel in kernels],
        )

    def test_triton_says_which_argument_changed(self):
        self.require("triton")
        source = """
            import triton, triton.language as tl
            from triton.backends.compiler import GPUTarget
            @triton.jit
            def kernel(count, start, BLOCK: tl.constexpr): pass
            if tuple(map(int, triton.__version__.split(".")[:2])) >= (3, 3):
                types = {"count": "i32", "start": "i32", "BLOCK": "constexpr"}
                aligned = {(index,): [["tt.divisibility", 16]] for index in (0, 1)}
                for block, hints in ((16, {}), (16, aligned), (32, {})):
                    source = triton.compiler.ASTSource(kernel, types, {"BLOCK": block}, hints)
                    triton.compile(source, target=GPUTarget("cuda", 80, 32))
        """
        self.trace(source, env=self.env)
        if self.version("triton") < (3, 3):
            self.skipTest("its sources are described in another way")
        self.assertEqual(
            [(s.detail, s.value) for s in self.spans("compile_note") if s.name == "recompile"],
            [
                ("count, start became, or ceased to be, 1 or a multiple of 16", 10),
                ("the value of the constexpr BLOCK changed", 9),
            ],
        )

    def test_triton_searches(self):
        self.require("triton")
        source = """
            import numpy, triton
            @triton.jit
            def add(x, n, mode): pass
            add.run = add.warmup = lambda *_, **__: None
            timer = triton.runtime.autotuner.do_bench = lambda *_, **__: [0.5, 0.4, 0.6]
            configs = [triton.Config({"BLOCK": size, "TAG": "S3CRET"}) for size in (16, 32)]
            pruning = {"early_config_prune": lambda all, arguments, **_: all[: arguments["n"]]}
            tuner = triton.autotune(configs, ["n", "mode"], prune_configs_by=pruning)(add)
            tuner.do_bench = timer
            tuner.warmup(numpy.ones(8), 2, "S3CRET")
            for n in (1, 2, 2):
                tuner.run(numpy.ones(8), n, "S3CRET")
        """
        self.trace(source, env=self.env)
        self.assert_fits_and_keeps_no_secret()
        timed = (2,) if self.version("triton") >= (3, 8) else (1, 2)
        searches = self.spans("search")
        self.assertEqual([s.detail for s in searches], [f"add n={n} mode=... (8)" for n in timed])
        self.assertEqual(
            [
                (span.name.split(", num_")[0], span.value)
                for span in self.spans("candidate")
                if searches[-1].start <= span.start < searches[-1].end
            ],
            [("BLOCK: 16, TAG: ...", 500_000), ("BLOCK: 32, TAG: ...", 500_000)],
        )

    def test_jax(self):
        self.require("jax")
        source = """
            import jax, numpy
            jax.config.update("jax_compilation_cache_dir", "kept")
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
            class Model:
                def __repr__(self): return "Model(key='S3CRET')"
                def __call__(self, x, prompt): return x @ x
            jax.jit(Model(), static_argnums=1)(numpy.ones((4, 4)), "S3CRET")
        """
        for outcome, cache in (("miss", "empty"), ("hit", "filled")):
            self.trace(source, env=self.env)
            self.assert_fits_and_keeps_no_secret()
            (span,) = [span for span in self.spans("compile") if span.outcome]
            self.assertEqual((span.outcome, span.site), (outcome, self.site("numpy.ones")))
            self.assertEqual(self.facts("cache")["jax"], cache)
