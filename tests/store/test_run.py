"""coldspot run, with the real tracer on programs that use no GPU, and the command line's frame."""

import os
import re
import shutil
import signal
import subprocess
import sys
import unittest
from pathlib import Path

from harness import COLDSPOT, LIBRARY, ROOT, SANITIZE, Case

# A sanitized library can be preloaded only after the sanitizer's runtime.
needs_tracer = unittest.skipIf(SANITIZE or not LIBRARY.exists(), "needs a plain libcoldspot.so")

COMMAND_ROW = """SELECT exit_status, complete FROM processes WHERE parent_id IS NULL
                 AND id = (SELECT value FROM meta WHERE key = 'command_process_id')"""

# Ends coldspot as a lack of memory does, when it comes to write the attribution.
SHORT_OF_MEMORY = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

int sqlite3_prepare_v2(void *db, const char *sql, int size, void *statement, void *rest)
{
    if (strstr(sql, "DELETE FROM steps"))
        exit(strcmp(getenv("FAILURE"), "kill") ? 2 : raise(SIGKILL));
    __typeof__(sqlite3_prepare_v2) *prepare = dlsym(RTLD_NEXT, "sqlite3_prepare_v2");
    return prepare(db, sql, size, statement, rest);
}
"""


class Frame(Case):
    def test_every_command_has_help_with_examples(self):
        commands = re.findall(r"^  (\w+)  +[A-Z]", self.coldspot("--help").stdout, re.M)
        self.assertIn("run", commands)
        for command in commands:
            self.assertRegex(self.coldspot(command, "--help").stdout, "(?s)Usage: .*Example")
            self.assertIn("'--nope'", self.coldspot(command, "--nope", status=2).stderr)

    def test_bad_usage(self):
        for arguments, message in (
            ([], "Usage:"),
            (["rnu"], "unknown command 'rnu'"),
            (["run"], "give a command"),
            (["run", "-o"], "'-o' needs a value"),
            (["run", "-x", "true"], "unknown option '-x'"),
            (["run", "--cold=1", "true"], "takes no value"),
            (["run", "--detail", "most", "true"], "not 'most'"),
            (["run", "--force", "-o", ".", "true"], "not a regular file"),
        ):
            self.assertIn(message, self.coldspot(*arguments, status=2).stderr)

    def test_a_bad_setting_stops_us_before_anything_starts(self):
        for name, value in (
            ("COLDSPOT_MAX_MB", "16G"),
            ("COLDSPOT_MAX_MB", "-1"),
            ("COLDSPOT_DETAIL", "all"),
            ("COLDSPOT_CUPTI", "/no/libcupti.so"),
            ("COLDSPOT_CUPTI", "/usr"),
        ):
            for verb in (["run"], ["try", "--keep", "kept"]):
                result = self.coldspot(*verb, "touch", "ran", env={name: value}, status=2)
                self.assertRegex(result.stderr, f"{name} .*'{value}'")
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_without_the_library_the_program_still_runs(self):
        (self.folder / "bin").mkdir()
        alone = shutil.copy(COLDSPOT, self.folder / "bin")
        result = self.run_program(alone, "run", "sh", "-c", "echo hello; exit 7", status=7)
        self.assertEqual(result.stdout, "hello\n")
        self.assertRegex(result.stderr, r"\A.*no libcoldspot.so.*untraced\n\Z")


@needs_tracer
class Run(Case):
    def shell(self, script, *options, **keywords):
        return self.coldspot("run", "-o", "t.db", *options, "--", "sh", "-c", script, **keywords)

    def files(self):
        return sorted(path.name for path in self.folder.iterdir())

    def start(self, script):
        """Returns once the script has printed a line. Closing its input lets it end."""
        command = [COLDSPOT, "run", "-o", "t.db", "--", "sh", "-c", script]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        run = subprocess.Popen(command, cwd=self.folder, text=True, **pipes)
        self.addCleanup(run.kill)
        run.stdout.readline()
        return run

    def test_output_status_and_process_tree(self):
        result = self.shell("cd /; /bin/echo out; exit 5", status=5)
        self.assertEqual((result.stdout, self.files()), ("out\n", ["t.db"]))
        self.assertIn(self.coldspot("report", "t.db").stdout.strip(), result.stderr)
        roots = "SELECT exit_status, complete FROM processes WHERE parent_id IS NULL"
        self.assertEqual(self.query("t.db", roots), [(5, 1)])
        self.assertTrue(self.query("t.db", "SELECT 1 FROM processes WHERE name LIKE '%echo%'"))

    def test_a_run_that_escapes_the_tracer_is_pointed_out(self):
        self.assertIn("only its first", self.shell("exec env -i /bin/sleep 1.2").stderr)
        self.assertNotIn("only its first", self.shell("sleep 1.2", "--force").stderr)

    def test_without_cuda_the_report_says_what_it_covers(self):
        python = f"{sys.executable} -c pass"
        text = self.shell(f"{python}; {python}").stderr
        self.assertIn("No GPU work was seen", text)
        self.assertIn("which of 2 Python processes", text)
        self.shell(f"RANK=0 {python} & RANK=1 {python}; wait", "--force")
        ranks = [each["process"]["rank"] for each in self.report("t.db")["processes"]]
        self.assertEqual(ranks, [0, 1])

    def test_the_report_says_that_its_process_was_killed(self):
        dying = "import os, time; time.sleep(1); os.kill(os.getpid(), 9)"
        text = self.shell(f"{sys.executable} -c '{dying}'; true").stderr
        self.assertIn("its last half second may be missing", text)
        text = self.shell(f"{sys.executable} -c pass; true", "--force").stderr
        self.assertNotIn("no clean end", text)

    def test_a_command_that_cannot_start(self):
        self.assertIn("command not found", self.coldspot("run", "no-such", status=127).stderr)
        self.assertIn("Permission denied", self.coldspot("run", "/dev/null", status=126).stderr)
        self.assertEqual(self.files(), [])

    def test_a_trace_is_replaced_only_by_force(self):
        self.shell("true")
        before = (self.folder / "t.db").read_bytes()
        self.assertEqual(self.shell("echo ran", status=2).stdout, "")
        self.assertEqual((self.folder / "t.db").read_bytes(), before)
        self.shell("exit 4", "--force", status=4)
        self.assertEqual(self.query("t.db", "SELECT exit_status FROM processes"), [(4,)])

    def test_force_loses_nothing_if_the_command_cannot_start(self):
        run = self.start("echo ready; read line")
        self.wait_until((self.folder / "t.db").exists)
        run.kill()
        run.communicate()
        (self.folder / "bin").mkdir()
        alone = shutil.copy(COLDSPOT, self.folder / "bin")

        def contents():
            return {path: path.read_bytes() for path in self.folder.glob("t.db*/*.records")}

        self.wait_until(
            lambda: self.coldspot("run", "--force", "-ot.db", "no", status=None).returncode == 127
        )
        before = contents()
        self.assertTrue(before)
        for program, command, status in ((COLDSPOT, "/dev/null", 126), (alone, "true", 2)):
            self.run_program(program, "run", "--force", "-o", "t.db", command, status=status)
            self.assertEqual(contents(), before)
        self.coldspot("store", "t.db")
        self.assertEqual(len(self.query("t.db", COMMAND_ROW)), 1)
        before = (self.folder / "t.db").read_bytes()
        self.coldspot("run", "--force", "-o", "t.db", "no-such", status=127)
        self.assertEqual((self.folder / "t.db").read_bytes(), before)
        self.shell("true", "--force")
        self.assertEqual(self.files(), ["bin", "t.db"])

    def test_force_replaces_a_link_and_not_its_target(self):
        (self.folder / "victim").write_text("mine")
        (self.folder / "t.db").symlink_to("victim")
        self.shell("true", "--force")
        self.assertEqual((self.folder / "victim").read_text(), "mine")

    def test_a_folder_that_cannot_be_written(self):
        result = self.coldspot(
            "run", "-o", "no/t.db", "sh", "-c", "echo $LD_PRELOAD; exit 9", status=9
        )
        self.assertEqual(result.stdout, "\n")
        self.assertRegex(result.stderr, r"\A.*no/t.db.*untraced\n\Z")

    def test_name_patterns(self):
        self.coldspot("run", "true", env={"COLDSPOT_OUTPUT": "%h-%r-%p-%%-%x.db", "RANK": 3})
        self.assertRegex(self.files()[0], rf"\A{re.escape(os.uname().nodename)}-3-\d+-%-%x\.db\Z")

    def test_other_tools_keep_their_variables(self):
        theirs = {"LD_PRELOAD": "libm.so.6", "CUDA_INJECTION64_PATH": "/opt/other.so"}
        script = "echo $LD_PRELOAD $CUDA_INJECTION64_PATH $NVTX_INJECTION64_PATH $COLDSPOT_DETAIL"
        preload, cuda, nvtx, detail = self.shell(script, "--detail=full", env=theirs).stdout.split()
        self.assertEqual((preload, cuda), (f"libm.so.6:{LIBRARY}", "/opt/other.so"))
        self.assertEqual((nvtx, detail), (str(LIBRARY), "full"))

    def test_installed_under_a_name_with_a_space(self):
        for source in (COLDSPOT, LIBRARY):
            (self.folder / "my tools" / source.parent.name).mkdir(parents=True)
            shutil.copy(source, self.folder / "my tools" / source.parent.name)
        self.run_program("my tools/bin/coldspot", "run", "-o", "t.db", "true")
        self.assertEqual(self.query("t.db", "SELECT complete FROM processes"), [(1,)])

    def test_cold_caches_are_empty_private_and_removed(self):
        mine = self.folder / "mine"
        mine.mkdir()
        (mine / "kept").touch()
        script = (
            'ls "$CUDA_CACHE_PATH"; ln -s "$PWD/mine" "$TRITON_CACHE_DIR/link";'
            'echo "$CUDA_CACHE_PATH" "${JAX_COMPILATION_CACHE_DIR:-off}"'
        )
        caches = {"CUDA_CACHE_PATH": mine, "JAX_COMPILATION_CACHE_DIR": ""}
        cuda, jax = self.shell(script, "--cold", env=caches).stdout.split()
        self.assertEqual((Path(cuda).parent.exists(), jax), (False, "off"))
        caches["JAX_COMPILATION_CACHE_DIR"] = mine
        cuda, jax = self.shell(script, "--cold", "--force", env=caches).stdout.split()
        self.assertEqual(Path(cuda).parent, Path(jax).parent)
        self.assertTrue((mine / "kept").exists())

    def test_cold_replaces_every_cache_that_the_manual_lists(self):
        section = (ROOT / "docs/running.md").read_text().split("### Cold runs")[1].split("\n## ")[0]
        listed = dict(re.findall(r"`([A-Z_]+)`(\\\*)?", section))
        self.assertIn("VLLM_CACHE_ROOT", listed)
        for mine in ("/mine", ""):
            env = {**dict.fromkeys(listed, mine), "TMPDIR": self.folder}
            output = self.shell("env", "--cold", "--force", env=env).stdout
            private = re.findall(rf"^(\w+)={re.escape(str(self.folder))}/coldspot-", output, re.M)
            self.assertCountEqual(private, [name for name in listed if mine or not listed[name]])

    def test_signals_are_passed_on_and_the_report_still_comes(self):
        for number in (signal.SIGTERM, signal.SIGUSR1):
            run = self.start("echo ready; read line")
            run.send_signal(number)
            self.assertEqual(run.wait(60), 128 + number)
            self.assertIn("incomplete", run.communicate()[1])
            self.assertEqual(self.files(), ["t.db"])
            (self.folder / "t.db").unlink()

    def test_the_program_inherits_no_signal_settings_or_descriptors_of_ours(self):
        probe = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
        self.assertEqual(self.coldspot("run", *probe).stdout, self.run_program(*probe).stdout)
        self.assertNotIn("held", self.shell("ls -l /proc/$$/fd").stdout)

    def test_a_running_programs_trace_can_be_read(self):
        run = self.start("echo ready; read line; /bin/true")
        self.wait_until((self.folder / "t.db").exists)
        self.assertFalse(self.report("t.db")["trace"]["complete"])
        self.assertIn("still writing", self.shell("true", "--force", status=2).stderr)
        run.communicate()
        self.assertTrue(self.report("t.db")["trace"]["complete"])
        self.assertEqual(self.files(), ["t.db"])

    def test_when_the_analysis_fails_the_status_and_the_records_remain(self):
        (self.folder / "short.c").write_text(SHORT_OF_MEMORY)
        self.run_program("cc", "-shared", "-fPIC", "-o", "short.so", "short.c", "-ldl")
        script = f"{sys.executable} -c pass; exit 7"
        for failure in ("exit", "kill"):
            env = {"LD_PRELOAD": self.folder / "short.so", "FAILURE": failure}
            env["NVTX_INJECTION64_PATH"] = env["CUDA_INJECTION64_PATH"] = "/opt/other.so"
            errors = self.shell(script, "--force", env=env, status=7).stderr
            self.assertIn("the analysis failed", errors)
            notices = self.query("t.db", "SELECT message FROM notices")
            self.assertTrue(notices)
            for (message,) in notices:
                self.assertIn(message, errors)
            query = ["sql", "--format=csv", "t.db", COMMAND_ROW]
            self.assertIn("7,1", self.coldspot(*query, env=env).stdout)
        self.coldspot("report", "t.db")
        self.assertTrue(self.query("t.db", "SELECT * FROM steps"))
        self.assertEqual(self.files(), ["short.c", "short.so", "t.db"])

    def test_the_root_row_holds_the_commands_status(self):
        for script, row in (
            ("exit 3", (3, 1)),
            ("exec sh -c 'exit 4'", (4, 1)),
            ("exec env -i /bin/sh -c 'exit 5'", (5, 1)),
            ("kill -KILL $$", (137, 0)),
        ):
            self.shell(script, "--force", status=row[0])
            self.assertEqual(self.query("t.db", COMMAND_ROW), [row])
            meta = dict(self.query("t.db", "SELECT * FROM meta"))
            ((first, last),) = self.query(
                "t.db", "SELECT min(start_ns), max(end_ns) FROM processes"
            )
            self.assertTrue(meta["command_start_ns"] < first <= last < meta["command_end_ns"])

    def test_a_command_that_cannot_be_traced_has_a_row(self):
        source = """#include <stdlib.h>
                    int main(int n, char **a) { return n > 1 ? 4 + system(a[1]) : 3; }"""
        (self.folder / "static.c").write_text(source)
        self.run_program("cc", "-static", "-o", "static", "static.c")
        for arguments, row in (([], (3, 0)), (["true"], (4, 1))):
            result = self.coldspot(
                "run", "--force", "-o", "t.db", "./static", *arguments, status=row[0]
            )
            self.assertIn("static was not traced", result.stderr)
            self.assertEqual(self.query("t.db", COMMAND_ROW), [row])
            roots = self.query("t.db", "SELECT name FROM processes WHERE parent_id IS NULL")
            self.assertEqual(roots, [("static",)])
        refusal = self.coldspot("try", "./static", status=2).stderr
        self.assertIn("was not traced", refusal.splitlines()[-1])

    def test_a_helper_that_leaves_with_its_parent_is_waited_for(self):
        os.mkfifo(self.folder / "parent")
        self.shell("sh -c 'read line < parent; exit 8' & exec 3> parent")
        self.assertEqual(self.files(), ["parent", "t.db"])
        self.assertIn((8,), self.query("t.db", "SELECT exit_status FROM processes"))

    def test_a_daemon_keeps_the_spool(self):
        for pipe in ("started", "stop"):
            os.mkfifo(self.folder / pipe)
        daemon = "echo > started; read line < stop; exit 8"
        self.shell(f"sh -c '{daemon}' > /dev/null 2>&1 & read line < started")
        self.assertIn("t.db.spool", self.files())
        (self.folder / "stop").write_text("\n")
        self.wait_until(lambda: self.coldspot("store", "t.db") and "t.db.spool" not in self.files())
        self.assertIn((8,), self.query("t.db", "SELECT exit_status FROM processes"))
