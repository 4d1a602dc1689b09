"""Faults that depend on timing show only in some runs. It takes a few minutes."""

import unittest

from gpu import test_safety

RUNS = 10
NAMES = [
    "test_switches_spare_a_thread_that_is_always_in_a_call",
    "test_switches_spare_32_such_threads",
    "test_switches_at_watch_spare_calls_in_progress",
    "test_auto_loses_no_kernel_when_it_returns_amid_lazy_loads",
]


def load_tests(_loader, _tests, _pattern):
    return unittest.TestSuite(map(test_safety.Load, NAMES * RUNS))
