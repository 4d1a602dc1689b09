"""On a crowded CPU the sampler misplaces a wait's end. The wait must still lead to its waker."""

from harness import Case
from output.synthetic import MS, Trace

LOCK, PIPE, OTHER_PIPE = 0x7000, 71, 72


class LateSamples(Case):
    def sample(self, trace, state, start_ms, end_ms):
        trace.sample(state, start_ms * MS, (end_ms - start_ms) * MS)

    def add_waiter(self, trace, state, start_ms, end_ms):
        """A process of 600 ms that runs except in that stretch."""
        trace.process(600 * MS)
        self.sample(trace, "running", 0, start_ms)
        self.sample(trace, state, start_ms, end_ms)
        self.sample(trace, "running", end_ms, 600)

    def evidence(self):
        return " ".join(each["evidence"] for each in self.report("t.db")["startup"]["findings"])

    def test_a_launch_that_falls_into_the_last_nap(self):
        with Trace(self.folder / "t.db") as trace:
            self.add_waiter(trace, "sleep", 100, 540)
            trace.span("wait", 100 * MS, 390 * MS, "retry", value=20 * MS)
            trace.span("wait", 490 * MS, 50 * MS, "retry", value=10 * MS)
            for start in range(515, 600, 10):
                trace.launch("k", start * MS)

            trace.process(505 * MS, "child", start=100 * MS)
            trace.db.execute("UPDATE processes SET parent_id = 1 WHERE id = 2")
            self.sample(trace, "running", 100, 505)
            trace.span("gc", 100 * MS, 400 * MS)
        self.assertIn("garbage collection 400 ms", self.evidence())

    def test_a_lock_that_is_released_after_the_wait_seems_to_end(self):
        with Trace(self.folder / "t.db") as trace:
            self.add_waiter(trace, "lock", 100, 490)
            trace.span("wait", 100 * MS, 390 * MS, "lock", value=LOCK)
            trace.launch("k", 550 * MS)

            trace.thread_id = trace.insert("threads", None, trace.process_id, 101, "loader")
            self.sample(trace, "running", 100, 505)
            trace.span("wake", 504 * MS, 0, "lock", value=LOCK)
        self.assertIn("in thread loader 390 ms", self.evidence())

    def add_child(self, trace, name, start_ms):
        trace.process(600 * MS, name, start=start_ms * MS)
        trace.db.execute("UPDATE processes SET parent_id = 1 WHERE id > 1")

    def test_a_write_that_waits_again_after_its_reader_took_a_part(self):
        with Trace(self.folder / "t.db") as trace:
            trace.process(600 * MS)
            trace.span("wake", 100 * MS, 0, "pipe", value=PIPE)
            for runs_ms, waits_ms, end_ms in ((0, 100, 180), (180, 190, 490)):
                self.sample(trace, "running", runs_ms, waits_ms)
                self.sample(trace, "poll", waits_ms, end_ms)
                trace.span("wait", waits_ms * MS, (end_ms - waits_ms) * MS, "pipe", value=PIPE)
            self.sample(trace, "running", 490, 600)
            trace.launch("k", 550 * MS)

            self.add_child(trace, "reader", 100)
            self.sample(trace, "running", 100, 600)
        self.assertIn("in process reader 380 ms", self.evidence())

    def test_an_idle_helper_that_seems_to_start_after_the_reader(self):
        with Trace(self.folder / "t.db") as trace:
            self.add_waiter(trace, "poll", 100, 490)
            trace.span("wake", 100 * MS, 0, "pipe", value=PIPE)
            trace.span("wait", 100 * MS, 390 * MS, "pipe", value=PIPE)
            trace.launch("k", 550 * MS)

            self.add_child(trace, "reader", 100)
            self.sample(trace, "running", 100, 600)
            self.add_child(trace, "helper", 101)
            self.sample(trace, "poll", 101, 600)
            trace.span("wait", 101 * MS, 499 * MS, "pipe", value=OTHER_PIPE)
        self.assertIn("in process reader 390 ms", self.evidence())

    def spin_until_490_ms(self, queued_from_ms, sender_wakes_ms):
        with Trace(self.folder / "t.db") as trace:
            self.add_waiter(trace, "queued", queued_from_ms, 490)
            trace.span("wait", 100 * MS, 390 * MS, "spin")
            trace.launch("k", 550 * MS)

            self.add_child(trace, "child", 100)
            self.sample(trace, "sleep", 100, sender_wakes_ms)
            self.sample(trace, "running", sender_wakes_ms, sender_wakes_ms + 1)
            self.sample(trace, "sleep", sender_wakes_ms + 1, 600)
        self.assertIn("in process child 390 ms", self.evidence())

    def test_a_spins_sender_that_is_seen_to_wake_only_afterwards(self):
        self.spin_until_490_ms(queued_from_ms=489, sender_wakes_ms=505)

    def test_a_spin_that_waits_for_a_cpu_before_it_ends(self):
        self.spin_until_490_ms(queued_from_ms=420, sender_wakes_ms=430)
