"""What coldspot-workload says when it cannot run."""

import unittest

from harness import WORKLOAD, Case


@unittest.skipUnless(WORKLOAD.exists(), "coldspot-workload is not built")
class Usage(Case):
    def test_a_missing_gpu_is_named(self):
        for name in ("curand", "conv", "alloc", "jit", "launch"):
            result = self.run_program(WORKLOAD, name, status=1, env={"CUDA_VISIBLE_DEVICES": ""})
            self.assertIn("no GPU", result.stderr)
            self.assertNotIn("step", result.stdout)

    def test_bad_arguments_are_named(self):
        for line, named in (
            ("gemm", "gemm"),
            ("conv --reuse", "--reuse"),
            ("conv extra", "extra"),
            ("launch --size 0", "--size"),
            ("launch --steps 3x", "3x"),
            ("alloc --release-threshold", "--async"),
        ):
            self.assertIn(named, self.run_program(WORKLOAD, *line.split(), status=2).stderr)

    def test_the_private_cache_is_removed(self):
        env = {"TMPDIR": self.folder, "CUDA_VISIBLE_DEVICES": ""}
        self.run_program(WORKLOAD, "jit", "--empty-cache", status=1, env=env)
        self.assertEqual(list(self.folder.iterdir()), [])
