"""Whatever is given as a trace gets an answer or a clear error, and never a crash."""

import gzip
import os
import random
import shutil
import sqlite3
import subprocess
from contextlib import closing

from harness import COLDSPOT, ROOT, Case
from spools import Spool

HEADER_BYTES = 264


class BadFiles(Case):
    def setUp(self):
        super().setUp()
        self.trace = self.folder / "t.db"
        self.spool = Spool(self.trace).everything()
        self.spooled = bytes(self.spool.pending)
        self.spool.write()
        self.coldspot("store", "t.db")
        self.intact = self.trace.read_bytes()

    def assert_refused(self, reason, name="t.db"):
        for command in (["sql", name, "SELECT 1"], ["report", name]):
            result = self.coldspot(*command, status=2)
            self.assertRegex(result.stderr, f"coldspot: {name}: .*{reason}")
            self.assertEqual(result.stdout, "")

    def edit(self, script):
        with closing(sqlite3.connect(self.trace)) as db:
            db.executescript(script)

    def test_what_is_no_file(self):
        (self.folder / "folder").mkdir()
        self.assert_refused("No such file", "missing.db")
        self.assert_refused("is a folder", "folder")
        self.assert_refused("not a regular file", "/dev/null")

    def test_empty(self):
        self.trace.write_bytes(b"")
        self.assert_refused("is empty")

    def test_truncated(self):
        for size in (10, 60, 99, 100, 4096, len(self.intact) // 2, len(self.intact) - 1):
            with self.subTest(size):
                self.trace.write_bytes(self.intact[:size])
                self.assert_refused("is truncated")

    def test_gzipped(self):
        packed = gzip.compress(self.intact)
        self.trace.write_bytes(packed)
        self.assertIn("3", self.coldspot("sql", "t.db", "SELECT count(*) FROM kernels").stdout)
        self.trace.write_bytes(packed[:-20])
        self.assert_refused("is truncated")

    def test_foreign(self):
        self.trace.write_text("epoch 1: loss 0.3\n")
        self.assert_refused("")
        self.trace.unlink()
        self.edit("CREATE TABLE recipes (name)")
        self.assert_refused("SQLite")

    def test_newer_format(self):
        self.edit("PRAGMA user_version = 99")
        self.assert_refused("format 99, from a newer coldspot")

    def test_added_tables_and_columns_are_no_obstacle(self):
        self.edit("CREATE TABLE notes (text); ALTER TABLE processes ADD COLUMN note")
        self.assertEqual(self.report("t.db")["trace"]["kernels"], 3)

    def test_an_endless_view_in_a_tables_place(self):
        self.edit(
            "DROP TABLE launch_counts; CREATE VIEW launch_counts (process_id, time_ns, launches) AS"
            " WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i, i, i FROM n"
        )
        self.assert_refused("is damaged: it has no table launch_counts")

    def test_a_job_whose_last_trace_lacks_a_column(self):
        good = [shutil.copy(self.trace, self.folder / f"{rank}.db") for rank in range(9)]
        self.edit("ALTER TABLE thread_usage RENAME COLUMN run_ns TO other")
        result = self.coldspot("report", *good, "t.db", status=2)
        self.assertIn("t.db: is damaged: it has no table thread_usage with", result.stderr)

    def test_names_that_mean_something_to_sqlite(self):
        for name in ("file:t.db?mode=memory", ":memory:"):
            shutil.copy(self.trace, self.folder / name)
            self.assertEqual(self.report(name)["trace"]["kernels"], 3)

    def test_a_folder_that_cannot_be_written(self):
        if os.geteuid() == 0:  # root can write anywhere
            user, program = 65534, shutil.copy(COLDSPOT, self.folder)
        else:
            user, program = None, COLDSPOT
        self.trace.chmod(0o444)
        self.folder.chmod(0o555)
        command = [program, "sql", "--format=csv", self.trace, "SELECT count(*) n FROM kernels"]
        self.assertEqual(subprocess.check_output(command, user=user).split(), [b"n", b"3"])

    def test_mutated_traces(self):
        chance = random.Random(3)
        used = [at for at, byte in enumerate(self.intact) if byte]
        for _ in range(100):
            mutant = bytearray(self.intact)
            for at in chance.sample(used, chance.choice((1, 4, 30))):
                mutant[at] = chance.randrange(256)
            self.trace.write_bytes(mutant)
            result = self.coldspot("report", "t.db", status=None)
            self.assertIn(result.returncode, (0, 2), result.stderr)
            self.assertTrue(result.returncode == 0 or "t.db" in result.stderr, result.stderr)

    def test_a_trace_without_processes_has_a_report(self):
        with closing(sqlite3.connect(self.folder / "bare.db")) as db:
            db.executescript((ROOT / "schema" / "format1.sql").read_text())
        self.assertEqual(self.report("bare.db")["steps"], [])

    def test_mutated_spools_are_always_stored(self):
        chance = random.Random(4)
        for _ in range(100):
            mutant = bytearray(self.spooled)
            for _ in range(chance.choice((1, 4, 30))):
                at = chance.randrange(HEADER_BYTES, len(mutant))
                mutant[at] = chance.choice((0, 1, 0x7F, 0x80, 0xFF, chance.randrange(256)))
            self.trace.unlink()
            self.spool.path.parent.mkdir()
            self.spool.path.write_bytes(mutant)
            self.coldspot("store", "t.db")
            self.assertEqual(self.query("t.db", "PRAGMA foreign_key_check"), [])
