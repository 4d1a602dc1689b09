"""Holds a report's first screen and its remedies against a known loss, and what its fix saves."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from statistics import median

from measure.accuracy_judge import (
    NEGLIGIBLE_MS,
    NS_PER_MS,
    REMEDY_TOLERANCE,
    UNEXPLAINED_SHARE,
    Report,
    cause_ms,
    spread_of,
    with_error,
    within,
)
from measure.command_line import format_ms
from measure.remedy_rows import RemedyRow
from measure.results import COLDSPOT, UNTRACED, Results, Run
from measure.steps_recording import sites_of
from measure.verdict import Verdict

SCREEN_LINES = 40
LEADING_REMEDIES = 2

HEADINGS = ["Row", "Rounds", "Remedy", "Predicted", "Real saving", "Unexplained", "Verdict"]


def names_cause(row: RemedyRow, screen: str) -> bool:
    return row.words in " ".join(screen.split())


def names_line(row: RemedyRow, screen: str) -> bool:
    if row.source.endswith(".cu"):
        return f"[{row.line}]" in screen
    return not sites_of(row.source, row.line).isdisjoint(re.findall(r"\w+\.py:\d+", screen))


def leading_remedy(row: RemedyRow, report: Report) -> Report | None:
    leading = report["remedies"][:LEADING_REMEDIES]
    return next((each for each in leading if each["id"] in row.remedies), None)


def unnamed_share_of_wait(report: Report) -> float:
    return float(report["startup"]["unnamed_ns"] / report["first_result_ns"])


def unexplained_share_of_later_losses(report: Report) -> float:
    """Of all that is not work in the steps after the first, and in the phases among them."""
    first, last = report["steps"][0], report["steps"][-1]
    phases = [
        each for each in report["phases"] if first["start_ns"] < each["start_ns"] < last["start_ns"]
    ]
    ledgers = report["steps"][1:] + phases
    unexplained = sum(cause_ms(each, "unexplained") for each in ledgers)
    lost = sum(each["wall_ns"] / NS_PER_MS - cause_ms(each, "work") for each in ledgers)
    return unexplained / lost if unexplained > NEGLIGIBLE_MS else 0.0


def savings_ms(row: RemedyRow, results: Results) -> list[float]:
    def time_of(run: Run) -> float:
        """A whole program logs its set-up, evaluations and checkpoints beside its steps."""
        if "logged" in run.figures:
            return run.figures["logged"]
        return sum(run.steps_ms) + run.figures["first_step"] * row.in_startup

    def times(name: str) -> dict[tuple[str, int], float]:
        return {run.round: time_of(run) for run in results.of(name, UNTRACED)}

    slow, fixed = times(row.name), times(row.fixed_name)
    return [slow[key] - fixed[key] for key in slow if key in fixed]


def check_saving(verdict: Verdict, predicted: float, savings: Sequence[float]) -> None:
    """The noise is the range of the rounds' savings."""
    saved = median(savings)
    verdict.figures["Predicted"] = with_error(predicted, saved)
    verdict.figures["Real saving"] = format_ms(saved) + spread_of(list(savings))
    is_within_noise = min(savings) <= predicted <= max(savings)
    if saved <= 0:
        verdict.problems.append("the fix saves nothing")
    elif not within(predicted, saved, REMEDY_TOLERANCE) and not is_within_noise:
        verdict.problems.append("the remedy's saving is off")


def judge_remedy(
    row: RemedyRow,
    results: Results,
    report_of: Callable[[Run], Report],
    text_of: Callable[[Run], str],
) -> Verdict:
    """Sizes are judged by their medians; what is named must be right in every run."""
    traced = results.of(row.name, COLDSPOT)
    verdict = Verdict(HEADINGS, row.name, len(traced))
    kinds = [results.of(each.name, tool) for each, tool in row.series()]
    failures = [run.failure for runs in kinds for run in runs if run.failure]
    if failures or not all(kinds):
        return verdict.failing(failures[0] if failures else "not measured")
    try:
        reports = [report_of(run) for run in traced]
        screens = ["\n".join(text_of(run).splitlines()[:SCREEN_LINES]) for run in traced]
    except ValueError as error:
        return verdict.failing(str(error))
    if not all(report["steps"] for report in reports):
        return verdict.failing("no steps were found")

    remedies = [remedy for report in reports if (remedy := leading_remedy(row, report))]
    held = {
        "the cause is not named": sum(names_cause(row, screen) for screen in screens),
        "the line is not named": sum(names_line(row, screen) for screen in screens),
        "the fix is no leading remedy": len(remedies),
    }
    verdict.problems = [
        f"{problem} in {len(traced) - count} of {len(traced)} runs"
        for problem, count in held.items()
        if count < len(traced)
    ]
    if remedies:
        verdict.figures["Remedy"] = f"`{remedies[0]['id']}`"
    if remedies and row.saves_time:
        predicted = median(remedy["saving_ns"] for remedy in remedies) / NS_PER_MS
        check_saving(verdict, predicted, savings_ms(row, results))

    shares = [median(map(unnamed_share_of_wait, reports))]
    if not row.in_startup and row.saves_time:
        shares.append(median(map(unexplained_share_of_later_losses, reports)))
    verdict.figures["Unexplained"] = ", ".join(f"{share:.1%}" for share in shares)
    if max(shares) > UNEXPLAINED_SHARE:
        verdict.problems.append("too much unexplained")
    return verdict
