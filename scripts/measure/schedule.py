"""Runs jobs, side by side where they allow it, until a deadline."""

from __future__ import annotations

import math
import os
import queue
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass


@dataclass(frozen=True)
class Job:
    title: str
    alone: bool
    work: Callable[[Sequence[int]], None]  # takes the cores to keep to; none means any


class Scheduler:
    def __init__(self, jobs: int, time_limit_s: float | None) -> None:
        cores = sorted(os.sched_getaffinity(0))
        self.width = min(jobs, len(cores))
        self.start = time.monotonic()
        self.time_limit_s = time_limit_s or math.inf
        self.free_cores: queue.SimpleQueue[list[int]] = queue.SimpleQueue()
        share = len(cores) // self.width
        for slot in range(self.width):
            self.free_cores.put(cores[slot * share : (slot + 1) * share])

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() - self.start >= self.time_limit_s

    def run(self, jobs: Sequence[Job]) -> None:
        """Returns when all have ended. No job starts after the time limit."""
        shared = [job for job in jobs if not job.alone and self.width > 1]
        pool = ThreadPoolExecutor(self.width)
        try:
            list(pool.map(self.run_pinned, shared))
        finally:
            pool.shutdown(cancel_futures=True)
        for job in jobs:
            if job not in shared:
                self.run_one(job, ())

    def run_pinned(self, job: Job) -> None:
        cores = self.free_cores.get()
        try:
            self.run_one(job, cores)
        finally:
            self.free_cores.put(cores)

    def run_one(self, job: Job, cores: Sequence[int]) -> None:
        if self.out_of_time:
            return
        start = time.monotonic()
        job.work(cores)
        now = time.monotonic()
        sys.stderr.write(f"[{now - self.start:4.0f} s] {job.title} ({now - start:.1f} s)\n")
