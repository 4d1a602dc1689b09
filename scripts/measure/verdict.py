"""A row of an accuracy table: its figures, and what is wrong with them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field


def outcome_of(problems: Sequence[str]) -> str:
    return "FAIL: " + "; ".join(problems) if problems else "pass"


@dataclass
class Verdict:
    headings: Sequence[str]  # the row, its runs, the figures and the verdict
    row: str
    runs: int
    figures: dict[str, str] = field(default_factory=dict)  # by heading
    problems: list[str] = field(default_factory=list)

    def failing(self, problem: str) -> Verdict:
        self.problems.append(problem)
        return self

    def cells(self) -> list[str]:
        figures = [self.figures.get(heading, "") for heading in self.headings[2:-1]]
        return [self.row, str(self.runs), *figures, outcome_of(self.problems)]
