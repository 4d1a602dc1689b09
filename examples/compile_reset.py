"""Why is only the first compiled call slow, when torch._dynamo.reset() comes between the calls?"""

import time

import torch


def wave(x: torch.Tensor) -> torch.Tensor:
    return torch.sin(x) + torch.cos(x) ** 2


compiled = torch.compile(wave)
x = torch.randn(4096, 4096, device="cuda")
torch.cuda.synchronize()

for step in range(5):
    start = time.perf_counter()
    if step > 0:
        torch._dynamo.reset()
    compiled(x)
    torch.cuda.synchronize()
    print(f"step {step}: {(time.perf_counter() - start) * 1e3:.3f} ms")
