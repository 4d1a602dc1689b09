"""The tables of remedies and waits must fail a report that is wrong in any one way."""

import sys
import unittest

from harness import ROOT

sys.path.insert(0, str(ROOT / "scripts"))

from measure.remedy_judge import SCREEN_LINES, judge_remedy, savings_ms
from measure.remedy_rows import REMEDY_ROWS
from measure.results import COLDSPOT, UNTRACED, Results, Run
from measure.steps_recording import printed_figures_ms, sites_of
from measure.waits_judge import WAITS_ROWS, judge_waits

MS = 1_000_000
ROWS = {row.name: row for row in REMEDY_ROWS + WAITS_ROWS}
GIL = ROWS["remedy-gil_thread"]
(GIL_SITE,) = sites_of("small.py", GIL.line)
SCREEN = f"host stall [{GIL_SITE}] another thread holding\n   the GIL"


def report(remedies=(("free_gil", 1000),), unnamed_ms=0, unexplained_ms=0, first_ms=2000, tree=()):
    slow = {"work": 10 * MS, "unexplained": unexplained_ms * MS}
    return {
        "first_result_ns": first_ms * MS,
        "startup": {"unnamed_ns": unnamed_ms * MS, "tree": tree},
        "steps": [
            {"start_ns": 0, "wall_ns": 10 * MS, "causes": {"work": 10 * MS}},
            {"start_ns": 10 * MS, "wall_ns": 1010 * MS, "causes": slow},
        ],
        "phases": [],
        "remedies": [{"id": name, "saving_ns": ms * MS} for name, ms in remedies],
    }


class Remedies(unittest.TestCase):
    def problems(self, screen=SCREEN, savings=(1000,), **changes):
        def run(name, tool, repeat, step_ms):
            return Run(name, tool, repeat, "a GPU", "", [10, step_ms], {"first_step": 2000})

        runs = [run(GIL.name, COLDSPOT, 0, 1010)]
        for repeat, saved in enumerate(savings):
            runs += [run(GIL.name, UNTRACED, repeat, 10 + saved)]
            runs += [run(GIL.fixed_name, UNTRACED, repeat, 10)]
        verdict = judge_remedy(GIL, Results(runs), lambda _: report(**changes), lambda _: screen)
        return "; ".join(verdict.problems)

    def test_a_right_report_passes(self):
        self.assertEqual(self.problems(), "")

    def test_cause_and_line_must_be_on_the_first_screen(self):
        self.assertIn("cause is not named", self.problems(f"[{GIL_SITE}] sleeping"))
        self.assertIn("line is not named", self.problems(SCREEN.replace("]", "0]")))
        self.assertIn("cause is not named", self.problems("\n" * SCREEN_LINES + SCREEN))

    def test_the_fix_must_be_first_or_second(self):
        remedies = [("warm_up", 1), ("freeze_gc", 1), ("free_gil", 1000)]
        self.assertEqual(self.problems(remedies=remedies[1:]), "")
        self.assertIn("no leading remedy", self.problems(remedies=remedies))

    def test_its_saving_must_be_within_a_fifth_or_the_range_of_the_rounds(self):
        self.assertEqual(self.problems(savings=[840]), "")
        self.assertEqual(self.problems(savings=[500, 600, 1001]), "")
        self.assertIn("saving is off", self.problems(savings=[500, 830, 999]))
        self.assertIn("saves nothing", self.problems(savings=[-5, 0, 1001]))
        self.assertIn("not measured", self.problems(savings=[]))

    def test_a_twentieth_may_be_unexplained(self):
        self.assertEqual(self.problems(unnamed_ms=100, unexplained_ms=50), "")
        self.assertIn("too much unexplained", self.problems(unnamed_ms=101))
        self.assertIn("too much unexplained", self.problems(unexplained_ms=51))

    def test_a_whole_programs_saving_is_in_all_that_it_logs_but_its_imports(self):
        printed = "T 1.0 7000.0 ms imports\nT 2.0 30.0 ms step 0\nT 3.0 500.0 ms checkpoint\n"
        self.assertEqual(printed_figures_ms(printed), {"logged": 530})
        row = ROWS["whole-lit"]
        runs = [
            Run(name, UNTRACED, 0, "a GPU", "", [30], {"logged": ms})
            for name, ms in ((row.name, 530), (row.fixed_name, 130))
        ]
        self.assertEqual(savings_ms(row, Results(runs)), [400])

    def test_only_the_untraced_runs_share_a_kept_cache(self):
        kept = [row.program.filled for row, _ in ROWS["whole-solver"].series()]
        self.assertEqual(kept, [(), ("cuda",), ("cuda",)])

    def test_each_row_names_a_line_that_exists(self):
        for row in REMEDY_ROWS:
            with self.subTest(row.name):
                self.assertTrue(sites_of(row.source, row.line))


class Waits(unittest.TestCase):
    def problems(self, path, charged_ms, **changes):
        row, label = ROWS[f"waits-torchrun-{path}"], "the last rank, before it joins"
        printed = f'planted 1.000 s: {label}\n{{"first_result_s": 2.0}}'
        run = Run(row.name, COLDSPOT, 0, "a GPU", figures=printed_figures_ms(printed))
        (site,) = sites_of("ranks.py", label)
        delay = {"site": "/app/planted.py:21", "wall_ns": charged_ms * MS, "children": []}
        call = {**delay, "site": f"/app/{site}", "children": [delay]}
        tree = [{"site": None, "wall_ns": 2000 * MS, "children": [call]}]
        return "; ".join(judge_waits(row, [run], lambda _: report(tree=tree, **changes)).problems)

    def test_a_delay_on_the_way_must_be_placed_within_a_tenth(self):
        self.assertEqual(self.problems("on", 910), "")
        self.assertIn("misplaced", self.problems("on", 890))
        self.assertIn("misplaced", self.problems("on", 1110))

    def test_a_delay_beside_it_must_not_be_charged(self):
        self.assertEqual(self.problems("off", 0), "")
        self.assertIn("misplaced", self.problems("off", 110))

    def test_the_first_result_must_be_the_stopwatchs(self):
        self.assertEqual(self.problems("on", 1000, first_ms=2030), "")
        self.assertIn("first result is off", self.problems("on", 1000, first_ms=1950))
