"""Runs the programs in examples/programs, and keeps the times that they print."""

from __future__ import annotations

import json
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from measure.programs import ROOT, Machine, Outcome, Program, execute
from measure.results import COLDSPOT, Results, Run
from measure.schedule import Job, Scheduler
from measure.steps_rows import Preparation, StepsRow

PROGRAMS = ROOT / "examples" / "programs"

LISTED_STEPS = re.compile(r'"steps_ms": (\[.*?\])')
LOGGED_STEP = re.compile(r"T [\d.]+ +([\d.]+) ms (?:step|request|image|frame)\b")
LOGGED_WORK = re.compile(r"T [\d.]+ +([\d.]+) ms (?!imports\b)")
LISTED_SECONDS = re.compile(r'"(first_step|first_result)_s": ([\d.]+)')
PLANTED = re.compile(r"planted ([\d.]+) s: (.+)")

# Runs that follow each other on the same cores, to meet the host at one speed: rows and tools.
Series = Sequence[tuple[StepsRow, str]]


def printed_steps_ms(output: str) -> list[float]:
    """A program lists its steps' times in JSON, or logs a line for each."""
    listed = LISTED_STEPS.search(output)
    return [float(ms) for ms in (json.loads(listed[1]) if listed else LOGGED_STEP.findall(output))]


def printed_figures_ms(output: str) -> dict[str, float]:
    """The program's stopwatch, each planted delay by its label, and all it logged but imports."""
    seconds = LISTED_SECONDS.findall(output) + [pair[::-1] for pair in PLANTED.findall(output)]
    figures = {name: float(value) * 1e3 for name, value in seconds}
    if logged := LOGGED_WORK.findall(output):
        figures["logged"] = sum(map(float, logged))
    return figures


def sites_of(source: str, text: str) -> set[str]:
    """The lines of a program that hold the text, as a report names them."""
    lines = (PROGRAMS / source).read_text().splitlines()
    return {f"{source}:{number}" for number, line in enumerate(lines, 1) if text in line}


def with_paths(words: Sequence[str]) -> list[str | Path]:
    return [PROGRAMS / word if (PROGRAMS / word).is_file() else word for word in words]


class Recorder:
    def __init__(self, machine: Machine, scheduler: Scheduler) -> None:
        self.machine = machine
        self.scheduler = scheduler
        self.prepared: dict[Preparation, Outcome] = {}

    def record_round(
        self, wanted: Sequence[Series], repeat: int, folder: Path, hardware: str
    ) -> None:
        """Runs each series of which the folder lacks a run in this round."""
        results = Results.load([folder])
        jobs, needs = [], []
        for series in wanted:
            runs = [
                (row, Run(row.name, tool, repeat, hardware, folder=str(folder)))
                for row, tool in series
            ]
            if any(results.still_needs(run) for _, run in runs):
                row, run = runs[0]
                jobs.append(Job(run.stem, row.program.alone, partial(self.record_all, runs)))
                needs.append(row.needs)
        self.scheduler.run(
            [
                Job(f"prepare {need.words[0]}", False, partial(self.prepare, need))
                for need in dict.fromkeys(needs)
                if need and need not in self.prepared
            ]
        )
        self.scheduler.run(jobs)

    def binary(self, need: Preparation) -> Path:
        folder = self.machine.scratch / Program(need.words).name
        folder.mkdir(exist_ok=True)
        return folder / Path(need.words[0]).stem

    def environment(self, program: Program, private: Path) -> dict[str, str]:
        return {
            **self.machine.environment(program, private),
            "MODELS": str(self.machine.scratch / "models"),
            "CASES_DIR": str(self.machine.scratch / "cases"),
            "PYTHON": sys.executable,
            "TMPDIR": str(private),  # some leave their checkpoints there
        }

    def prepare(self, need: Preparation, cores: Sequence[int]) -> None:
        maker: list[str | Path] = [sys.executable]
        if need.words[0].endswith(".cu"):
            maker = ["nvcc", "-O2", "-arch=native", "-o", self.binary(need)]
        env = self.environment(Program(need.words), self.machine.scratch)
        self.prepared[need] = execute([*maker, *with_paths(need.words)], env, cores)

    def command(
        self, program: Program, tracer: list[str | Path], need: Preparation | None = None
    ) -> list[str | Path]:
        first, words = program.words[0], with_paths(program.words)
        if first.endswith(".sh"):  # it traces its server, and not the client
            return [*words, *tracer]
        if need and first.endswith(".cu"):
            return [*tracer, self.binary(need), *words[1:]]
        return [*tracer, sys.executable, *words]

    def record_all(self, runs: Sequence[tuple[StepsRow, Run]], cores: Sequence[int]) -> None:
        """The first run that keeps a cache finds it empty."""
        for row, _ in runs:
            shutil.rmtree(self.machine.lasting_caches(row.program), ignore_errors=True)
        for row, run in runs:
            self.record(row, run, cores)

    def record(self, row: StepsRow, run: Run, cores: Sequence[int]) -> None:
        if row.needs and self.prepared[row.needs].status != 0:
            run.take(self.prepared[row.needs])
            run.failure = f"preparing {row.needs.words[0]}: {run.failure}"
            run.save()
            return
        with tempfile.TemporaryDirectory(dir=self.machine.scratch) as private:
            trace = Path(private) / "trace.db"
            env = self.environment(row.program, Path(private))
            tracer: list[str | Path] = [self.machine.coldspot, "run", "-o", trace, "--"]
            command = self.command(row.program, tracer if run.tool == COLDSPOT else [], row.needs)
            outcome = execute(command, env, cores)
            run.keep_trace(trace)
        died_as_meant = row.dies_of and row.dies_of in outcome.stderr
        run.take(replace(outcome, status=0) if died_as_meant else outcome)
        run.steps_ms = printed_steps_ms(outcome.stdout)
        run.figures.update(printed_figures_ms(outcome.stdout))
        run.save()
