"""Why is every step slow? The model waits for a DataLoader with too few workers."""

import argparse
import time

import numpy as np
import torch


class Signals(torch.utils.data.Dataset):
    """Each item takes a few milliseconds to prepare, as decoding an image would."""

    def __len__(self) -> int:
        return 16 * 24

    def __getitem__(self, index: int) -> torch.Tensor:
        samples = np.random.default_rng(index).random(1 << 18)
        return torch.from_numpy(np.abs(np.fft.rfft(samples))[:1024]).float()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=1)
    args = parser.parse_args()

    loader = torch.utils.data.DataLoader(Signals(), batch_size=16, num_workers=args.workers)
    model = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(4))).cuda()
    torch.cuda.synchronize()

    start = time.perf_counter()
    for step, batch in enumerate(loader):
        model.zero_grad()
        model(batch.cuda()).square().mean().backward()
        torch.cuda.synchronize()
        print(f"step {step}: {(time.perf_counter() - start) * 1e3:.3f} ms")
        start = time.perf_counter()


if __name__ == "__main__":
    main()
