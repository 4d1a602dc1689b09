"""The programs' own log: label, epoch seconds, ms since the previous line."""

import os
import sys
import time

SMALL = bool(os.environ.get("SMALL"))  # CPU dry run
DEV = "cpu" if SMALL else "cuda"
MODELS = os.environ.get("MODELS", "/tmp/models")
PACED = bool(os.environ.get("PACED"))  # a benchmark grants each step, with a line of input
_last = time.time()


def log(label):
    global _last
    now = time.time()
    print(f"T {now:.4f} {1e3 * (now - _last):10.1f} ms {label}", flush=True)
    if PACED and label.startswith(("imports", "step ", "request ")):
        sys.stdin.readline()
        now = time.time()
    _last = now


def first_result(numbers):
    """With FIRST_RESULT set, prints what `numbers()` returns and ends the program."""
    if os.environ.get("FIRST_RESULT"):
        log("result " + " ".join(str(number) for number in numbers()))
        sys.exit()


log("script start")
