"""Why are my steps so fast? The loop never waits for the GPU, so its timer sees only launches."""

import time

import torch

weights = torch.randn(4096, 4096, device="cuda") / 64
state = torch.randn(4096, 4096, device="cuda")

for step in range(20):
    start = time.perf_counter()
    state = torch.tanh(state @ weights) + 0.1
    print(f"step {step}: {(time.perf_counter() - start) * 1e3:.3f} ms")

print(f"first element: {state[0, 0].item():.4f}")
