"""Small programs that wait for threads or processes.

Usage: small_waits.py NAME [fix], as for small.py.
"""

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from small import GPU, first, mlp, serve, steps, times, trainer


def many_threads(fix):  # OMP_NUM_THREADS suits a larger machine; the fix is to run with fewer
    import torch

    _, train = trainer()
    pictures = torch.rand(8, 3, 128, 128)
    for _ in steps(60):
        batch = pictures
        for _ in range(20):
            batch = (batch * 1.01 + 0.1).clamp(0, 1)
        batch.to(GPU)
        train()


def pack_command(folder):
    return ["sh", "-c", f"head -c 50000000 /dev/urandom | gzip > {folder}/packed.gz"]


def child_start(fix):  # start-up waits for a child whose result is not needed yet
    with tempfile.TemporaryDirectory() as folder:
        child = subprocess.Popen(pack_command(folder))
        if not fix:
            child.wait()
        serve(mlp(512, 4).to(GPU), 512)
        child.wait()


def child_step(fix):  # the loop waits for a child now and then
    _, train = trainer()
    for i in steps(200):
        train()
        if i % 50 == 49:
            run = subprocess.Popen if fix else subprocess.check_output
            run([sys.executable, "-c", "import statistics; statistics.stdev(range(300000))"])


def build_vocabulary():
    return sorted({str(i * 7919 % 1000003): i for i in range(1_000_000)})[:10]


def future(fix):  # start-up waits for a pool's thread
    with ThreadPoolExecutor(1, thread_name_prefix="vocabulary") as pool:
        net = mlp(512, 4).to(GPU)
        if not fix:
            pool.submit(build_vocabulary).result()
        serve(net, 512)


def slow_producer(fix):  # one thread unpacks every batch; the fix has one for each CPU
    import os
    import queue
    import threading
    import zlib

    _, train = trainer()
    packed, batches = zlib.compress(os.urandom(1 << 21).hex().encode(), 1), queue.Queue(4)

    def unpack():
        while True:
            batches.put(zlib.decompress(packed))

    for _ in range(len(os.sched_getaffinity(0)) if fix else 1):
        threading.Thread(target=unpack, daemon=True).start()
    for _ in steps(100):
        batches.get()
        train()


if __name__ == "__main__":
    name, fix = sys.argv[1], len(sys.argv) > 2
    globals()[name](fix)
    print(json.dumps(dict(case=name, fix=fix, first_step_s=round(first[0], 3), steps_ms=times)))
