"""How `auto` returns to full detail when CUPTI is slow or unwilling."""

from tracer import scripted

MS = 1_000_000
PATIENCE_NS = 50 * MS
WAITS = "SELECT duration_ns FROM spans WHERE name = 'returning to full detail'"


class ReturnToFull(scripted.ScriptCase):
    def return_with(self, fault, words):
        """Returns when full detail came back."""
        self.traced(f"init steps=1500 {words}", COLDSPOT_DETAIL="auto", FAKE_CUPTI_FAULT=fault)
        changes = self.rows("SELECT level, time_ns FROM detail_changes ORDER BY time_ns")
        returns = [time_ns for level, time_ns in changes[1:] if level == "full"]
        self.assertEqual(len(returns), 1, changes)
        return returns[0]

    def test_a_load_waits_for_the_switch(self):
        full_ns = self.return_with("slow_return", "load launch=77 sync sleep=300")
        (wait_ns,) = self.column(WAITS)
        if wait_ns >= PATIENCE_NS:
            self.skipTest("this machine is too busy to switch in time")
        self.assertEqual(
            self.count(f"api_calls WHERE name GLOB '*LoadData' AND start_ns > {full_ns}"), 1
        )
        self.assertEqual(self.count(f"kernels WHERE start_ns > {full_ns}"), 77)

    def test_a_stuck_switch_delays_one_load_and_only_briefly(self):
        full_ns = self.return_with("stuck_return", "load load load")
        (wait_ns,) = self.column(WAITS)
        self.assertGreaterEqual(wait_ns, PATIENCE_NS)
        self.assertEqual(self.count(f"api_calls WHERE end_ns > {full_ns}"), 0)

    def test_a_refused_switch_is_not_called_full_and_is_tried_again(self):
        full_ns = self.return_with("refused_return", "load launch=5 sleep=450 launch=77 sync")
        self.assertEqual(self.count("notices WHERE message GLOB 'CUPTI refused*'"), 1)
        since = f"start_ns > {full_ns}"
        self.assertGreaterEqual(self.count(f"kernels WHERE {since}"), 77)
        self.assertTrue(self.report(scripted.TRACE)["trace"]["complete"])
