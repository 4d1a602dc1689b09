"""Why is my first CuPy expression slow?"""

import time

import cupy as cp
import numpy as np

x = cp.asarray(np.linspace(0, 1, 1 << 24, dtype=np.float32))
device = cp.cuda.Device()
device.synchronize()

for step in range(6):
    start = time.perf_counter()
    cp.sqrt(cp.sin(x) * x + cp.exp(x))
    device.synchronize()
    print(f"step {step}: {(time.perf_counter() - start) * 1e3:.3f} ms")
