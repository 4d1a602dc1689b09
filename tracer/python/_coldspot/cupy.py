"""CuPy's kernel compiles."""

from __future__ import annotations

import os
import re
from typing import Any

from . import framework, record
from .framework import Activity


def describe(cupy: Any) -> None:
    record.fact("version", "cupy", cupy.__version__)
    folder = os.environ.get("CUPY_CACHE_DIR") or os.path.expanduser("~/.cupy/kernel_cache")
    disabled = os.environ.get("CUPY_CACHE_IN_MEMORY") == "1"
    framework.report_cache("cupy", None if disabled else folder)


def begin_compile(source: str, *_: object, **__: object) -> Activity:
    kernels = re.findall(r"__global__\s+void\s+(\w+)", source)
    name = kernels[-1] if kernels else ""
    activity = Activity("compile", "cupy", name, "hit")
    # CuPy's own kernels have one name for all types.
    if name and not name.startswith("cupy_"):
        before = framework.previous_form(("cupy", name), hash(source))
        if before not in (None, hash(source)):
            activity.value = 1
            framework.note("recompile", detail="its source changed", value=framework.OTHER)
    return activity


def watch_compiles(module: Any) -> None:
    nvrtc = framework.first_of(module, "_compile_using_nvrtc_no_warning", "compile_using_nvrtc")
    for name in (nvrtc, "compile_using_nvcc"):
        framework.patch(module, name, framework.mark_miss("cupy"))
    framework.patch(
        module, "_compile_module_with_cache", begin_compile, framework.end_cached_compile
    )
