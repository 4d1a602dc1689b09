"""Python's stacks, and whose code counts as the user's."""

import subprocess
from collections import Counter, defaultdict

from traced import MILLISECOND, PYTHON, TracedCase

LONG = 120 * MILLISECOND
PACKAGE = """
    import time, helper
    def main():
        for _ in range(2):
            helper.wait()
"""
CONSOLE_SCRIPT = """
    import sys
    from tool.cli import main
    if __name__ == "__main__":
        sys.exit(main())
"""


class StacksTest(TracedCase):
    def setUp(self):
        super().setUp()
        self.packages = {"PYTHONPATH": self.folder / "site-packages"}
        self.write("site-packages/helper.py", "import time\ndef wait(): time.sleep(0.15)")
        self.write("site-packages/tool/__init__.py", "")
        self.write("site-packages/tool/cli.py", PACKAGE)
        self.tool_site = f"{self.folder}/site-packages/tool/cli.py:5"

    def long_stacks(self):
        """Each is a tuple of (function, file's name, line), the outermost first."""
        frames, times = defaultdict(list), Counter()
        for tid, start, ns, function, file, line in self.rows(
            "SELECT tid, start_ns, duration_ns, function, file, line FROM python_stacks"
            " ORDER BY depth DESC"
        ):
            frames[tid, start, ns].append((function, file.rpartition("/")[2], line))
        for (_, _, ns), stack in frames.items():
            times[tuple(stack)] += ns
        return [stack for stack, ns in times.items() if ns > LONG]

    def test_busy_generators_keep_their_callers(self):
        self.write(
            "site-packages/nested.py",
            "def walk(depth):\n for i in walk(depth - 1) if depth else range(1 << 60): yield i",
        )
        source = """
            import nested, time
            end = time.monotonic() + 1
            for i in nested.walk(6):
                if i % 1000 == 0 and time.monotonic() > end: break
        """
        self.trace(source, env=self.packages)
        walks = [span for span in self.spans("python_line") if span.name == "walk"]
        siteless_ns = sum(span.end - span.start for span in walks if not span.site)
        self.assertLess(siteless_ns, sum(span.end - span.start for span in walks) / 10)

    def test_brief_calls_through_c_keep_their_callers(self):
        source = """
            import time
            def leaf(x): return repr([x] * 20)
            def descend(depth): return list(map(descend, [depth - 1])) if depth else leaf(depth)
            end = time.monotonic() + 1.5
            while time.monotonic() < end: descend(6); sorted(range(30), key=str); descend(2)
        """
        self.trace(source)
        ((all_ns, whole_ns),) = self.rows(
            "SELECT sum(duration_ns), sum(duration_ns * whole) FROM ("
            " SELECT duration_ns, max(function = '<module>') AS whole FROM python_stacks"
            " GROUP BY tid, start_ns HAVING max(is_users))"
        )
        self.assertGreater(whole_ns / all_ns, 0.9)

    def test_methods_first_seen_in_brief_calls_have_their_class(self):
        source = """
            import time
            classes = {}
            for number in range(10):
                body = f"class Layer{number}:\\n def run(self, rest): rest and time.sleep(rest)"
                exec(compile(body, __file__, "exec"), globals(), classes)
            layers = [layer() for layer in classes.values()]
            end = time.monotonic() + 0.5
            while time.monotonic() < end:
                for layer in layers: layer.run(0)
            for layer in layers: layer.run(0.15)
        """
        self.trace(source)
        functions = {stack[-1][0] for stack in self.long_stacks()}
        self.assertLessEqual({f"Layer{number}.run" for number in range(10)}, functions)

    def test_a_destructor_that_runs_while_the_script_unwinds_has_its_stack(self):
        source = """\
            import helper
            class Lease:
                def __del__(self): helper.wait()
            try: [Lease(), 1 / 0]
            except ZeroDivisionError: pass
        """
        self.trace(source, env=self.packages)
        functions = [[frame[0] for frame in stack] for stack in self.long_stacks()]
        self.assertIn(["<module>", "Lease.__del__", "wait"], functions)

    def test_a_stack_has_every_frame_with_its_class_file_and_line(self):
        self.trace(
            """\
            import helper
            class Base:
                def __init__(self):
                    (lambda: self)()
                    next(self.rounds())
                def rounds(self):
                    yield self.save()
                @classmethod
                def save(cls):
                    helper.wait()
            class Trainer(Base):
                def __init__(self):
                    super().__init__()
            Trainer()
            """,
            env=self.packages,
        )
        expected = (
            ("<module>", "main.py", 14),
            ("Trainer.__init__", "main.py", 13),
            ("Base.__init__", "main.py", 5),
            ("Base.rounds", "main.py", 7),
            ("Base.save", "main.py", 10),
            ("wait", "helper.py", 2),
        )
        self.assertIn(expected, self.long_stacks())

    def test_a_thread_without_a_line_of_the_users_has_stacks(self):
        source = "import helper, threading; threading.Thread(target=helper.wait).start()"
        self.trace(source, env=self.packages)
        ends = [[frame[0] for frame in stack[-2:]] for stack in self.long_stacks()]
        self.assertIn(["Thread.run", "wait"], ends)

    def test_data_in_the_memory_of_freed_code_is_not_taken_for_its_name(self):
        # The deep stack gives the code time to be freed, and strings of one size share memory.
        self.trace(
            """
            import time
            template = compile("for _ in range(60): pass", "", "exec")
            def churn(depth, end):
                if depth:
                    return churn(depth - 1, end)
                while (now := time.monotonic_ns()) < end:
                    file, name = f"made{now:020}.py", f"body{now:023}"
                    code = template.replace(co_filename=file, co_name=name)
                    del file, name
                    exec(code)
                    del code
                    data = [f"PRIVATE{now:020}" for _ in range(4)]
            churn(200, time.monotonic_ns() + 1_500_000_000)
            """
        )
        self.assertEqual(self.rows("SELECT text FROM strings WHERE text LIKE '%PRIVATE%'"), [])
        frames = self.rows("SELECT DISTINCT function, file FROM python_stacks")
        self.assertIn(("churn", str(self.script)), frames)
        self.assertNotIn(None, [file for _, file in frames])

    def test_code_without_a_file_is_no_frame(self):
        self.trace("import helper\nexec(compile('helper.wait()', '', 'exec'))", env=self.packages)
        self.assertIn((("<module>", "main.py", 2), ("wait", "helper.py", 2)), self.long_stacks())

    def test_a_forked_child_has_its_own_frames(self):
        source = """
            import helper, os
            def child(): helper.wait()
            helper.wait()
            os.wait() if os.fork() else child()
        """
        self.trace(source, env=self.packages)
        names = [[frame[0] for frame in stack] for stack in self.long_stacks()]
        self.assertIn(["<module>", "child", "wait"], names)

    def test_a_console_scripts_package_is_the_users(self):
        self.trace(CONSOLE_SCRIPT, name="bin/tool", env=self.packages)
        self.assertGreater(self.time_by_site()[self.tool_site], LONG)
        if "loops" in self.facts("sensor")["scopes"]:
            rounds = self.rows("SELECT site FROM scopes WHERE kind = 'round'")
            self.assertEqual(rounds, [(self.tool_site.replace(":5", ":4"),)] * 2)

    def test_a_package_that_is_run_as_a_module_is_the_users(self):
        self.write("site-packages/tool/__main__.py", "from .cli import main; main()")
        for flags in (["-m", "tool", "-m", "helper"], ["-um", "tool"], ["-umtool"]):
            self.trace("", flags=flags, env=self.packages)
            self.assertGreater(self.time_by_site()[self.tool_site], LONG, flags)

    def test_it_is_the_users_in_a_spawned_process_too(self):
        source = """
            import multiprocessing
            from tool.cli import main
            if __name__ == "__main__":
                multiprocessing.get_context("spawn").Process(target=main).start()
        """
        self.write("site-packages/tool/serve.py", source)
        self.trace("", flags=["-m", "tool.serve"], env=self.packages)
        self.assertGreater(self.time_by_site()[self.tool_site], LONG)

    def test_the_users_own_file_outranks_the_package_that_runs_it(self):
        runner = "import runpy, sys; runpy.run_path(sys.argv[1])"
        self.write("site-packages/tool/__main__.py", runner)
        self.trace("import tool.cli\ntool.cli.main()", flags=["-m", "tool"], env=self.packages)
        self.assertGreater(self.time_by_site()[self.site("main()")], LONG)

    def test_a_package_that_is_only_imported_is_a_library(self):
        self.trace(CONSOLE_SCRIPT, env=self.packages)
        self.assertGreater(self.time_by_site()[self.site("sys.exit")], LONG)

    def test_packages_installed_into_any_folder_are_libraries(self):
        (self.folder / "site-packages").rename(self.folder / "target")
        self.write("target/tool-1.dist-info/METADATA", "")
        packages = {"PYTHONPATH": self.folder / "target"}
        self.trace(CONSOLE_SCRIPT, env=packages)
        self.assertGreater(self.time_by_site()[self.site("sys.exit")], LONG)
        self.trace(CONSOLE_SCRIPT, name="target/bin/tool", env=packages)
        self.assertGreater(self.time_by_site()[f"{self.folder}/target/tool/cli.py:5"], LONG)
        self.trace("import time; time.sleep(0.2)", name="target/handler.py", env=packages)
        self.assertGreater(self.time_by_site()[self.site("sleep")], LONG)

    def test_a_notebooks_site_is_its_cell(self):
        if subprocess.run([PYTHON, "-c", "import IPython"], capture_output=True).returncode:
            self.write(
                "site-packages/IPython/core/compilerop.py",
                """
                class CachingCompiler:
                    def cache(self, code, number=0, raw_code=None):
                        return "/tmp/ipykernel_7/123.py"
                """,
            )
        source = """
            from IPython.core.compilerop import CachingCompiler
            cell = "import helper\\nfor _ in [1]:\\n    helper.wait()"
            exec(compile(cell, CachingCompiler().cache(cell, 3, raw_code=cell), "exec"))
        """
        self.trace(source, env=self.packages)
        self.assertGreater(self.time_by_site()["cell 3:3"], LONG)
        self.assertEqual([s.site for s in self.spans("import") if s.name == "helper"], ["cell 3:1"])
        if "loops" in self.facts("sensor")["scopes"]:
            self.assertIn(("cell 3:2",), self.rows("SELECT site FROM scopes WHERE kind = 'loop'"))
