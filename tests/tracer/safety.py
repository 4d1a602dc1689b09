"""The tracer does no harm and loses nothing. These run on the fake CUPTI and on a real GPU."""

import os
import signal

from harness import COLDSPOT
from tracer.scripted import SCRIPT, TRACE, preload, skip_under_tsan


class Endings:
    def check_death_by(self, number):
        words = ["init", "launch=100", "sync", "print=ready", "await=go", f"signal={number}"]
        program = self.start(SCRIPT, *words, env=self.spool_environment())
        self.assertEqual(program.stdout.readline(), "ready\n")
        self.wait_for_kernels(100)
        (self.folder / "go").touch()
        self.assertEqual(program.wait(60), -number)
        self.store()
        self.assertEqual(self.count("kernels"), 100)
        reaches = "SELECT complete, end_ns >= (SELECT max(end_ns) FROM syncs) FROM processes"
        self.assertEqual(self.rows(reaches), [(0, 1)])

    def test_sigkill(self):
        self.check_death_by(signal.SIGKILL.value)

    def test_abort(self):
        self.check_death_by(signal.SIGABRT.value)

    def test_segfault(self):
        self.check_death_by(signal.SIGSEGV.value)

    def test_a_process_that_raises_sigterm_keeps_its_last_records(self):
        self.assert_unharmed(f"init launch=100 sync signal={signal.SIGTERM.value}")
        self.assertEqual(self.count("kernels"), 100)
        self.assertEqual(self.column("SELECT complete FROM processes"), [0])

    def test_exit_without_handlers_keeps_the_records_but_is_incomplete(self):
        self.traced("init launch=100 sync _exit=3", status=3)
        self.assertEqual(self.count("kernels"), 100)
        self.assertEqual(self.column("SELECT complete FROM processes"), [0])

    def test_run_reports_after_ctrl_c(self):
        words = ["init", "launch=100", "sync", "print=ready", "await=never"]
        command = [COLDSPOT, "run", "-o", TRACE, "--", SCRIPT, *words]
        run = self.start(*command, env=self.environment(**preload()))
        self.assertEqual(run.stdout.readline(), "ready\n")
        self.wait_for_kernels(100)
        os.killpg(run.pid, signal.SIGINT)
        report = run.communicate(timeout=60)[1]
        self.assertIn(run.returncode, [-signal.SIGINT, 128 + signal.SIGINT])
        self.assertIn("incomplete", report.lower())
        self.assertEqual(self.report(TRACE)["trace"]["kernels"], 100)

    def test_a_server_can_be_reported_on_while_it_runs(self):
        words = ["init", "launch=50", "sync", "print=ready", "await=go", "launch=25", "sync"]
        server = self.start(SCRIPT, *words, env=self.spool_environment())
        self.assertEqual(server.stdout.readline(), "ready\n")
        self.wait_until(lambda: self.report(TRACE)["trace"]["kernels"] == 50)
        self.assertFalse(self.report(TRACE)["trace"]["complete"])
        (self.folder / "go").touch()
        self.assertEqual(server.wait(60), 0)
        trace = self.report(TRACE)["trace"]
        self.assertEqual((trace["kernels"], trace["complete"]), (75, True))


class Processes:
    def kernels_by_process(self):
        return self.column(
            "SELECT (SELECT count(*) FROM kernels WHERE process_id = p.id) FROM processes p"
            " ORDER BY start_ns"
        )

    def test_fork_before_cuda(self):
        self.assert_unharmed("fork init launch=7 sync exit=4 end init launch=20 sync")
        self.assertEqual(self.kernels_by_process(), [20, 7])

    @skip_under_tsan
    def test_fork_after_cuda(self):
        self.assert_unharmed("init push=a launch=10 fork pop exit=5 end fork _exit=6 end sync pop")
        self.assertEqual(self.kernels_by_process(), [10, 0, 0])
        self.assertEqual(self.count("nvtx_ranges"), 1)
        self.assertEqual(
            self.column("SELECT exit_status FROM processes ORDER BY start_ns"), [0, 5, 6]
        )

    def test_exec_and_spawn(self):
        self.traced("init launch=5 sync exec init launch=6 sync spawn init launch=7 sync")
        self.assertEqual(self.kernels_by_process(), [5, 6, 7])
        self.assertEqual(self.count("processes WHERE complete"), 3)

    @skip_under_tsan
    def test_a_program_that_closes_descriptors_and_changes_folder(self):
        mine = self.folder / "mine"
        self.traced(f"push=a close_from=0 create={mine} chdir=/ init launch=30 sync sleep=300")
        self.assertEqual(self.count("kernels"), 30)
        self.assertEqual(mine.read_text(), "mine")

    def test_32_threads(self):
        self.traced("init threads=1000 sync")
        launches = (
            "SELECT count(*) FROM api_calls c JOIN kernels USING (correlation)"
            " JOIN nvtx_ranges r ON r.tid = c.tid AND c.start_ns BETWEEN r.start_ns AND r.end_ns"
            " GROUP BY c.tid"
        )
        self.assertEqual(self.column(launches), [1000] * 32)


class Load:
    def test_graph_kernels_share_their_launch(self):
        self.traced("init capture=50 replay=10")
        per_launch = (
            "SELECT count(*) FROM kernels k JOIN api_calls c USING (correlation)"
            " WHERE k.graph AND c.name = 'cuGraphLaunch' GROUP BY correlation"
        )
        self.assertEqual(self.column(per_launch), [50] * 10)

    def test_the_size_cap_leaves_the_end_unrecorded_and_counts_losses(self):
        result = self.traced("init launch=30000 sync print=done", COLDSPOT_MAX_MB=4)
        self.assertEqual(result.stdout, "done\n")
        self.assert_stopped_early(result, "size_cap", 30000)
        self.assertIn("COLDSPOT_MAX_MB", self.said())

    def assert_stopped_early(self, result, code, launches):
        self.assertEqual(result.stderr, "")
        stopped_ns = self.column("SELECT min(time_ns) FROM notices WHERE code = ?", code)[0]
        ends = "SELECT complete, exit_status, end_ns <= ? FROM processes"
        self.assertEqual(self.rows(ends, stopped_ns), [(0, 0, 1)])
        kept = self.count("kernels") + self.count("api_calls WHERE name = 'cuLaunchKernel'")
        self.assertTrue(0 < kept < 2 * launches, kept)
        self.assertAlmostEqual(kept + self.lost(code), 2 * launches, delta=launches / 10)
        self.assertGreaterEqual(kept + self.lost(code), 2 * launches)

    def assert_watched_once(self):
        """Returns when the watching began and when full detail came back."""
        changes = self.rows("SELECT level, time_ns FROM detail_changes ORDER BY time_ns")
        self.assertEqual([level for level, _ in changes], ["full", "watch", "full"])
        return changes[1][1], changes[2][1]

    def notices(self):
        return self.rows("SELECT message, lost_records FROM notices")

    def test_auto_watches_a_steady_run_and_returns_for_a_load(self):
        self.traced("init steps=2000 load sleep=300 launch=77 sync", COLDSPOT_DETAIL="auto")
        watch_ns, full_ns = self.assert_watched_once()
        watching = f"start_ns BETWEEN {watch_ns + 100_000_000} AND {full_ns}"
        self.assertEqual(self.count(f"kernels WHERE {watching}"), 0)
        self.assertEqual(self.count(f"api_calls WHERE name GLOB '*Launch*' AND {watching}"), 0)
        self.assertGreater(self.count(f"syncs WHERE {watching}"), 0)
        self.assertEqual(self.count("api_calls WHERE name = 'cuModuleLoadData'"), 2)
        self.assertEqual(self.count(f"kernels WHERE start_ns > {full_ns}"), 77, self.notices())
        self.assertEqual(self.count("launch_counts"), 0)

    def test_auto_loses_no_kernel_when_it_returns_amid_lazy_loads(self):
        words = "init open_libraries steps=2000 launch_libraries=600 sync"
        self.traced(words, COLDSPOT_DETAIL="auto", CUDA_MODULE_LOADING="LAZY")
        _, full_ns = self.assert_watched_once()
        since = f"start_ns > {full_ns}"
        self.assertGreater(self.count(f"spans WHERE kind = 'function_load' AND {since}"), 0)
        launches = f"api_calls WHERE name = 'cuLaunchKernel' AND {since}"
        self.assertGreater(self.count(launches), 100)
        without_kernel = "correlation NOT IN (SELECT correlation FROM kernels)"
        self.assertEqual(self.count(f"{launches} AND {without_kernel}"), 0, self.notices())

    def check_switches_spare_busy_threads(self, threads):
        words = f"init start_busy={threads} await=go sleep=300 load sleep=300 stop_busy"
        env = self.spool_environment(COLDSPOT_DETAIL="auto", FAKE_CALL_US=20 * threads)
        program = self.start(SCRIPT, *words.split(), env=env)
        self.wait_until(lambda: list((self.folder / f"{TRACE}.spool").iterdir()))
        self.wait_until(lambda: self.store() or self.count("detail_changes") > 1)
        (self.folder / "go").touch()
        self.assertEqual(program.wait(60), 0)
        self.store()
        _, full_ns = self.assert_watched_once()
        for name, work in [("cuLaunchKernel", "kernels"), ("cuMem[cs]*", "transfer_records")]:
            calls = f"api_calls WHERE name GLOB '{name}' AND start_ns > {full_ns + 1_000_000}"
            self.assertGreater(self.count(calls), 0)
            without_work = f"correlation NOT IN (SELECT correlation FROM {work})"
            self.assertEqual(self.count(f"{calls} AND {without_work}"), 0, self.notices())
        self.assert_calls_are_told_apart()

    def assert_calls_are_told_apart(self):
        shared = "SELECT name, count(*) FROM api_calls GROUP BY correlation HAVING count(*) > 1"
        self.assertEqual(self.rows(shared), [])

    def test_switches_spare_a_thread_that_is_always_in_a_call(self):
        self.check_switches_spare_busy_threads(1)

    def test_switches_spare_32_such_threads(self):
        self.check_switches_spare_busy_threads(32)

    def test_switches_at_watch_spare_calls_in_progress(self):
        """It stops counting launches, and stops recording a query that has proved frequent."""
        words = "init start_busy=2 query=300 sleep=500 query=3000 sleep=700 stop_busy"
        self.traced(words, COLDSPOT_DETAIL="watch", FAKE_CALL_US=50)
        self.assertLess(self.count("api_calls WHERE name = 'cuFuncGetAttribute'"), 3300)
        self.assert_calls_are_told_apart()

    def test_watch_counts_launches_where_nothing_marks_steps(self):
        result = self.traced("init unsynced_steps=200 sleep=150 launch=1", COLDSPOT_DETAIL="watch")
        counts = self.rows("SELECT launches, time_ns FROM launch_counts ORDER BY time_ns, launches")
        (before, before_ns), (last, last_ns) = counts[-2:]
        self.assertEqual((before, last), (int(result.stdout), int(result.stdout) + 1))
        self.assertGreater(last_ns - before_ns, 149_000_000)
        self.assertEqual(self.count("kernels"), 0)
