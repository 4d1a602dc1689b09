"""Why is step 4 slow? Causal attention in bf16, whose length goes from 128 to 136."""

import argparse
import time

import torch
from torch.nn.functional import scaled_dot_product_attention

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--fixed-length", action="store_true", help="pad every step to the longest")
parser.add_argument("--no-cudnn", action="store_true", help="turn cuDNN's attention off")
args = parser.parse_args()

if args.no_cudnn:
    torch.backends.cuda.enable_cudnn_sdp(False)
lengths = [128] * 4 + [136] * 4
if args.fixed_length:
    lengths = [max(lengths)] * len(lengths)
torch.cuda.synchronize()

for step, length in enumerate(lengths):
    start = time.perf_counter()
    query, key, value = (
        torch.randn(8, 16, length, 64, device="cuda", dtype=torch.bfloat16, requires_grad=True)
        for _ in range(3)
    )
    scaled_dot_product_attention(query, key, value, is_causal=True).square().sum().backward()
    torch.cuda.synchronize()
    print(f"step {step}: {(time.perf_counter() - start) * 1e3:.3f} ms")
