"""The options and the output that both scripts have."""

from __future__ import annotations

import argparse
import fnmatch
from collections.abc import Iterable, Sequence
from pathlib import Path

from measure.programs import ROOT
from measure.results import Results


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive whole number")
    return int(text)


def make_parser(name: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"scripts/{name}", description=description)
    add = parser.add_argument
    add("stage", nargs="?", choices=["measure", "judge"], help="do only this; judge needs no GPU")
    add(
        "--results",
        type=Path,
        nargs="+",
        metavar="FOLDER",
        default=[ROOT / "build" / name],
        help=f"measure adds missing runs to the first; judge merges all (default: build/{name})",
    )
    add("--build", type=Path, metavar="FOLDER", default=ROOT / "build", help="the build to test")
    add("--only", nargs="+", metavar="PATTERN", default=["*"], help="rows, such as 'conv-*'")
    add("--list", action="store_true", help="print the names that --only takes")
    add("--repeats", type=positive, metavar="N", default=5, help="runs of each kind (default: 5)")
    add("--time-limit", type=positive, metavar="SECONDS", help="start no run after this")
    return parser


def select(
    parser: argparse.ArgumentParser, names: Sequence[str], patterns: Iterable[str]
) -> set[str]:
    selected: set[str] = set()
    for pattern in patterns:
        matches = fnmatch.filter(names, pattern)
        if not matches:
            parser.error(f"no row matches '{pattern}'; see --list")
        selected.update(matches)
    return selected


def load_results(parser: argparse.ArgumentParser, folders: Sequence[Path]) -> Results:
    for folder in folders:
        if not folder.is_dir():
            parser.error(f"{folder} is not a folder")
    try:
        return Results.load(folders)
    except (OSError, ValueError) as error:
        parser.error(str(error))


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines
    )


def format_ms(ms: float) -> str:
    if abs(ms) >= 1000:
        return f"{ms / 1000:.2f} s"
    return f"{ms:.0f} ms" if abs(ms) >= 100 else f"{ms:.1f} ms"
