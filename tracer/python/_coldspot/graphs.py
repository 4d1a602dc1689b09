"""PyTorch recording CUDA graphs, which takes far longer than the capture that CUDA sees."""

from __future__ import annotations

import functools
import sys
import threading
from typing import Any

from . import framework, native, record
from .framework import Activity

KIND = "graph_recording"
SHAPES_SHOWN = 2


class Latest(threading.local):
    stage: Activity | None = None


latest = Latest()


def begin_tree_stage(stage: str, manager: Any, inputs: list[Any], function_id: Any) -> Activity:
    function = manager.ids_to_funcs[function_id]
    fixed = set(function.static_input_idxs)
    varying = [each for at, each in enumerate(inputs) if at not in fixed and hasattr(each, "shape")]
    activity = Activity(KIND, stage, framework.describe_tensors(varying[:SHAPES_SHOWN]))
    activity.value = framework.compiled_before((stage, id(function.model)))
    latest.stage = activity
    return activity


def end_call(start: int, _result: object) -> None:
    """A stage's call also checks inputs and logs, which can take as long again."""
    stage = latest.stage
    if stage and stage.start >= start:
        record.span(KIND, start, "call", stage.detail, value=stage.value)


def watch_trees(module: Any) -> None:
    """torch.compile runs a function once without a graph for each new size, then records it."""
    for method, stage in (("run_eager", "warm-up"), ("record_function", "record")):
        begin = functools.partial(begin_tree_stage, stage)
        framework.patch(module.CUDAGraphTreeManager, method, begin, Activity.end)
    compiled = sys.modules["torch._inductor.compile_fx"].CompiledFxGraph
    framework.patch(compiled, "__call__", lambda *_, **__: native.now(), end_call)


def begin_block(*_: object) -> Activity | None:
    return None if framework.innermost(KIND, "record") else Activity(KIND, "capture", "")


def watch_blocks(module: Any) -> None:
    """`with torch.cuda.graph(...)` synchronises and empties the allocator before it captures."""
    framework.patch(module.graph, "__enter__", begin_block, Activity.end)
