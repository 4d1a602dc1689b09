"""PyTorch recording CUDA graphs, which takes far longer than the capture that CUDA sees."""

from __future__ import annotations

import functools
from typing import Any

from . import framework, record
from .framework import Activity

KIND = "graph_recording"
SHAPES_SHOWN = 2

unlogged: list[Activity] = []  # the latest stage, until torch.compile has logged it


def begin_tree_stage(stage: str, manager: Any, inputs: list[Any], function_id: Any) -> Activity:
    function = manager.ids_to_funcs[function_id]
    fixed = set(function.static_input_idxs)
    varying = [each for at, each in enumerate(inputs) if at not in fixed and hasattr(each, "shape")]
    activity = Activity(KIND, stage, framework.describe_tensors(varying[:SHAPES_SHOWN]))
    activity.value = framework.compiled_before((stage, id(function.model)))
    unlogged[:] = [activity]
    return activity


def watch_trees(module: Any) -> None:
    """torch.compile runs a function once without a graph for each new size, then records it."""
    for method, stage in (("run_eager", "warm-up"), ("record_function", "record")):
        begin = functools.partial(begin_tree_stage, stage)
        framework.patch(module.CUDAGraphTreeManager, method, begin, Activity.end)


def begin_logging(*_: object) -> Activity | None:
    if not unlogged:
        return None
    stage = unlogged.pop()
    activity = Activity(KIND, "logging", stage.detail)
    activity.value = stage.value
    return activity


def follow_logger(context: Any, _result: object) -> None:
    context._on_exit = record.wrap(context._on_exit, begin_logging, Activity.end)


def watch_logging(module: Any) -> None:
    """From 2.7, a stage is logged as the compiled function returns. That can take as long again."""
    if hasattr(module, "RuntimeMetricsContext"):
        framework.patch(
            module.RuntimeMetricsContext, "__init__", lambda self, *_, **__: self, follow_logger
        )


def begin_block(*_: object) -> Activity | None:
    return None if framework.innermost(KIND, "record") else Activity(KIND, "capture", "")


def watch_blocks(module: Any) -> None:
    """`with torch.cuda.graph(...)` synchronises and empties the allocator before it captures."""
    framework.patch(module.graph, "__enter__", begin_block, Activity.end)
