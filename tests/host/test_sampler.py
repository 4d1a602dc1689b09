"""Thread states and native stacks, and that taking them leaves the program alone."""

import os
import signal
import textwrap
import unittest
from collections import Counter

from harness import SANITIZE
from traced import MILLISECOND, SUBJECTS, TracedCase
from tracer.scripted import EMULATED, skip_if_emulated, skip_under_tsan

PRELUDE = f"""
import ctypes, os, pathlib, signal, subprocess, sys, threading, time
subject = ctypes.CDLL({str(SUBJECTS / "libhost_subject.so")!r})

def find_sampler():
    tasks = pathlib.Path("/proc/self/task").iterdir()
    return next(task for task in tasks if (task / "comm").read_text() == "coldspot-sample\\n")

def count_polls(sampler):
    status = (sampler / "status").read_text().split()
    return int(status[status.index("voluntary_ctxt_switches:") + 1])

def share_a_core_with(sampler):
    core = [min(os.sched_getaffinity(0))]
    for tid in (0, int(sampler.name)):
        os.sched_setaffinity(tid, core)
"""
# On a busy machine the sampler itself waits for a CPU, and takes few.
FEW_STACKS = 20 * MILLISECOND
needs_stacks = unittest.skipIf("thread" in SANITIZE, "this build takes no stacks")
needs_linux = unittest.skipIf(
    EMULATED or not os.path.exists("/proc/self/syscall"), "gVisor and qemu-user show less"
)


class SamplerTest(TracedCase):
    def run_subject(self, source, **options):
        return self.trace(PRELUDE + textwrap.dedent(source), **options).stdout.split()

    def time_by_state(self, tid):
        sql = "SELECT state, sum(duration_ns) FROM samples WHERE tid = ? GROUP BY state"
        return Counter(dict(self.rows(sql, tid)))

    def time_by_stack(self, state):
        """Stacks are (library, symbol) pairs, the innermost first."""
        sql = """SELECT f.id, f.caller_id, l.text, s.text FROM frames f
                 LEFT JOIN strings l ON l.id = f.library_id
                 LEFT JOIN strings s ON s.id = f.symbol_id"""
        frames = {row[0]: row[1:] for row in self.rows(sql)}
        times = Counter()
        sql = "SELECT frame_id, duration_ns FROM samples WHERE state = ?"
        for frame, duration in self.rows(sql, state):
            stack = []
            while frame:
                frame, library, symbol = frames[frame]
                stack.append((library.rpartition("/")[2], symbol))
            times[tuple(stack)] += duration
        return times

    def time_under(self, *symbols, state="running"):
        """The time in stacks that hold all the symbols, in this order from the inside."""
        total = 0
        for stack, duration in self.time_by_stack(state).items():
            names = iter(symbol for _, symbol in stack)
            total += duration if all(symbol in names for symbol in symbols) else 0
        return total

    @needs_linux
    def test_samples_tile_time_and_name_each_kind_of_wait(self):
        (pid,) = self.run_subject("""
            time.sleep(0.2)
            threading.Event().wait(0.2)
            subprocess.run(["sleep", "0.2"])
            subprocess.run(["sleep", "0.2"], stdout=subprocess.PIPE)
            subject.compute(200)
            print(os.getpid())
        """)
        times = self.time_by_state(int(pid))
        for state in ("sleep", "lock", "child", "poll", "running"):
            self.assertGreater(times[state], 120 * MILLISECOND, (state, times))
        sql = "SELECT start_ns, end_ns FROM samples WHERE tid = ? ORDER BY start_ns"
        starts, ends = zip(*self.rows(sql, int(pid)))
        self.assertEqual(starts[1:], ends[:-1])
        sql = "SELECT count(*) FROM samples WHERE tid = ? AND state = 'sleep'"
        self.assertLess(self.rows(sql, int(pid))[0][0], 10, "one wait is a few long samples")

    @unittest.skipIf(SANITIZE, "a sanitizer's threads are too costly")
    @skip_if_emulated
    def test_every_one_of_many_threads_is_sampled(self):
        tids = self.run_subject("""
            threading.stack_size(1 << 18)
            stop, sampler = threading.Event(), find_sampler()
            threads = [threading.Thread(target=stop.wait) for _ in range(1100)]
            for thread in threads:
                thread.start()
            polls = count_polls(sampler)
            while count_polls(sampler) < polls + 10:
                time.sleep(0.05)
            stop.set()
            print(*(thread.native_id for thread in threads))
        """)
        sampled = {tid for (tid,) in self.rows("SELECT DISTINCT tid FROM samples")}
        self.assertEqual(len(sampled & set(map(int, tids))), 1100)

    @needs_linux
    @unittest.skipIf(SANITIZE, "a sanitizer's threads are too costly")
    def test_a_large_pool_does_not_slow_the_main_threads_polls(self):
        source = """
            subject.start_idlers(200)
            subject.nap_often(2500)
            start = time.monotonic_ns()
            subject.nap_often(1500)
            print(os.getpid(), (time.monotonic_ns() - start))
        """
        pid, ns = map(int, self.run_subject(source, env={"COLDSPOT_DETAIL": "watch"}))
        sql = """SELECT count(*) FROM samples WHERE tid = ? AND state = 'running'
                 AND start_ns > (SELECT max(end_ns) FROM samples) - ?"""
        other = self.rows("SELECT max(tid) FROM samples")[0][0]
        main_polls, other_polls = (self.rows(sql, tid, ns)[0][0] for tid in (pid, other))
        self.assertGreater(main_polls, 2 * max(other_polls, ns / (100 * MILLISECOND)))

    @needs_linux
    def test_the_sampler_gives_way_on_a_core_that_the_program_wants(self):
        # A poll's cost varies with the machine's load, and the period follows with a lag.
        figures = self.run_subject("""
            sampler = find_sampler()
            def usage():
                cpu_ns = int((sampler / "schedstat").read_text().split()[0])
                return time.monotonic(), cpu_ns, count_polls(sampler)
            share_a_core_with(sampler)
            subject.compute(400)
            for _ in range(3):
                before = usage()
                subject.compute(600)
                seconds, cpu_ns, polls = (now - then for now, then in zip(usage(), before))
                print(cpu_ns / 1e9 / seconds, polls / seconds)
        """)
        shares, polls_a_second = map(float, figures[::2]), map(float, figures[1::2])
        self.assertTrue(min(shares) < 0.025 or min(polls_a_second) < 220, figures)

    @needs_linux
    @unittest.skipIf(SANITIZE, "a sanitizer's threads are too costly")
    def test_it_gives_way_as_much_beside_a_large_pool(self):
        shares = self.run_subject("""
            sampler = find_sampler()
            def usage():
                return time.monotonic_ns(), int((sampler / "schedstat").read_text().split()[0])
            share_a_core_with(sampler)
            subject.start_idlers(100)
            subject.compute(1500)
            for _ in range(3):
                before = usage()
                subject.compute(600)
                ns, cpu_ns = (now - then for now, then in zip(usage(), before))
                print(cpu_ns / ns)
        """)
        self.assertLess(min(map(float, shares)), 0.07, shares)

    @needs_stacks
    def test_stacks_pass_through_libraries_without_frame_pointers(self):
        self.run_subject("subject.sort_slowly(300)")
        self.assertEqual(self.facts("sensor")["samples"], "states and stacks")
        under_sort = self.time_under("compute", "compare_slowly", "sort_slowly", "Py_RunMain")
        self.assertGreater(under_sort, FEW_STACKS)
        self.assertEqual(under_sort, self.time_under("compute"))

    @needs_linux
    @needs_stacks
    def test_blocked_threads_have_stacks(self):
        self.run_subject("ctypes.CDLL(None).usleep(200_000)")
        self.assertGreater(self.time_under("usleep", state="sleep"), 120 * MILLISECOND)

    @needs_stacks
    def test_a_library_loaded_in_anothers_place_gets_its_own_name(self):
        self.run_subject(f"""
            for name in ("first", "second"):
                path = {str(SUBJECTS)!r} + f"/libhost_plugin_{{name}}.so"
                assert subject.run_plugin(path.encode(), f"{{name}}_work".encode(), 200) == 0
            for _ in range(300):
                subject.run_plugin(path.encode(), b"second_work", 0)
        """)
        self.assertGreater(self.time_under("compute", "first_work"), FEW_STACKS)
        self.assertGreater(self.time_under("compute", "second_work"), FEW_STACKS)

    def test_other_threads_have_samples_names_and_totals(self):
        (tid,) = self.run_subject("""
            def work():
                ctypes.CDLL(None).prctl(15, b"worker")
                subject.compute(300)
            thread = threading.Thread(target=work)
            thread.start()
            thread.join()
            print(thread.native_id)
        """)
        self.assertGreater(self.time_by_state(int(tid))["running"], 200 * MILLISECOND)
        sql = """SELECT name, max(run_ns) FROM thread_usage
                 JOIN threads ON threads.id = thread_id WHERE tid = ?"""
        ((name, run_ns),) = self.rows(sql, int(tid))
        self.assertEqual(name, "worker")
        self.assertGreater(run_ns, 200 * MILLISECOND)
        self.assertEqual(self.rows("SELECT name FROM threads WHERE name LIKE 'coldspot%'"), [])

    @needs_linux
    @skip_under_tsan
    def test_a_cuda_program_is_sampled_before_it_calls_cuda_and_can_end_without_main(self):
        program = str(SUBJECTS / "host_program")
        self.assertEqual(self.run_subject(f"os.execl({program!r}, 'program')"), ["finished"])
        ((slept,),) = self.rows("SELECT sum(duration_ns) FROM samples WHERE state = 'sleep'")
        self.assertGreater(slept, 120 * MILLISECOND)

    def test_waits_shorter_than_the_period_add_up(self):
        (pid,) = self.run_subject("subject.nap_often(600); print(os.getpid())")
        times = self.time_by_state(int(pid))
        self.assertGreater(times["blocked"] + times["sleep"], 600 * 0.2 * MILLISECOND, times)

    @needs_linux
    def test_a_wait_between_two_polls_is_not_taken_for_a_lack_of_cpu(self):
        # Each nap follows a poll. Left to chance, a sampler on the same core polls only in naps.
        for placement in ("pass", "share_a_core_with(sampler)"):
            with self.subTest(placement):
                (pid,) = self.run_subject(f"""
                    sampler = find_sampler()
                    {placement}
                    for _ in range(100):
                        polls = count_polls(sampler)
                        while count_polls(sampler) == polls:
                            pass
                        time.sleep(0.0003)
                    print(os.getpid())
                """)
                times = self.time_by_state(int(pid))
                self.assertGreater(times["blocked"], 100 * 0.1 * MILLISECOND, times)

    @needs_linux
    @skip_under_tsan
    def test_a_forked_child_is_sampled_too(self):
        (child,) = self.run_subject("""
            child = os.fork()
            if not child:
                time.sleep(0.2)
                os._exit(0)
            os.waitpid(child, 0)
            print(child)
        """)
        self.assertGreater(self.time_by_state(int(child))["sleep"], 120 * MILLISECOND)
        self.assertGreater(self.time_by_site()[self.site("time.sleep")], 120 * MILLISECOND)

    @needs_linux
    def test_a_wait_that_ends_in_a_kill_is_in_the_trace(self):
        source = "time.sleep(2); os.kill(os.getpid(), signal.SIGKILL)"
        self.run_subject(source, status=-signal.SIGKILL)
        self.coldspot("sql", self.database, "SELECT 1")  # stores the spool that was left
        ((slept,),) = self.rows("SELECT sum(duration_ns) FROM samples WHERE state = 'sleep'")
        self.assertGreater(slept, 500 * MILLISECOND)

    def test_system_calls_are_never_interrupted(self):
        self.assertEqual(self.run_subject("print(subject.count_interrupted_waits(3000))"), ["0"])

    def test_a_program_that_handles_every_signal_gets_none_of_ours(self):
        source = "print(subject.count_stray_signals(100), flush=True)"
        self.assertEqual(self.run_subject(source), ["0"])

    def test_the_programs_own_profiling_timer_works(self):
        (count,) = self.run_subject("print(subject.count_profile_signals(300))")
        self.assertGreater(int(count), 10)

    def test_a_thread_that_waits_for_any_signal_gets_none_of_ours(self):
        self.assertEqual(self.run_subject("print(subject.count_awaited_signals(600))"), ["0"])

    def test_a_thread_that_waits_for_sigurg_gets_its_own(self):
        output = self.run_subject("""
            subject.compute(50)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGURG])
            os.kill(os.getpid(), signal.SIGURG)
            print(signal.sigtimedwait([signal.SIGURG], 5).si_pid == os.getpid())
            print(signal.sigtimedwait([signal.SIGURG], 0.01))
        """)
        self.assertEqual(output, ["True", "None"])

    @needs_linux
    def test_descriptors_are_the_programs_alone(self):
        (pid,) = self.run_subject("""
            os.closerange(3, 4096)
            end = time.monotonic() + 0.3
            while time.monotonic() < end:
                assert os.open("/dev/null", os.O_RDONLY) == 3
                os.close(3)
            time.sleep(0.2)
            print(os.getpid())
        """)
        self.assertGreater(self.time_by_state(int(pid))["sleep"], 120 * MILLISECOND)

    @needs_linux
    def test_exec_from_a_busy_thread(self):
        source = "subject.compute(50); os.execlp('sh', 'sh', '-c', 'ls /proc/$$/task | wc -l')"
        self.assertEqual(self.run_subject(source), ["1"], "a plain program gets no threads")
