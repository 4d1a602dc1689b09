"""What the report makes of recorded steps and phases."""

from host.scoped import ScopedCase, needs_monitoring


@needs_monitoring
class Findings(ScopedCase):
    def test_a_long_checkpoint_is_a_finding_and_evaluating_is_not(self):
        report = self.assert_steps(
            """
            def save_checkpoint():
                end = time.thread_time() + 0.5
                while time.thread_time() < end: pass
            def evaluate():
                for _ in range(100): model()
            for step in range(5000, 5008):
                model(); torch.backward(); optimizer.step()
                if step == 5003:
                    evaluate()
                    save_checkpoint()
            """,
            8,
        )
        phases = report["phases"]
        found = [f for f in report["findings"] if f["phases"] and f["cause"] == "work"]
        self.assertIn("checkpoint", [phases[f["phase"]]["kind"] for f in found])
        self.assertNotIn("evaluation", [phases[f["phase"]]["kind"] for f in found])
        self.assertEqual([report["steps"][3][key] for key in ("counter", "number")], ["step", 5003])
        text = " ".join(self.coldspot("report", self.database).stdout.split())
        self.assertIn("It came after step 3 (step=5003)", text)
        self.assertIn("Steps are the 8 rounds of the loop at ", text)

    def test_steps_that_also_update_a_second_model_are_held_against_each_other(self):
        report = self.assert_steps(
            """
            def compute(seconds):
                end = time.perf_counter() + seconds
                while time.perf_counter() < end: pass
            for step in range(30):
                model(); torch.backward(); optimizer.step()
                if step % 4 == 3:
                    compute(0.3 if step == 15 else 0.05); optimizer.step()
            """,
            30,
        )
        slow = [step["index"] for step in report["steps"][3::4] if step["slow"]]
        self.assertEqual((slow, report["focus_step"]), ([15], 15))
        text = " ".join(self.coldspot("report", self.database).stdout.split())
        self.assertRegex(text, r"takes [5-7]\d\.\d ms with as many updates")

    def test_a_sleep_between_epochs_is_lost_time(self):
        report = self.assert_steps(
            """
            for epoch in range(3):
                for batch in torch.DataLoader(8):
                    model(); torch.backward(); optimizer.step()
                if epoch == 1:
                    time.sleep(0.5)
            """,
            24,
        )
        (pause,) = [i for i in report["incidents"] if i["kind"] == "other" and i["step"] == 15]
        self.assertEqual((pause["reason"], pause["site"]), ("sleep", self.site("time.sleep")))
        self.assertGreater(pause["cost_ns"], 400_000_000)
        self.assertIn("host_stall", [f["cause"] for f in report["findings"] if f["phases"]])

    def test_idling_and_a_longer_request_are_no_findings(self):
        report = self.assert_steps(
            """
            import threading
            def handle(tokens):
                for token in range(tokens):
                    model()
            for tokens in (5, 5, 5, 100, 5):
                time.sleep(0.2)
                thread = threading.Thread(target=handle, args=[tokens])
                thread.start(); thread.join()
            """,
            5,
        )
        longer = report["steps"][3]
        self.assertGreater(longer["causes"]["work"], 90_000_000)
        idle = {index for index, phase in enumerate(report["phases"]) if phase["kind"] == "idle"}
        self.assertTrue(idle)
        self.assertFalse([f for f in report["findings"] if idle & set(f["phases"])])
        self.assertFalse([i for i in idle if "unexplained" in report["phases"][i]["causes"]])
