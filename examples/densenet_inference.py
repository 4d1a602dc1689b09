"""Why does cudnn.benchmark slow me down? DenseNet-121 inference at batch 16."""

import argparse
import time

import torch
import torchvision

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--no-benchmark", action="store_true", help="turn cudnn.benchmark off")
parser.add_argument("--changing-shapes", action="store_true", help="grow the images twice")
args = parser.parse_args()

torch.backends.cudnn.benchmark = not args.no_benchmark
model = torchvision.models.densenet121().cuda().eval()
torch.cuda.synchronize()

with torch.no_grad():
    for step in range(12):
        start = time.perf_counter()
        side = 224 + 16 * (step // 4) if args.changing_shapes else 224
        model(torch.randn(16, 3, side, side, device="cuda"))
        torch.cuda.synchronize()
        print(f"step {step}: {(time.perf_counter() - start) * 1e3:.3f} ms")
