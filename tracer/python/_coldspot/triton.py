"""Triton's compiles and @autotune. No hook is on the path of an ordinary launch."""

from __future__ import annotations

import os
import threading
from typing import Any

from . import framework, native, record
from .framework import Activity

watched_sources: set[type] = set()


def describe(triton: Any) -> None:
    record.fact("version", "triton", triton.__version__)
    home = os.environ.get("TRITON_HOME") or os.path.expanduser("~")
    folder = os.environ.get("TRITON_CACHE_DIR") or os.path.join(home, ".triton", "cache")
    disabled = os.environ.get("TRITON_ALWAYS_COMPILE") == "1"
    framework.report_cache("triton", None if disabled else folder)


def watch_source(kind: type) -> None:
    """Only a miss makes intermediate code. Gluon's and other sources make it their own way."""
    maker = next((base for base in kind.__mro__ if "make_ir" in vars(base)), kind)
    if maker not in watched_sources:
        watched_sources.add(maker)
        framework.patch(maker, "make_ir", framework.mark_miss("triton"))


def read_arguments(src: Any) -> dict[str, tuple[bool, object, int, str]]:
    """For each: whether it is declared constant, its type, a hash of its value, and its hints."""
    hints = src.attrs if isinstance(src.attrs, dict) else {}  # since Triton 3.3
    found = {}
    for index, parameter in enumerate(getattr(src.fn, "params", ())):
        keys = (parameter.name, index, (index,))  # each version has its own
        kind, value, hint = (
            next((table[key] for key in keys if key in table), None)
            for table in (src.signature, src.constants, hints)
        )
        found[parameter.name] = parameter.is_constexpr, kind, hash(str(value)), str(hint or "")
    return found


def note_recompile(src: Any) -> None:
    arguments = read_arguments(src)
    before = framework.previous_form(("triton", src.name), arguments) or {}
    changes, specialized = [], []
    for name, now in arguments.items():
        old = before.get(name, now)
        if old == now:
            continue
        kinds = {old[1], now[1]}
        if now[0]:
            changes.append((framework.CONSTANT, f"the value of the constexpr {name} changed"))
        elif kinds in ({"i32"}, {"i64"}, {"i32", "constexpr"}, {"i32", None}):
            specialized.append(name)
        else:
            changes.append((framework.TENSOR, f"the type or alignment of {name} changed"))
    if specialized:
        reason = f"{', '.join(specialized)} became, or ceased to be, 1 or a multiple of 16"
        changes.append((framework.SPECIALIZATION, reason))
    if changes:
        change, reason = min(changes)  # not specializing helps only if nothing else changed
        framework.note("recompile", detail=reason, value=change)


def begin_compile(src: Any, *_: object, **__: object) -> Activity:
    if isinstance(src, str):  # a file of intermediate code, whose lookup we cannot see
        return Activity("compile", "triton", src, "miss")
    watch_source(type(src))
    activity = Activity("compile", "triton", src.name, "hit")
    # Compiling each of a search's candidates is not compiling the kernel again.
    if len(framework.under_way.activities) == 1:
        activity.value = framework.compiled_before(("triton", src.name))
        # Inductor's worker processes compile the candidates of its searches.
        if hasattr(src, "constants") and not src.fn.__module__.startswith("torch._inductor"):
            record.guard(note_recompile)(src)
    return activity


def watch_compiles(module: Any) -> None:
    framework.patch(module, "compile", begin_compile, framework.end_cached_compile)


def begin_launcher(helper: object, *_: object, **__: object) -> Activity:
    return Activity("compile", "triton", f"{type(helper).__name__} (C)", "hit")


def watch_launchers(module: Any) -> None:
    """Triton builds C modules to load and launch its kernels."""
    framework.patch(module.CudaUtils, "__init__", begin_launcher, framework.end_cached_compile)
    if hasattr(module, "make_launcher"):  # since Triton 3.7 one module launches all kernels
        launcher = module.CudaLauncher
        framework.patch(launcher, "__init__", begin_launcher, framework.end_cached_compile)


def watch_c_compiler(module: Any) -> None:
    framework.patch(module, "_build", framework.mark_miss("triton"))


def keys_of(tuner: Any) -> list[str]:
    if hasattr(tuner, "key_idx"):  # before Triton 3.2
        return [tuner.arg_names[index] for index in tuner.key_idx]
    return list(tuner.keys)


class Search(Activity):
    """From the first configuration's timing, or the look into the cache, to the last timing."""

    def __init__(self, problem: str, candidates: int) -> None:
        super().__init__("search", "triton", problem)
        self.candidates_left = candidates


class Chosen(threading.local):
    """A tuner's configurations. It times none in a warm-up, nor a lone one since Triton 3.8."""

    search: tuple[str, int] | None = None


chosen = Chosen()


def note_choice(choice: tuple[Any, dict[str, object]], configurations: list[object]) -> None:
    tuner, keywords = choice
    arguments = {**tuner.nargs, **keywords}
    keys = [name for name in keys_of(tuner) if name in arguments]
    key = " ".join(f"{name}={framework.describe_value(arguments[name])}" for name in keys)
    shapes = framework.describe_tensors(arguments.values())
    words = (tuner.base_fn.__name__, key, f"({shapes})" if shapes else "")
    chosen.search = " ".join(filter(None, words)), len(configurations or ())


def begin_search(*_: object, **__: object) -> Search | None:
    search, chosen.search = chosen.search, None
    return Search(*search) if search else None


def begin_candidate(*_: object, config: object, **__: object) -> tuple[int, str]:
    begin_search()
    return native.now(), framework.describe_configuration(config)


def end_candidate(begun: tuple[int, str], milliseconds: object) -> None:
    framework.end_candidate(begun, milliseconds)
    search = framework.innermost("search", "triton")
    if isinstance(search, Search):
        search.candidates_left -= 1
        if not search.candidates_left or milliseconds is None:
            search.end()


def end_lookup(search: Search, found: bool) -> None:
    if search in framework.under_way.activities:
        search.outcome = "hit" if found else ""
        search.end()


def watch_searches(module: Any) -> None:
    tuner = module.Autotuner
    framework.patch(tuner, "prune_configs", lambda self, kwargs: (self, kwargs), note_choice)
    framework.patch(tuner, "_bench", begin_candidate, end_candidate)
    framework.patch(tuner, "check_disk_cache", begin_search, end_lookup, optional=True)  # 3.4
