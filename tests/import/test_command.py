"""`coldspot import` itself."""

import gzip
import os
import signal
import subprocess

from foreign import kineto_document, nsys_tables, write_nsys
from harness import COLDSPOT
from import_case import ImportCase


class Command(ImportCase):
    def files(self):
        return sorted(path.name for path in self.folder.iterdir())

    def test_the_result_equals_the_source_and_holds_the_attribution(self):
        for source in (self.write(kineto_document()), write_nsys(self.folder / "n", nsys_tables())):
            self.coldspot("import", source, "-o", "out.db", "--force")
            self.assertEqual(self.contents("out.db"), self.contents(source))
            [(wall_ns,)] = self.query("out.db", "SELECT sum(wall_ns) FROM steps")
            self.assertGreater(wall_ns, 0)
            self.assertEqual(self.query("out.db", "SELECT sum(ns) FROM step_causes"), [(wall_ns,)])

    def test_a_gzipped_trace_of_ours(self):
        self.coldspot("import", self.write(kineto_document()), "-o", "a.db")
        packed = self.write(gzip.compress((self.folder / "a.db").read_bytes()))
        self.coldspot("import", packed, "-o", "b.db")
        self.assertEqual(self.contents("b.db"), self.contents("a.db"))

    def test_nothing_is_overwritten_unasked(self):
        source, old = self.write(kineto_document()), self.write("precious", "out.db")
        self.assertIn("--force", self.coldspot("import", source, "-o", old, status=2).stderr)
        self.coldspot("import", self.write("[1,", "bad"), "-o", old, "--force", status=2)
        self.assertEqual(old.read_text(), "precious")
        content = source.read_bytes()
        self.coldspot("import", source, "-o", source, "--force", status=2)
        self.assertEqual(source.read_bytes(), content)
        self.assertEqual(self.files(), ["bad", "out.db", "trace"])

    def test_a_failure_leaves_no_file(self):
        self.coldspot("import", self.write("{]"), "-o", "out.db", status=2)
        limited = 'ulimit -f 8; exec "$0" import "$1" -o out.db'
        self.run_program("sh", "-c", limited, COLDSPOT, self.write(kineto_document()), status=2)
        self.assertEqual(self.files(), ["trace"])

    def test_an_interruption_leaves_no_file(self):
        os.mkfifo(self.folder / "pipe")
        command = [COLDSPOT, "import", "pipe", "-o", "out.db"]
        with subprocess.Popen(command, cwd=self.folder) as run, open(self.folder / "pipe", "w"):
            run.terminate()
            self.assertEqual(run.wait(), -signal.SIGTERM)
        self.assertEqual(self.files(), ["pipe"])

    def test_a_pipe(self):
        for source in (self.write(kineto_document()), write_nsys(self.folder / "n", nsys_tables())):
            piped = 'cat "$1" | "$0" import /dev/stdin -o out.db --force'
            self.run_program("sh", "-c", piped, COLDSPOT, source)
            self.assertEqual(self.query("out.db", "SELECT count(*) FROM api_calls"), [(2,)])

    def test_usage(self):
        self.assertIn("Examples:", self.coldspot("import", "--help").stdout)
        for arguments in ([], ["a"], ["a", "b", "-o", "c"], ["a", "-o", "-"], ["a", "-o"]):
            self.assertIn("--help", self.coldspot("import", *arguments, status=2).stderr)
        self.assertIn("gone", self.coldspot("import", "gone", "-o", "out.db", status=2).stderr)
