"""Why is only the first torch.compile slow? Nothing is called, so nothing uses CUDA."""

import time

import torch


def wave(x: torch.Tensor) -> torch.Tensor:
    return torch.sin(x) + torch.cos(x) ** 2


for mode in ("default", "reduce-overhead", "max-autotune"):
    start = time.perf_counter()
    torch.compile(wave, mode=mode)
    print(f"{mode}: {(time.perf_counter() - start) * 1e3:.3f} ms")
