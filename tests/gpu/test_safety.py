"""Do no harm, lose nothing: with the real driver and CUPTI."""

import importlib.util
import shutil
import sys
import unittest

from harness import has_gpu
from tracer.scripted import SCRIPT

from tracer import safety, scripted

TRAINING = """
import torch
data = torch.utils.data.TensorDataset(torch.ones(8, 4))
total = torch.zeros(4, device="cuda")
for (batch,) in torch.utils.data.DataLoader(data, num_workers=2):
    total += batch[0].cuda()
for _ in range(2):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(20):
            total.mul_(1)
        torch.cuda.synchronize()
    print(sum(e.device_type == torch.autograd.DeviceType.CUDA for e in profile.events()))
print(total.sum().item())
"""


@unittest.skipUnless(has_gpu(), "needs a GPU")
class GpuCase(scripted.ScriptCase):
    cuda = {}


class Endings(safety.Endings, GpuCase):
    pass


class Processes(safety.Processes, GpuCase):
    pass


class Load(safety.Load, GpuCase):
    def test_a_nearly_full_gpu_loses_nothing_silently(self):
        self.traced("init fill_device=8 launch=150000 sync")
        lost = self.lost("zero_timestamps") + self.lost("dropped")
        self.assertEqual(self.count("kernels") + lost, 150_000)
        self.assertEqual(self.count("kernels WHERE start_ns <= 0"), 0)


class OtherProfilers(GpuCase):
    @unittest.skipUnless(importlib.util.find_spec("torch"), "needs PyTorch")
    def test_loader_workers_and_then_the_torch_profiler(self):
        result = self.run_program(sys.executable, "-c", TRAINING, env=self.spool_environment())
        self.assertEqual(result.stdout.split(), ["20", "20", "32.0"], result.stderr)
        self.store()
        self.assertEqual(self.count("kernels"), 9)
        self.assertEqual(self.count("notices WHERE code = 'other_profiler'"), 1)
        self.assertGreaterEqual(self.count("processes"), 3)
        self.assertEqual(self.count("processes WHERE NOT complete"), 0)

    @unittest.skipUnless(shutil.which("nsys"), "needs Nsight Systems")
    def test_nsys_around_the_tracer(self):
        nsys = [
            "nsys",
            "profile",
            "--trace=cuda",
            "--sample=none",
            "--export=sqlite",
            "-o",
            "theirs",
        ]
        run = [scripted.COLDSPOT, "run", "-o", scripted.TRACE, "--"]
        self.run_program(*nsys, *run, SCRIPT, "init", "launch=20", "sync")
        theirs = self.query("theirs.sqlite", "SELECT count(*) FROM CUPTI_ACTIVITY_KIND_KERNEL")
        self.assertEqual(theirs, [(20,)])
        self.assertGreater(self.count("notices WHERE code = 'other_profiler'"), 0)
