"""Why do all ranks start late? Only the last one has cudnn.benchmark on, and the others wait.

Start it with: torchrun --standalone --nproc-per-node 2 late_rank.py
The ranks share one GPU, which gloo allows and NCCL does not.
"""

import time

import torch
import torch.distributed as dist
import torchvision

dist.init_process_group("gloo")
rank = dist.get_rank()
torch.backends.cudnn.benchmark = rank == dist.get_world_size() - 1

model = torchvision.models.resnet18().cuda().eval()
images = torch.randn(16, 3, 224, 224, device="cuda")
torch.cuda.synchronize()
dist.barrier()

with torch.no_grad():
    for step in range(8):
        start = time.perf_counter()
        scores = model(images).mean(dim=0).cpu()
        dist.all_reduce(scores)
        if rank == 0:
            print(f"step {step}: {(time.perf_counter() - start) * 1e3:.3f} ms")

dist.destroy_process_group()
