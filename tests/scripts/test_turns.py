"""Paced processes never run steps at the same time."""

import itertools
import os
import sys
from unittest import mock

from harness import ROOT, Case

sys.path.insert(0, str(ROOT / "scripts"))

from measure.benchmark_judge import steady_step
from measure.results import Run
from measure.turns import STEPS_A_TURN, run_in_turns

STEPS = 3 * STEPS_A_TURN
PACED = """
echo ready
for step in $(seq 0 30); do
    read -r
    [ "$step" != "$2" ] || { echo 'out of memory' >&2; exit 3; }
    echo "$1" >> "$0"
    echo "step $step: 1.000 ms"
done
"""


class Turns(Case):
    def run_all(self, **last_steps):
        commands = [
            (["bash", "-c", PACED, self.folder / "log", name, str(last)], dict(os.environ))
            for name, last in last_steps.items()
        ]
        return run_in_turns(commands, STEPS)

    def test_each_takes_a_whole_turn_before_any_takes_another(self):
        outcomes = self.run_all(a=None, b=None, c=None)
        self.assertEqual([each.status for each in outcomes], [0, 0, 0])
        self.assertEqual([each.stdout.count("step") for each in outcomes], [STEPS + 1] * 3)
        order = (self.folder / "log").read_text().split()
        for first in range(0, 3 * STEPS, 3 * STEPS_A_TURN):
            turns = itertools.groupby(order[first : first + 3 * STEPS_A_TURN])
            self.assertCountEqual(
                [(name, len(list(steps))) for name, steps in turns],
                [(name, STEPS_A_TURN) for name in "abc"],
            )

    def test_programs_that_log_their_steps_take_turns_too(self):
        program = """if True:
            import sys, tl
            tl.log("imports")
            for step in range(6):
                with open(sys.argv[1], "a") as log: log.write(sys.argv[2])
                tl.log("evaluate"); tl.log(f"step {step}")
        """
        env = {**os.environ, "PACED": "1", "PYTHONPATH": str(ROOT / "examples" / "programs")}
        commands = [
            ([sys.executable, "-B", "-c", program, self.folder / "log", name], env) for name in "ab"
        ]
        self.assertEqual([each.status for each in run_in_turns(commands, 6, 2)], [0, 0])
        self.assertRegex((self.folder / "log").read_text(), "^(aabb|bbaa){3}$")

    def test_one_that_fails_leaves_the_others_to_finish(self):
        failed, whole = self.run_all(a=12, b=None)
        self.assertEqual((failed.status, failed.stderr), (3, "out of memory\n"))
        self.assertEqual((whole.status, whole.stdout.count("step")), (0, STEPS + 1))

    def test_only_a_wait_that_is_too_long_ends_a_process(self):
        slow = 'echo ready; for i in $(seq 0 30); do read -r; sleep $0; echo "step $i: 1 ms"; done'
        commands = [(["bash", "-c", slow, pause], dict(os.environ)) for pause in ("0.05", "60")]
        with mock.patch("measure.programs.TIMEOUT_S", 2):
            long, hung = run_in_turns(commands, STEPS)
        self.assertEqual((long.status, hung.status), (0, -9))

    def test_the_steady_step_leaves_out_settling_and_waking(self):
        turn = [50] + [2] * (STEPS_A_TURN - 1)
        run = Run("launch", "coldspot", 0, "a GPU", steps_ms=[9] * STEPS_A_TURN + turn * 3)
        self.assertEqual(steady_step(run), 2)
