"""Lets several processes run their steps in short turns, so that all meet the host at one speed.

A paced program says when it is ready, then reads a line before each step and prints one after it.
"""

from __future__ import annotations

import contextlib
import random
import re
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from measure.programs import Outcome, deadline, kill_group

STEPS_A_TURN = 10
# The second form of each is from the log of the programs in examples/programs/.
READY = re.compile(r"ready|T .* ms imports$")
STEP_ENDED = re.compile(r"step \d+:|T .* ms (step|request) ")


class PacedProcess:
    """One that has ended early skips its turns, and shows it in its outcome.
    Each wait has its own deadline, so that a long run is not taken for a hung one."""

    def __init__(self, command: Sequence[str | Path], env: dict[str, str], stderr: IO[str]) -> None:
        self.stderr = stderr
        self.start = time.perf_counter()
        self.lines: list[str] = []
        self.process = subprocess.Popen(
            command,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            start_new_session=True,
            text=True,
            errors="replace",
        )

    def read_through(self, pattern: re.Pattern[str]) -> None:
        assert self.process.stdout
        for line in self.process.stdout:
            self.lines.append(line)
            if pattern.match(line):
                return

    def await_ready(self) -> None:
        with deadline(self.process.pid):
            self.read_through(READY)

    def run_steps(self, count: int) -> None:
        assert self.process.stdin
        with deadline(self.process.pid):
            with contextlib.suppress(BrokenPipeError):
                self.process.stdin.write("\n" * count)
                self.process.stdin.flush()
            for _ in range(count):
                self.read_through(STEP_ENDED)

    def let_end(self) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()

    def outcome(self) -> Outcome:
        assert self.process.stdout
        with deadline(self.process.pid):
            self.lines.extend(self.process.stdout)
            status = self.process.wait()
        wall_ms = (time.perf_counter() - self.start) * 1e3
        self.stderr.seek(0)
        return Outcome(status, "".join(self.lines), self.stderr.read(), wall_ms, 0)

    def close(self) -> None:
        assert self.process.stdout
        if self.process.poll() is None:
            kill_group(self.process.pid)
        self.let_end()
        self.process.stdout.close()
        self.process.wait()


def run_in_turns(
    commands: Sequence[tuple[Sequence[str | Path], dict[str, str]]],
    steps: int,
    steps_a_turn: int = STEPS_A_TURN,
) -> list[Outcome]:
    """Takes commands with their environments. Each must wait for a line after `steps` steps too, so
    that none is busy ending during another's last turn."""
    with contextlib.ExitStack() as stack:
        processes = []
        for command, env in commands:
            stderr = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
            processes.append(PacedProcess(command, env, stderr))
            stack.callback(processes[-1].close)
        for process in processes:
            process.await_ready()
        for first in range(0, steps, steps_a_turn):
            for process in random.sample(processes, len(processes)):
                process.run_steps(min(steps_a_turn, steps - first))
        for process in processes:
            process.let_end()
        return [process.outcome() for process in processes]
