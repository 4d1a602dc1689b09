"""Holds the wait for the first result, across processes, against a stopwatch and planted delays.

With `on`, a program plants its delays on the way to that result. With `off`, none is waited for.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from measure.accuracy_judge import NS_PER_MS, UNEXPLAINED_SHARE, Report
from measure.programs import Program
from measure.remedy_judge import unnamed_share_of_wait
from measure.results import Run
from measure.steps_recording import sites_of
from measure.steps_rows import MODELS, StepsRow
from measure.verdict import Verdict

STOPWATCH_TOLERANCE = 0.02
DELAY_TOLERANCE = 0.10
TORCHRUN = ("-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2")

HEADINGS = ["Row", "Runs", "First result", "Planted delays", "Unexplained", "Verdict"]

WAITS_ROWS = [
    row
    for path in ("on", "off")
    for row in (
        StepsRow(f"waits-server-{path}", Program(("engine_server.py", path)), MODELS),
        StepsRow(f"waits-torchrun-{path}", Program((*TORCHRUN, "ranks.py", path))),
    )
]


def charged_ms(nodes: Sequence[Report], sites: Collection[str]) -> float:
    return sum(
        node["wall_ns"] / NS_PER_MS
        if Path(node["site"] or "").name in sites
        else charged_ms(node["children"], sites)
        for node in nodes
    )


def delay_errors(row: StepsRow, run: Run, report: Report) -> list[float]:
    """How much more is charged to each delay's line than it cost, as a share of the delay."""
    *_, source, path = row.program.words
    tree = report["startup"]["tree"]
    delays = {label: ms for label, ms in run.figures.items() if label != "first_result"}
    if path == "off":
        return [charged_ms(tree, sites_of("planted.py", "")) / min(delays.values())]
    return [charged_ms(tree, sites_of(source, label)) / ms - 1 for label, ms in delays.items()]


def judge_waits(row: StepsRow, runs: Sequence[Run], report_of: Callable[[Run], Report]) -> Verdict:
    """Every run must pass. `report_of` raises ValueError if there is no report."""
    verdict = Verdict(HEADINGS, row.name, len(runs))
    failures = [run.failure for run in runs if run.failure]
    if failures or not runs:
        return verdict.failing(failures[0] if failures else "not measured")
    try:
        pairs = [(run, report_of(run)) for run in runs]
    except ValueError as error:
        return verdict.failing(str(error))
    if not all(report["first_result_ns"] for _, report in pairs):
        return verdict.failing("no first result was found")
    stopwatch = [
        report["first_result_ns"] / NS_PER_MS / run.figures["first_result"] - 1
        for run, report in pairs
    ]
    delays = [error for run, report in pairs for error in delay_errors(row, run, report)]
    unnamed = [unnamed_share_of_wait(report) for _, report in pairs]
    for heading, errors, limit, problem in (
        ("First result", stopwatch, STOPWATCH_TOLERANCE, "the first result is off"),
        ("Planted delays", delays, DELAY_TOLERANCE, "a delay is misplaced"),
        ("Unexplained", unnamed, UNEXPLAINED_SHARE, "too much unexplained"),
    ):
        worst = max(errors, key=abs)
        verdict.figures[heading] = f"{worst:+.1%}"
        if abs(worst) > limit:
            verdict.problems.append(problem)
    return verdict
