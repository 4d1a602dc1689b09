"""Why does a faster GPU not help? One model at a small or a large batch, eager or compiled."""

import argparse
import time

import torch

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--batch", type=int, default=1, help="65536 keeps a large GPU busy")
parser.add_argument("--compile", action="store_true", help="compile, with CUDA graphs")
args = parser.parse_args()

model = torch.nn.Sequential()
for _ in range(24):
    model.extend([torch.nn.Linear(512, 512), torch.nn.GELU()])
model = model.cuda().eval()
if args.compile:
    model = torch.compile(model, mode="reduce-overhead")
inputs = torch.randn(args.batch, 512, device="cuda")
torch.cuda.synchronize()

with torch.no_grad():
    for step in range(30):
        start = time.perf_counter()
        model(inputs)
        torch.cuda.synchronize()
        print(f"step {step}: {(time.perf_counter() - start) * 1e3:.3f} ms")
