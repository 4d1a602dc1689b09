"""scripts/accuracy's bookkeeping, on a stand-in build whose programs need no GPU."""

import json
import os
import re
import sys

from harness import ROOT, Case

STAND_INS = {
    "nvidia-smi": "echo 'Test GPU, 580.1'",
    # Step 0 is slow until the cache has been filled.
    "coldspot-workload": """
        [ "$1" != conv ] || { echo 'out of memory' >&2; exit 1; }
        [ -e "$CUDA_CACHE_PATH/kernel" ] && first=2 || first=502
        touch "$CUDA_CACHE_PATH/kernel"
        printf 'step 0: %d.000 ms\\nstep 1: 2.000 ms\\n' $first
    """,
    # The trace is the program's output, and the report is worked out from it.
    "coldspot": """
        if [ "$1" = run ]; then trace=$3; shift 4; "$@" > "$trace" && cat "$trace"; exit; fi
        gzip -dc "$3" | grep -q 502 && jit=500000000 || jit=0
        echo '{"trace": {"complete": true}, "startup": {"causes": {}}, "findings": [],
               "steady": {"wall_ns": 2000000},
               "steps": [{"wall_ns": '$((jit + 2000000))', "causes": {"jit": '$jit'}}, {}]}'
    """,
}


class Measuring(Case):
    def setUp(self):
        super().setUp()
        (self.folder / "bin").mkdir()
        for name, text in STAND_INS.items():
            (self.folder / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
            (self.folder / "bin" / name).chmod(0o755)

    def accuracy(self, line, status=0):
        script = [sys.executable, "-B", ROOT / "scripts" / "accuracy"]
        env = {"PATH": f"{self.folder / 'bin'}:{os.environ['PATH']}"}
        return self.run_program(*script, *line.split(), "--build", ".", env=env, status=status)

    def test_each_run_has_the_caches_it_asks_for(self):
        table = self.accuracy("--only jit-cache --repeats 2 --results a").stdout
        self.assertIn(
            "| jit-cache | 2 | 2 of 2 | jit | jit | 500 ms (+0%) | 500 ms (500 ms to 500 ms) |",
            table,
        )
        self.assertIn("1 of 1 rows pass. Hardware: Test GPU, driver 580.1.", table)

    def test_measuring_resumes_and_judging_merges(self):
        self.accuracy("measure --only jit-cache --repeats 1 --results a")
        again = self.accuracy("measure --only jit-cache --repeats 2 --jobs 2 --results a")
        self.assertNotIn("untraced.0", again.stderr)
        self.assertIn("untraced.1", again.stderr)
        self.accuracy("measure --only jit-cache --repeats 1 --results b")
        table = self.accuracy("judge --only jit-cache --results a b").stdout
        self.assertIn("| jit-cache | 3 |", table)

    def test_a_small_saving_takes_more_rounds_with_like_runs_together(self):
        log = self.accuracy("measure --only jit-cache alloc-malloc --repeats 1 --results a").stderr
        runs = re.findall(r"\] (\S+)\.(coldspot|untraced)\.\d", log)
        self.assertEqual([tool for _, tool in runs], ["coldspot", "untraced"] * 8)
        self.assertEqual([program.startswith("jit") for program, _ in runs].count(True), 4)

    def test_a_failed_run_is_kept_and_shown(self):
        table = self.accuracy("--only conv-find --results a", status=1).stdout
        self.assertIn("exit status 1: out of memory", table)
        runs = [json.loads(path.read_text()) for path in (self.folder / "a").glob("*.json")]
        self.assertEqual([run["repeat"] for run in runs], [0] * 4)

    def test_bad_input_is_named(self):
        self.assertIn("'nothing'", self.accuracy("--only nothing", status=2).stderr)
        (self.folder / "other.json").write_text("[]")
        self.assertIn("other.json", self.accuracy("judge --results .", status=2).stderr)
