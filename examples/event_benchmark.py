"""A benchmark loop with CUDA events. It looks like an autotuning search, but is none."""

import time

import torch

layer = torch.nn.Conv2d(64, 64, 3, padding=1).cuda()
images = torch.randn(64, 64, 112, 112, device="cuda")
timings = []
torch.cuda.synchronize()

with torch.no_grad():
    for step in range(10):
        start = time.perf_counter()
        before = torch.cuda.Event(enable_timing=True)
        after = torch.cuda.Event(enable_timing=True)
        before.record()
        layer(images)
        after.record()
        after.synchronize()
        timings.append(before.elapsed_time(after))
        print(f"step {step}: {(time.perf_counter() - start) * 1e3:.3f} ms")

print(f"The fastest run took {min(timings):.3f} ms on the GPU.")
