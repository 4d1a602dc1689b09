"""How weights are loaded, and which of the parameters that were made a load overwrote."""

from __future__ import annotations

import itertools
from typing import Any

from . import framework, native, record

MOST_MODULES = 100_000

# When each module began to make parameters, and its id. A reference would keep it alive.
made: list[tuple[int, int | None]] = []
handles: list[Any] = []


def note_parameter(module: object, *_: object) -> None:
    if len(made) < MOST_MODULES and (not made or made[-1][1] != id(module)):
        made.append((native.now(), id(module)))


def stop_noting_parameters() -> None:
    """torch.compile would look into the hook, and could not compile it."""
    if handles:
        handles.pop().remove()
        made.append((native.now(), None))


def begin_state(model: Any, *_: object, **__: object) -> tuple[Any, int, int] | None:
    return (model, native.now(), len(made)) if made else None


def keys_not_loaded(model: Any, missing: set[str]) -> set[str]:
    """A file has one name for parameters that are tied, and loading that sets them all."""
    named = dict(model.named_parameters(remove_duplicate=False)) if missing else {}
    loaded = {id(parameter) for key, parameter in named.items() if key not in missing}
    return {key for key in missing if id(named.get(key)) not in loaded}


def end_state(begun: tuple[Any, int, int], result: Any) -> None:
    """What is drawn between one module's first parameter and the next's counts for the former."""
    model, end, count = begun
    if result is None:
        return
    missing = keys_not_loaded(model, set(result.missing_keys))
    incomplete = {key.rpartition(".")[0] for key in missing}
    loaded = {id(module) for name, module in model.named_modules() if name not in incomplete}
    before, start = made[:count], None
    for time, module in itertools.chain(before, [(end, None)]):
        if module in loaded:
            start = start or time
        elif start:
            record.span("overwritten", start, type(model).__name__, end=time)
            start = None
    kept = ((time, None if module in loaded else module) for time, module in before)
    made[:] = [next(run) for _, run in itertools.groupby(kept, lambda entry: entry[1])]


def watch_modules(module: Any) -> None:
    handles.append(module.register_module_parameter_registration_hook(record.guard(note_parameter)))
    framework.patch(module.Module, "load_state_dict", begin_state, end_state)


def begin_archive(*_: object, overall_storage: object = None, **__: object) -> tuple[int, str]:
    return native.now(), "read" if overall_storage is None else "mapped"


def end_archive(begun: tuple[int, str], _: object) -> None:
    record.span("unpickle", begun[0], "torch.load", outcome=begun[1])


def watch_archives(module: Any) -> None:
    framework.patch(module, "_load", begin_archive, end_archive)


def describe_safetensors(safetensors: Any) -> None:
    record.fact("version", "safetensors", safetensors.__version__)
