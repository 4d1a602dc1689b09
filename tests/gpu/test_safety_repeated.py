"""Faults that depend on timing show only in some runs. It takes about two minutes."""

import unittest

from gpu import test_safety

RUNS = 50


def load_tests(_loader, _tests, _pattern):
    name = "test_auto_watches_a_steady_run_and_returns_for_a_load"
    return unittest.TestSuite(test_safety.Load(name) for _ in range(RUNS))
