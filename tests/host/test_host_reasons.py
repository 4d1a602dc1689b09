"""Reasons on the host, from the hooks to the remedy, in programs that need no framework."""

import bz2
import os
import pickle
import shlex
import shutil

from host import stand_ins
from host.scoped import ScopedCase, needs_monitoring
from host.traced import TracedCase, into_python

MODULES = 12
NO_WRITING = {"PYTHONDONTWRITEBYTECODE": "1"}
WRITING = {"PYTHONDONTWRITEBYTECODE": ""}


class CollectionTest(TracedCase):
    STOPWATCH = """
        import gc, time
        times = {"start": 0, "stop": 0}
        def note(phase, _): times[phase] += time.perf_counter_ns()
        gc.callbacks.append(note)
        heap = [[] for _ in range(500_000)]
        import annotations
        time.sleep(%d * (times["stop"] - times["start"]) / 1e9)
        gc.disable(); print(times["stop"] - times["start"])
    """

    def collect(self, sleep_factor):
        self.write("annotations.py", "import gc\nfor _ in range(10): gc.collect()")
        return int(self.trace(self.STOPWATCH % sleep_factor).stdout)

    def test_collections_in_start_up_can_be_paused_also_inside_imports(self):
        collected_ns = self.collect(0)
        self.assertAlmostEqual(
            self.remedies()["pause_gc"]["saving_ns"] / collected_ns, 1, delta=0.2
        )
        self.assertEqual(self.finding("import")["reason"], "import_gc")

    def test_a_small_share_is_not_worth_it(self):
        self.collect(6)
        self.assertNotIn("pause_gc", self.remedies())


class BytecodeTest(TracedCase):
    def setUp(self):
        super().setUp()
        functions = "".join(f"def f{i}(x): return [x + {i} for _ in x if x]\n" for i in range(1500))
        for number in range(MODULES - 1):
            self.write(f"my lib/big/part{number}.py", functions)
        imports = "".join(f"from . import part{number}\n" for number in range(MODULES - 1))
        self.write("my lib/big/__init__.py", imports)
        self.path = {"PYTHONPATH": self.folder / "my lib"}

    def compiled(self, env):
        self.trace("import big", env={**self.path, **env})
        return [span for span in self.spans("bytecode") if span.name == "big"]

    def test_the_command_in_the_remedy_works(self):
        spans = self.compiled(NO_WRITING)
        self.assertEqual([span.outcome for span in spans], ["not written"] * MODULES)
        finding = self.finding("import")
        self.assertEqual((finding["reason"], finding["site"]), ("bytecode", self.site("big")))
        self.assertIn(
            "modules had no bytecode, and writing it is switched off", finding["evidence"]
        )
        remedy = self.remedies()["keep_bytecode"]
        compiling_ns = sum(span.end - span.start for span in spans)
        self.assertAlmostEqual(remedy["saving_ns"] / compiling_ns, 1, delta=0.2)

        self.run_program(*shlex.split(remedy["action"].partition(": ")[2]), env=NO_WRITING)
        self.assertEqual(self.compiled(NO_WRITING), [])
        self.assertNotIn("keep_bytecode", self.remedies())

    def test_bytecode_that_was_written_is_for_shipping(self):
        self.assertEqual({span.outcome for span in self.compiled(WRITING)}, {"written"})
        self.assertEqual(
            {"ship_bytecode", "keep_bytecode"} & set(self.remedies()), {"ship_bytecode"}
        )
        self.assertEqual(self.compiled(WRITING), [])

    def test_a_place_that_cannot_be_written_needs_another(self):
        self.write("my lib/big/__pycache__", "a file, which stops even root")
        self.assertEqual({span.outcome for span in self.compiled(NO_WRITING)}, {"read-only"})
        self.assertEqual(
            self.remedies()["keep_bytecode"]["action"],
            "Set PYTHONPYCACHEPREFIX to a writable folder that lasts, "
            "and unset PYTHONDONTWRITEBYTECODE",
        )

    def test_try_measures_it_and_leaves_the_packages_alone(self):
        script = self.write("main.py", "import big")
        env = {**self.path, **NO_WRITING, **into_python()}
        words = ("try", "--json", "--repeat", 1, "--", self.python, script)
        tried = self.coldspot(*words, env=env).stdout
        self.assertIn('"keep_bytecode"', tried)
        self.assertFalse(list(self.folder.glob("my lib/**/*.pyc")))


class OtherReasonsTest(TracedCase):
    def test_unpickling(self):
        source = """
            import io, pickle
            data = pickle.dumps([{"key": str(i)} for i in range(1000)])
            file = io.BytesIO(pickle.dumps(list(map(pickle.loads, [data] * 300))))
            print(len(pickle.load(file)), pickle.loads(pickle.dumps(pickle.load)) is pickle.load)
        """
        self.assert_unchanged_by_tracing(source)
        finding = self.finding("io")
        self.assertEqual((finding["reason"], finding["site"]), ("unpickle", self.site("print")))

    def test_decompressing_also_while_unpickling(self):
        (self.folder / "packed").write_bytes(bz2.compress(pickle.dumps(os.urandom(6_000_000))))
        for reading in ("file.read()", "pickle.load(file)"):
            printed = self.trace(f"""
                import bz2, pickle, time
                file, start = bz2.open("packed"), time.perf_counter_ns()
                {reading}; print(time.perf_counter_ns() - start)
            """).stdout
            saving_ns = self.remedies()["store_uncompressed"]["saving_ns"]
            self.assertAlmostEqual(saving_ns / int(printed), 1, delta=0.2)
            finding = self.finding("io")
            self.assertEqual(
                (finding["reason"], finding["site"]), ("decompression", self.site(reading))
            )

    def test_unpickling_bytes_unless_they_are_small(self):
        self.trace("""
            import pickle, time
            class Slow:
                def __reduce__(self): return spend, (self.seconds,)
            def spend(seconds):
                end = time.perf_counter() + seconds
                while time.perf_counter() < end: pass
            for Slow.seconds in (0.002, 0.2): pickle.loads(pickle.dumps(Slow()))
        """)
        (span,) = self.spans("unpickle")
        self.assertEqual((span.name, self.finding("io")["reason"]), ("pickle.loads", "unpickle"))
        self.assertGreater(span.end - span.start, 200_000_000)

    def load_and_cast(self, loading_s):
        busy = """
            import time
            def {}(seconds):
                end = time.thread_time() + seconds
                while time.thread_time() < end: pass
        """
        self.write("transformers/modeling_utils.py", busy.format("_load_pretrained_model"))
        self.write("torch/nn/modules/module.py", busy.format("convert"))
        for package in ("transformers", "torch"):  # or an installed one would come first
            self.write(f"{package}/__init__.py", "")
        source = f"""
            import transformers.modeling_utils as loading, torch.nn.modules.module as module
            loading._load_pretrained_model({loading_s})
            module.convert(0.3)
        """
        self.trace(source)
        return self.remedies()

    def test_only_a_second_conversion_can_be_saved(self):
        self.assertGreater(self.load_and_cast(0.3)["load_in_final_form"]["saving_ns"], 480_000_000)
        self.assertNotIn("load_in_final_form", self.load_and_cast(0))

    def build_in_an_import(self, ninja):
        self.write("site-packages/torch/__init__.py", "__version__ = '2.11.0'")
        shutil.copy("/bin/sh", self.folder / "ninja")
        self.write("build", ninja)
        builder = "import subprocess\ndef _jit_compile(): subprocess.run(['./ninja', 'build'])"
        self.write("site-packages/torch/utils/cpp_extension.py", builder)
        self.write("ops.py", "import torch.utils.cpp_extension as e\ne._jit_compile()")
        self.trace("import ops", env={"PYTHONPATH": self.folder / "site-packages"})

    def test_an_import_that_builds_an_extension(self):
        self.build_in_an_import("sleep 0.5; true")
        finding = self.finding("jit")
        self.assertEqual(finding["reason"], "extension")
        self.assertTrue(finding["site"].endswith("ops.py:2"), finding["site"])
        self.assertGreater(self.remedies()["keep_extensions"]["saving_ns"], 400_000_000)

    def test_an_extension_that_is_up_to_date_has_no_remedy(self):
        self.build_in_an_import("i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done")
        self.assertEqual(self.finding("jit")["reason"], "extension")
        self.assertNotIn("keep_extensions", self.remedies())

    def test_a_mark_that_a_version_lacks_raises_no_notice(self):
        self.write("transformers/trainer.py", "class Trainer:\n    def evaluate(self): pass")
        self.write("transformers/trainer_callback.py", "")
        self.trace("import transformers.trainer, transformers.trainer_callback")
        self.assertEqual(self.misfits(), [])


class CheckpointTest(ScopedCase):
    def saves(self, *steps):
        source = f"""
            import torch.serialization
            torch.serialization.gpu = type("Slow", (), {{"launch": lambda *_: time.sleep(0.3)}})
            for step in torch.DataLoader(8):
                model(); torch.backward(); optimizer.step()
                if step in {steps}:
                    torch.save()
        """
        self.assert_steps(source, 8)
        self.assertEqual(self.finding("io")["reason"], "checkpoint")
        return self.remedies()

    def test_saves_between_steps_can_go_to_the_background(self):
        remedies = self.saves(2, 5)
        background = remedies["background_checkpoints"]["saving_ns"]
        self.assertGreater(background, 550_000_000)
        self.assertAlmostEqual(remedies["fewer_checkpoints"]["saving_ns"] / background, 0.5, 1)

    def test_safetensors_needs_a_version_that_leaves_the_gil_free(self):
        saving = "import time\ndef save_file(): time.sleep(0.2)"
        self.write("site-packages/safetensors/torch.py", saving)
        for version, holds_gil in (("0.7.0", True), ("0.10.1", False)):
            self.write("site-packages/safetensors/__init__.py", f"__version__ = {version!r}")
            self.record("""
                from safetensors.torch import save_file
                for step in torch.DataLoader(20):
                    model(); torch.backward(); optimizer.step()
                    if step == 9: save_file()
            """)
            action = self.remedies()["background_checkpoints"]["action"]
            self.assertEqual("safetensors 0.8 or later" in action, holds_gil)

    def test_the_last_save_cannot(self):
        self.assertNotIn("background_checkpoints", self.saves(7))


@needs_monitoring
class LaterStepsTest(ScopedCase):
    def savings(self, source):
        self.output = self.record(source).stdout
        return {each["id"]: each["saving_ns"] for each in self.report(self.database)["remedies"]}

    def test_a_pool_of_processes_in_every_step(self):
        savings = self.savings("""
            import multiprocessing
            ballast = b"." * 500_000_000
            for _ in range(20):
                model()
                with multiprocessing.get_context("fork").Pool(2) as pool: pool.map(abs, [1, 2])
                optimizer.step()
        """)
        forks = self.spans("fork")
        self.assertEqual(len(forks), 40)
        self.assertGreater(savings["reuse_process_pool"], sum(s.end - s.start for s in forks) / 2)
        self.assertNotIn(
            "reuse_process_pool",
            self.savings("""
            import multiprocessing
            for step in range(20):
                model()
                if step == 10: multiprocessing.get_context("fork").Pool(2).terminate()
                optimizer.step()
        """),
        )

    def test_a_process_that_fills_a_queue_slowly_is_not_blamed_for_its_gil(self):
        savings = self.savings("""
            import multiprocessing
            def produce(batches):
                while True: batches.put(sum(range(1_500_000)))
            fork = multiprocessing.get_context("fork")
            batches = fork.Queue(4)
            fork.Process(target=produce, args=[batches], daemon=True).start()
            for _ in range(80):
                batches.get(); model(); optimizer.step()
        """)
        self.assertEqual(self.finding("host_stall")["reason"], "child")
        self.assertNotIn("free_gil", savings)
        self.assertEqual(
            "more_producers" in savings, int(self.facts("setting")["cpu.affinity"]) > 1
        )

    def test_an_exit_handler_and_the_wait_before_it_are_shutdown(self):
        self.write("site-packages/plots.py", "import time; time.sleep(0.05)")
        self.record("""
            import atexit
            def say_goodbye():
                for _ in range(3): model
            atexit.register(say_goodbye)
            atexit.register(__import__, "plots")
            atexit.register(time.sleep, 0.3)
            for _ in torch.DataLoader(20):
                model(); optimizer.step()
        """)
        last = self.report(self.database)["phases"][-1]
        self.assertEqual(last["kind"], "shutdown")
        self.assertGreater(last["wall_ns"], 350_000_000)

    def test_an_import_in_a_late_step_can_be_moved(self):
        self.write("plots.py", "import time; time.sleep(0.3)")
        self.record("""
            for step in range(20):
                model(); optimizer.step()
                if step == 10: import plots
        """)
        remedy = self.remedies()["import_ahead"]
        self.assertEqual(remedy["saving_ns"], 0)
        self.assertAlmostEqual(remedy["moved_ns"], 300_000_000, delta=60_000_000)

    def line_remedy(self, *body):
        solver = """
            import gpu, time
            def solve(loads, seconds=0.05):
                end = time.perf_counter() + (0.3 if loads else seconds)
                while time.perf_counter() < end:
                    if loads: gpu.driver.cuModuleLoadData()
        """
        self.write("site-packages/solver.py", solver)
        self.record("\n    ".join(["import solver\nfor step in range(20):", *body]))
        return self.remedies().get("warm_up_line")

    def test_a_line_that_first_runs_in_a_late_step_can_run_before_the_loop(self):
        # A sample may find the thread on the line while it only tests the condition.
        for condition in ("step == 10", "step == 10 or step == 3 and time.sleep(0.05)"):
            with self.subTest(condition):
                remedy = self.line_remedy(
                    "model(); optimizer.step()", f"if {condition}: solver.solve(True)"
                )
                self.assertIn(self.site("solver.solve").rpartition("/")[2], remedy["action"])
                self.assertGreater(remedy["moved_ns"], 100_000_000)

    def test_a_line_that_ran_before_cannot(self):
        step = "model(); optimizer.step()"
        for body in (
            (step, "if step in (5, 10): solver.solve(step == 10)"),
            (f"{step}; solver.solve(step == 10, 0.01)",),
            (f"{step}; time.sleep(0.02)", "time.sleep(0.01); solver.solve(step == 10, 0)"),
        ):
            with self.subTest(body):
                self.assertIsNone(self.line_remedy(*body))

    def test_a_childs_import_cannot_be_moved(self):
        self.write("plots.py", "import time; time.sleep(0.3)")
        self.record("""
            import subprocess, sys
            for step in range(20):
                model(); optimizer.step()
                if step == 10: subprocess.run([sys.executable, "-c", "import plots"], check=True)
        """)
        self.assertGreater(self.report(self.database)["steps"][10]["causes"]["import"], 250_000_000)
        self.assertNotIn("import_ahead", self.remedies())

    def test_a_worker_that_a_late_step_starts_can_start_earlier(self):
        self.write("plots.py", "import time; time.sleep(0.3)")
        self.record("""
            from subprocess import PIPE, Popen
            import sys
            for step in range(20):
                model(); optimizer.step()
                if step == 10:
                    script = "import plots, time; print(flush=True); input()"
                    worker = Popen([sys.executable, "-c", script], stdin=PIPE, stdout=PIPE)
                    worker.stdout.readline()
            worker.communicate(b"\\n"); time.sleep(0.2)
        """)
        imported = self.report(self.database)["steps"][10]["causes"]["import"]
        self.assertGreater(imported, 250_000_000)
        remedies = self.remedies()
        self.assertAlmostEqual(
            remedies["start_workers_ahead"]["moved_ns"], imported, delta=imported / 10
        )
        self.assertNotIn("skip_child", remedies)

    def test_saving_a_pickle_or_arrays(self):
        self.write("site-packages/numpy/__init__.py", "")
        self.write("site-packages/numpy/lib/_npyio_impl.py", "def _savez(what): what.__reduce__()")
        for save in ("pickle.dump(Slow(), io.BytesIO())", "_savez(Slow())"):
            savings = self.savings(f"""
                import io, pickle
                from numpy.lib._npyio_impl import _savez
                class Slow:
                    def __reduce__(self):
                        start = time.monotonic_ns()
                        while time.monotonic_ns() < start + 200_000_000: pass
                        if step == 10: print(time.monotonic_ns() - start)
                        return int, ()
                for step in range(20):
                    model(); optimizer.step()
                    if step in (10, 19): {save}
            """)
            # The last one has to be waited for.
            self.assertAlmostEqual(savings["background_saves"], int(self.output), delta=40_000_000)
            self.assertNotIn("fewer_checkpoints", savings)
            self.assertEqual(self.finding("io")["reason"], "save")

    def test_numba_compiles_unless_it_loads(self):
        dispatcher = """
            import time
            def load_overload(): spend()
            def compile(is_cached): load_overload() if is_cached else spend()
            def spend():
                end = time.perf_counter() + 0.3
                while time.perf_counter() < end: pass
        """
        self.write("site-packages/numba/core/dispatcher.py", dispatcher)
        for is_cached in (False, True):
            savings = self.savings(f"""
                from numba.core import dispatcher
                for step in range(20):
                    model()
                    if step == 10: dispatcher.compile({is_cached})
                    optimizer.step()
            """)
            self.assertEqual(savings.get("keep_numba_cache", 0) > 150_000_000, not is_cached)
            self.assertEqual(self.report(self.database)["findings"][0]["cause"], "jit")

    def test_a_cupy_kernel_whose_source_changes(self):
        slow = stand_ins.replaced(
            "cupy/cuda/compiler.py", "cache.add(source)", "__import__('time').sleep(0.1)"
        )
        for path, text in {**stand_ins.CUPY, **slow}.items():
            self.write(f"site-packages/{path}", text)
        savings = self.savings("""
            from cupy import compiler
            for step in range(40):
                model()
                if step % 10 == 0: compiler._compile_module_with_cache(f"__global__ void f({step})")
                optimizer.step()
        """)
        self.assertGreater(savings["steady_kernel_source"], 290_000_000)
        self.assertNotIn("fix_shapes", savings)
