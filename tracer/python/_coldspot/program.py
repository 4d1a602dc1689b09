"""Finds the user's code where it is no plain file: in an installed package, or a notebook."""

from __future__ import annotations

import os
import sys

from . import native, record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LONGEST_CONSOLE_SCRIPT = 1024

# These only start, serve or watch other code, so their own loops are never a program's steps.
RUNNERS = {
    *("accelerate", "deepspeed", "joblib", "ray", "torch"),
    *("celery", "fastapi", "flask", "gunicorn", "hypercorn", "streamlit", "uvicorn"),
    *("IPython", "ipykernel", "ipykernel_launcher", "nbconvert", "notebook", "papermill"),
    *("jupyter", "jupyter_client", "jupyter_core", "jupyterlab"),
    *("_pytest", "coverage", "debugpy", "pip", "pytest"),
}

# The modules of multiprocessing that it starts with `python -c`.
HELPERS = ("spawn", "forkserver", "resource_tracker")

# Where packages are installed: the ends of those folders' paths.
package_folders = ["-packages/"]


def find_package_folders(script: str) -> None:
    """`pip install --target` fills any folder. One that the program lies in stays the user's."""
    own = os.path.abspath(os.path.dirname(script))
    for folder in map(os.path.abspath, sys.path):
        if folder == own or "-packages" in folder or not os.access(folder + "/", os.R_OK):
            continue
        if any(name.endswith(".dist-info") for name in os.listdir(folder)):
            record.add_library_folder(folder)
            package_folders.append(folder + "/")


def adopt_module(name: str) -> None:
    package = name.partition(".")[0]
    if package.isidentifier() and package not in RUNNERS:
        for folder in package_folders:
            native.add_program_part(record.encode(f"{folder}{package}/"))
            native.add_program_part(record.encode(f"{folder}{package}.py"))


def module_of_console_script(path: str) -> str:
    """Installers write `from MODULE import FUNCTION`, and end with `sys.exit(FUNCTION())`."""
    if path.endswith(".py") or not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with open(path, "rb") as script:
        text = script.read(LONGEST_CONSOLE_SCRIPT)
    lines = [os.fsdecode(line).split() for line in text.splitlines() if line.strip()]
    if len(text) == LONGEST_CONSOLE_SCRIPT or not lines:
        return ""
    imports = (words for words in lines if len(words) == 4 and words[::2] == ["from", "import"])
    return next((w[1] for w in imports if lines[-1][0].startswith(f"sys.exit({w[3]}")), "")


def adopt_script(path: str) -> None:
    for folder in package_folders:
        _, installed, rest = os.path.abspath(path).rpartition(folder)
        if installed:
            adopt_module(rest.partition("/")[0].removesuffix(".py"))
    if module := module_of_console_script(path):
        # The script itself must not outrank the package.
        native.add_program_part(record.encode(os.path.join(os.getcwd(), path)))
        adopt_module(module)


def main_argument(option: str) -> str:
    """What follows -m or -c, which Python has taken out of sys.argv."""
    words = getattr(sys, "orig_argv", None)
    if words is None and os.path.exists("/proc/self/cmdline"):
        with open("/proc/self/cmdline", "rb") as file:
            words = os.fsdecode(file.read()).split("\0")[:-1]
    word: str = words[-len(sys.argv)] if words else ""
    return word.partition(option)[2] if word.startswith("-") else word


def is_typed() -> bool:
    """Whether the user gave the program as text. multiprocessing starts its helpers so too."""
    script = getattr(sys, "argv", [""])[0]
    if script != "-c":
        return script in ("-", "")
    command = main_argument("c")
    return not any(f"from multiprocessing.{name} import " in command for name in HELPERS)


def adopt_main() -> None:
    script = getattr(sys, "argv", [""])[0]
    try:
        os.getcwd()
    except FileNotFoundError:
        return  # the folder was removed, so no path can be made absolute
    find_package_folders(script)
    if script == "-m":
        adopt_module(main_argument("m"))
    elif script not in ("-c", "-", ""):
        adopt_script(script)


def adopt_parents_main(preparation: dict[str, Any]) -> None:
    adopt_module(preparation.get("init_main_from_name", ""))
    if path := preparation.get("init_main_from_path"):
        adopt_script(path)


def watch_spawns(module: Any) -> None:
    """A process that multiprocessing spawns is told which program it belongs to."""
    module.prepare = record.wrap(module.prepare, adopt_parents_main, lambda *_: None)


def cell_number(_compiler: object, _code: str, number: int = 0, *_: object, **__: object) -> int:
    return number


def name_cell(number: int, path: str | None) -> None:
    if path:
        native.add_cell(record.encode(path), number)


def watch_cells(module: Any) -> None:
    from . import framework

    framework.patch(module.CachingCompiler, "cache", cell_number, name_cell)
