"""The spool is freed as it is stored, and one limit bounds it and the trace."""

import contextlib
import fcntl
import os
import random
import signal
import subprocess
import time
import unittest
from pathlib import Path

from harness import COLDSPOT, LIBRARY, SANITIZE
from tracer.scripted import PLUGINS, SCRIPT, TRACE, preload, skip_under_tsan
from tracer.test_namespaces import CONTAINER, can_unshare

from tracer import scripted

MIB = 1 << 20
MARKS = "nvtx_ranges WHERE name GLOB 'request *'"
NUMBER = "CAST(substr(name, 9) AS INTEGER)"


class LimitCase(scripted.ScriptCase):
    def size(self, pattern=f"{TRACE}.spool/*"):
        total = 0
        with contextlib.suppress(FileNotFoundError):
            for path in self.folder.glob(pattern):
                with contextlib.suppress(FileNotFoundError):
                    total += path.stat().st_size
        return total

    def touch(self, name):
        (self.folder / name).touch()

    def joined(self, words, **env):
        """Starts a script that nobody stores."""
        return self.start(SCRIPT, *words.split(), env=self.spool_environment(**env))

    def catch_up(self):
        if any(self.folder.glob(f"{TRACE}.spool/*.records")):
            self.coldspot("store", "--catch-up", TRACE)

    def stored(self, source):
        """A count, which is 0 until the trace has its tables."""
        if not self.size(TRACE) or not self.count("sqlite_master"):
            return 0
        return self.count(source)

    def store_until(self, source, count=1):
        self.wait_until(lambda: self.catch_up() or self.stored(source) >= count)

    def assert_marks_are_whole(self):
        """From the first on, none is missing or repeated. Returns how many there are."""
        [counts] = self.rows(
            f"SELECT count(*), count(DISTINCT name), max({NUMBER}) + 1 FROM {MARKS}"
        )
        self.assertEqual(counts, (counts[0],) * 3)
        return counts[0]


class Freeing(LimitCase):
    def test_what_is_stored_leaves_the_spool(self):
        self.joined("init launch=50000 sync push=done pop await=go", COLDSPOT_MAX_MB=64)
        self.store_until("kernels", 50000)
        self.assertLess(self.size(), 1.2 * MIB)

    def test_old_names_are_freed_and_those_in_use_are_not(self):
        rounds = " ".join(f"launch=1 distinct_marks=90000 await=go{i}" for i in range(3))
        words = f"init thread push={'long' * 20} push=short {rounds} launch=1 sync pop pop"
        program = self.joined(words, COLDSPOT_MAX_MB=64)
        for i in range(3):
            self.store_until(MARKS, 90000 * (i + 1))
            self.store_until(f"spool_lanes WHERE lane = 0 AND oldest_needed >= {i}")
            self.assertLess(self.size(f"{TRACE}.spool/*.d*"), 5 * MIB)
            self.touch(f"go{i}")
        self.assertEqual(program.wait(60), 0)
        self.store()
        self.assertEqual(self.assert_marks_are_whole(), 270000)
        self.assertEqual(self.count(f"nvtx_ranges WHERE name IN ('{'long' * 20}', 'short')"), 2)
        self.assertEqual(self.count("api_calls WHERE name = 'cuLaunchKernel'"), 4)
        self.assertEqual(self.count("strings WHERE text = '<unknown>'"), 0)
        self.assertEqual(self.count("notices WHERE lost_records"), 0)
        # The main thread has waited for the other all along.
        waits = "SELECT frame_id NOT NULL FROM samples WHERE tid = ? AND duration_ns > 2e8"
        self.assertNotIn(0, self.column(waits, program.pid))

    @skip_under_tsan
    def test_the_files_of_ended_processes_go_and_their_rows_stay(self):
        job = f"for i in 1 2 3 4 5; do sh -c 'exec {SCRIPT} push=a'; done; exec {SCRIPT} await=go"
        self.start("sh", "-c", job, env=self.spool_environment())
        self.store_until("nvtx_ranges", 5)

        def first_files():
            self.catch_up()
            return len(list(self.folder.glob(f"{TRACE}.spool/*.records")))

        self.wait_until(lambda: first_files() == 2)
        self.catch_up()
        self.assertEqual(self.count("spool_files"), 2)
        self.assertEqual(self.count("processes WHERE parent_id IS NULL"), 1)
        self.assertEqual(self.count("processes WHERE exit_status = 0"), 5)

    @unittest.skipIf(os.geteuid(), "only root can change its user")
    def test_a_process_that_changes_its_user_is_freed_too(self):
        self.folder.chmod(0o755)
        words = "init launch=1 await=go0 user=65534"
        rounds = " ".join(f"launch=10000 sync await=go{i}" for i in range(1, 5))
        self.joined(f"{words} {rounds}", COLDSPOT_MAX_MB=16)
        for i in range(5):
            self.store_until("kernels", 1 + 10000 * i)
            self.touch(f"go{i}")
        self.assertEqual(self.count("notices WHERE lost_records"), 0)

    def test_kills_at_any_moment_lose_and_repeat_nothing(self):
        chance = random.Random(20)
        program = self.joined("limit_file_size=70000 marks_until=never")
        self.store_until(MARKS)
        seen = 0
        for _ in range(40):
            option = chance.choice(["--keep-up", "--catch-up", "--"])
            command = [COLDSPOT, "store", option, TRACE]
            with subprocess.Popen(command, cwd=self.folder, start_new_session=True) as store:
                time.sleep(chance.uniform(0, 0.12))
                os.killpg(store.pid, signal.SIGKILL)
            # Until its child has died too, catching up would leave the repair to that.
            with open(self.folder / f"{TRACE}.spool/keeper") as keeper:
                fcntl.flock(keeper, fcntl.LOCK_EX)
            if chance.random() < 0.2:
                self.catch_up()
                seen = self.assert_marks_are_whole()
        program.kill()
        program.wait()
        self.store()
        self.assertGreaterEqual(self.assert_marks_are_whole(), seen)
        self.assertEqual(self.count("notices WHERE lost_records"), 0)
        self.assertEqual(self.size(), 0)


class Dropping(LimitCase):
    def assert_one_gap(self, code, marks):
        kept = self.count(MARKS)
        self.assertLess(kept, marks)
        self.assertGreaterEqual(kept + self.lost(code), marks)
        self.assertEqual(self.count("notices WHERE lost_records"), 1)
        self.assertEqual(self.count("nvtx_ranges WHERE name = 'after'"), 1)
        self.assertEqual(self.count("strings WHERE text = '<unknown>'"), 0)
        self.assertEqual(self.rows("SELECT complete, exit_status FROM processes"), [(1, 0)])
        self.assertEqual(self.count("record_holes"), 1)
        self.assertFalse(self.report(TRACE)["trace"]["complete"])

    def finish(self, program, code):
        self.store_until(f"notices WHERE code = '{code}'")
        self.touch("go")
        self.assertEqual(program.wait(60), 0)
        self.store()

    def fill_spool(self, stall_s):
        words = "distinct_marks=70000 await=go push=after pop"
        program = self.joined(words, COLDSPOT_MAX_MB=16)
        self.wait_until(lambda: self.size() > 3.75 * MIB)
        time.sleep(stall_s)
        return program

    def test_nothing_is_lost_when_storing_stalls_for_a_few_seconds(self):
        program = self.fill_spool(3)
        self.assertLess(self.size(), 4.1 * MIB)
        self.store_until(MARKS, 70000)
        self.touch("go")
        self.assertEqual(program.wait(60), 0)
        self.store()
        self.assertEqual(self.assert_marks_are_whole(), 70000)
        self.assertTrue(self.report(TRACE)["trace"]["complete"])

    def test_recording_resumes_once_storing_has_made_room(self):
        self.finish(self.fill_spool(11), "size_cap")
        self.assert_one_gap("size_cap", 70000)

    def test_recording_resumes_once_the_disk_has_room(self):
        words = "distinct_marks=10 await=full distinct_marks=1000 await=go push=after pop"
        program = self.joined(words, **preload(PLUGINS / "disk.so", LIBRARY))
        self.store_until(MARKS, 10)
        self.touch("disk-is-full")
        self.touch("full")
        self.store_until("notices WHERE lost_records >= 1000")
        (self.folder / "disk-is-full").unlink()
        self.finish(program, "write_failed")
        self.assert_one_gap("write_failed", 1010)

    def test_a_process_killed_while_dropping_has_its_losses_counted(self):
        program = self.joined(
            "distinct_marks=1 await=go distinct_marks=1000 await=never",
            **preload(PLUGINS / "disk.so", LIBRARY),
        )
        self.store_until(MARKS)
        self.touch("disk-is-full")
        self.touch("go")
        self.store_until("notices WHERE lost_records >= 1000")
        program.kill()
        program.wait()
        self.store()
        self.assertGreaterEqual(self.lost("dropped"), 1000)

    def test_all_processes_share_the_limit(self):
        programs = [self.joined("distinct_marks=50000", COLDSPOT_MAX_MB=8) for _ in range(4)]
        self.assertEqual([program.wait(60) for program in programs], [0] * 4)
        self.assertTrue(MIB < self.size() < 2.1 * MIB, self.size())
        self.store()
        self.assertGreaterEqual(self.count(MARKS) + self.lost("size_cap"), 200000)


class Run(LimitCase):
    def run_script(self, words, *options):
        command = [COLDSPOT, "run", "-o", TRACE, *options, "--", SCRIPT, *words.split()]
        return self.start(*command, env=self.environment())

    def test_bad_sizes_are_refused(self):
        for size in ("200", "M", "-5M", "1e3M", "2X", "", "9999999T", "200 M", "1.2.3G"):
            result = self.coldspot("run", f"--max-size={size}", "true", status=2)
            self.assertIn("such as 200M", result.stderr)
        self.assertIn("too small", self.coldspot("run", "--max-size=900K", "true", status=2).stderr)
        self.assertEqual(list(self.folder.iterdir()), [])

    @skip_under_tsan
    def test_a_variable_under_the_least_limit_is_raised_with_a_note(self):
        result = self.coldspot("run", "-o", "t.db", "true", env=self.environment(COLDSPOT_MAX_MB=1))
        self.assertIn("COLDSPOT_MAX_MB=1 is not enough for a trace; using 4", result.stderr)

    @skip_under_tsan
    def test_the_trace_holds_its_limit(self):
        for size, limit in (("200M", [200 * MIB]), ("1.5gb", [1536 * MIB]), ("0", [])):
            env = self.environment(COLDSPOT_MAX_MB=7)
            self.coldspot("run", "--force", "-o", TRACE, "--max-size", size, SCRIPT, env=env)
            self.assertEqual(self.column("SELECT value FROM meta WHERE key = 'max_bytes'"), limit)

    @skip_under_tsan
    def test_a_run_records_more_than_its_limit_and_never_exceeds_it(self):
        run = self.run_script("init marks_until=stop", "--max-size=4M")
        peak = 0

        def has_spooled_enough():
            nonlocal peak
            peak = max(peak, self.size(f"{TRACE}*") + self.size())
            shared = self.folder / f"{TRACE}.spool" / "shared"
            return self.size(TRACE) and int.from_bytes(shared.read_bytes()[:8], "little") > 6 * MIB

        self.wait_until(has_spooled_enough, timeout=120)
        self.touch("stop")
        self.assertEqual(run.wait(60), 0)
        self.assertLessEqual(max(peak, self.size(TRACE)), 4 * MIB)
        self.assertEqual(self.size(), 0)
        self.assertGreater(self.column(f"SELECT max({NUMBER}) FROM {MARKS}")[0], 60000)

    @skip_under_tsan
    def test_readers_whose_output_nobody_reads_do_not_hold_up_storing(self):
        run = self.run_script("marks_until=stop")
        self.wait_until(lambda: self.stored(MARKS) > 20000)
        for reader in (
            ["sql", "--format=csv", TRACE, "SELECT * FROM nvtx_ranges"],
            ["export", TRACE, "-o", "/dev/stdout"],
        ):
            stuck = self.start(COLDSPOT, *reader, env={})
            self.assertTrue(stuck.stdout.read(1))
            wanted = self.count(MARKS) + 10000
            self.wait_until(lambda wanted=wanted: self.count(MARKS) > wanted)
            self.assertIsNone(stuck.poll())
        self.touch("stop")
        self.assertEqual(run.wait(60), 0)
        self.assert_marks_are_whole()


@skip_under_tsan
class BarePreload(LimitCase):
    def preloaded(self, *command, before=()):
        env = self.environment(**preload(LIBRARY), COLDSPOT_OUTPUT=TRACE, COLDSPOT_MAX_MB=16)
        return self.start(*before, "env", *(f"{n}={v}" for n, v in env.items()), *command, env={})

    def keepers(self):
        found = []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                if str(self.folder / TRACE).encode() in Path(f"/proc/{pid}/cmdline").read_bytes():
                    found.append(pid)
        return found

    def check_is_stored_unseen(self, first_words="", before=(), at_the_end=lambda: True):
        words = f"{first_words} forbid_children marks_until=stop look_for_children"
        program = self.preloaded(SCRIPT, *words.split(), before=before)
        self.wait_until(lambda: self.stored(MARKS) > 15000)
        self.wait_until(at_the_end)
        self.touch("stop")
        self.assertEqual(
            (program.communicate(timeout=60)[0], program.returncode), ("no children\n", 0)
        )
        self.wait_until(lambda: not self.keepers())
        self.store()
        self.assertEqual(self.count("processes"), 1)
        self.assertEqual(self.size(), 0)

    def test_it_is_stored_while_it_runs(self):
        self.check_is_stored_unseen()

    @unittest.skipIf(SANITIZE, "a store that is killed in its leak check leaves an orphan")
    def test_so_is_a_program_that_adopts_orphans(self):
        self.check_is_stored_unseen("adopt_orphans")

    @unittest.skipIf(SANITIZE, "a store that is killed in its leak check leaves an orphan")
    def test_an_exit_in_the_midst_of_storing_leaves_it_no_orphan(self):
        def halt_store():
            keepers = self.keepers()  # the store leads a session, and has a child that works
            with contextlib.suppress(ProcessLookupError):
                if len(keepers) == 2 and str(leader := os.getsid(int(keepers[0]))) in keepers:
                    os.kill(leader, signal.SIGSTOP)
                    return True
            return False

        self.check_is_stored_unseen("adopt_orphans", at_the_end=halt_store)

    @unittest.skipIf(SANITIZE, "a sanitizer needs to see its own process in /proc")
    @unittest.skipUnless(can_unshare(), "namespaces need privileges")
    def test_so_is_the_first_process_of_a_container(self):
        self.check_is_stored_unseen(before=CONTAINER)

    def test_so_is_a_script_of_short_commands(self):
        self.preloaded("sh", "-c", "while :; do /bin/true; done")
        self.wait_until(lambda: self.stored("processes") > 50)

    def test_the_keeper_holds_nothing_of_the_programs_and_ends_with_it(self):
        program = self.preloaded(SCRIPT, "marks_until=never")
        self.wait_until(lambda: self.stored(MARKS))
        keepers = self.keepers()  # one stores, and the other starts it again if it dies
        self.assertEqual(len(keepers), 2)
        for keeper in keepers:
            self.assertIn(str(os.getsid(int(keeper))), keepers)
            for fd in range(3):
                self.assertEqual(os.readlink(f"/proc/{keeper}/fd/{fd}"), "/dev/null")
        program.kill()
        self.wait_until(lambda: not self.keepers())

    def test_a_small_run_needs_no_keeper(self):
        self.preloaded(SCRIPT, "distinct_marks=100", "sleep=700", "create=ready", "await=never")
        self.wait_until((self.folder / "ready").exists)
        self.assertEqual((self.keepers(), self.size(TRACE)), ([], 0))
