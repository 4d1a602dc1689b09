"""What the benchmark runs: each case is a program under several tools."""

from __future__ import annotations

import os
import sqlite3
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from measure import scaling
from measure.incident_latency import measure_incident_latency
from measure.large_trace import write_large_trace
from measure.programs import CACHE_VARIABLES, Machine, Outcome, Program, execute
from measure.results import COLDSPOT, UNTRACED, Run
from measure.schedule import Scheduler
from measure.steps_recording import Recorder, printed_steps_ms
from measure.steps_rows import MODELS
from measure.turns import STEPS_A_TURN, run_in_turns

FULL = "coldspot-full"
WATCH = "coldspot-watch"
NSYS = "nsys"
TORCH = "torch.profiler"
BARE = "bare-cupti"  # collects kernels and launches and throws them away: CUPTI's share of FULL
STOPPED = "bare-cupti-stopped"  # the same for a second, then nothing: the floor for `auto`
MILLION = "1000000"
TEN_MILLION = "10000000"
SUMMED = "10000000-summed"  # with the sums that `run` stores
LAUNCHES = 500_000
PACED_STEPS = 200

# Processes are timed from a shell, so that the tool's own start and end are left out.
PROCESS_LOOP = r"""
start=${EPOCHREALTIME//[^0-9]/}
for ((i = 0; i < 200; i++)); do /bin/true; done
each=$(((${EPOCHREALTIME//[^0-9]/} - start) / 200))
printf 'process: %d.%03d ms\n' $((each / 1000)) $((each % 1000))
"""

# It leaves without stopping the profiler, whose slow post-processing no row measures.
UNDER_TORCH_PROFILER = """
import os, runpy, sys, torch.profiler
sys.argv = sys.argv[1:]
profiler = torch.profiler.profile()
profiler.start()
runpy.run_path(sys.argv[0], run_name="__main__")
sys.stdout.flush()
os._exit(0)
"""


@dataclass(frozen=True)
class Bench:
    machine: Machine
    nsys: str | None
    paced_steps: int

    def wrap(self, tool: str, command: list[str | Path], folder: Path) -> list[str | Path]:
        coldspot: list[str | Path] = [self.machine.coldspot, "run", "-o", folder / "trace.db"]
        bare = self.machine.build / "lib" / "libbare-cupti.so"
        commands: dict[str, list[str | Path]] = {
            UNTRACED: command,
            COLDSPOT: [*coldspot, "--", *command],
            FULL: [*coldspot, "--detail", "full", "--", *command],
            WATCH: [*coldspot, "--detail", "watch", "--", *command],
            BARE: ["env", f"CUDA_INJECTION64_PATH={bare}", *command],
            STOPPED: ["env", f"CUDA_INJECTION64_PATH={bare}", "BARE_CUPTI_STOP=1", *command],
            NSYS: [str(self.nsys), "profile", "-t", "cuda,nvtx", "-o", folder / "trace", *command],
            TORCH: [sys.executable, "-c", UNDER_TORCH_PROFILER, *command[1:]],
        }
        return commands[tool]


@dataclass(frozen=True)
class Example:
    program: Program  # a file in examples/programs/
    steps: int
    steps_a_turn: int  # about a quarter of a second


@dataclass(frozen=True)
class Case:
    name: str
    tools: tuple[str, ...]
    measure: Callable[[Bench, Case, Run, Path], None] | None  # None if the tools take turns
    program: Program | None = None  # None if it needs no GPU
    most_repeats: int = sys.maxsize
    rounds_a_repeat: int = 1  # the extra rounds leave out nsys, which is slow
    example: Example | None = None  # in place of `program`

    def run_round(self, bench: Bench, runs: Sequence[Run]) -> None:
        if self.example:
            measure_example(bench, self.example, runs)
            return
        if not self.measure:
            measure_in_turns(bench, self, runs)
            self.settle_after(bench, runs)
            return
        for run in runs:
            with tempfile.TemporaryDirectory(dir=bench.machine.scratch) as folder:
                self.measure(bench, self, run, Path(folder))
            run.save()
            self.settle_after(bench, [run])

    def settle_after(self, bench: Bench, runs: Sequence[Run]) -> None:
        """The first program after nsys starts CUDA about 100 ms slower, so it goes unmeasured."""
        if any(run.tool == NSYS for run in runs):
            bench.machine.warm_up(SHORT_LAUNCH)


def count_rows(trace: Path, table: str) -> int:
    try:
        with closing(sqlite3.connect(f"{trace.as_uri()}?mode=ro", uri=True)) as db:
            return int(db.execute(f"SELECT count(*) FROM {table}").fetchone()[0])
    except sqlite3.Error:
        return 0


def take_outcome(run: Run, outcome: Outcome, folder: Path) -> None:
    run.take(outcome)
    run.figures["wall"] = outcome.wall_ms
    # A tracer that failed to start would look very cheap.
    if run.tool in (COLDSPOT, FULL):
        run.figures["kernels"] = count_rows(folder / "trace.db", "kernel_records")
    if run.tool == WATCH and not count_rows(folder / "trace.db", "module_loads"):
        run.failure = run.failure or "no load was recorded"
    if run.figures.get("kernels") == 0 or (run.tool == BARE and "bare-cupti" not in run.stderr):
        run.failure = run.failure or "no kernel was recorded"
    if run.tool == STOPPED and "bare-cupti: stopped" not in run.stderr:
        run.failure = run.failure or "the bare client never stopped"


def measure_steps(bench: Bench, case: Case, run: Run, folder: Path) -> None:
    assert case.program
    command = bench.wrap(run.tool, bench.machine.command(case.program), folder)
    take_outcome(run, execute(command, bench.machine.environment(case.program, folder)), folder)


def take_turns(
    bench: Bench,
    runs: Sequence[Run],
    launch: Callable[[Run, Path], tuple[list[str | Path], dict[str, str]]],
    steps: int,
    steps_a_turn: int = STEPS_A_TURN,
) -> list[Outcome]:
    """`launch` gives a run's command and environment, for a folder of its own."""
    with tempfile.TemporaryDirectory(dir=bench.machine.scratch) as private:
        folders = [Path(tempfile.mkdtemp(dir=private)) for _ in runs]
        outcomes = run_in_turns(list(map(launch, runs, folders)), steps, steps_a_turn)
        for run, outcome, folder in zip(runs, outcomes, folders, strict=True):
            take_outcome(run, outcome, folder)
    return outcomes


def measure_in_turns(bench: Bench, case: Case, runs: Sequence[Run]) -> None:
    assert case.program
    program, steps = case.program, bench.paced_steps
    command = [*bench.machine.command(program), "--paced", "--steps", str(steps + 1)]

    def launch(run: Run, folder: Path) -> tuple[list[str | Path], dict[str, str]]:
        return bench.wrap(run.tool, command, folder), bench.machine.environment(program, folder)

    take_turns(bench, runs, launch, steps)
    for run in runs:
        del run.steps_ms[steps:]
        run.save()


def measure_example(bench: Bench, example: Example, runs: Sequence[Run]) -> None:
    """Its models are made, and its caches filled, before its first round."""
    recorder, program = Recorder(bench.machine, Scheduler(1, None)), example.program
    if not bench.machine.lasting_caches(program).exists():
        with tempfile.TemporaryDirectory(dir=bench.machine.scratch) as private:
            env = recorder.environment(program, Path(private))
            if not Path(env["MODELS"]).exists():
                recorder.prepare(MODELS, ())
                runs[0].take(recorder.prepared[MODELS])
            execute(recorder.command(program, []), env)

    def launch(run: Run, folder: Path) -> tuple[list[str | Path], dict[str, str]]:
        command = recorder.command(program, bench.wrap(run.tool, [], folder))
        return command, recorder.environment(program, folder) | {"PACED": "1"}

    outcomes = take_turns(bench, runs, launch, example.steps, example.steps_a_turn)
    for run, outcome in zip(runs, outcomes, strict=True):
        run.steps_ms = printed_steps_ms(outcome.stdout)
        if not run.steps_ms:
            run.failure = run.failure or "it printed no step"
        run.save()


def measure_to_summary(bench: Bench, case: Case, run: Run, folder: Path) -> None:
    """`coldspot run` prints its report itself; nsys needs two more commands."""
    measure_steps(bench, case, run, folder)
    trace = folder / "trace.db"
    if run.tool == NSYS:
        trace = folder / "trace.sqlite"
        commands: list[list[str | Path]] = [
            ["export", "--type", "sqlite", "-o", trace, folder / "trace.nsys-rep"],
            ["stats", "--report", "cuda_api_sum,cuda_gpu_kern_sum", trace],
        ]
        for command in commands:
            outcome = execute([str(bench.nsys), *command], dict(os.environ))
            run.take(outcome)
            run.figures["wall"] += outcome.wall_ms
    if run.tool == FULL and run.figures["kernels"] != LAUNCHES:
        run.failure = run.failure or f"{run.figures['kernels']:.0f} kernels were recorded"
    if trace.exists():
        run.figures["bytes"] = trace.stat().st_size / LAUNCHES


def measure_process(bench: Bench, case: Case, run: Run, folder: Path) -> None:
    run.take(execute(bench.wrap(run.tool, ["bash", "-c", PROCESS_LOOP], folder), dict(os.environ)))


def measure_report(bench: Bench, case: Case, run: Run, folder: Path) -> None:
    """The "tool" is the number of records."""
    trace = bench.machine.scratch / f"{run.tool}.db"
    if not trace.exists():
        records, _, summed = run.tool.partition("-")
        bare = bench.machine.scratch / f"{records}.db"
        if not bare.exists():
            write_large_trace(bare, int(records))
        if summed:
            execute([bench.machine.coldspot, "import", bare, "-o", trace], dict(os.environ))
    two_cores = sorted(os.sched_getaffinity(0))[:2]
    outcome = execute([bench.machine.coldspot, "report", trace], dict(os.environ), two_cores)
    run.take(outcome)
    run.figures.update(wall=outcome.wall_ms, peak=outcome.peak_mb)


def measure_incident(bench: Bench, case: Case, run: Run, folder: Path) -> None:
    measure_incident_latency(bench.machine, run, folder)


def measure_requests(bench: Bench, case: Case, run: Run, folder: Path) -> None:
    scaling.measure_requests(bench.machine, run, folder)


def measure_ranks(bench: Bench, case: Case, run: Run, folder: Path) -> None:
    scaling.measure_ranks(bench.machine, run)


def warm_program(*words: str) -> Program:
    return Program(words, filled=tuple(CACHE_VARIABLES), alone=True)


SHORT_LAUNCH = warm_program("launch")
RESNET = Case(
    "resnet",
    (UNTRACED, COLDSPOT, WATCH, FULL, BARE, STOPPED, NSYS, TORCH),
    None,
    warm_program("resnet_training.py"),
)
LAUNCH = Case(
    "launch",
    (UNTRACED, COLDSPOT, WATCH, FULL, BARE, STOPPED, NSYS),
    None,
    warm_program("launch"),
)
START = Case(
    "start",
    (UNTRACED, COLDSPOT, BARE, NSYS),
    measure_steps,
    SHORT_LAUNCH,
    rounds_a_repeat=8,
)
CONV = Case(
    "conv",
    (UNTRACED, COLDSPOT, BARE, NSYS),
    measure_steps,
    warm_program("conv"),
    rounds_a_repeat=4,
)
JAX = Case(
    "jax",
    (UNTRACED, COLDSPOT, BARE),
    measure_steps,
    Program(("jax_conv.py",), alone=True),
    rounds_a_repeat=2,
)
SUMMARY = Case(
    "summary",
    (UNTRACED, FULL, BARE, NSYS),
    measure_to_summary,
    warm_program("launch", "--steps", str(LAUNCHES // 1000), "--launches", "1000"),
    most_repeats=3,
)
PROCESS = Case("process", (UNTRACED, COLDSPOT), measure_process)
REPORT = Case("report", (MILLION, TEN_MILLION, SUMMED), measure_report, most_repeats=3)
INCIDENT = Case("incident", (COLDSPOT,), measure_incident, most_repeats=3)
EXAMPLES = [
    Case(name, (UNTRACED, COLDSPOT), None, example=example)
    for name, example in [
        ("finetune", Example(warm_program("finetune.py"), 40, 1)),
        ("lit", Example(warm_program("lit.py"), 78, 6)),
        ("serve", Example(warm_program("serve.sh", "aiohttp"), 12, 1)),
    ]
]
THREADS = Case(
    "threads",
    (scaling.ONE_THREAD, scaling.THREADS, scaling.FEWER_THREADS),
    measure_requests,
    most_repeats=3,
)
RANKS = Case("ranks", (COLDSPOT,), measure_ranks, most_repeats=3)
CASES = [LAUNCH, RESNET, *EXAMPLES, START, CONV, JAX, SUMMARY]
CASES += [PROCESS, REPORT, THREADS, RANKS, INCIDENT]
