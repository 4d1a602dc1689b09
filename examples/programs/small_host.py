"""Small programs that lose time on the host: in loading, loaders, building and recompiling.

Usage: small_host.py NAME [fix]. It prints what small.py prints, and needs the files of
`small.py prepare` and prep.py.
"""

import json
import os
import sys

from small import GPU, KEEP, first, mlp, serve, steps, times

BACKEND = "inductor" if GPU == "cuda" else "eager"


def read_weights(fix):  # torch.load copies the whole file into memory
    import torch

    with torch.device("meta"):
        net = mlp(4096, 16)
    net.load_state_dict(torch.load(KEEP + "/big.pt", mmap=fix), assign=True)
    serve(net.to(GPU), 4096)


def cast_weights(fix):  # bfloat16 weights become float32 and then bfloat16 again, on the host
    import torch
    from transformers import LlamaForCausalLM

    path = os.environ.get("MODELS", "/tmp/models") + "/llama1b"
    net = LlamaForCausalLM.from_pretrained(path, dtype=torch.bfloat16 if fix else torch.float32)
    net = net.to(torch.bfloat16).to(GPU)
    prompt = torch.ones(1, 16, dtype=torch.long, device=GPU)
    with torch.no_grad():
        for _ in steps(20):
            net(prompt).logits.argmax().item()


def loader_restart(fix):  # each epoch starts its workers again
    import torch

    net = mlp(512, 4).to(GPU)
    opt = torch.optim.SGD(net.parameters(), 1e-3)
    data = torch.utils.data.TensorDataset(torch.randn(64 * 40, 512))
    loader = torch.utils.data.DataLoader(data, 64, num_workers=3, persistent_workers=fix)
    for _ in steps(8):
        for (batch,) in loader:
            loss = net(batch.to(GPU)).square().mean()
            opt.zero_grad()
            loss.backward()
            opt.step()
            loss.item()


def extension(fix):  # an extension is built at each start; `fix` keeps what an earlier run built
    import shutil

    import torch
    from torch.utils.cpp_extension import load

    folder = os.environ["TORCH_EXTENSIONS_DIR"] = KEEP + "/extensions"
    source = f"{folder}/clip.{'cu' if GPU == 'cuda' else 'cpp'}"
    if not fix:
        shutil.rmtree(folder, ignore_errors=True)
        os.makedirs(folder)
        with open(source, "w") as file:
            file.write(
                "#include <regex>\nbool clip(char *s) { return regex_match(s, std::regex(s)); }"
            )
    load("clip", [source], is_python_module=False)
    with torch.no_grad():
        serve(mlp(512, 4).to(GPU), 512)


def new_length(fix):  # a second length makes torch.compile compile again
    import torch

    net = torch.compile(mlp(256, 4).to(GPU), backend=BACKEND)
    with torch.no_grad():
        for i in steps(40):
            batch = torch.randn(32 if i < 25 else 48, 256, device=GPU)
            if fix:
                torch._dynamo.mark_dynamic(batch, 0)
            net(batch).sum().item()


def specialized(fix):  # Triton compiles again for a count that is 1, or no multiple of 16
    import torch
    import triton
    import triton.language as tl

    globals()["tl"] = tl  # Triton looks there

    @triton.jit(do_not_specialize=["count"] if fix else [])
    def double(values, count, BLOCK: tl.constexpr):
        at = tl.arange(0, BLOCK)
        tl.store(values + at, 2 * tl.load(values + at, at < count), at < count)

    values = torch.zeros(1024, device=GPU)
    for i in steps(60):
        double[(1,)](values, {20: 1000, 40: 1}.get(i, 512), BLOCK=1024)
        values.sum().item()


def short_batch(fix):  # JAX compiles again for a short batch
    import jax
    import numpy as np

    weights = jax.device_put(np.ones((256, 256), "float32"))

    @jax.jit
    def score(batch, weights):
        return jax.nn.softmax(jax.nn.gelu(batch @ weights) @ weights).max(1)

    for i in steps(60):
        batch = np.ones((40 if i == 45 and not fix else 64, 256), "float32")
        score(batch, weights).block_until_ready()


def graph_breaks(fix):  # each block branches on a tensor's value, which splits the compiled model
    import torch

    class Block(torch.nn.Linear):
        def forward(self, x):
            x = x + super().forward(x).tanh()
            if fix:
                return torch.where(x.abs().max() > 100, x / 10, x)
            if x.abs().max() > 100:
                return x / 10
            return x

    blocks = torch.nn.ModuleList(Block(256, 256) for _ in range(8)).to(GPU)
    opt, batch = torch.optim.SGD(blocks.parameters(), 1e-4), torch.randn(64, 256, device=GPU)

    @torch.compile(backend=BACKEND)
    def loss_of(x):
        for block in blocks:
            x = block(x)
        return x.square().mean()

    loss_of(batch).backward()
    for _ in steps(800):
        opt.zero_grad()
        loss = loss_of(batch)
        loss.backward()
        opt.step()
        loss.item()


if __name__ == "__main__":
    name, fix = sys.argv[1], len(sys.argv) > 2
    globals()[name](fix)
    print(json.dumps(dict(case=name, fix=fix, first_step_s=round(first[0], 3), steps_ms=times)))
