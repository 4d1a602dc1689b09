"""scripts/accuracy and scripts/benchmark must fail what deserves to fail."""

import sys
import unittest
from dataclasses import replace

from harness import ROOT

sys.path.insert(0, str(ROOT / "scripts"))

from measure import benchmark_cases as cases
from measure.accuracy_judge import RowJudge, net_drop_ms
from measure.accuracy_rows import ROWS, STARTUP, Row
from measure.benchmark_judge import Measure, first_step, steady_step, verdict_of
from measure.intervals import mean_estimate, ratio_estimate
from measure.programs import Outcome, Program
from measure.results import COLDSPOT, UNTRACED, Results, Run

SLOW = Program(("conv", "--search"))
FIXED = Program(("conv",))
ROW = Row("search", SLOW, cause="autotuning", top=True, fixed=FIXED)


def ledger(**causes_ms):
    causes = {cause: int(ms * 1e6) for cause, ms in causes_ms.items()}
    return {"wall_ns": sum(causes.values()), "causes": causes}


def report(**first_step_ms):
    return {
        "trace": {"complete": True},
        "startup": ledger(driver_init=200),
        "steps": [ledger(work=10, **first_step_ms), ledger(work=10), ledger(work=10)],
        "steady": {"wall_ns": 10_000_000, "bound": "cpu"},
        "findings": [{"cause": cause, "recurs": "per_process"} for cause in first_step_ms],
        "remedies": [],
    }


class Accuracy(unittest.TestCase):
    """Step 0 really takes 1010 ms, and 110 ms once fixed: a saving of 900 ms."""

    def setUp(self):
        self.runs = [
            Run(program.name, tool, repeat, "a GPU", steps_ms=[first_ms, 10, 10])
            for program, first_ms in ((SLOW, 1010), (FIXED, 110))
            for tool in (UNTRACED, COLDSPOT)
            for repeat in range(3)
        ]

    def problems(self, slow, row=ROW):
        reports = {SLOW.name: slow, FIXED.name: report(lazy_loading=100)}
        judge = RowJudge(row, Results(self.runs), lambda run: reports[run.program])
        return judge.judge().problems

    def test_a_right_report_passes(self):
        self.assertEqual(self.problems(report(autotuning=1000)), [])

    def test_cost_that_moves_is_subtracted(self):
        drops = {"autotuning": 1000, "lazy_loading": -100, "work": -50, "tracer": -9}
        self.assertEqual(net_drop_ms("autotuning", drops), 900)

    def test_time_under_the_wrong_cause_earns_nothing(self):
        problems = self.problems(report(autotuning=600, jit=400))
        self.assertEqual(problems, ["the drop is not the real saving"])

    def test_the_saving_may_be_off_by_15_percent(self):
        self.assertEqual(self.problems(report(autotuning=1134)), [])
        self.assertEqual(len(self.problems(report(autotuning=1136))), 1)

    def test_a_fix_that_saves_nothing_fails(self):
        for run in self.runs:
            if run.tool == UNTRACED:
                run.steps_ms[0] = 1010
        self.assertEqual(len(self.problems(report(autotuning=1000))), 1)

    def test_one_odd_run_does_not_move_the_median(self):
        self.runs[0].steps_ms[0] = 9000
        self.assertEqual(self.problems(report(autotuning=1000)), [])

    def test_a_saving_is_taken_within_each_round(self):
        # The host is slow in round 0, and turns fast between the two programs of round 1.
        for run in self.runs:
            if run.tool == UNTRACED and (run.repeat, run.program) in {
                (0, SLOW.name),
                (0, FIXED.name),
                (1, SLOW.name),
            }:
                run.steps_ms[0] += 500
        self.assertEqual(self.problems(report(autotuning=1000)), [])

    def test_the_fixed_programs_step_must_match_too(self):
        for run in self.runs:
            if (run.program, run.tool) == (FIXED.name, COLDSPOT):
                run.steps_ms[0] = 800
        self.assertEqual(self.problems(report(autotuning=1000)), ["step 0 took 800 ms, not 110 ms"])

    def test_rounds_that_only_the_fixed_program_ran_do_not_count(self):
        self.runs += [
            Run(FIXED.name, tool, repeat, "a GPU", steps_ms=[500, 10, 10])
            for tool in (UNTRACED, COLDSPOT)
            for repeat in range(3, 9)
        ]
        self.assertEqual(self.problems(report(autotuning=1000)), [])

    def test_5_percent_may_be_unexplained(self):
        self.assertEqual(self.problems(report(autotuning=951, unexplained=49)), [])
        problems = self.problems(report(autotuning=949, unexplained=51))
        self.assertEqual(problems, ["too much unexplained"])

    def test_1_ms_may_be_unexplained(self):
        row = Row("quiet", SLOW, step=1)
        slow = report(autotuning=1000)
        slow["steps"][1] = ledger(work=9, unexplained=0.9)
        self.assertEqual(self.problems(slow, row), [])
        slow["steps"][1] = ledger(work=9, unexplained=1.1)
        self.assertEqual(self.problems(slow, row), ["too much unexplained"])

    def test_a_wrong_top_cause_fails(self):
        problems = self.problems(report(autotuning=400, jit=600), replace(ROW, fixed=None))
        self.assertEqual(problems, ["wrong top cause in 3 of 3 runs"])

    def test_steps_must_match_the_programs_own(self):
        slow = report(autotuning=1000)
        slow["steps"].pop()
        self.assertEqual(self.problems(slow), ["wrong number of steps"])
        slow["steps"].clear()
        self.assertEqual(self.problems(slow), ["wrong number of steps", "no step 0"])
        problems = self.problems(report(autotuning=490), replace(ROW, fixed=None))
        self.assertEqual(problems, ["step 0 took 1.01 s, not 500 ms"])

    def test_a_run_without_steps_is_judged_on_its_startup(self):
        row = Row("imports", SLOW, step=STARTUP, cause="import", top=True)
        for run in self.runs:
            run.steps_ms.clear()
        slow = {**report(), "steps": [], "steady": None, "startup": ledger(**{"import": 900})}
        self.assertEqual(self.problems(slow, row), [])
        slow["startup"] = ledger(**{"import": 900, "unexplained": 100})
        self.assertEqual(self.problems(slow, row), ["too much unexplained"])

    def test_a_failed_or_missing_run_is_shown(self):
        self.runs[0].take(Outcome(1, "", "Traceback\nout of memory\n", 0, 0))
        (problem,) = self.problems(report(autotuning=1000))
        self.assertIn("exit status 1: out of memory", problem)
        self.runs = self.runs[3:]
        self.assertEqual(self.problems(report(autotuning=1000)), ["not measured"])

    def test_verdicts_and_controls(self):
        self.assertEqual(self.problems(report(), Row("c", SLOW, step=None, bound="cpu")), [])
        self.assertTrue(self.problems(report(), Row("g", SLOW, step=None, bound="gpu")))
        control = Row("control", SLOW, step=None, warm=True)
        self.assertEqual(self.problems(report(), control), [])
        self.assertTrue(self.problems(report(lazy_loading=3), control))

    def test_what_else_a_report_must_say(self):
        slow = {**report(autotuning=1000), "searches": [], "advice": []}
        self.assertEqual(self.problems(slow, replace(ROW, recurs="per_process", only_in=(0,))), [])
        for claim in (
            {"recurs": "per_shape"},
            {"only_in": (0, 2)},
            {"parts": ("jit",)},
            {"present": ("allocation",)},
            {"absent": ("autotuning",)},
            {"searches": True},
            {"advice": "memory_peak"},
        ):
            self.assertEqual(len(self.problems(slow, replace(ROW, **claim))), 1, claim)

    def test_the_top_remedy_may_be_off_by_20_percent(self):
        row = replace(ROW, remedies={"no_search": FIXED})
        for name, saving_ms, problems in (
            ("no_search", 1079, []),
            ("no_search", 1081, ["the remedy's saving is off"]),
            ("other", 900, ["the top remedy was not measured"]),
        ):
            slow = report(autotuning=1000)
            slow["remedies"] = [{"id": name, "saving_ns": saving_ms * 1e6}]
            self.assertEqual(self.problems(slow, row), problems)

    def test_different_programs_never_share_results(self):
        programs = {program for row in ROWS for program, _ in row.runs()}
        self.assertEqual(len({program.name for program in programs}), len(programs))


class Benchmark(unittest.TestCase):
    def verdict(self, measure, untraced_ms, traced_ms):
        runs = [
            Run(measure.case.name, tool, repeat, "a GPU", steps_ms=[ms] * 4)
            for tool, times in ((UNTRACED, untraced_ms), (COLDSPOT, traced_ms))
            for repeat, ms in enumerate(times)
        ]
        return verdict_of(measure, Results(runs))

    def test_intervals(self):
        estimate = mean_estimate([1, 2, 3, 4, 5])
        self.assertAlmostEqual(estimate.low, 1.037, places=3)
        self.assertAlmostEqual(estimate.high, 4.963, places=3)
        self.assertAlmostEqual(ratio_estimate([2, 0.5]).value, 1)

    def test_runs_are_paired_by_round(self):
        measure = Measure("steady", cases.LAUNCH, steady_step, 1.03)
        self.assertEqual(self.verdict(measure, [10, 20, 40], [10.2, 20.4, 40.8]), "met")
        self.assertEqual(self.verdict(measure, [10, 20, 40], [11, 22, 44]), "MISSED")
        self.assertEqual(self.verdict(measure, [10, 10], [9, 11]), "met, within the noise")
        self.assertEqual(self.verdict(measure, [10], [30]), "MISSED, in a single run")
        self.assertEqual(self.verdict(measure, [10, 10], []), "NOT MEASURED")

    def test_a_first_step_may_take_10_ms_more(self):
        measure = Measure("first", cases.LAUNCH, first_step, 1.05, allowance_ms=10)
        self.assertEqual(self.verdict(measure, [5, 5], [14, 14]), "met: 9.0 ms more")
        self.assertEqual(self.verdict(measure, [5, 5], [16, 16]), "MISSED")

    def test_a_failed_run_fails_its_row(self):
        measure = Measure("steady", cases.LAUNCH, steady_step, 1.03)
        run = Run("launch", COLDSPOT, 0, "a GPU", failure="no kernel was recorded")
        self.assertIn("no kernel was recorded", verdict_of(measure, Results([run])))
