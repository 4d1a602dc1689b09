"""What the report must say about programs that were traced on a real GPU."""

import json
import sqlite3
from contextlib import closing

from harness import RECORDED, Case

MS = 1_000_000
CUDA_CAUSES = {"lazy_loading", "allocation", "autotuning", "library_setup", "jit"}


def largest(causes):
    return max(causes, key=causes.get)


class Recorded(Case):
    def explain(self, name, steps, slow=0, cause=None):
        """Checks what every row must show, and returns the report."""
        report = self.report(RECORDED / f"{name}.db.gz")
        self.assertEqual(len(report["steps"]), steps)
        for step in [report["startup"], *report["steps"]]:
            self.assertEqual(sum(step["causes"].values()), step["wall_ns"])
        step = report["steps"][slow] if steps else report["startup"]
        excess = step["wall_ns"] - (report["steady"]["wall_ns"] if steps else 0)
        self.assertLessEqual(step["causes"].get("unexplained", 0), max(excess / 20, MS))
        if cause:
            self.assertEqual(largest(step["causes"]), cause)
        return report

    def finding(self, report, cause, step=0):
        return next(f for f in report["findings"] if f["cause"] == cause and step in f["steps"])

    def remedies(self, report):
        return {remedy["id"]: remedy for remedy in report["remedies"]}

    def diff(self, *names):
        traces = [RECORDED / f"{name}.db.gz" for name in names]
        return json.loads(self.coldspot("diff", "--json", *traces).stdout)

    def assert_saves(self, report, remedy, measured_ns):
        predicted_ns = self.remedies(report)[remedy]["saving_ns"]
        self.assertAlmostEqual(predicted_ns, measured_ns, delta=measured_ns / 5)

    def advice(self, report):
        return {advice["id"]: advice["text"] for advice in report["advice"]}


class Workloads(Recorded):
    def test_a_start_from_nothing(self):
        causes = self.explain("curand", 5)["steps"][0]["causes"]
        for cause in ("driver_init", "context_init", "lazy_loading", "allocation"):
            self.assertGreater(causes[cause], 20 * MS, cause)

    def test_launching_a_kernel_is_work_even_if_that_loads_it(self):
        report = self.explain("curand", 5)
        self.assertGreater(report["steps"][0]["causes"]["work"], report["steady"]["wall_ns"] * 0.8)

    def test_a_verdict_that_tracing_may_have_caused_is_not_built_on(self):
        # Untraced, this step takes 5.2 ms, for most of which the GPU is busy.
        self.assertEqual(set(self.advice(self.explain("curand", 5))), {"bound_by_tracing"})

    def test_allocation_in_every_step(self):
        report = self.explain("alloc", 5, cause="allocation")
        self.assertEqual(report["findings"][0]["recurs"], "every_step")
        self.assertEqual(report["remedies"][0]["id"], "reuse_allocations")

    def test_both_kinds_of_cudnn_search(self):
        for name in ("conv_search", "conv_plans"):
            searches = self.explain(name, 5, cause="autotuning")["searches"]
            self.assertEqual(len({search["shape"] for search in searches}), 9, name)
            for search in searches:
                self.assertLessEqual(search["winner"]["run_ns"], search["slowest"]["run_ns"])

    def test_ptx_with_an_empty_cache(self):
        report = self.explain("jit", 5, cause="jit")
        self.assertEqual(self.finding(report, "jit")["recurs"], "per_machine")
        self.assertEqual(report["remedies"][0]["id"], "keep_cuda_cache")

    def test_a_pool_that_shrinks_in_every_step(self):
        report = self.explain("alloc_pool", 5, cause="allocation")
        self.assertEqual(self.finding(report, "allocation", 3)["recurs"], "every_step")
        self.assertEqual(report["remedies"][0]["id"], "set_release_threshold")

    def test_a_pool_that_keeps_its_memory_is_not_told_to(self):
        self.assertNotIn("set_release_threshold", self.remedies(self.explain("alloc_pool_kept", 5)))

    def test_a_search_in_every_step(self):
        report = self.explain("conv_shapes", 3, cause="autotuning")
        self.assertEqual(report["findings"][0]["recurs"], "per_shape")
        self.assertEqual(list(self.remedies(report)), ["disable_cudnn_search", "fix_shapes"])
        self.assert_saves(report, "disable_cudnn_search", 1560 * MS)  # measured untraced
        self.assertEqual(self.advice(report), {})
        tuning = self.diff("conv_shapes_untuned", "conv_shapes")["break_even"]
        self.assertAlmostEqual(tuning["each_step_ns"], 512 * MS, delta=10 * MS)
        self.assertIsNone(tuning["fewest_steps"])

    def test_planning_in_every_step_is_for_new_shapes(self):
        report = self.explain("conv_shapes_untuned", 3)
        self.assertEqual(self.finding(report, "library_setup", 2)["recurs"], "per_shape")

    def test_the_call_that_made_the_context_is_not_a_slow_free(self):
        trace = RECORDED / "alloc_pool.db.gz"
        table = self.coldspot("stats", trace, "--report", "allocations", "--format", "csv").stdout
        self.assertTrue(table.splitlines()[1].endswith("cudaMallocAsync"), table)

    def test_the_warm_control_has_no_finding(self):
        report = self.explain("conv_warm", 5)
        self.assertEqual((report["findings"], report["focus_step"]), ([], None))


class Frameworks(Recorded):
    def test_first_rand(self):
        report = self.explain("first_rand", 3, cause="lazy_loading")
        self.assertGreater(report["startup"]["causes"]["driver_init"], 50 * MS)
        self.assertGreater(report["startup"]["causes"]["context_init"], 50 * MS)
        self.assertIn("first_rand.py:", self.finding(report, "lazy_loading")["site"])
        eager = self.remedies(report)["eager_module_loading"]
        self.assertEqual((eager["effect"], eager["saving_ns"]), ("moves", 0))

    def test_first_backward(self):
        report = self.explain("first_backward", 5, cause="autotuning")
        top = report["findings"][0]
        self.assertEqual(largest(top["parts"]), "jit")
        self.assertIn("5x3x2048x2048", top["evidence"])
        self.assertEqual(top["remedy"], "torch.backends.cudnn.benchmark = False")
        self.assertTrue(any("backward" in search["shape"] for search in report["searches"]))
        self.assertGreater(sum(search["timing_ns"] for search in report["searches"]), 500 * MS)
        self.assertIn("search", self.advice(report)["memory_peak"])

    def test_eager_loading_hides_in_the_context(self):
        eager = self.explain("first_rand_eager", 3)["startup"]["causes"]
        lazy = self.explain("first_rand", 3)["startup"]["causes"]
        added_ns = eager["lazy_loading"] + eager["context_init"] - lazy["context_init"]
        self.assert_saves(self.explain("first_rand_eager", 3), "lazy_module_loading", added_ns)
        moves = self.diff("first_rand", "first_rand_eager")["moved"]
        self.assertEqual({move["from"]["phase"] for move in moves}, {"first_step"})

    def test_a_search_that_happens_once(self):
        report = self.explain("densenet", 12, cause="autotuning")
        searching = [step["index"] for step in report["steps"] if "autotuning" in step["causes"]]
        self.assertEqual(searching, [0])
        untuned = self.explain("densenet_untuned", 12, cause="library_setup")
        saved_ns = report["steps"][0]["wall_ns"] - untuned["steps"][0]["wall_ns"]
        self.assert_saves(report, "disable_cudnn_search", saved_ns)
        self.assertIsNone(self.diff("densenet_untuned", "densenet")["break_even"]["steps"])

    def test_the_drivers_cache_saves_only_its_misses(self):
        cold = self.explain("resnet_tuned", 8, cause="autotuning")
        cached = self.explain("resnet_tuned_cached", 8, cause="autotuning")
        saved_ns = cold["steps"][0]["wall_ns"] - cached["steps"][0]["wall_ns"]
        self.assert_saves(cold, "keep_cuda_cache", saved_ns)
        self.assertNotIn("keep_cuda_cache", self.remedies(cached))
        # Measured, eager loading took this step's loading from 0.5 s to 3.6 s.
        self.assertNotIn("eager_module_loading", self.remedies(cached))
        # Untraced, a filled cache took DenseNet's step 0 from 8.62 s to 6.28 s: half of its NVRTC.
        self.assert_saves(self.explain("densenet", 12), "keep_cuda_cache", 2340 * MS)

    def test_a_search_for_each_shape(self):
        report = self.explain("densenet_shapes", 12, cause="autotuning")
        self.assertEqual(self.finding(report, "autotuning", 0)["recurs"], "per_process")
        late = self.finding(report, "autotuning", 4)
        self.assertEqual((late["recurs"], late["steps"]), ("per_shape", [4, 8]))
        self.assertNotIn("cache", late["evidence"])

    def test_a_first_compile_that_only_imports(self):
        report = self.explain("first_compile", 0, cause="import")
        self.assertNotIn("jit", [finding["cause"] for finding in report["findings"]])
        self.assertEqual(report["findings"][0]["site"], "first_compile.py:14")

    def test_compiles_after_a_reset_hit_the_cache(self):
        report = self.explain("compile_reset", 5, cause="jit")
        self.assertIn("fx_graph cache: 1 miss", self.finding(report, "jit", 0)["evidence"])
        self.assertIn("fx_graph cache: 4 hits", self.finding(report, "jit", 1)["evidence"])
        self.assertEqual(report["remedies"][0]["id"], "keep_inductor_cache")
        self.assertIn("compile_once", self.remedies(report))

    def test_the_batch_decides_what_bounds_a_step(self):
        for name, bound in [
            ("batch_small", "cpu"),
            ("batch_large", "gpu"),
            ("batch_large_compiled", "gpu"),
        ]:
            report = self.explain(name, 30, cause="jit" if "compiled" in name else None)
            self.assertEqual(report["steady"]["bound"], bound, name)
            self.assertIn(f"{bound}_bound", self.advice(report))
        self.assertIsNone(self.diff("batch_large", "batch_large_compiled")["break_even"])

    def test_eager_then_captured_then_replayed(self):
        report = self.explain("batch_compiled", 30, cause="jit")
        self.assertIn("graph_capture", report["steps"][1]["causes"])
        self.assertIn("Run 2 steps", self.remedies(report)["warm_up"]["action"])

    def test_waiting_for_a_shared_gpu_is_not_cpu_bound(self):
        report = self.explain("shared_gpu", 10)
        self.assertEqual(
            (report["steady"]["bound"], [*self.advice(report)]), ("gpu", ["gpu_shared"])
        )

    def test_a_shared_gpu_is_not_called_idle(self):
        text = self.coldspot("report", RECORDED / "triton_shared_gpu.db.gz").stdout
        self.assertIn("GPU-bound, and this process gets 1% of the GPU's time", text)

    def test_attention_for_a_new_length(self):
        report = self.explain("attention", 8, slow=4, cause="library_setup")
        spike = self.finding(report, "library_setup", 4)
        self.assertEqual((spike["recurs"], largest(spike["parts"])), ("per_shape", "jit"))
        self.assertEqual(self.finding(report, "library_setup", 0)["recurs"], "per_machine")
        self.assertIn("136", spike["evidence"])
        self.assertIn("avoid_cudnn_attention", self.remedies(report))

    def test_attentions_plans_are_known_without_their_kernels(self):
        trace = self.unpacked(RECORDED / "attention.db.gz")
        with closing(sqlite3.connect(trace)) as db, db:
            db.execute("UPDATE strings SET text = 'kernel' WHERE text LIKE 'cudnn_generated%'")
        self.assertIn("avoid_cudnn_attention", self.remedies(self.report(trace)))

    def test_the_gate_fails_only_the_changing_length(self):
        gate = ["check", "--no-cold-after", "2"]
        self.coldspot(*gate, RECORDED / "attention_fixed.db.gz")
        failed = self.coldspot(*gate, RECORDED / "attention.db.gz", status=1)
        self.assertRegex(failed.stdout, "step 4 took .* with 4 compiles")

    def test_the_gate_tells_cache_hits_from_compiles(self):
        gate = ["check", "--no-cold-after", "0", RECORDED / "compile_reset.db.gz"]
        self.assertIn("with 1 compile from a cache", self.coldspot(*gate, status=1).stdout)

    def test_a_collection_is_no_cuda_cause(self):
        report = self.explain("gc_pause", 10, slow=6, cause="host_stall")
        self.assertEqual(report["focus_step"], 6)
        self.assertFalse(CUDA_CAUSES & set(report["steps"][6]["causes"]))

    def test_xla_searches_inside_its_compile(self):
        report = self.explain("jax_conv", 6, cause="jit")
        self.assertIn("autotuning", report["findings"][0]["parts"])
        self.assertEqual({search["tuner"] for search in report["searches"]}, {"xla"})
        self.assertNotIn("work_still_queued", self.advice(report))

    def test_triton_compiles_inside_its_search(self):
        report = self.explain("triton_autotune", 6, cause="autotuning")
        self.assertEqual(largest(report["findings"][0]["parts"]), "jit")
        self.assertEqual([search["candidates"] for search in report["searches"]], [6])

    def test_no_cache_saves_triton_from_hashing_itself(self):
        report = self.explain("triton_autotune", 6)
        # Untraced on the same machine, step 0 took 1719 ms, and 1027 and 437 ms with the remedies.
        self.assert_saves(report, "keep_triton_cache", 692 * MS)
        self.assert_saves(report, "cache_triton_autotuning", 1282 * MS)
        remedies = self.remedies(report)
        self.assertAlmostEqual(
            remedies["cache_triton_autotuning"]["saving_ns"]
            - remedies["keep_triton_cache"]["saving_ns"],
            report["searches"][0]["timing_ns"],
            delta=10 * MS,
        )

    def test_a_compile_is_its_steps_although_the_launch_is_seen_on_the_next_line(self):
        step = self.explain("triton_one_config", 6, cause="jit")["steps"][0]
        self.assertAlmostEqual(step["wall_ns"], 1822 * MS, delta=MS)  # the program's own timer

    def test_launches_that_queue_in_a_search_are_not_the_programs_doing(self):
        report = self.explain("triton_shared_gpu", 6, cause="autotuning")
        self.assertNotIn("command_buffer_full", self.advice(report))

    def test_a_jax_cache_that_was_hit_is_not_advised(self):
        report = self.explain("jax_conv_cached", 6)
        self.assertNotIn("keep_jax_cache", self.remedies(report))

    def test_cupy_only_compiles(self):
        report = self.explain("cupy_expression", 6, cause="jit")
        self.assertEqual((report["searches"], report["remedies"][0]["id"]), ([], "keep_cupy_cache"))

    def test_a_slow_loader(self):
        report = self.explain("slow_loader", 24, slow=12, cause="host_stall")
        self.assertEqual(self.finding(report, "host_stall", 12)["recurs"], "every_step")

    def test_twenty_rounds_without_a_wait_could_be_layers(self):
        self.assertEqual(self.report(RECORDED / "never_syncs.db.gz")["steps"], [])

    def test_a_loop_that_never_syncs(self):
        report = self.explain("never_syncs_scoped", 20)
        self.assertEqual(report["steady"]["bound"], "gpu")
        self.assertIn("work_still_queued", self.advice(report))

    def test_a_users_own_benchmark_is_no_search(self):
        self.assertEqual(self.explain("event_benchmark", 10)["searches"], [])

    def test_steps_are_counted_on_through_watch(self):
        report = self.explain("resnet_training", 200)
        self.assertEqual(report["steps"][-1]["detail"], "watch")
        self.assertEqual(report["steady"]["bound"], "cpu")


class Text(Case):
    def test_the_answer_comes_first_and_fits_a_screen(self):
        for trace in sorted(RECORDED.glob("*.db.gz")):
            lines = self.coldspot("report", trace).stdout.splitlines()
            self.assertRegex(
                lines[0],
                r"^((Apart from waiting, s|S)tep \d+ took|No step stands|No repeating|Rank \d"
                r"|The first result came|\d+ later steps|Every step pays|\w+ \w+ (\S+ )?took)",
            )
            self.assertLess(len(lines), 50, trace.name)

    def test_a_rows_evidence_is_that_of_its_own_step(self):
        text = self.coldspot("report", RECORDED / "alloc_pool.db.gz").stdout
        self.assertRegex(text, r"A typical one, .*\n\n  allocation .* 256 allocations of 4.0 GiB")

    def test_a_part_is_named_for_what_took_most_of_it(self):
        text = self.coldspot("report", RECORDED / "attention_fixed.db.gz").stdout
        self.assertRegex(" ".join(text.split()), r"includes NVRTC [\d.]+ s")

    def test_a_prefix_chooses_the_steps_or_is_refused(self):
        trace = RECORDED / "conv_search.db.gz"
        self.assertEqual(len(self.report(trace, "--step", "step 3")["steps"]), 1)
        error = self.coldspot("report", trace, "--step", "epoch", status=2).stderr
        self.assertIn('no NVTX range begins with "epoch"', error)

    def test_a_format_1_trace_opens_whole(self):
        trace = self.unpacked(RECORDED / "conv_search.db.gz")
        self.assertEqual(self.query(trace, "PRAGMA user_version"), [(1,)])
        counts = "SELECT (SELECT count(*) FROM kernels), (SELECT count(*) FROM api_calls)"
        summary = self.report(trace)["trace"]
        self.assertEqual([(summary["kernels"], summary["api_calls"])], self.query(trace, counts))
        self.assertTrue(summary["complete"])
