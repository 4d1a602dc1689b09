"""Inductor's autotuners: among one kernel's configurations, and among algorithms."""

from __future__ import annotations

from typing import Any

from . import framework, native
from .framework import Activity


def begin_kernel_search(tuner: Any, *arguments: object, **_: object) -> Activity:
    kernel = tuner.inductor_meta.get("kernel_name", "kernel")
    return Activity("search", "inductor", f"{kernel} {framework.describe_tensors(arguments)}")


def begin_configuration(_: object, launcher: Any, *__: object, **___: object) -> tuple[int, str]:
    return native.now(), str(launcher.config)


def watch_kernel_searches(module: Any) -> None:
    tuner = module.CachingAutotuner
    framework.patch(tuner, "benchmark_all_configs", begin_kernel_search, Activity.end)
    descent = "coordinate_descent_tuning"
    descent = f"_{descent}" if hasattr(tuner, f"_{descent}") else descent
    framework.patch(tuner, descent, begin_kernel_search, Activity.end)
    framework.patch(tuner, "bench", begin_configuration, framework.end_candidate)


def begin_algorithm_search(
    _: object, name: str, input_nodes: list[Any], *__: object, **___: object
) -> Activity:
    shapes = framework.describe_shapes(node.get_size() for node in input_nodes)
    return Activity("search", "inductor", f"{name} {shapes}", "hit")


def begin_timing(*_: object, **__: object) -> None:
    search = framework.innermost("search", "inductor")
    if search:
        search.outcome = ""


def begin_choice(_: object, choice: Any, *__: object, **___: object) -> tuple[int, str]:
    begin_timing()
    return native.now(), f"{choice.name} {getattr(choice, 'description', '')}".strip()


def watch_algorithm_searches(module: Any) -> None:
    selector = module.AlgorithmSelectorCache
    framework.patch(selector, "do_autotuning", begin_algorithm_search, Activity.end)
    framework.patch(selector, "benchmark", begin_timing)
    framework.patch(selector, "benchmark_choice", begin_choice, framework.end_candidate)
