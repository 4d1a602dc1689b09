"""The steps of unmarked programs are those that their authors would name."""

import sqlite3
from contextlib import closing

from host.scoped import ScopedCase, needs_monitoring

MILLISECOND = 1_000_000
# On a loaded machine, `auto` may stop recording kernels before a short program ends.
FULL = {"COLDSPOT_DETAIL": "full"}


def phases(report, kind):
    return [phase for phase in report["phases"] if phase["kind"] == kind]


class Marks(ScopedCase):
    """These need no sys.monitoring."""

    def test_a_librarys_training_loop(self):
        report = self.assert_steps(
            """
            from transformers.trainer import Trainer
            next(iter(torch.DataLoader(1))); gpu.launch(1, 0.3)
            Trainer().train(model, 6)
            """,
            6,
        )
        (evaluation,), (checkpoint,) = phases(report, "evaluation"), phases(report, "checkpoint")
        before, after = report["steps"][1:3]
        self.assertLessEqual(before["start_ns"] + before["wall_ns"], evaluation["start_ns"])
        self.assertLessEqual(checkpoint["start_ns"] + checkpoint["wall_ns"], after["start_ns"])
        self.assertGreater(report["startup"]["wall_ns"], 300 * MILLISECOND)

    def test_generate_is_one_step(self):
        self.assert_steps(
            """
            from transformers.generation.utils import GenerationMixin
            for prompt in "abc":
                GenerationMixin().generate(model)
            """,
            3,
        )

    def test_an_engines_warm_up_is_start_up(self):
        source = """
            from vllm.v1.engine.core import EngineCore
            from vllm.v1.worker.gpu_worker import Worker
            Worker().compile_or_warm_up_model()
            for request in range(4):
                {}
        """
        for call, kernels in (("EngineCore().step(Worker())", 4), ("Worker().execute_model()", 3)):
            self.write("site-packages/engine.py", source.format(call))
            report = self.assert_steps("import engine", 4, env=FULL)
            self.assertEqual([step["kernels"] for step in report["steps"]], [kernels] * 4)
            self.assertIn("waits for requests", self.coldspot("report", self.database).stdout)

    def test_two_optimizers_for_one_batch(self):
        self.assert_steps(
            """
            for batch in torch.DataLoader(5):
                model(); torch.backward(); optimizer.step()
                model(); torch.backward(); torch.Optimizer().step()
            """,
            5,
        )


@needs_monitoring
class Training(ScopedCase):
    def test_epochs_with_validation_and_checkpoints(self):
        source = """
            for epoch in range(2):
                for batch in torch.DataLoader(4):
                    model(); torch.backward(); optimizer.step()
                for held_out in range(9):
                    model()
                torch.save()
        """
        for detail in ("full", "watch"):
            with self.subTest(detail):
                report = self.assert_steps(source, 8, "for batch", env={"COLDSPOT_DETAIL": detail})
                self.assertEqual(
                    [len(phases(report, k)) for k in ("evaluation", "checkpoint")], [2, 2]
                )
                parts = [report["startup"], *report["steps"], *report["phases"]]
                self.assertEqual(sum(part["wall_ns"] for part in parts), report["wall_ns"])

    def test_accumulation_is_one_step(self):
        flat = """
            for index in range(12):
                model(); torch.backward()
                if index % 4 == 3:
                    optimizer.step()
        """
        nested = """
            for index in range(3):
                for micro in range(4):
                    model(); torch.backward()
                optimizer.step()
        """
        for source in (flat, nested):
            report = self.assert_steps(source, 3, "for index", env=FULL)
            self.assertEqual([step["kernels"] for step in report["steps"]], [27] * 3)

    def test_without_an_optimizer_a_step_is_the_round_that_changes_the_parameters(self):
        source = """
            parameters = [1, 2]
            def update():
                for each in parameters:
                    gpu.launch(1)
            for outer in range(3):
                for inner in range(4):
                    model(); torch.backward(); {}
                {}
        """
        self.assert_steps(source.format("pass", "update()"), 3, "for outer", env=FULL)
        self.assert_steps(source.format("update()", "gpu.launch()"), 12, "for inner", env=FULL)
        self.assert_steps(source.format("update()", "update()"), 12, "for inner", env=FULL)
        epochs = source.replace("outer", "epoch").format("gpu.launch()", "update()")
        self.assert_steps(epochs, 12, "for inner", env=FULL)

    def test_chores_are_cut_out_of_a_round(self):
        report = self.assert_steps(
            """
            def losses():
                for _ in range(9):
                    model()
            for it in range(7):
                if it % 3 == 0:
                    losses()
                model(); torch.backward(); optimizer.step()
                if it == 4:
                    torch.save()
            """,
            7,
            env=FULL,
        )
        self.assertEqual([step["kernels"] for step in report["steps"]], [9] * 7)
        self.assertEqual([len(phases(report, k)) for k in ("evaluation", "checkpoint")], [2, 1])

    def test_a_rollout_and_its_updates_are_one_step(self):
        self.assert_steps(
            """
            for update in range(3):
                for t in range(6):
                    model()
                for epoch in range(2):
                    for start in range(2):
                        model(); torch.backward(); optimizer.step()
            """,
            3,
            "for update",
        )

    def test_a_critics_rounds_are_part_of_the_generators(self):
        self.assert_steps(
            """
            for iteration in range(4):
                for critic in range(3):
                    model(); torch.backward(); optimizer.step()
                model(); torch.backward(); optimizer.step()
            """,
            4,
            "for iteration",
        )

    def test_one_loop_trains_and_evaluates_in_turn(self):
        report = self.assert_steps(
            """
            for epoch in range(2):
                for learns in (False, True):
                    for batch in torch.DataLoader(4):
                        model()
                        if learns and (epoch, batch) != (1, 2):
                            torch.backward(); optimizer.step()
            """,
            8,
            "for batch",
            env=FULL,
        )
        self.assertEqual([step["kernels"] for step in report["steps"]], [9] * 6 + [3, 9])
        self.assertEqual(len(phases(report, "evaluation")), 1)

    def test_a_generator_expression_evaluates(self):
        report = self.assert_steps(
            """
            for epoch in range(2):
                for batch in torch.DataLoader(3):
                    model(); torch.backward(); optimizer.step()
                sum(model() or 0 for batch in "ab")
            """,
            6,
        )
        self.assertEqual(len(phases(report, "evaluation")), 2)

    def test_a_sweeps_next_model_is_another_loop_and_a_slow_epoch_is_not(self):
        source = """
            for seconds in (0, 0.15):
                {}
                for batch in torch.DataLoader(5):
                    model(); torch.backward(); optimizer.step(); time.sleep(seconds)
        """
        for set_up, loops in (("optimizer = torch.Optimizer()", 2), ("pass", 1)):
            report = self.assert_steps(source.format(set_up), 10)
            self.assertEqual(len({step["loop"] for step in report["steps"]}), loops)

    def test_gradients_without_an_optimizer_belong_to_their_batch(self):
        self.assert_steps(
            """
            for batch in torch.DataLoader(3):
                for attempt in range(4):
                    model(); torch.backward()
            """,
            3,
            "for batch",
        )

    def test_a_batch_that_is_passed_over_is_no_step(self):
        source = """
            for batch in torch.DataLoader(8):
                if batch in (0, 1, 4):
                    continue
                model(); torch.backward(); optimizer.step()
        """
        self.assert_steps(source, 5, "for batch", env=FULL)

    def test_keras_without_an_optimizer_to_see(self):
        source = """
            from keras.src.backend.jax.trainer import JAXTrainer
            gpu.launch(); JAXTrainer().fit(2, 4)
        """
        report = self.assert_steps(source, 8, env=FULL)
        self.assertEqual([step["kernels"] for step in report["steps"]], [5] * 8)
        self.assertEqual(len(phases(report, "evaluation")), 2)

    def test_a_step_lasts_until_the_librarys_callback_returns(self):
        self.write(
            "site-packages/engine.py",
            "import torch\ndef run(step):\n    for _ in torch.DataLoader(4): step()",
        )
        source = """
            import engine
            def train_step():
                model(); torch.backward(); optimizer.step(); gpu.launch(2)
            engine.run(train_step)
        """
        report = self.assert_steps(source, 4, env=FULL)
        self.assertEqual([step["kernels"] for step in report["steps"]], [11] * 4)

    def test_a_callback_that_has_a_library_run_batches_without_learning_evaluates(self):
        self.write(
            "site-packages/engine.py",
            """
            import torch
            def run(step, *callbacks):
                for epoch in range(2 if callbacks else 1):
                    for _ in torch.DataLoader(4): step()
                    for callback in callbacks: callback()
            """,
        )
        source = """
            import engine
            def train_step():
                model(); torch.backward(); optimizer.step()
            def log_results():
                engine.run(model)
            engine.run(train_step, log_results)
        """
        report = self.assert_steps(source, 8, env=FULL)
        self.assertEqual(
            [each["name"] for each in phases(report, "evaluation")], ["log_results"] * 2
        )

    def test_compiled_steps_around_a_loop_over_batches(self):
        source = """
            test_set = "abcd"
            for epoch in range(6):
                gpu.launch()
                if {}:
                    for batch in {}:
                        gpu.launch()
        """
        for when, over in (("epoch % 3 == 0", "'abcd'"), ("True", "test_set")):
            self.assert_steps(source.format(when, over), 6, "for epoch", env=FULL)

    def test_a_training_step_that_is_replayed(self):
        source = """
            for warm_up in range(3):
                model(); torch.backward(); optimizer.step()
            model(); torch.backward(); optimizer.step()
            for batch in torch.DataLoader(9):
                gpu.launch(1)
        """
        self.assert_steps(source, 9, "for batch", env=FULL)

    def test_training_outranks_what_came_before(self):
        self.assert_steps(
            """
            for shard in range(30):
                model()
            for step in range(3):
                model(); torch.backward(); optimizer.step()
            """,
            3,
            "for step",
        )


@needs_monitoring
class Inference(ScopedCase):
    def test_a_request_holds_its_tokens(self):
        self.assert_steps(
            """
            def answer():
                while len(tokens) < 6:
                    tokens.append(model())
            for prompt in "abcd":
                tokens = []
                answer()
            """,
            4,
            "for prompt",
        )

    def test_a_loops_header_is_not_its_first_round(self):
        report = self.assert_steps(
            """
            def fetch():
                gpu.launch(1, 0.3)
                return "abc"
            def classify():
                return [model() for batch in torch.DataLoader(1)] * 5
            for ticket in fetch():
                for answer in classify():
                    pass
            """,
            3,
            "for ticket",
            env=FULL,
        )
        self.assertEqual([step["kernels"] for step in report["steps"]], [3] * 3)

    def test_a_timed_cell_beside_libraries_in_any_folder(self):
        self.write("target/shell-1.dist-info/METADATA", "")
        self.write(
            "target/shell.py",
            """
            def run(cells, names):
                for cell in cells:
                    exec(compile(cell, "<timed exec>", "exec"), names)
            """,
        )
        self.assert_steps(
            """
            import shell
            shell.run(["gpu.launch()", "for step in range(4):\\n model()", "pass"], globals())
            """,
            4,
            env={"PYTHONPATH": f"{self.folder}/site-packages:{self.folder}/target"},
        )

    def test_set_up_and_warm_up_are_not_steps(self):
        self.assert_steps(
            """
            for weight in range(12):
                gpu.launch(1)
            for _ in range(3):
                model()
            for frame in range(5):
                model()
            for result in range(2):
                gpu.launch(1, 0)
            """,
            5,
            "for frame",
        )

    def test_a_solver_and_a_timed_sweep(self):
        source = """
            for outer in range(3):
                for inner in range(5):
                    gpu.launch(); {}
        """
        self.assert_steps(source.format("pass"), 3, "for outer")
        self.assert_steps(source.format("gpu.sync()"), 15, "for inner")

    def test_a_picture_holds_what_was_found_in_it(self):
        source = """
            for picture in range(3):
                {}
                for crop in range(4):
                    gpu.upload(); model()
        """
        self.assert_steps(source.format("model()"), 3, "for picture")
        self.assert_steps(source.format("pass"), 12, "for crop")

    def test_rounds_that_only_gather_rows_are_no_steps(self):
        source = """
            def flush():
                model()
            for row in range(1, 12 * {0} + 1):
                if row % {0} == 0:
                    flush()
        """
        self.assert_steps(source.format(4), 12, "for row")
        # The tracer gives this loop up on the way.
        self.assert_steps(source.format(2000), 12)

    def test_a_generator_that_runs_the_model(self):
        source = """
            def predictions(rows):
                for batch in range(5):
                    model(); gpu.launch(1)
                    yield from range(rows)
        """
        for use, at in (
            ("    list(predictions(1))", "def predictions"),
            ("    for row in predictions(4): pass", "for row"),
        ):
            report = self.assert_steps(source + use, 5, at, env=FULL)
            self.assertEqual([step["kernels"] for step in report["steps"]], [4] * 5)

    def test_a_sum_over_parameters_has_no_steps(self):
        self.record("print(sum(gpu.launch() or 0 for weight in range(2)))")
        self.assertEqual(self.report(self.database)["steps"], [])

    def test_a_streamed_response_is_one_step(self):
        self.assert_steps(
            """
            from concurrent.futures import ThreadPoolExecutor
            def respond():
                for token in range(4):
                    yield model()
            pool = ThreadPoolExecutor(1)
            for client in range(3):
                pool.submit(list, respond()).result()
            """,
            3,
            "def respond",
        )

    def test_a_pipeline_over_a_data_set_steps_by_batches(self):
        self.assert_steps("from transformers.pipelines.base import *; Pipeline()(model, 6)", 6)

    def test_the_test_of_a_while_loop_begins_its_round(self):
        for test in ("fetch()", "(jobs is not None\n and fetch())"):
            report = self.assert_steps(
                "jobs = [0, 3, 2, 1]\n"
                "def fetch():\n"
                "    gpu.launch(jobs[-1]); return jobs.pop()\n"
                f"while {test}:\n"
                "    model()\n",
                3,
                env=FULL,
            )
            self.assertEqual([step["kernels"] for step in report["steps"]], [4, 5, 6])

    def test_one_pass_through_layers_has_no_steps(self):
        self.record("""
            class Net(torch.Module):
                def forward(self):
                    for block in range(2):
                        gpu.launch()
            Net()()
        """)
        self.assertEqual(self.report(self.database)["steps"], [])

    def test_a_thread_that_ends_before_a_job_comes_is_not_its_handler(self):
        self.assert_steps(
            """
            import queue, threading
            jobs = queue.Queue()
            def prepare(): time.sleep(0.5)
            def work():
                while jobs.get():
                    model()
            preparing = threading.Thread(target=prepare); preparing.start()
            threading.Thread(target=work).start()
            preparing.join()
            for job in (1, 2, 3, None):
                time.sleep(0.02)
                jobs.put(job)
            """,
            3,
            "while jobs",
        )

    def test_a_workers_waiting_is_idle(self):
        report = self.assert_steps(
            """
            import queue, threading
            jobs = queue.Queue()
            def work():
                while True:
                    try:
                        job = jobs.get(timeout=0.05)
                    except queue.Empty:
                        continue
                    if job is None:
                        break
                    model()
            threading.Thread(target=work).start()
            for job in (1, 2, 3, None):
                time.sleep(0.43)
                jobs.put(job)
            """,
            3,
            "while True",
        )
        self.assertGreater(
            sum(phase["wall_ns"] for phase in phases(report, "idle")), 1200 * MILLISECOND
        )

    def test_a_health_check_that_imports_does_not_prolong_start_up(self):
        report = self.assert_steps(
            """
            from concurrent.futures import ThreadPoolExecutor
            def handle(client):
                model()
            time.sleep(0.5)
            list(ThreadPoolExecutor(1).map(handle, range(3)))
            """,
            3,
        )
        request_ns = report["steps"][0]["start_ns"]
        importing = request_ns - 240 * MILLISECOND, 200 * MILLISECOND
        # A brief wait before the import is no sign of a server that is ready.
        for length, is_ready in ((150, True), (5, False)):
            wait = request_ns - (250 + length) * MILLISECOND, length * MILLISECOND
            last = request_ns - 10 * MILLISECOND, 8 * MILLISECOND
            first = phases(self.set_waits([wait, last], importing), "idle")[0]
            self.assertEqual(first["start_ns"], (wait if is_ready else last)[0])

    def set_waits(self, waits, importing=None):
        """Replaces the main thread's samples with these sleeps, each a start and a duration."""
        with closing(sqlite3.connect(self.folder / self.database)) as db, db:
            (thread,) = db.execute(
                "SELECT id FROM threads WHERE tid IN (SELECT pid FROM processes)"
            ).fetchone()
            db.execute("INSERT INTO strings (text) SELECT 'sleep' EXCEPT SELECT text FROM strings")
            (sleep,) = db.execute("SELECT id FROM strings WHERE text = 'sleep'").fetchone()
            for table in ("sample", "span"):
                db.execute(f"DELETE FROM {table}_records")
            for wait in waits:
                db.execute(
                    "INSERT INTO sample_records VALUES (?, ?, ?, ?, NULL)", (thread, *wait, sleep)
                )
            if importing:
                db.execute(
                    """INSERT INTO span_records (thread_id, start_ns, duration_ns, kind_id, value)
                       SELECT ?, ?, ?, id, 0 FROM strings WHERE text = 'import'""",
                    (thread, *importing),
                )
        return self.report(self.database)

    def test_a_job_that_was_waited_for_holds_its_batches(self):
        self.record(
            """
            jobs = 0
            while jobs < 3:
                gpu.launch(0, 0.05); jobs += 1
                for batch in torch.DataLoader(4):
                    model(); gpu.sync()
            """
        )
        batches = self.set_waits([])["steps"]
        self.assertEqual(len(batches), 12)
        waits = [(step["start_ns"] - 45 * MILLISECOND, 40 * MILLISECOND) for step in batches[::4]]
        steps = self.set_waits(waits)["steps"]
        self.assertEqual([step["site"] for step in steps], [self.site("while jobs")] * 3)

    def test_calls_that_nobody_waited_for_are_not_requests(self):
        self.assert_steps("import timeit; timeit.timeit(lambda: model(), number=5)", 5)
        (shutdown,) = phases(self.set_waits([]), "shutdown")
        brief = shutdown["start_ns"] + MILLISECOND, 2 * MILLISECOND
        (unchanged,) = phases(self.set_waits([brief]), "shutdown")
        self.assertEqual(unchanged["start_ns"], shutdown["start_ns"])
        self.assertNotIn("requests", self.coldspot("report", self.database).stdout)

    def test_a_prompt_or_a_batch_holds_its_pieces(self):
        source = """
            for {}:
                for piece in range(4):
                    gpu.upload(); model(); {}
        """
        for outer, end in (("prompt in 'abc'", "gpu.sync()"), ("x in torch.DataLoader(3)", "pass")):
            self.assert_steps(source.format(outer, end), 3, outer, env=FULL)

    def test_a_thread_for_each_request(self):
        self.assert_steps(
            """
            import threading
            def handle():
                for token in range(4):
                    model()
            for client in range(3):
                thread = threading.Thread(target=handle)
                thread.start(); thread.join()
            """,
            3,
            "def handle",
        )

    def test_a_callback_at_the_end_of_a_request_does_not_wait_for_it(self):
        self.assert_steps(
            """
            import logging, threading
            class Log(logging.Handler):
                def emit(self, record):
                    gpu.launch(0, 0.002)
            logging.root.addHandler(Log())
            def handle():
                gpu.launch(1, 0.1)
                model()
                logging.error("served")
            for client in range(3):
                thread = threading.Thread(target=handle)
                thread.start(); thread.join()
            """,
            3,
            "def handle",
        )

    def test_a_checkpoint_inside_a_request_is_part_of_it(self):
        report = self.assert_steps(
            """
            from concurrent.futures import ThreadPoolExecutor
            def handle(client):
                if client == 3:
                    torch.save()
                model()
            pool = ThreadPoolExecutor(1)
            for client in range(5):
                pool.submit(handle, client).result()
            """,
            5,
            "def handle",
        )
        self.assertGreater(report["steps"][3]["causes"].get("io", 0), 0)

    def test_requests_that_share_a_batch_overlap(self):
        report = self.assert_steps(
            """
            import asyncio
            async def handle(pending):
                pending.put_nowait(done := asyncio.Event())
                await done.wait()
            async def batcher(pending):
                while True:
                    batch = [await pending.get(), await pending.get()]
                    model()
                    for done in batch:
                        done.set()
            async def client(pending):
                for _ in range(3):
                    await handle(pending)
            async def main():
                pending = asyncio.Queue()
                task = asyncio.ensure_future(batcher(pending))
                await asyncio.gather(client(pending), client(pending))
            asyncio.run(main())
            """,
            6,
            "async def handle",
        )
        first, second = report["steps"][:2]
        self.assertLess(second["start_ns"], first["start_ns"] + first["wall_ns"])

    def test_step_names_a_function_or_a_loop(self):
        self.record("""
            def decode():
                model()
            for prompt in "ab":
                for token in range(4):
                    decode()
        """)
        line = self.site("for token").rpartition("/")[2]
        for asked in ("decode", line):
            self.assertEqual(len(self.report(self.database, "--step", asked)["steps"]), 8)
        self.assertIn(
            "nowhere", self.coldspot("report", self.database, "--step", "nowhere", status=2).stderr
        )
