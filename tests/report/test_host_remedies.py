"""Remedies on the host's side, in runs on a GPU. The times are the programs' own, with `fix`."""

import re
import sqlite3
from contextlib import closing

from harness import ROOT, Case
from output.synthetic import Trace

RECORDED = ROOT / "tests" / "traces"
MS = 1_000_000
RECOMPILE_SHAPE, RECOMPILE_VALUE, RECOMPILE_MODE = 2, 4, 8


class HostRemedies(Case):
    def savings(self, trace):
        return {each["id"]: each["saving_ns"] for each in self.report(trace)["remedies"]}

    def changed(self, name, sql):
        trace = self.unpacked(RECORDED / f"{name}.db.gz")
        with closing(sqlite3.connect(trace)) as db:
            db.executescript(sql)
        return trace

    def assert_fixes(self, name, remedy, measured_ms, *words):
        trace = RECORDED / f"{name}.db.gz"
        savings = self.savings(trace)
        self.assertIn(remedy, list(savings)[:2])
        if measured_ms:
            self.assertAlmostEqual(savings[remedy] / MS / measured_ms, 1, delta=0.2)
        text = " ".join(self.coldspot("report", trace).stdout.split())
        for each in words:
            self.assertIn(each, text)
        return savings

    def test_random_weights(self):
        words = "mlp [small.py:59]", "random weights that are then overwritten"
        savings = self.assert_fixes("random_init", "skip_random_init", None, *words)
        self.assertNotIn("map_weights", savings)  # it maps them already

    def test_random_weights_that_are_kept_can_be_drawn_on_the_gpu(self):
        overwritten = self.savings(RECORDED / "random_init.db.gz")
        self.assertNotIn("build_on_gpu", overwritten)
        keep = "UPDATE strings SET text = 'unknown' WHERE text = 'overwritten';"
        trace = self.changed("random_init", keep)
        self.assertIn("drawing random weights", self.coldspot("report", trace).stdout)
        kept = self.savings(trace)
        self.assertAlmostEqual(
            kept["build_on_gpu"] / overwritten["skip_random_init"], 1, delta=0.05
        )

        reads = "UPDATE strings SET text = '/lib/reader.py' WHERE text LIKE '%torch/nn/init.py';"
        trace = self.changed("random_init", keep + reads)
        self.assertNotIn("drawing random weights", self.coldspot("report", trace).stdout)

        mode = """UPDATE python_frames SET file_id = (
            SELECT id FROM strings WHERE text LIKE '%torch/utils/_device.py') WHERE file_id IN (
            SELECT id FROM strings WHERE text LIKE '%nn/init.py' OR text LIKE '%/overrides.py');"""
        trace = self.changed("random_init", keep + mode)
        self.assertIn("drawing random weights", self.coldspot("report", trace).stdout)

        never_move = "UPDATE strings SET text = 'other' WHERE text LIKE '%._apply';"
        self.assertNotIn(
            "build_on_gpu", self.savings(self.changed("random_init", keep + never_move))
        )

    def test_threads_that_load_weights_also_do_so_while_they_await_their_pools(self):
        self.assert_fixes("cast_weights", "load_in_final_form", 2660)

    def test_reading_weights(self):
        words = "torch.load [small_host.py:21]", "mmap=True"
        savings = self.assert_fixes("read_weights", "map_weights", None, *words)
        self.assertFalse({"skip_random_init", "load_in_final_form"} & set(savings))

    def test_restarting_workers(self):
        words = "[small_host.py:46]", "restarting the loader's workers"
        savings = self.assert_fixes("loader_restart", "persistent_workers", 920, *words)
        self.assertNotIn("more_loader_workers", savings)

    def test_a_new_workers_slow_first_batches_are_part_of_its_restart(self):
        """A usual batch takes about 1 ms to make. The saving is the median of three rounds."""
        savings = self.assert_fixes("loader_brief_batches", "persistent_workers", 1229)
        self.assertNotIn("more_loader_workers", savings)

    def test_page_faults_explain_the_steps_that_follow_a_restart(self):
        steps = self.report(RECORDED / "loader_restart.db.gz")["steps"]
        self.assertLess(sum(step["causes"].get("unexplained", 0) for step in steps[40::40]), 7 * MS)

    def test_waits_for_the_loader_or_for_autograd_do_not_take_a_steps_work(self):
        for step in self.report(RECORDED / "loader_restart.db.gz")["steps"]:
            if step["index"] % 40:
                self.assertGreater(step["causes"].get("work", 0), 0.5 * MS, step["index"])

    def test_more_workers_save_only_what_fits_on_the_cpus(self):
        self.assert_fixes("decoding", "more_loader_workers", 3503)

    def test_more_workers_are_no_remedy_where_they_fill_the_cpus(self):
        """With eight workers it took 4.14 s, against 4.00 s."""
        savings = self.assert_fixes("decoding_workers", "lighter_samples", None)
        self.assertNotIn("more_loader_workers", savings)

    def test_a_fix_for_every_step_also_saves_the_steps_that_spike(self):
        self.assert_fixes("empty_cache", "reuse_allocations", 357)

    def test_the_line_that_empties_the_cache_is_named(self):
        self.assert_fixes("empty_cache", "reuse_allocations", None, "empty_cache() at blind.py:133")

    def test_a_plan_cache_that_fills_does_not_crowd_out_the_fix(self):
        self.assert_fixes("fft_sizes", "fix_shapes", None, "Device memory grows")

    def test_new_sizes_from_the_first_step_on_are_no_warm_up_and_their_plans_no_leak(self):
        """Its later steps took 1.26 s as traced, and 0.06 s with one size."""
        savings = self.assert_fixes(
            "fft_lengths", "fix_shapes", 1200, "in the plans that a library"
        )
        self.assertNotIn("release_memory", savings)

    def test_many_small_tensors_in_one_file(self):
        """As traced, torch.load took 2.18 s, of which mapping the file would save a tenth."""
        savings = self.assert_fixes(
            "small_tensors", "fewer_tensors", 1950, "in place of many small"
        )
        self.assertNotIn("fewer_tensors", self.savings(RECORDED / "read_weights.db.gz"))
        self.assertLess(savings["map_weights"], savings["fewer_tensors"] / 4)

    def test_renaming_a_checkpoint_is_a_part_of_saving_it(self):
        """As traced, the five saves before the last took 3.0 s with their os.replace."""
        self.assert_fixes("checkpoint_renamed", "background_checkpoints", 3000)

    def test_only_the_programs_own_call_undoes_its_number_of_threads(self):
        asked = "INSERT INTO properties VALUES (1, 'setting', 'torch.set_num_threads', '64');"
        trace = self.changed("set_threads", asked)
        text = " ".join(self.coldspot("report", trace).stdout.split())
        self.assertIn("Give torch.set_num_threads() 2 instead of 64", text)
        self.assertNotIn("OMP_NUM_THREADS", text)

    def test_threads_that_spin_as_they_start_crowd_start_up(self):
        report = self.report(RECORDED / "set_threads.db.gz")
        causes = report["startup"]["causes"]
        self.assertLess(causes.get("unexplained", 0), report["first_result_ns"] / 50)
        self.assertGreater(causes["host_stall"], 350 * MS)

    def test_too_many_blas_threads(self):
        """Its steps took 7.5 s as traced, and 0.2 s with two threads."""
        self.assert_fixes("blas_threads", "fewer_threads", 7293, "12 threads on 3 CPUs")

    def test_short_steps_share_what_crowding_cost_them(self):
        self.assert_fixes("many_threads_brief", "fewer_threads", 512, "16 threads on 3 CPUs")
        for step in self.report(RECORDED / "many_threads_brief.db.gz")["steps"][15:]:
            self.assertAlmostEqual(step["causes"]["host_stall"] / step["wall_ns"], 0.5, delta=0.15)

    def test_freezing_saves_no_collecting_of_what_steps_made(self):
        with Trace(self.folder / "t.db") as trace:
            trace.process(2000 * MS)
            start = 0
            for step in range(40):
                generation, ms = {10: (2, 100), 20: (2, 150), 30: (2, 200)}.get(step, (0, 1))
                trace.span("nvtx", start, (ms + 8) * MS, f"step {step}")
                trace.span("gc", start, ms * MS, value=generation)
                start += (ms + 8) * MS
                trace.launch("k", start - MS)
        self.assertAlmostEqual(self.savings("t.db")["freeze_gc"], 300 * MS, delta=MS)

    def test_a_typical_step_has_the_steady_costs_and_no_guessed_function(self):
        trace = RECORDED / "loader_restart.db.gz"
        report, text = self.report(trace), self.coldspot("report", trace).stdout
        number, row = re.search(r"A typical one, step (\d+),.*\n\n(.*)", text).groups()
        for cause, ns in report["steady"]["causes"].items():
            self.assertAlmostEqual(report["steps"][int(number)]["causes"][cause], ns, delta=50_000)
        self.assertRegex(row, r"waiting for the data loader [\d.]+ ms; num_workers=3$")

    def test_the_gil_is_withheld_from_the_backward_pass(self):
        words = "another thread holding the GIL", "in thread ThreadPoolExecutor-0_0"
        savings = self.assert_fixes("gil_backward", "free_gil", None, *words)
        step = self.report(RECORDED / "gil_backward.db.gz")["steps"][61]
        self.assertGreater(savings["free_gil"], 0.95 * step["wall_ns"])

    def test_waits_for_the_gil_that_a_poll_saw_late(self):
        steps = self.report(RECORDED / "gil_twice.db.gz")["steps"]
        unexplained = sum(steps[i]["causes"].get("unexplained", 0) for i in (61, 71))
        self.assertLess(unexplained, 0.05 * (steps[61]["wall_ns"] + steps[71]["wall_ns"]))
        # In step 71 its two threads were on a CPU for 23 ms, which is no stall.
        self.assertLess(steps[71]["causes"]["host_stall"], steps[71]["wall_ns"] - 22 * MS)

    def test_a_thread_that_holds_the_gil_takes_its_collections_along(self):
        collect = """INSERT INTO span_records (thread_id, start_ns, duration_ns, kind_id, value)
                     SELECT threads.id, 5750000000, 120000000, strings.id, 2
                     FROM threads, strings WHERE tid = 4908 AND text = 'gc'"""
        savings = self.savings(self.changed("gil_twice", collect))
        self.assertIn("freeze_gc", savings)
        plain = self.savings(RECORDED / "gil_twice.db.gz")
        self.assertAlmostEqual(savings["free_gil"], plain["free_gil"], delta=MS)

    def test_a_background_save_is_told_to_leave_the_gil_free(self):
        self.assert_fixes("checkpoint", "background_checkpoints", None, "to an open file")

    def test_a_background_save_that_replaces_a_file_holds_the_gil(self):
        savings = self.assert_fixes("replacing_save", "save_to_open_file", None, "holding the GIL")
        self.assertGreater(savings["save_to_open_file"], 5 * savings.get("free_gil", 0))
        self.assertNotIn("save_to_open_file", self.savings(RECORDED / "gil_twice.db.gz"))

    def test_start_up_waits_for_a_future(self):
        words = "Future.result [small_waits.py:58]", "thread vocabulary_0"
        self.assert_fixes("future", "skip_thread", None, *words)
        report = self.report(RECORDED / "future.db.gz")
        (wait,) = (node for node in report["startup"]["tree"] if node["name"] == "Future.result")
        self.assertAlmostEqual(report["remedies"][0]["saving_ns"] / wait["wall_ns"], 1, delta=0.02)

    def test_sleeps_do_not_wait_for_a_helper_that_the_sleeper_then_wakes(self):
        tree = self.report(RECORDED / "naps_at_exit.db.gz")["startup"]["tree"]
        (naps,) = (node for node in tree if node["site"] == "sp.py:8")
        self.assertGreater(naps["reasons"]["sleep"], 0.9 * naps["wall_ns"])

    def test_a_learning_rate_that_changes(self):
        self.assert_fixes("lr_recompile", "tensor_learning_rate", None, "['lr'] changed")

    def test_short_steps_are_no_part_of_the_wait_for_workers_at_exit(self):
        steps = self.report(RECORDED / "lr_recompile.db.gz")["steps"]
        self.assertEqual([step["causes"].get("host_stall", 0) for step in steps[8:]], [0] * 12)

    def test_triton_specializes(self):
        words = "count became, or ceased to be", 'do_not_specialize=["count"]'
        savings = self.assert_fixes("specialized", "do_not_specialize", 308, *words)
        self.assertNotIn("fix_shapes", savings)

    def test_every_argument_that_triton_specialized_on_is_named(self):
        names = 'do_not_specialize=["n_queries", "length", "start"]'
        self.assert_fixes("specialized_thrice", "do_not_specialize", 3080, names)

    def test_a_value_that_changes_in_every_step_was_compiled_only_once(self):
        savings = self.assert_fixes("value_each_step", "tensor_argument", 2810, "self.levels")
        self.assertNotIn("compile_once", savings)

    def test_starting_cuda_does_not_end_another_threads_head_start(self):
        """The main thread builds its model for 0.7 s meanwhile."""
        self.assert_fixes("head_start", "store_uncompressed", 3580)
        tree = self.report(RECORDED / "head_start.db.gz")["startup"]["tree"]
        spent = {node["name"]: node["wall_ns"] for node in tree}
        self.assertGreater(spent["Future.result"], 4300 * MS)
        self.assertLess(spent.get("QueryEncoder.__init__", 0), 100 * MS)

    def test_graph_breaks_cost_autograd_too(self):
        self.assert_fixes("breaks_in_training", "remove_graph_breaks", 3730)

    def test_a_static_argument_that_changes(self):
        self.assert_fixes("static_argument", "steady_static_arguments", 988)

    def test_a_recompiles_saving_includes_tuning_its_kernels(self):
        trace = RECORDED / "new_length.db.gz"
        causes = self.report(trace)["steps"][25]["causes"]
        share = self.savings(trace)["mark_dynamic"] / (causes["jit"] + causes["autotuning"])
        self.assertAlmostEqual(share, 0.85, delta=0.03)  # the first compile grows by the rest

    def test_a_new_size(self):
        words = "expected 32, actual 48", "mark_dynamic(input, 0)"
        self.assert_fixes("new_length", "mark_dynamic", 679, *words)

    def test_marking_a_size_saves_no_more_than_the_compile_for_a_fixed_one(self):
        """Compiling takes 7.3 s for the first length, and 10.8 s for any."""
        self.assert_fixes("encoder_new_length", "mark_dynamic", 6610)

    def test_the_first_backward_pass_is_no_part_of_a_recompile_before_it(self):
        """Step 0 compiles a piece again for a new value in 0.18 s, then the backward in 1.9 s."""
        savings = self.savings(RECORDED / "break_recompiles.db.gz")
        self.assertLess(savings.get("tensor_argument", 0), 200 * MS)

    def test_one_stack_in_a_steady_launch_is_no_set_up(self):
        """Its sample also covers a gap between calls, in which the thread did something else."""
        step = self.report(RECORDED / "gil_backward.db.gz")["steps"][30]
        self.assertLess(step["causes"].get("library_setup", 0), MS / 2)
        self.assertFalse(step["slow"])

    def test_recompiles_for_what_a_graph_break_reads_go_with_the_break(self):
        report = self.report(RECORDED / "break_reads_value.db.gz")
        compiling = [each for each in report["findings"] if each["cause"] == "jit"]
        self.assertIn("a value that a graph break reads into Python", compiling[0]["evidence"])
        savings = {each["id"]: each["saving_ns"] for each in report["remedies"]}
        self.assertNotIn("tensor_argument", savings)
        self.assertGreater(savings["remove_graph_breaks"], 2500 * MS)

    def test_graph_breaks(self):
        """Of three rounds, this has the median prediction. 1.95 s was the median saving."""
        words = "1 graph break: a branch on", "Remove the graph break at small_host.py:127"
        cost = "Every step pays a cost", "host stall [small_host.py:127]", "graph breaks in torch"
        self.assert_fixes("graph_breaks", "remove_graph_breaks", 1950, *words, *cost)

    def test_a_later_window_still_pays_for_graph_breaks(self):
        trace = RECORDED / "break_recompiles.db.gz"
        window = "--from", f"{self.report(trace)['steps'][100]['start_ns']}ns"
        finding = self.report(trace, *window)["findings"][0]
        self.assertEqual(
            (finding["reason"], finding["site"][-12:]), ("graph_break", "breaks.py:11")
        )
        self.assertNotIn("compile_note", self.coldspot("export", trace, *window, "-o", "-").stdout)

    def test_graph_breaks_are_not_what_makes_one_step_slow(self):
        report = self.report(RECORDED / "break_recompiles.db.gz")
        slow, steady = report["steps"][46], report["steps"][150]
        self.assertGreater(slow["wall_ns"], 2 * steady["wall_ns"])
        self.assertAlmostEqual(
            slow["causes"]["host_stall"] / steady["causes"]["host_stall"], 1, delta=0.1
        )

    def test_removing_a_graph_break_saves_nothing_while_the_gpu_is_busy(self):
        trace = RECORDED / "break_gpu_bound.db.gz"
        self.assertIn("graph_breaks", [each["id"] for each in self.report(trace)["advice"]])
        self.assertNotIn("remove_graph_breaks", self.savings(trace))
        watched = self.report(trace, "--from", f"{self.report(trace)['steps'][80]['start_ns']}ns")
        self.assertEqual((watched["steady"]["bound"], watched["remedies"]), (None, []))

    def test_more_producers_are_limited_by_the_cpus(self):
        """The steps wait for 1.95 s, and three CPUs have to do that work."""
        self.assert_fixes("slow_producer", "more_producers", 1384, "in unpack")
        one_cpu = "UPDATE properties SET value = '1' WHERE name = 'cpu.affinity'"
        self.assertNotIn("more_producers", self.savings(self.changed("slow_producer", one_cpu)))

    def test_a_bundle_does_not_crowd_out_the_fix_for_a_recompile(self):
        savings = self.assert_fixes("new_length_no_pyc", "mark_dynamic", 805)
        self.assertEqual(list(savings)[:3], ["keep_inductor_cache", "mark_dynamic", "warm_bundle"])

    def test_a_recompiles_remedy_fits_what_changed(self):
        remedies = {"mark_dynamic", "fix_shapes", "tensor_learning_rate", "tensor_argument"}
        for change, reason, wanted in (
            (
                RECOMPILE_SHAPE,
                "tensor 'x' size mismatch at index 0. expected 32, actual 1",
                {"fix_shapes"},
            ),
            (
                RECOMPILE_VALUE,
                "the value of self.param_groups[0]['lr'] changed",
                {"tensor_learning_rate"},
            ),
            (RECOMPILE_VALUE, "the value of scale changed", {"tensor_argument"}),
            (RECOMPILE_MODE, "grad_mode changed", set()),
        ):
            trace = self.unpacked(RECORDED / "new_length.db.gz")
            with self.subTest(reason), closing(sqlite3.connect(trace)) as db:
                (old,) = db.execute("SELECT id FROM strings WHERE text LIKE 'tensor %'").fetchone()
                db.execute("UPDATE strings SET text = ? WHERE id = ?", (reason, old))
                db.execute("UPDATE span_records SET value = ? WHERE detail_id = ?", (change, old))
                db.commit()
                self.assertEqual(remedies & set(self.savings(trace)), wanted)

    def test_the_loaders_workers_are_named_only_where_it_is_much_of_the_stall(self):
        for loading_ms, collecting_ms in ((300, 1), (1, 300)):
            name = f"{loading_ms}.db"
            with Trace(self.folder / name) as trace:
                trace.process(1000 * MS)
                start = 0
                for step in range(12):
                    loading, collecting = (loading_ms, collecting_ms) if step == 8 else (1, 1)
                    trace.span("nvtx", start, (loading + collecting + 8) * MS, f"step {step}")
                    trace.span("data_wait", start, loading * MS, "next", value=2)
                    trace.span("gc", start + loading * MS, collecting * MS)
                    start += (loading + collecting + 8) * MS
                    trace.launch("k", start - MS)
            evidence = self.report(name)["findings"][0]["evidence"]
            self.assertEqual("num_workers=2" in evidence, loading_ms == 300, evidence)
