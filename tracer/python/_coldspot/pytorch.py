"""PyTorch's settings and data loaders."""

from __future__ import annotations

import atexit
import functools
import threading
import weakref
from typing import Any

from . import framework, native, record

CUDNN_SETTINGS = ("enabled", "benchmark", "benchmark_limit", "deterministic")
BATCHES_WITH_FAULTS = 32

# By id, since a loader's class may define equality.
started_loaders: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def report_cudnn_setting(name: str, value: object) -> None:
    record.fact("setting", f"torch.backends.cudnn.{name}", framework.describe_value(value))


def report_threads(count: object = None, /, *_: object, **__: object) -> None:
    record.fact("setting", "torch.set_num_threads", framework.describe_value(count))


def report_final_state(torch: Any) -> None:
    for name in ("enabled", "benchmark", "deterministic"):
        report_cudnn_setting(name, getattr(torch.backends.cudnn, name))
    if torch.cuda.is_initialized():
        devices = range(len(torch.cuda.default_generators))
        statistics = [torch.cuda.memory_stats_as_nested_dict(device) for device in devices]
        retries = sum(each["num_alloc_retries"] for each in statistics)
        record.fact("setting", "torch.cuda.memory_stats.num_alloc_retries", retries)
        reserved, allocated = (
            sum(each[counter]["all"]["peak"] for each in statistics)
            for counter in ("reserved_bytes", "allocated_bytes")
        )
        record.fact("ending", "torch_spare_bytes", reserved - allocated)
        plans = torch.backends.cuda.cufft_plan_cache.max_size
        record.fact("setting", "torch.backends.cuda.cufft_plan_cache.max_size", plans)


def watch_settings(torch: Any) -> None:
    """Records settings when they are set, so that a killed process has them too."""
    record.fact("version", "torch", torch.__version__)
    atexit.register(record.guard(report_final_state), torch)
    for name in CUDNN_SETTINGS:
        setting = vars(type(torch.backends.cudnn)).get(name)
        if setting is not None:
            report = functools.partial(report_cudnn_setting, name)
            report(setting.getter())
            setting.setter = record.wrap(setting.setter, report, lambda state, result: None)
    if hasattr(torch, "set_num_threads"):
        torch.set_num_threads = record.wrap(
            torch.set_num_threads, report_threads, lambda state, result: None
        )


class FaultCounter(threading.local):
    """Counts page faults between batches: after a fork, each page's first write is one."""

    batches_left = 0
    begun: tuple[int, int] | None = None

    def begin(self) -> None:
        if self.batches_left:
            self.batches_left -= 1
            self.begun = native.now(), native.page_faults()

    def end(self) -> None:
        if self.begun:
            (start, before), self.begun = self.begun, None
            record.span("page_faults", start, value=native.page_faults() - before)


faults = FaultCounter()


def begin_workers(loader: Any) -> tuple[int, str, int, str]:
    workers, outcome = getattr(loader, "num_workers", -1), ""
    if workers > 0 and id(loader) in started_loaders:
        outcome = "kept" if loader.persistent_workers else "restarted"
    elif workers > 0:
        started_loaders[id(loader)], outcome = loader, "new"
    faults.batches_left, faults.begun = BATCHES_WITH_FAULTS * (outcome == "restarted"), None
    return native.now(), "start", workers, outcome


def begin_batch(iterator: Any) -> tuple[int, str, int, str]:
    faults.end()
    return native.now(), "next", getattr(iterator, "_num_workers", -1), ""


def end_wait(begun: tuple[int, str, int, str], _: object) -> None:
    start, name, workers, outcome = begun
    record.span("data_wait", start, name, outcome=outcome, value=workers)


def end_batch(begun: tuple[int, str, int, str], batch: object) -> None:
    end_wait(begun, batch)
    if batch is not None:
        faults.begin()


def watch_data_loaders(module: Any) -> None:
    framework.patch(module.DataLoader, "__iter__", begin_workers, end_wait)
    framework.patch(module._BaseDataLoaderIter, "__next__", begin_batch, end_batch)
