"""The table of what `coldspot warm` saves."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from measure.command_line import format_ms, markdown_table
from measure.programs import execute
from measure.results import Results, Run
from measure.warm_runs import COLD, FILL, FIRST_RESULT, TUNED, UNTUNED, WARM, Start

HEADINGS = ["Measure", "Target", "Runs", "Against", "With a bundle", "Result", "Verdict"]
PREDICTION_ERROR = 0.2
ROUNDING = 1e-3  # two searches may choose kernels that round differently
FIRST_STEP_LIMIT = 1.3
STEADY_LIMIT = 1.02


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def outputs(run: Run) -> list[float]:
    return [value for name, value in run.figures.items() if name.startswith("output ")]


def compare_outputs(cold: Sequence[Run], warm: Sequence[Run]) -> tuple[str, bool]:
    """Whole numbers, such as tokens, must be equal."""
    expected = outputs(cold[0])
    if all(outputs(run) == expected for run in warm):
        return "equal", True
    for got in map(outputs, warm):
        if len(got) != len(expected) or not all(
            math.isclose(a, b, rel_tol=0 if a.is_integer() else ROUNDING)
            for a, b in zip(expected, got)
        ):
            return f"{got} for {expected}", False
    return f"within {ROUNDING:.1%}", True


def predicted_saving_ms(fills: Sequence[Run], build: Path) -> float | None:
    """What the report on the run that filled the bundle, which was cold, says that it saves."""
    for run in fills:
        report = execute([build / "bin/coldspot", "report", "--json", run.trace], dict(os.environ))
        for remedy in json.loads(report.stdout)["remedies"] if report.status == 0 else []:
            if "coldspot warm" in remedy["action"]:
                return float(remedy["saving_ns"]) / 1e6
    return None


def range_over_rounds(values: Sequence[float], form: str) -> str:
    """The host's speed can change between rounds, which two medians do not show."""
    return f" ({min(values):{form}} to {max(values):{form}})" if len(values) > 1 else ""


def start_rows(start: Start, results: Results, build: Path) -> list[list[str]]:
    cold, warm = results.of(start.name, COLD), results.of(start.name, WARM)
    cold_ms, warm_ms = (median(run.figures[FIRST_RESULT] for run in runs) for runs in (cold, warm))
    count, speedup, saved_ms = f"{len(cold)}, {len(warm)}", cold_ms / warm_ms, cold_ms - warm_ms
    rounds = [
        (without.figures[FIRST_RESULT], bundled.figures[FIRST_RESULT])
        for without in cold
        for bundled in warm
        if without.round == bundled.round
    ]
    speedups = range_over_rounds([slow / fast for slow, fast in rounds], ".2f")
    times = [format_ms(cold_ms), format_ms(warm_ms), f"{speedup:.2f}x{speedups}"]
    comparison, same = compare_outputs(cold, warm)
    predicted_ms = predicted_saving_ms(results.of(start.name, FILL), build)
    prediction = ["not offered", format_ms(saved_ms), "", verdict(False)]
    if predicted_ms is not None and saved_ms > 0:
        error = predicted_ms / saved_ms - 1
        close = verdict(abs(error) <= PREDICTION_ERROR)
        errors = [predicted_ms / (slow - fast) - 1 for slow, fast in rounds if slow > fast]
        result = f"{error:+.0%}{range_over_rounds(errors, '+.0%')}"
        prediction = [format_ms(predicted_ms), format_ms(saved_ms), result, close]
    return [
        [start.title, f"{start.speedup:g}x", count, *times, verdict(speedup >= start.speedup)],
        ["Its output", "the same", count, "", "", comparison, verdict(same)],
        ["Its predicted saving", f"within {PREDICTION_ERROR:.0%}", "1", *prediction],
    ]


def ratio_row(title: str, limit: float, base: list[float], warm: list[float]) -> list[str]:
    ratio = median(warm) / median(base)
    figures = [format_ms(median(base)), format_ms(median(warm)), f"{ratio:.3f}x"]
    return [
        title,
        f"at most {limit:g}x",
        f"{len(base)}, {len(warm)}",
        *figures,
        verdict(ratio <= limit),
    ]


def tuned_rows(results: Results) -> list[list[str]]:
    def first(tool: str) -> list[float]:
        return [run.steps_ms[0] for run in results.of(TUNED.name, tool)]

    def steady(tool: str) -> list[float]:
        return [median(run.steps_ms[1:]) for run in results.of(TUNED.name, tool)]

    title = f"{TUNED.title}'s step 0, against untuned"
    return [
        ratio_row(title, FIRST_STEP_LIMIT, first(UNTUNED), first(WARM)),
        ratio_row("Its steady step, against a search", STEADY_LIMIT, steady(FILL), steady(WARM)),
    ]


def rows_of(start: Start, results: Results, build: Path) -> list[list[str]]:
    for tool in (FILL, WARM, UNTUNED if start is TUNED else COLD):
        runs = results.of(start.name, tool)
        if problem := next((run.failure for run in runs if run.failure), "" if runs else "not run"):
            return [[start.title, "", "", "", "", f"{tool}: {problem}", verdict(False)]]
    return tuned_rows(results) if start is TUNED else start_rows(start, results, build)


def judge(starts: Sequence[Start], results: Results, build: Path) -> int:
    rows = [row for start in starts for row in rows_of(start, results, build)]
    met = sum(row[-1] == verdict(True) for row in rows)
    print(markdown_table(HEADINGS, rows))
    print(f"\n{met} of {len(rows)} targets of `warm` are met. Hardware: {results.hardware}.")
    return 0 if met == len(rows) else 1
