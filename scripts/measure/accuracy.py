"""Runs the workloads and examples with and without each cost, traced and untraced, and judges
coldspot's reports by what the untraced programs really saved. Holds the steps found in unmarked
programs, their remedies and their waits against the programs' own timers. Exits with 1 if a row
fails."""

from __future__ import annotations

import argparse
import json
import os
import tempfile
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from measure import accuracy_judge, remedy_judge, steps_judge, waits_judge
from measure.accuracy_judge import CostVerdict, Report, RowJudge
from measure.accuracy_rows import ROWS, Row
from measure.command_line import load_results, make_parser, markdown_table, positive, select
from measure.programs import Machine, Program, describe_gpu, execute
from measure.remedy_rows import REMEDY_ROWS
from measure.results import COLDSPOT, Results, Run
from measure.schedule import Job, Scheduler
from measure.steps_recording import Recorder, Series
from measure.steps_rows import STEPS_ROWS
from measure.verdict import Verdict
from measure.waits_judge import WAITS_ROWS


def run_once(machine: Machine, program: Program, run: Run, cores: Sequence[int]) -> None:
    with tempfile.TemporaryDirectory(dir=machine.scratch) as private:
        trace = Path(private) / "trace.db"
        command = machine.command(program)
        if run.tool == COLDSPOT:
            command = [machine.coldspot, "run", "-o", trace, "--", *command]
        run.take(execute(command, machine.environment(program, Path(private)), cores))
        run.keep_trace(trace)
    run.save()


def needing_warm_up(programs: Sequence[Program]) -> list[Program]:
    """Those whose caches must be filled, and one of every other kind for the disk cache."""
    chosen = dict.fromkeys(
        program.keeping() for program in programs if program.filled or program.bundled
    )
    for program in programs:
        if all(other.words[0] != program.words[0] for other in chosen):
            chosen[program] = None
    return list(chosen)


def measure(
    machine: Machine,
    rows: Sequence[Row],
    series: Sequence[Series],
    options: argparse.Namespace,
    hardware: str,
) -> None:
    """Goes round all programs once for each repeat, so that drift falls on all of them alike."""
    folder = options.results[0]
    scheduler = Scheduler(options.jobs, options.time_limit)
    warmed: set[Program] = set()
    recorder = Recorder(machine, scheduler)
    rounds = max((row.rounds(options.repeats) for row in rows), default=options.repeats)
    for repeat in range(rounds):
        if repeat < options.repeats:
            recorder.record_round(series, repeat, folder, hardware)
        unfinished = [row for row in rows if repeat < row.rounds(options.repeats)]
        wanted = dict.fromkeys(run for row in unfinished for run in row.runs())
        results = Results.load([folder])
        runs = [
            (program, Run(program.name, tool, repeat, hardware, folder=str(folder)))
            for program, tool in wanted
        ]
        runs = [(program, run) for program, run in runs if results.still_needs(run)]
        cold = needing_warm_up([program for program, _ in runs])
        scheduler.run(
            [
                Job(f"warm up {program.name}", program.fills_gpu, partial(machine.warm_up, program))
                for program in cold
                if program not in warmed
            ]
        )
        warmed.update(cold)
        scheduler.run(
            [
                Job(run.stem, program.alone, partial(run_once, machine, program, run))
                for program, run in runs
            ]
        )


class Reporter:
    """Runs `coldspot report` on kept traces, once each."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.reports: dict[Path, Report] = {}

    def output_of(self, run: Run, *options: str) -> str:
        outcome = execute([self.machine.coldspot, "report", *options, run.trace], dict(os.environ))
        if outcome.status != 0:
            raise ValueError(f"no report on {run.stem}: {' '.join(outcome.stderr.split())}")
        return outcome.stdout

    def report_of(self, run: Run) -> Report:
        if run.trace not in self.reports:
            self.reports[run.trace] = json.loads(self.output_of(run, "--json"))
        return self.reports[run.trace]


def judge(machine: Machine, selected: Collection[str], results: Results) -> int:
    reporter = Reporter(machine)
    report_of = reporter.report_of
    costs = [RowJudge(row, results, report_of).judge() for row in ROWS if row.name in selected]
    steps = [
        steps_judge.judge_steps(row.name, results.of(row.name, COLDSPOT), report_of)
        for row in STEPS_ROWS
        if row.name in selected
    ]
    remedies = [
        remedy_judge.judge_remedy(row, results, report_of, reporter.output_of)
        for row in REMEDY_ROWS
        if row.name in selected
    ]
    waits = [
        waits_judge.judge_waits(row, results.of(row.name, COLDSPOT), report_of)
        for row in WAITS_ROWS
        if row.name in selected
    ]
    tables: list[tuple[list[str], Sequence[CostVerdict | Verdict]]] = [
        (accuracy_judge.HEADINGS, costs),
        (steps_judge.HEADINGS, steps),
        (remedy_judge.HEADINGS, remedies),
        (waits_judge.HEADINGS, waits),
    ]
    for headings, verdicts in tables:
        if verdicts:
            print(markdown_table(headings, (each.cells() for each in verdicts)), end="\n\n")
    problems = [verdict.problems for _, verdicts in tables for verdict in verdicts]
    print(f"{problems.count([])} of {len(problems)} rows pass. Hardware: {results.hardware}.")
    return 1 if any(problems) else 0


def main() -> int:
    parser = make_parser("accuracy", __doc__)
    parser.add_argument(
        "--jobs",
        type=positive,
        metavar="N",
        default=1,
        help="run so many programs side by side, each on cores of its own, where they allow it",
    )
    options = parser.parse_args()
    series: dict[str, Series] = {
        **{row.name: [(row, COLDSPOT)] for row in STEPS_ROWS + WAITS_ROWS},
        **{row.name: row.series() for row in REMEDY_ROWS},
    }
    names = [row.name for row in ROWS] + list(series)
    selected = select(parser, names, options.only)
    rows = [row for row in ROWS if row.name in selected]
    selected_series = [runs for name, runs in series.items() if name in selected]
    if options.list:
        print("\n".join(name for name in names if name in selected))
        return 0

    with tempfile.TemporaryDirectory(prefix="coldspot-accuracy-") as scratch:
        machine = Machine(options.build.resolve(), Path(scratch))
        if not machine.coldspot.exists():
            parser.error(f"{machine.coldspot} is not built")
        if options.stage != "judge":
            hardware = describe_gpu() or parser.error("measuring needs an NVIDIA GPU")
            options.results[0].mkdir(parents=True, exist_ok=True)
            load_results(parser, options.results)
            measure(machine, rows, selected_series, options, hardware)
        if options.stage == "measure":
            return 0
        return judge(machine, selected, load_results(parser, options.results))
