"""Why is my first torch.rand slow?"""

import time

import torch

start = time.perf_counter()
torch.cuda.synchronize()
print(f"init: {(time.perf_counter() - start) * 1e3:.3f} ms")

for step in range(3):
    start = time.perf_counter()
    torch.rand(10000, 10000, device="cuda").sum()
    torch.cuda.synchronize()
    print(f"step {step}: {(time.perf_counter() - start) * 1e3:.3f} ms")
