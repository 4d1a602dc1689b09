"""Why is step 6 slow? A full garbage collection walks three million objects."""

import argparse
import gc
import time

import torch

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--freeze", action="store_true", help="hide the records from the collector")
args = parser.parse_args()

gc.disable()  # or building the records would be a second, larger loss
records = [[number, str(number)] for number in range(3_000_000)]
gc.freeze()
gc.unfreeze()  # makes them old without walking them
gc.enable()
model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048) for _ in range(8))).cuda()
inputs = torch.randn(2048, 2048, device="cuda")
if args.freeze:
    gc.freeze()
torch.cuda.synchronize()

with torch.no_grad():
    for step in range(10):
        start = time.perf_counter()
        if step == 6:
            gc.collect()
        model(inputs)
        torch.cuda.synchronize()
        print(f"step {step}: {(time.perf_counter() - start) * 1e3:.3f} ms")
