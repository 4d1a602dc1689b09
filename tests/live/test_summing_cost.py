"""Summing a running program's trace leaves the CPUs to the program."""

import resource

from compare.scripted import MS, Run
from harness import Case


class SummingCost(Case):
    def catch_up(self):
        """Returns the CPU seconds that it took."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        self.coldspot("store", "--catch-up", "t.db")
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def test_records_that_are_costly_to_load_are_loaded_again_less_often(self):
        run = Run(self.folder / "t.db", host="elsewhere").start_up()
        run.call("cudaLaunchKernel", 1)
        for sample in range(2000):
            stack = [(f"/lib{sample}-{depth}.so", depth) for depth in range(30)]
            run.spool.sample(run.now + 2 * sample * MS, run.now + (2 * sample + 2) * MS, stack)
        run.spool.write()
        self.catch_up()
        unhurried = self.catch_up()

        sql = "SELECT due_ns - end_ns FROM summed JOIN processes ON id = process_id"
        ((wait_ns,),) = self.query("t.db", sql)
        run.compile(4000 + wait_ns / MS).spool.write()
        summing = self.catch_up() - unhurried
        self.assertLess(summing / (wait_ns / 1e9), 0.1, (summing, wait_ns))
