"""The benchmark of `coldspot warm` must fail what deserves to fail."""

import sys
from pathlib import Path
from unittest import mock

from harness import ROOT, Case

sys.path.insert(0, str(ROOT / "scripts"))

from measure import warm_judge
from measure.results import Results, Run
from measure.warm_runs import COLD, FILL, FIRST_RESULT, STARTS, TUNED, UNTUNED, WARM

TWICE_AS_FAST = next(start for start in STARTS if start.speedup == 2)


def verdicts(start, runs):
    return [row[-1] == "met" for row in warm_judge.rows_of(start, Results(runs), Path())]


class WarmJudge(Case):
    def judge(self, warm_ms=(400, 450, 5000), outputs=(7.0, 2.5), predicted_ms=550):
        def run(tool, ms, numbers=(7.0, 2.5)):
            figures = {f"output {index}": number for index, number in enumerate(numbers)}
            return Run(TWICE_AS_FAST.name, tool, 0, "", figures={FIRST_RESULT: ms, **figures})

        runs = [run(FILL, 1100), run(COLD, 1000), *(run(WARM, ms, outputs) for ms in warm_ms)]
        with mock.patch.object(warm_judge, "predicted_saving_ms", return_value=predicted_ms):
            return verdicts(TWICE_AS_FAST, runs)

    def test_speed_is_by_medians(self):
        self.assertEqual(self.judge(), [True, True, True])
        self.assertFalse(self.judge(warm_ms=(100, 510, 510))[0])

    def test_outputs_may_differ_only_by_rounding(self):
        self.assertTrue(self.judge(outputs=(7.0, 2.5001))[1])
        for outputs in [(7.0, 2.51), (7.001, 2.5), (7.0,)]:
            self.assertFalse(self.judge(outputs=outputs)[1])

    def test_a_prediction_that_is_off_or_absent_misses(self):
        for predicted_ms in (None, 430, 670):
            self.assertFalse(self.judge(predicted_ms=predicted_ms)[2])

    def test_each_rounds_speed_up_is_shown(self):
        times = {FILL: [900], COLD: [900, 600, 600], WARM: [300, 400, 200]}
        runs = [
            Run(TWICE_AS_FAST.name, tool, repeat, "", figures={FIRST_RESULT: ms})
            for tool, each in times.items()
            for repeat, ms in enumerate(each)
        ]
        with mock.patch.object(warm_judge, "predicted_saving_ms", return_value=600):
            speed, _, prediction = warm_judge.rows_of(TWICE_AS_FAST, Results(runs), Path())
        self.assertEqual(speed[-2:], ["2.00x (1.50 to 3.00)", "met"])
        self.assertEqual(prediction[-2:], ["+100% (+0% to +200%)", "**missed**"])

    def test_a_row_without_runs_misses(self):
        self.assertEqual(self.judge(warm_ms=()), [False])

    def test_the_tuned_row(self):
        def judge(*warm_steps):
            steps = {FILL: [9000, 47], UNTUNED: [500, 50], WARM: list(warm_steps)}
            runs = [Run(TUNED.name, tool, 0, "", steps_ms=ms) for tool, ms in steps.items()]
            return verdicts(TUNED, runs)

        self.assertEqual(judge(640, 47.5), [True, True])
        self.assertEqual(judge(660, 48.5), [False, False])
