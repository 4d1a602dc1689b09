"""Why is the first call of my Triton kernel slow?"""

import argparse
import time

import torch
import triton
import triton.language as tl

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--one-config", action="store_true", help="leave the tuner nothing to try")
args = parser.parse_args()

configs = [
    triton.Config({"BLOCK": block}, num_warps=warps)
    for block in (1024, 256, 4096)
    for warps in (4, 8)
]


@triton.autotune(configs=configs[:1] if args.one_config else configs, key=["count"])
@triton.jit
def add(left, right, result, count, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < count
    total = tl.load(left + offsets, mask=inside) + tl.load(right + offsets, mask=inside)
    tl.store(result + offsets, total, mask=inside)


count = 1 << 24
left = torch.rand(count, device="cuda")
right = torch.rand(count, device="cuda")
result = torch.empty_like(left)
torch.cuda.synchronize()

for step in range(6):
    start = time.perf_counter()
    add[lambda config: (triton.cdiv(count, config["BLOCK"]),)](left, right, result, count)
    torch.cuda.synchronize()
    print(f"step {step}: {(time.perf_counter() - start) * 1e3:.3f} ms")
