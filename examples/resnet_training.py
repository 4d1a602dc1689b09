"""An ordinary training loop: ResNet-18 on 224 x 224 images. At a small batch it is CPU-bound."""

import argparse
import sys
import time

import torch
import torchvision

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--batch", type=int, default=8)
parser.add_argument("--steps", type=int, default=20)
parser.add_argument("--benchmark", action="store_true", help="turn cudnn.benchmark on")
parser.add_argument("--paced", action="store_true", help="wait for a line before each step")
args = parser.parse_args()

torch.backends.cudnn.benchmark = args.benchmark
model = torchvision.models.resnet18().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
images = torch.randn(args.batch, 3, 224, 224, device="cuda")
labels = torch.randint(1000, (args.batch,), device="cuda")
torch.cuda.synchronize()
if args.paced:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    print("ready")

for step in range(args.steps):
    if args.paced:
        sys.stdin.readline()
    start = time.perf_counter()
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()
    torch.cuda.synchronize()
    print(f"step {step}: {(time.perf_counter() - start) * 1e3:.3f} ms")
