"""A program that pushes an NVTX range in each step and never pops it nests them all."""

import json
import resource

from harness import Case
from synthetic import MS, US, Trace

STEPS = 40_000


class UnclosedRanges(Case):
    def run_timed(self, *arguments):
        """Returns the output and the CPU seconds, which other programs' load hardly changes."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        output = self.coldspot(*arguments).stdout
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return output, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def test_they_cost_little_more_than_the_report(self):
        with Trace(self.folder / "trace.db") as trace:
            trace.process(STEPS * MS)
            for step in range(STEPS):
                trace.span("nvtx", step * MS, (STEPS - step) * MS, "open", outcome="unclosed")
                trace.span("nvtx", step * MS + US, 900 * US, "step")
                trace.launch("k", step * MS + 2 * US)
        _, report_seconds = self.run_timed("report", "trace.db")
        page, seconds = self.run_timed("report", "trace.db", "--html", "-")
        self.assertIn(f'"rowsLeftOut":{STEPS + 1 - 6},', page)
        self.assertLess(seconds, 1 + 8 * report_seconds)

        text, seconds = self.run_timed("stats", "trace.db", "-r", "nvtx_gpu_proj_sum", "-f", "json")
        self.assertEqual(
            [(row["Total GPU Ops"], row["Avg Range Lvl"]) for row in json.loads(text)],
            [(STEPS * (STEPS + 1) // 2, (STEPS - 1) / 2), (STEPS, (STEPS + 1) / 2)],
        )
        self.assertLess(seconds, 1 + 8 * report_seconds)
