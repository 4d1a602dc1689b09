"""Small programs with a known slow start or spike.

Usage: small.py NAME [fix]; first, once: small.py prepare.

Prints one JSON line: seconds from process start to the first step, and each step's ms. `fix`
applies the remedy. Its files are kept in $CASES_DIR.
"""

import json
import os
import sys
import time

KEEP = os.environ.get("CASES_DIR", "/tmp/cases")
GPU = os.environ.get("CASES_DEVICE", "cuda")
first, times = [], []


def steps(count):
    with open("/proc/self/stat") as f:
        born = int(f.read().rsplit(")", 1)[1].split()[19]) / os.sysconf("SC_CLK_TCK")
    first.append(time.clock_gettime(time.CLOCK_BOOTTIME) - born)
    for i in range(count):
        start = time.perf_counter()
        yield i
        times.append(round((time.perf_counter() - start) * 1e3, 2))


def mlp(width, depth):
    import torch.nn as nn

    return nn.Sequential(
        *[layer for _ in range(depth) for layer in (nn.Linear(width, width), nn.GELU())]
    )


def trainer(width=1024, depth=6):
    import torch

    net = mlp(width, depth).to(GPU)
    opt, data = torch.optim.AdamW(net.parameters(), 1e-4), torch.randn(64, width)

    def train():
        loss = net(data.to(GPU)).square().mean()
        opt.zero_grad()
        loss.backward()
        opt.step()
        return loss.item()

    return net, train


def serve(net, width):
    import torch

    request = torch.randn(32, width)
    with torch.no_grad():
        for _ in steps(20):
            net(request.to(GPU)).argmax(1).cpu()


def prepare():
    import torch

    os.makedirs(KEEP, exist_ok=True)
    with torch.device("meta"):
        shapes = mlp(4096, 16).state_dict()
    torch.save({k: torch.full(v.shape, 1e-4) for k, v in shapes.items()}, KEEP + "/big.pt")
    repo = KEEP + "/hub/models--local--tiny"
    os.makedirs(f"{repo}/snapshots/{'a' * 40}", exist_ok=True)
    os.makedirs(repo + "/refs", exist_ok=True)
    with open(repo + "/refs/main", "w") as f:
        f.write("a" * 40)
    torch.save(mlp(512, 4).state_dict(), f"{repo}/snapshots/{'a' * 40}/weights.pt")


def random_init(fix):  # random weights are drawn, then overwritten
    import torch

    with torch.device("meta" if fix else "cpu"):
        net = mlp(4096, 16)
    net.load_state_dict(torch.load(KEEP + "/big.pt", mmap=True), assign=True)
    serve(net.to(GPU), 4096)


def no_pyc(
    fix,
):  # run with PYTHONDONTWRITEBYTECODE=1 where there are no .pyc files; the fix is to have them
    _, train = trainer()
    for _ in steps(20):
        train()


def hub_timeout(fix):  # a cached model still asks a hub that does not answer
    import socket

    hub = socket.create_server(("127.0.0.1", 0))  # our stand-in: listens, never replies
    os.environ.update(
        HF_ENDPOINT=f"http://127.0.0.1:{hub.getsockname()[1]}",
        HF_HUB_ETAG_TIMEOUT="4",
        HF_HUB_DISABLE_TELEMETRY="1",
        HF_HUB_DISABLE_IMPLICIT_TOKEN="1",
        NO_PROXY="127.0.0.1",
        no_proxy="127.0.0.1",
        HF_HUB_OFFLINE=str(int(fix)),
    )
    import torch
    from huggingface_hub import hf_hub_download

    path = hf_hub_download("local/tiny", "weights.pt", cache_dir=KEEP + "/hub", token=False)
    net = mlp(512, 4)
    net.load_state_dict(torch.load(path))
    serve(net.to(GPU), 512)


def write_index(path):
    with open(path, "w") as f:
        for shard in range(300):
            json.dump([dict(name=f"t{i}", at=[shard, i]) for i in range(1000)], f, indent=1)


def gil_thread(fix):  # a background checkpoint thread competes for the GIL
    import concurrent.futures as futures

    pool = (futures.ProcessPoolExecutor if fix else futures.ThreadPoolExecutor)(1)
    pool.submit(int).result()
    _, train = trainer()
    for i in steps(120):
        train()
        if i == 60:
            pool.submit(write_index, KEEP + "/index.json")
    pool.shutdown()


def checkpoint(fix):  # the loop waits while a checkpoint is written
    import pathlib
    import threading

    import torch

    def save(state, path):  # given a path, torch.save holds the GIL while it replaces the file
        with open(path, "wb") as file:
            torch.save(state, file)

    # Replacing a file can take longer than writing a new one, so every run starts without any.
    for old in pathlib.Path(KEEP).glob("step*.pt"):
        old.unlink()
    net, train = trainer(2048, 16)
    if fix:
        staged = {
            k: torch.empty(v.shape, pin_memory=GPU == "cuda") for k, v in net.state_dict().items()
        }
    for i in steps(250):
        train()
        if i % 100 == 99:
            path = f"{KEEP}/step{i}.pt"
            if fix:
                for k, v in net.state_dict().items():
                    staged[k].copy_(v)
                threading.Thread(target=save, args=(staged, path)).start()
            else:
                torch.save(net.state_dict(), path)


def fft_plans(fix):  # a cuFFT plan is made and destroyed for every transform
    import torch

    if not fix and GPU == "cuda":
        torch.backends.cuda.cufft_plan_cache[0].max_size = 0
    images = [torch.randn(8, n, n + 6, dtype=torch.complex64, device=GPU) for n in (190, 250, 314)]
    for _ in steps(20):
        sum(torch.fft.ifft2(torch.fft.fft2(x) * 0.5).real.sum() for x in images).item()


def lr_recompile(fix):  # a compiled optimizer compiles again for each learning rate
    import torch

    net, x = torch.nn.Linear(512, 512, bias=False).to(GPU), torch.randn(64, 512, device=GPU)
    opt = torch.optim.Adam(net.parameters(), torch.tensor(1e-3) if fix else 1e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(opt, total_iters=4)
    update = torch.compile(lambda: opt.step(), backend="inductor" if GPU == "cuda" else "eager")
    for _ in steps(20):
        loss = net(x).square().mean()
        loss.backward()
        update()
        schedule.step()
        opt.zero_grad(set_to_none=False)
        loss.item()


if __name__ == "__main__":
    name, fix = sys.argv[1], len(sys.argv) > 2
    if name == "prepare":
        sys.exit(prepare())
    globals()[name](fix)
    print(json.dumps(dict(case=name, fix=fix, first_step_s=round(first[0], 3), steps_ms=times)))
