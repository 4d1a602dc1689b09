"""Holds a report's steps against the times that the program printed in the same run."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence

from measure.accuracy_judge import NS_PER_MS, STEP_TOLERANCE, Report
from measure.command_line import format_ms
from measure.results import Run
from measure.verdict import Verdict

SLACK_MS = 3.0  # a short step may be off by this much
CLOSE_SHARE = 0.9
NEARLY_SLOWEST = 0.8
CHORES = ("checkpoint", "evaluation")  # a program's timer may cover those that follow a step

HEADINGS = ["Row", "Runs", "Steps from", "Steps", "Close", "Slowest: reported, timed", "Verdict"]


def chores_after_ms(report: Report) -> list[float]:
    """For each step, the chores that begin between its start and the next step's."""
    starts = [step["start_ns"] for step in report["steps"]]
    chores = [phase for phase in report.get("phases", []) if phase["kind"] in CHORES]
    return [
        sum(chore["wall_ns"] for chore in chores if start <= chore["start_ns"] < end) / NS_PER_MS
        for start, end in zip(starts, [*starts[1:], math.inf])
    ]


def is_near(reported_ms: float, timed_ms: float) -> bool:
    return abs(reported_ms - timed_ms) <= max(SLACK_MS, STEP_TOLERANCE * timed_ms)


class Comparison:
    """One run's reported steps beside its timed ones, of which there is at least one."""

    def __init__(self, report: Report, timed_ms: Sequence[float]) -> None:
        self.report = report
        self.timed_ms = timed_ms
        self.reported_ms: list[float] = [step["wall_ns"] / NS_PER_MS for step in report["steps"]]
        self.slowest = timed_ms.index(max(timed_ms))
        self.close = [
            is_near(reported, timed) or is_near(reported + chores, timed)
            for timed, reported, chores in zip(timed_ms, self.reported_ms, chores_after_ms(report))
        ]

    def problems(self) -> list[str]:
        if len(self.reported_ms) != len(self.timed_ms):
            return ["the number of steps is wrong"]
        focus = self.report["focus_step"]
        focus_ms = -math.inf if focus is None else self.reported_ms[focus]
        holds = {
            "too many lengths are off": sum(self.close) >= CLOSE_SHARE * len(self.close),
            "the slowest step's length is off": self.close[self.slowest],
            "the focus is not on a slowest step": focus_ms
            >= NEARLY_SLOWEST * max(self.reported_ms),
        }
        return [problem for problem, held in holds.items() if not held]

    def figures(self) -> list[str]:
        slowest = self.slowest
        reported = format_ms(self.reported_ms[slowest]) if slowest < len(self.close) else "none"
        return [
            self.report.get("steps_from") or "",
            f"{len(self.reported_ms)} of {len(self.timed_ms)}",
            str(sum(self.close)),
            f"step {slowest}: {reported}, {format_ms(self.timed_ms[slowest])}",
        ]


def judge_steps(row: str, runs: Sequence[Run], report_of: Callable[[Run], Report]) -> Verdict:
    """The steps must be right in every run. `report_of` raises ValueError if there is no report."""
    verdict = Verdict(HEADINGS, row, len(runs))
    failures = [
        run.failure or "it timed no step" for run in runs if run.failure or not run.steps_ms
    ]
    if failures or not runs:
        return verdict.failing(failures[0] if failures else "not measured")
    try:
        comparisons = [Comparison(report_of(run), run.steps_ms) for run in runs]
    except ValueError as error:
        return verdict.failing(str(error))
    misses = Counter(problem for each in comparisons for problem in each.problems())
    worst = min(comparisons, key=lambda each: (not each.problems(), sum(each.close)))
    verdict.figures = dict(zip(HEADINGS[2:], worst.figures()))
    verdict.problems = [f"{each} in {count} of {len(runs)} runs" for each, count in misses.items()]
    return verdict
