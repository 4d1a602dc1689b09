"""Which imported modules were needed: their code ran, or another package holds them."""

from __future__ import annotations

import sys

from . import record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

Module = type(sys)
Function = type(lambda: None)
# Plain attribute access could run the program's code, or load a lazy module.
globals_of = vars(Module)["__dict__"].__get__
members_of = vars(type)["__dict__"].__get__

load_times: dict[str, int] = {}
slow_modules: set[str] = set()
# By library file, in order of time. scope_code.c adds to it.
first_calls: dict[object, int] = {}


def file_of(module: object) -> str | None:
    file = globals_of(module).get("__file__") if issubclass(type(module), Module) else None
    return file if type(file) is str else None


def forget_calls_of_import(module: object, start: int) -> None:
    """What a library runs in order to load is no use of it."""
    if file_of(module) not in first_calls:
        return
    while first_calls:  # other threads add to it, which would break an iterator
        file, time = first_calls.popitem()
        if time < start:
            first_calls[file] = time
            break


def package_of(module_name: object) -> str:
    return module_name.partition(".")[0] if type(module_name) is str else ""


def home_of(value: Any) -> object:
    kind = type(value)
    if kind is Function:
        return value.__module__
    if issubclass(kind, type):
        return members_of(value).get("__module__")
    return globals_of(value).get("__name__") if issubclass(kind, Module) else None


def report_runs(modules: dict[str, object]) -> None:
    earliest: dict[str, int] = {}
    for name, module in modules.items():
        time = first_calls.get(file_of(module))
        while time and name:
            earliest[name] = min(time, earliest.get(name, time))
            name = name.rpartition(".")[0]
    for name in earliest.keys() & slow_modules:
        record.span("import_use", earliest[name], name, outcome="ran", end=earliest[name])


def report_holders(modules: dict[str, object]) -> None:
    """Importing what is already loaded passes no hook, but leaves a reference in the globals."""
    latest: dict[tuple[str, str], int] = {}
    slow_packages = set(map(package_of, slow_modules))
    for name, module in modules.items():
        if file_of(module):
            holder, values = package_of(name), list(globals_of(module).values())
            for held in {package_of(home_of(value)) for value in values} & slow_packages - {holder}:
                latest[held, holder] = load_times[name]
    for (held, holder), time in latest.items():
        record.span("import_use", time, held, holder, "held", end=time)


def report() -> None:
    if first_calls:
        modules: dict[str, object] = {name: sys.modules.get(name) for name in list(load_times)}
        report_runs(modules)
        report_holders(modules)
        record.fact("sensor", "import_use", "calls")
