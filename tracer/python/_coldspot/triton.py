"""Triton's compiles and @autotune. No hook is on the path of an ordinary launch."""

from __future__ import annotations

import os
from typing import Any

from . import framework, native, record
from .framework import Activity


def describe(triton: Any) -> None:
    record.fact("version", "triton", triton.__version__)
    home = os.environ.get("TRITON_HOME") or os.path.expanduser("~")
    folder = os.environ.get("TRITON_CACHE_DIR") or os.path.join(home, ".triton", "cache")
    disabled = os.environ.get("TRITON_ALWAYS_COMPILE") == "1"
    framework.report_cache("triton", None if disabled else folder)


def begin_compile(src: Any, *_: object, **__: object) -> Activity:
    if isinstance(src, str):  # a file of intermediate code, whose lookup we cannot see
        return Activity("compile", "triton", src, "miss")
    activity = Activity("compile", "triton", src.name, "hit")
    # Compiling each of a search's candidates is not compiling the kernel again.
    if len(framework.under_way.activities) == 1:
        activity.value = framework.compiled_before(("triton", src.name))
    return activity


def watch_compiles(module: Any) -> None:
    framework.patch(module.ASTSource, "make_ir", framework.mark_miss("triton"))
    framework.patch(module, "compile", begin_compile, framework.end_cached_compile)


def begin_launcher(helper: object, *_: object, **__: object) -> Activity:
    return Activity("compile", "triton", f"{type(helper).__name__} (C)", "hit")


def watch_launchers(module: Any) -> None:
    """Triton builds C modules to load and launch its kernels."""
    for helper in (module.CudaUtils, module.CudaLauncher):
        framework.patch(helper, "__init__", begin_launcher, framework.end_cached_compile)


def watch_c_compiler(module: Any) -> None:
    framework.patch(module, "_build", framework.mark_miss("triton"))


def keys_of(tuner: Any) -> list[str]:
    if hasattr(tuner, "key_idx"):  # before Triton 3.2
        return [tuner.arg_names[index] for index in tuner.key_idx]
    return list(tuner.keys)


class Search(Activity):
    """From choosing the configurations until the last one has been timed."""

    def __init__(self, tuner: Any, keywords: dict[str, object], candidates: int) -> None:
        arguments = {**tuner.nargs, **keywords}
        key = " ".join(f"{name}={arguments[name]}" for name in keys_of(tuner) if name in arguments)
        shapes = framework.describe_tensors(arguments.values())
        words = (tuner.base_fn.__name__, key, f"({shapes})" if shapes else "")
        super().__init__("search", "triton", " ".join(filter(None, words)))
        self.candidates_left = candidates


def drop_unstarted_search(*_: object) -> None:
    """Autotuner.warmup chooses configurations too, but times none."""
    search = framework.innermost("search", "triton")
    if search:
        framework.under_way.activities.remove(search)


def begin_search(choice: tuple[Any, dict[str, object]], configurations: list[object]) -> None:
    if configurations:
        Search(*choice, len(configurations))


def begin_candidate(*_: object, config: object, **__: object) -> tuple[int, str]:
    return native.now(), str(config)


def end_candidate(begun: tuple[int, str], milliseconds: object) -> None:
    framework.end_candidate(begun, milliseconds)
    search = framework.innermost("search", "triton")
    if isinstance(search, Search):
        search.candidates_left -= 1
        if not search.candidates_left or milliseconds is None:
            search.end()


def end_lookup(_: object, found: bool) -> None:
    search = framework.innermost("search", "triton")
    if search:
        search.outcome = "hit" if found else ""
        search.end()


def watch_searches(module: Any) -> None:
    tuner = module.Autotuner
    framework.patch(tuner, "prune_configs", lambda self, kwargs: (self, kwargs), begin_search)
    framework.patch(tuner, "_bench", begin_candidate, end_candidate)
    framework.patch(tuner, "check_disk_cache", lambda *_, **__: True, end_lookup)
    framework.patch(tuner, "warmup", lambda *_, **__: True, drop_unstarted_search)
