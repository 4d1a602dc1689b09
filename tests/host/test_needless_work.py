"""Start-up that a program could do without: imports it never runs, and what it builds anew."""

import pickle
import subprocess

from host.scoped import ScopedCase, needs_monitoring

LOADING_S = 0.3
PACKAGE = f"""
import time
def spin(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end: pass
spin({LOADING_S})
def use(): pass
"""
LOOP = "\nfor _ in range(10): model(); optimizer.step()\n"


@needs_monitoring
class NeedlessCase(ScopedCase):
    def remedy(self, name, source):
        self.output = self.record(source).stdout
        return self.remedies().get(name)


class UnusedImports(NeedlessCase):
    def setUp(self):
        super().setUp()
        for name in ("plots", "tables"):
            self.write(f"site-packages/{name}/__init__.py", PACKAGE)

    def assert_deferred(self, source, names, loads=1):
        remedy = self.remedy("defer_imports", source)
        self.assertRegex(remedy["action"], f"^Import ({names}) only in")
        self.assertAlmostEqual(remedy["saving_ns"] / 1e9 / LOADING_S, loads, delta=0.25)

    def test_packages_that_never_run_can_be_deferred(self):
        self.assert_deferred("import plots, tables" + LOOP, "plots, tables|tables, plots", 2)

    def test_one_that_runs_however_briefly_cannot(self):
        self.assert_deferred("import plots, tables; tables.use()" + LOOP, "plots")
        self.assertEqual(self.rows("SELECT count(*) FROM imports WHERE module = 'tables'"), [(1,)])

    def test_one_that_runs_only_after_the_steps_can(self):
        self.assert_deferred("import plots" + LOOP + "time.sleep(0.05); plots.use()", "plots")

    def test_one_that_a_later_package_would_import_cannot(self):
        self.write("site-packages/reader/__init__.py", "import tables\ndef read(): pass")
        self.assert_deferred("import plots, tables, reader; reader.read()" + LOOP, "plots")

    def test_unless_that_one_is_unused_too(self):
        self.write("site-packages/charts/__init__.py", "import tables" + PACKAGE)
        self.assert_deferred("import tables, charts" + LOOP, "charts, tables|tables, charts", 2)

    def test_what_an_unused_package_loads_for_a_used_one_is_not_saved(self):
        self.write("site-packages/charts/__init__.py", "import tables" + PACKAGE)
        self.assert_deferred("import charts, tables; tables.use()" + LOOP, "charts")

    def test_one_that_only_a_forked_worker_runs_cannot(self):
        source = """
import os, tables
if not os.fork(): tables.spin(0.2); os._exit(0)
os.wait()"""
        self.assertIsNone(self.remedy("defer_imports", source + LOOP))

    def test_one_that_a_forked_worker_runs_too_briefly_to_be_sampled_cannot(self):
        source = """
import os, plots, tables
def work(): tables.use()
if not os.fork():
    work(); os._exit(0)
os.wait()"""
        self.assert_deferred(source + LOOP, "plots")

    def test_one_whose_compiled_code_or_constant_is_used_cannot(self):
        self.write("site-packages/tables/__init__.py", PACKAGE + "size, LIMIT = len, 3")
        self.write("common.py", "import tables as tb")
        for use in (
            "import tables\ntables.size('')",
            "from tables import LIMIT as most\nprint(most)",
            "from tables import *\nsize('')",
            "import tables as tb\ndef main(): return tb.LIMIT\nmain()",
            "def main():\n import tables as tb\n return tb.LIMIT\nmain()",
            "def main():\n import tables as tb\n return lambda: tb.LIMIT\nmain()()",
            "from common import tb\ntb.size('')",
            "from common import *\ntb.size('')",
            "import common\ncommon.tb.size('')",
        ):
            with self.subTest(use):
                self.assert_deferred("import plots\n" + use + LOOP, "plots")

    def test_one_that_a_later_file_uses_under_another_name_cannot(self):
        self.write("site-packages/tables/__init__.py", PACKAGE + "size = len")
        self.write("common.py", "import plots\nfrom tables import size")
        self.write("later.py", "from common import size as count\ncount('')")
        self.assert_deferred("import common, later" + LOOP, "plots")

    def test_one_that_is_named_only_on_lines_that_do_not_run_can(self):
        source = """
import plots
def draw(): plots.use()
if not model:
    plots.use()"""
        self.assert_deferred(source + LOOP, "plots")

    def test_a_submodule_is_judged_apart_from_earlier_uses_of_its_package(self):
        self.write(
            "site-packages/charts/__init__.py", "import time; time.sleep(0.01); use = lambda: 0"
        )
        self.write("site-packages/charts/lines.py", PACKAGE)
        source = "import charts\ncharts.use()\nimport plots, charts.lines as lines\n"
        self.assert_deferred(source + LOOP, "plots, charts.lines|charts.lines, plots", 2)
        self.assert_deferred(source + "lines.use()" + LOOP, "plots")

    def test_nothing_is_said_of_a_program_that_left_no_record_of_its_calls(self):
        source = "import os, tables; tables.use()" + LOOP + "time.sleep(1); os._exit(0)"
        self.assertIsNone(self.remedy("defer_imports", source))

    def test_looking_at_a_module_runs_none_of_its_code(self):
        lazy = """
import sys, types
class Lazy(types.ModuleType):
    def __getattribute__(self, name):
        if sys.done: print("touched")
        return super().__getattribute__(name)
sys.modules[__name__].__class__ = Lazy"""
        self.write("site-packages/lazy/__init__.py", PACKAGE + lazy)
        self.remedy(
            "defer_imports", "import sys; sys.done = 0; import lazy" + LOOP + "sys.done = 1"
        )
        self.assertEqual((self.output, self.facts("sensor")["import_use"]), ("", "calls"))


class OwnComputing(NeedlessCase):
    TIMED = "start = time.perf_counter_ns(); %s; print(time.perf_counter_ns() - start)"

    def test_a_table_that_takes_most_of_the_wait_can_be_kept(self):
        source = self.TIMED % "table = [i * i % 7 for i in range(12_000_000)]"
        remedy = self.remedy("keep_result", source + LOOP)
        self.assertAlmostEqual(remedy["saving_ns"] / int(self.output), 0.95, delta=0.2)

    def test_a_small_share_is_not_worth_it(self):
        source = "table = [i * i % 7 for i in range(1_000_000)]; time.sleep(2)"
        self.assertIsNone(self.remedy("keep_result", source + LOOP))

    def test_a_librarys_computing_is_not_the_programs(self):
        self.write("site-packages/tables.py", PACKAGE)
        self.assertIsNone(self.remedy("keep_result", "import tables; tables.spin(1)" + LOOP))

    def test_a_pickles_lists_also_have_to_be_collected_and_made_arrays(self):
        if subprocess.run([self.python, "-c", "import numpy"], capture_output=True).returncode:
            self.skipTest("needs NumPy")
        (self.folder / "rows").write_bytes(pickle.dumps([[0.5] * 50 for _ in range(150_000)]))
        loading = 'rows = pickle.load(open("rows", "rb")); numpy.array(rows, "float32")'
        remedy = self.remedy("avoid_pickle", "import numpy, pickle; " + self.TIMED % loading + LOOP)
        self.assertAlmostEqual(remedy["saving_ns"] / int(self.output), 1, delta=0.2)
