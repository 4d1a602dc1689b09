"""The tracer counts loops and calls exactly, and the program does not notice."""

import signal
import subprocess
import unittest

from host.scoped import needs_monitoring
from host.traced import PYTHON, TracedCase

PAUSE = "import time\ndef pause(): time.sleep(0.001)\n"


@needs_monitoring
class Scopes(TracedCase):
    def run_source(self, source, **options):
        self.write("pausing.py", PAUSE)
        return self.trace(f"if 1:\n            from pausing import pause{source}", **options)

    def numbers(self, text, kind="round"):
        sql = "SELECT number FROM scopes WHERE kind = ? AND site = ? ORDER BY start_ns"
        return [number for (number,) in self.rows(sql, kind, self.site(text))]

    def test_every_form_of_loop(self):
        self.run_source("""
            def run(items):
                for index, (stop, _) in enumerate(
                    items, 1
                ):
                    try:
                        1 / (index - 2)
                    except ZeroDivisionError:
                        continue
                    if stop:
                        break
                left = 3
                while left:
                    left -= 1
                    if left == 1:
                        continue
                    with open(__file__):
                        [pause() for item in items]
                while True:
                    left += 1
                    if left == 4:
                        return
            for step in range(10, 12):
                run([(0, 0), (0, 0), (1, 1), (0, 0)])
            for nothing in []:
                pause()
            for letter in "ab": pause()
            jobs = [0, 1, 1, 1]
            while jobs.pop(): pause()
        """)
        self.assertEqual(self.numbers("for index"), [1, 2, 3] * 2)
        self.assertEqual(self.numbers("while left"), [0, 1, 2] * 2)
        self.assertEqual(self.numbers("for item in", "loop"), [4] * 4)
        self.assertEqual(self.numbers("while True"), [0, 1, 2, 3] * 2)
        self.assertEqual(self.numbers("for step"), [10, 11])
        self.assertEqual(self.numbers("for nothing"), [])
        self.assertEqual(self.numbers("for letter"), [0, 1])
        self.assertEqual(self.numbers("while jobs"), [0, 1, 2])

    def test_a_round_that_raises_is_not_finished(self):
        self.run_source(
            """
            for step in range(5):
                1 / (3 - step)
            """,
            status=1,
        )
        self.assertEqual(self.numbers("for step"), [0, 1, 2])

    def test_ctrl_c_keeps_the_last_rounds(self):
        source = """
            for step in range(20): pause()
            raise KeyboardInterrupt
        """
        self.run_source(source, status=-signal.SIGINT)
        self.coldspot("store", self.database)
        self.assertEqual(self.numbers("for step"), list(range(20)))

    def test_recording_goes_on_after_a_signal_that_was_blocked(self):
        self.run_source("""
            import signal
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
            for step in range(20): pause(); signal.raise_signal(signal.SIGTERM)
        """)
        self.assertEqual(self.numbers("for step"), list(range(20)))
        self.assertEqual(self.rows("SELECT complete FROM processes"), [(1,)])

    def test_tasks_keep_their_own_rounds(self):
        self.run_source("""
            import asyncio
            async def handle(count):
                for token in range(count):
                    await asyncio.sleep(0.002)
            async def main():
                slow = asyncio.ensure_future(handle(10**6))
                await asyncio.gather(handle(2), handle(3))
                slow.cancel()
            asyncio.run(main())
        """)
        self.assertEqual(len(self.numbers("async def handle", "task")), 3)
        self.assertEqual(self.numbers("for token", "loop")[1:], [2, 3])

    def test_each_turn_of_a_generator_is_a_call(self):
        self.assert_unchanged_by_tracing("""
            import time
            def inner():
                try:
                    time.sleep(0.001); yield 1
                except KeyError:
                    time.sleep(0.001); yield 2
                time.sleep(0.001)
            def outer():
                yield from inner()
            def quick():
                yield from range(200_000)
            for step in range(2):
                turns = outer()
                print(next(turns), turns.throw(KeyError()), next(turns, 3), sum(quick()))
        """)
        self.assertEqual(self.numbers("for step"), [0, 1])
        self.assertEqual(len(self.numbers("def inner", "call")), 6)
        self.assertLess(len(self.numbers("def quick", "call")), 30_000)

    def test_hot_code_is_let_go_and_the_rest_goes_on(self):
        self.run_source("""
            def depth(n): return n and depth(n - 1)
            def tiny(): pass
            for step in range(3):
                depth(500)
                for item in range(200_000):
                    tiny()
        """)
        self.assertEqual(self.numbers("for step"), [0, 1, 2])
        self.assertLess(len(self.numbers("for item")), 30_000)

    def test_a_forked_child_goes_on_in_its_own_trace(self):
        self.run_source("""
            import os
            child = os.fork()
            for step in range(2 if child else 4):
                pause()
            if child:
                os.wait()
        """)
        sql = "SELECT count(*) FROM scopes WHERE kind = 'round' GROUP BY process_id ORDER BY 1"
        self.assertEqual(self.rows(sql), [(2,), (4,)])

    def test_only_counters_are_read(self):
        self.run_source("""
            class Loud:
                def __index__(self): raise SystemExit("converted")
            for account in [4711, 4712]:
                pause()
            for key, position in zip([4713], range(1)):
                pause()
            range = lambda _: [Loud()]
            for odd in range(1):
                pause()
        """)
        self.assertEqual(self.rows("SELECT max(number) FROM scopes"), [(2,)])

    def test_the_program_may_take_any_tool_id(self):
        self.run_source("""
            import sys
            for step in range(4):
                if step == 2:
                    sys.monitoring.use_tool_id(4, "the program's")
                pause()
            sys.monitoring.use_tool_id(3, "its second")
        """)
        self.assertEqual(self.numbers("for step"), [0, 1, 2, 3])
        self.assertIn(
            "sys.monitoring", " ".join(text for (text,) in self.rows("SELECT message FROM notices"))
        )

    def test_beside_a_trace_function_and_a_profiler(self):
        self.assert_unchanged_by_tracing("""
            import cProfile, sys
            lines = []
            def tracer(frame, event, _):
                lines.append((event, frame.f_lineno))
                return tracer
            def run():
                for step in range(3):
                    sum(range(9999))
            sys.settrace(tracer); run(); sys.settrace(None)
            with cProfile.Profile() as profile:
                run()
            print(lines, len(profile.getstats()))
        """)
        self.assertEqual(self.numbers("for step"), [0, 1, 2] * 2)

    def test_beside_the_debugger(self):
        self.run_source("""
            import io, pdb
            keys = io.StringIO("next\\nnext\\nnext\\ncontinue\\n")
            pdb.Pdb(stdin=keys, stdout=io.StringIO(), readrc=False).set_trace()
            for step in range(3):
                pause()
        """)
        self.assertEqual(self.numbers("for step"), [0, 1, 2])

    def test_beside_coverage(self):
        if subprocess.run([PYTHON, "-c", "import coverage"], capture_output=True).returncode:
            raise unittest.SkipTest("coverage is not installed")
        for core in ("sysmon", "ctrace"):
            with self.subTest(core):
                source = "\n            for step in range(3):\n                pause()\n"
                self.run_source(
                    source, flags=("-m", "coverage", "run"), env={"COVERAGE_CORE": core}
                )
                self.assertEqual(self.numbers("for step"), [0, 1, 2])
                self.run_program(PYTHON, "-m", "coverage", "report", "--fail-under=100")
