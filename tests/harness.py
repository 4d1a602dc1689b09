"""Runs end-to-end tests, and holds what they share.

Usage: COLDSPOT_BUILD=build python3 tests/harness.py cli/test_report.py [NAME_PATTERN]
"""

import gzip
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
import unittest
from contextlib import closing
from pathlib import Path

TESTS = Path(__file__).resolve().parent
ROOT = TESTS.parent
RECORDED = TESTS / "traces"
BUILD = Path(os.environ.get("COLDSPOT_BUILD", ROOT / "build")).resolve()
COLDSPOT = BUILD / "bin" / "coldspot"
LIBRARY = BUILD / "lib" / "libcoldspot.so"
WORKLOAD = BUILD / "bin" / "coldspot-workload"
SANITIZE = os.environ.get("COLDSPOT_SANITIZE", "")
SKIPPED = 77


def has_gpu():
    if not shutil.which("nvidia-smi"):
        return False
    return subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout.startswith(b"GPU")


class Case(unittest.TestCase):
    """A test with a scratch folder, in which its commands run."""

    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="coldspot-test-")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def run_program(self, *command, status=0, env=None, timeout=120):
        """Runs a command and checks its exit status, unless `status` is None."""
        result = subprocess.run(
            [str(word) for word in command],
            cwd=self.folder,
            env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
            check=False,
        )
        if status is not None:
            self.assertEqual(result.returncode, status, result.stdout[-2000:] + result.stderr)
        return result

    def coldspot(self, *arguments, **options):
        return self.run_program(COLDSPOT, *arguments, **options)

    def report(self, *arguments):
        return json.loads(self.coldspot("report", "--json", *arguments).stdout)

    def unpacked(self, recorded):
        """A fresh copy of a gzipped trace, which the test may change."""
        trace = self.folder / recorded.stem
        trace.write_bytes(gzip.decompress(recorded.read_bytes()))
        return trace

    def query(self, trace, sql, *parameters):
        uri = (self.folder / trace).as_uri() + "?mode=ro"
        with closing(sqlite3.connect(uri, uri=True)) as db:
            return db.execute(sql, parameters).fetchall()

    def wait_until(self, condition, timeout=60):
        deadline = time.monotonic() + timeout
        while not condition():
            self.assertLess(time.monotonic(), deadline, "waited in vain")
            time.sleep(0.02)


def main(script, pattern=None):
    path = TESTS / script
    loader = unittest.TestLoader()
    if pattern:
        loader.testNamePatterns = [f"*{pattern}*"]
    result = unittest.TextTestRunner(verbosity=2).run(loader.discover(str(path.parent), path.name))
    if not result.wasSuccessful() or not (result.testsRun or result.skipped):
        return 1
    return SKIPPED if len(result.skipped) >= result.testsRun else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
