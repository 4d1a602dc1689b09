"""Why does the first backward take so long? ResNet-18 on large images, with little memory free."""

import argparse
import time

import torch
import torchvision

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--no-benchmark", action="store_true", help="turn cudnn.benchmark off")
parser.add_argument("--free-gb", type=int, default=12, help="GPU memory to leave free")
args = parser.parse_args()

torch.backends.cudnn.benchmark = not args.no_benchmark
free_bytes, _ = torch.cuda.mem_get_info()
ballast = torch.empty(max(free_bytes - (args.free_gb << 30), 0), dtype=torch.uint8, device="cuda")

model = torchvision.models.resnet18().cuda()
images = torch.randn(5, 3, 2048, 2048, device="cuda")
torch.cuda.synchronize()

for step in range(5):
    start = time.perf_counter()
    model.zero_grad()
    model(images).sum().backward()
    torch.cuda.synchronize()
    print(f"step {step}: {(time.perf_counter() - start) * 1e3:.3f} ms")
