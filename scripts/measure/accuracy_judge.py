"""Holds the reports on a row's traced runs against the untraced program's own timer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from statistics import median
from typing import Any

from measure.accuracy_rows import STARTUP, Row
from measure.command_line import format_ms
from measure.programs import Program
from measure.results import COLDSPOT, UNTRACED, Results, Run
from measure.verdict import outcome_of

Report = Mapping[str, Any]  # what `coldspot report --json` prints

SAVING_TOLERANCE = 0.15
REMEDY_TOLERANCE = 0.20
STEP_TOLERANCE = 0.15  # between a found step and the program's own timer
UNEXPLAINED_SHARE = 0.05
NEGLIGIBLE_MS = 1.0
NS_PER_MS = 1e6

# The profiler's own cost is left out too, since the untraced program never pays it.
UNNAMED_CAUSES = {"work", "unexplained", "tracer"}

HEADINGS = [
    "Row",
    "Runs",
    "Steps",
    "Planted cause",
    "Top cause or verdict",
    "Reported drop",
    "Real saving",
    "Unexplained",
    "Top remedy: predicted, measured",
    "Verdict",
]


@dataclass
class CostVerdict:
    row: str
    cause: str
    runs: str = ""
    steps: str = ""
    says: str = ""
    reported_drop: str = ""
    real_saving: str = ""
    unexplained: str = ""
    remedy: str = ""
    problems: list[str] = field(default_factory=list)

    def cells(self) -> list[str]:
        verdict = outcome_of(self.problems)
        figures = [self.reported_drop, self.real_saving, self.unexplained, self.remedy]
        return [self.row, self.runs, self.steps, self.cause, self.says, *figures, verdict]


def ledger_of(report: Report, step: int) -> Report:
    ledger: Report = report["startup"] if step == STARTUP else report["steps"][step]
    return ledger


def cause_ms(ledger: Report, cause: str) -> float:
    return float(ledger["causes"].get(cause, 0)) / NS_PER_MS


def steady_ms(report: Report) -> float:
    return float(report["steady"]["wall_ns"]) / NS_PER_MS if report["steady"] else 0.0


def top_cause(report: Report, step: int) -> str:
    """The largest share of what makes a step slow; so `work` counts beyond a steady step's."""
    ledger = ledger_of(report, step)
    shares: dict[str, float] = {cause: cause_ms(ledger, cause) for cause in ledger["causes"]}
    shares["work"] = cause_ms(ledger, "work") - steady_ms(report)
    return max(shares, key=lambda cause: shares[cause])


def net_drop_ms(cause: str, drops: Mapping[str, float]) -> float:
    """The cause's drop, less what moved to other named causes. If those fell too, that earns
    nothing: time charged to the wrong cause must show as an error."""
    moved = -sum(drop for other, drop in drops.items() if other not in {cause, *UNNAMED_CAUSES})
    return drops.get(cause, 0) - max(moved, 0)


def within(value: float, truth: float, tolerance: float) -> bool:
    return truth > 0 and abs(value - truth) <= tolerance * truth


def with_error(value_ms: float, truth_ms: float) -> str:
    error = f" ({value_ms / truth_ms - 1:+.0%})" if truth_ms > 0 else ""
    return format_ms(value_ms) + error


def spread_of(values_ms: list[float]) -> str:
    if len(values_ms) < 2:
        return ""
    return f" ({format_ms(min(values_ms))} to {format_ms(max(values_ms))})"


def tally(values: Iterable[str]) -> str:
    """The values seen, commonest first."""
    return ", ".join(value for value, _ in Counter(values).most_common())


class RowJudge:
    """Sizes are judged by their medians; a claim that is right or wrong must hold in every run."""

    def __init__(self, row: Row, results: Results, report_of: Callable[[Run], Report]) -> None:
        self.row = row
        self.results = results
        self.report_of = report_of  # raises ValueError if there is no report
        self.verdict = CostVerdict(row.name, row.cause)
        # Another row may have run one of the programs for longer, while the host had another speed.
        self.rounds = set.intersection(
            *(
                {run.round for run in results.of(program.name, tool) if not run.failure}
                for program, tool in row.runs()
            )
        )

    def judge(self) -> CostVerdict:
        if self.check_runs() and self.check_steps():
            self.check_claims()
            self.check_unexplained()
            self.check_saving()
            self.check_remedy()
        return self.verdict

    def runs(self, program: Program, tool: str) -> list[Run]:
        runs = self.results.of(program.name, tool)
        return [run for run in runs if run.round in self.rounds]

    def reports(self, program: Program) -> list[Report]:
        return [self.report_of(run) for run in self.runs(program, COLDSPOT)]

    def fail(self, problem: str) -> None:
        if problem not in self.verdict.problems:
            self.verdict.problems.append(problem)

    def require(self, problem: str, holds: Callable[[Report], bool]) -> None:
        reports = self.reports(self.row.program)
        misses = sum(not holds(report) for report in reports)
        if misses:
            self.fail(f"{problem} in {misses} of {len(reports)} runs")

    def check_runs(self) -> bool:
        """Returns whether there is something of every kind to judge."""
        counts = [len(self.runs(program, tool)) for program, tool in self.row.runs()]
        self.verdict.runs = str(min(counts))
        for program, tool in self.row.runs():
            for run in self.results.of(program.name, tool):
                if run.failure:
                    self.fail(f"{run.stem}: {run.failure}")
        if min(counts) == 0:
            self.fail("not measured")
            return False
        try:
            for program in self.traced_programs():
                if not all(report["trace"]["complete"] for report in self.reports(program)):
                    self.fail("a trace is incomplete")
        except ValueError as error:
            self.fail(str(error))
            return False
        return True

    def traced_programs(self) -> list[Program]:
        return [program for program, tool in self.row.runs() if tool == COLDSPOT]

    def check_steps(self) -> bool:
        """Returns whether each report has the step that the row is about."""
        runs = [run for program in self.traced_programs() for run in self.runs(program, COLDSPOT)]
        counts = [(len(self.report_of(run)["steps"]), len(run.steps_ms)) for run in runs]
        self.verdict.steps = tally(f"{found} of {real}" for found, real in counts)
        if any(found != real for found, real in counts):
            self.fail("wrong number of steps")
        step = self.row.step
        if step is None or step == STARTUP:
            return True
        if any(step >= min(pair) for pair in counts):
            self.fail(f"no step {step}")
            return False
        for run in runs:
            found_ms = ledger_of(self.report_of(run), step)["wall_ns"] / NS_PER_MS
            real_ms = run.steps_ms[step]
            if abs(found_ms - real_ms) > max(STEP_TOLERANCE * real_ms, NEGLIGIBLE_MS):
                self.fail(f"step {step} took {format_ms(real_ms)}, not {format_ms(found_ms)}")
                break
        return True

    def check_claims(self) -> None:
        row = self.row
        reports = self.reports(row.program)
        says = []
        if row.step is not None:
            step = row.step
            says.append(tally(top_cause(report, step) for report in reports))
            self.check_causes(step)
        if row.bound:
            says.append(tally(f"{bound_of(report)}-bound" for report in reports))
            self.require(f"not {row.bound}-bound", lambda report: bound_of(report) == row.bound)
        if row.warm:
            cold = tally(cause for report in reports for cause in cold_causes(report))
            says.append(cold or "nothing cold")
            self.require("a cold finding", lambda report: not cold_causes(report))
        if row.searches:
            self.require("searches are not described", describes_searches)
        if row.advice:
            self.require(
                f"no `{row.advice}` warning",
                lambda report: any(advice["id"] == row.advice for advice in report["advice"]),
            )
        self.verdict.says = "; ".join(says)

    def check_causes(self, step: int) -> None:
        row = self.row

        def findings(report: Report) -> list[Report]:
            return [finding for finding in report["findings"] if finding["cause"] == row.cause]

        def recurs(report: Report) -> bool:
            return any(finding["recurs"] == row.recurs for finding in findings(report))

        def is_only_in(report: Report) -> bool:
            charged = [i for i, ledger in enumerate(report["steps"]) if cause_ms(ledger, row.cause)]
            return tuple(charged) == row.only_in

        def has_parts(report: Report) -> bool:
            parts = [finding.get("parts", {}) for finding in findings(report)]
            return all(any(shown.get(part) for shown in parts) for part in row.parts)

        def has_present(report: Report) -> bool:
            ledgers = [report["startup"], ledger_of(report, step)]
            return all(any(cause_ms(each, cause) for each in ledgers) for cause in row.present)

        def lacks_absent(report: Report) -> bool:
            ledger = ledger_of(report, step)
            return all(cause_ms(ledger, cause) < NEGLIGIBLE_MS for cause in row.absent)

        if row.top:
            self.require("wrong top cause", lambda report: top_cause(report, step) == row.cause)
        if row.recurs:
            self.require(f"not {row.recurs}", recurs)
        if row.only_in:
            self.require("charged to the wrong steps", is_only_in)
        self.require(f"no {' and '.join(row.parts)} part", has_parts)
        self.require("a cause is missing", has_present)
        self.require("a cause that did not happen", lacks_absent)

    def check_unexplained(self) -> None:
        step = self.row.step
        if step is None:
            return
        reports = self.reports(self.row.program)
        unexplained = median(cause_ms(ledger_of(each, step), "unexplained") for each in reports)
        excess = median(
            ledger_of(each, step)["wall_ns"] / NS_PER_MS - steady_ms(each) for each in reports
        )
        self.verdict.unexplained = f"{format_ms(unexplained)} of {format_ms(max(excess, 0))}"
        if unexplained > max(UNEXPLAINED_SHARE * excess, NEGLIGIBLE_MS):
            self.fail("too much unexplained")

    def falls(self, changed: Program, tool: str, size_of: Callable[[Run], float]) -> list[float]:
        """What the change takes off in each round, whose runs meet the host at about one speed."""
        before, after = (
            {run.round: size_of(run) for run in self.runs(program, tool)}
            for program in (self.row.program, changed)
        )
        return [before[key] - after[key] for key in before]

    def reported_drops(self, fixed: Program, steps: slice) -> dict[str, float]:
        def charged_ms(cause: str, run: Run) -> float:
            return sum(cause_ms(ledger, cause) for ledger in self.report_of(run)["steps"][steps])

        reports = [*self.reports(self.row.program), *self.reports(fixed)]
        ledgers = [ledger for report in reports for ledger in report["steps"][steps]]
        causes = {cause for ledger in ledgers for cause in ledger["causes"]}
        return {
            cause: median(self.falls(fixed, COLDSPOT, partial(charged_ms, cause)))
            for cause in causes
        }

    def check_saving(self) -> None:
        row = self.row
        if not row.fixed or row.step is None:
            return
        steps = slice(None) if row.every_step else slice(row.step, row.step + 1)
        drop = net_drop_ms(row.cause, self.reported_drops(row.fixed, steps))
        savings = self.falls(row.fixed, UNTRACED, lambda run: sum(run.steps_ms[steps]))
        saved = median(savings)
        self.verdict.reported_drop = with_error(drop, saved)
        self.verdict.real_saving = format_ms(saved) + spread_of(savings)
        if not within(drop, saved, SAVING_TOLERANCE):
            self.fail("the drop is not the real saving")

    def check_remedy(self) -> None:
        if not self.row.remedies:
            return
        reports = self.reports(self.row.program)
        tops = [report["remedies"][0] for report in reports if report["remedies"]]
        if len(tops) * 2 <= len(reports):
            self.fail("no remedy")
            return
        name = Counter(top["id"] for top in tops).most_common(1)[0][0]
        predicted = median(top["saving_ns"] for top in tops if top["id"] == name) / NS_PER_MS
        if name not in self.row.remedies:
            self.verdict.remedy = f"`{name}`: {format_ms(predicted)}"
            self.fail("the top remedy was not measured")
            return
        saved = median(self.falls(self.row.remedies[name], UNTRACED, lambda run: sum(run.steps_ms)))
        self.verdict.remedy = f"`{name}`: {with_error(predicted, saved)}, {format_ms(saved)}"
        if not within(predicted, saved, REMEDY_TOLERANCE):
            self.fail("the remedy's saving is off")


def bound_of(report: Report) -> str:
    return str(report["steady"]["bound"]) if report["steady"] else "never"


def describes_searches(report: Report) -> bool:
    searches = report["searches"]
    return bool(searches) and all(search["shape"] and search["winner"] for search in searches)


def cold_causes(report: Report) -> list[str]:
    return [each["cause"] for each in report["findings"] if each["cause"] not in UNNAMED_CAUSES]
