"""Faults that depend on timing show only in some runs. It takes a few minutes."""

import unittest

from gpu import test_safety

RUNS = {
    "test_auto_watches_a_steady_run_and_returns_for_a_load": 50,
    "test_auto_loses_no_kernel_when_it_returns_amid_lazy_loads": 25,
}


def load_tests(_loader, _tests, _pattern):
    names = (name for name, runs in RUNS.items() for _ in range(runs))
    return unittest.TestSuite(map(test_safety.Load, names))
