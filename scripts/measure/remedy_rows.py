"""The rows of the table of remedies: programs with one known loss, and the same with its fix."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from measure.programs import Program
from measure.results import COLDSPOT, UNTRACED
from measure.steps_recording import Series
from measure.steps_rows import FILES, MODELS, NO_BYTECODE, SMALL, SOLVER, Preparation, StepsRow

HANDLES = Preparation(("small.cu", "small_sort.cu", "-DWITH_CUSOLVER", "-lcusolver"))
PIN_IN_PARALLEL = "pinned_use_cuda_host_register:True,pinned_num_register_threads:8"


@dataclass(frozen=True)
class RemedyRow:
    slow: Program
    words: str  # how the report names the true cause
    line: str  # part of the guilty line of source, or a C program's function
    remedies: tuple[str, ...]  # ids of those that the fix carries out
    fixed: Program | None = None  # by default, the same with the argument `fix`
    needs: Preparation | None = None
    in_startup: bool = False  # the fix saves time before the first step too
    saves_time: bool = True
    dies_of: str = ""

    @property
    def source(self) -> str:
        return self.slow.words[0].replace(".sh", ".py")

    @property
    def name(self) -> str:
        program, *arguments = self.slow.words
        if program.startswith("small"):
            return f"remedy-{arguments[0]}"
        return "-".join(["whole", Path(program).stem, *arguments])

    @property
    def fixed_name(self) -> str:
        return f"{self.name}-fixed"

    def series(self) -> Series:
        """If the fix is to keep a cache, the slow untraced run fills it."""
        traced = StepsRow(self.name, self.slow, self.needs, self.dies_of)
        fixed = StepsRow(self.fixed_name, self.fixed or self.slow.plus("fix"), self.needs)
        slow = replace(traced, program=self.slow.keeping(*fixed.program.filled))
        return [(traced, COLDSPOT), *[(slow, UNTRACED), (fixed, UNTRACED)] * self.saves_time]


def case(words: str, *, alone: bool = False) -> Program:
    """The C programs always run alone, as in the table of steps."""
    return Program(tuple(words.split()), alone=alone or ".cu" in words)


LIT = case("lit.py", alone=True)
NO_PYC = case("small.py no_pyc")
THREADS = case("small_waits.py many_threads")
PINNING = case("small_gpu.py pinned_growth", alone=True)
EVICTED = case("small_gpu.py search_evicted")
LAZY_WAIT = case("small.cu lazy_wait")


def cache_row(
    slow: Program,
    words: str,
    line: str,
    remedy: str,
    *caches: str,
    needs: Preparation | None = None,
) -> RemedyRow:
    return RemedyRow(slow, words, line, (remedy,), slow.keeping(*caches), needs)


def inductor_row(script: str, line: str, needs: Preparation | None = None) -> RemedyRow:
    return cache_row(
        case(script),
        "JIT compiling",
        line,
        "keep_inductor_cache",
        "inductor",
        "triton",
        needs=needs,
    )


def attention_row(
    slow: Program, line: str, words: str = "cuDNN compiled", needs: Preparation | None = MODELS
) -> RemedyRow:
    fixed = slow.setting(TORCH_CUDNN_SDPA_DEPRIORITIZED="1")
    return RemedyRow(slow, words, line, ("avoid_cudnn_attention",), fixed, needs)


# The longest come first, so that runs side by side end at about the same time.
REMEDY_ROWS = [
    cache_row(case("flax_train.py"), "JIT compiling", "train_step(state,", "keep_jax_cache", "jax"),
    inductor_row("static_gen.py", "model.generate(", MODELS),
    inductor_row("compiled.py", "loss = model("),
    attention_row(case("serve.sh threads"), "model.generate(", "on a new thread"),
    attention_row(case("finetune.py"), "trainer.train()"),
    attention_row(case("serve.sh aiohttp", alone=True), "model.generate("),
    RemedyRow(
        LIT,
        "restarting the loader's workers",
        ".fit(Net()",
        ("persistent_workers",),
        fixed=LIT.setting(PERSIST="1"),
    ),
    attention_row(case("diffuse.py", alone=True), "cond = text(", needs=None),
    RemedyRow(
        case("oom.py"),
        "ran out of memory",
        "loss.backward()",
        ("release_memory",),
        saves_time=False,
        dies_of="OutOfMemoryError",
    ),
    cache_row(case("solver.cu"), "cuFFT compiled", "main", "keep_cuda_cache", "cuda", needs=SOLVER),
    RemedyRow(
        case("small.py lr_recompile"),
        "['lr'] changed",
        "update = torch.compile(",
        ("tensor_learning_rate",),
    ),
    RemedyRow(
        case("small_host.py graph_breaks"),
        "graph breaks in torch.compile",
        "if x.abs().max() > 100:",
        ("remove_graph_breaks",),
    ),
    RemedyRow(
        case("small_gpu.py graph_sizes"),
        "recording a CUDA graph again",
        "net(torch.randn(size,",
        ("fix_shapes",),
    ),
    RemedyRow(
        case("small_host.py cast_weights"),
        "converting weights",
        "from_pretrained(path,",
        ("load_in_final_form",),
        needs=MODELS,
        in_startup=True,
    ),
    RemedyRow(
        case("small_host.py new_length"), "size mismatch", "net(batch).sum()", ("mark_dynamic",)
    ),
    RemedyRow(
        replace(NO_PYC, env=NO_BYTECODE),
        "bytecode",
        "_, train = trainer()",
        ("keep_bytecode", "warm_bundle"),
        fixed=NO_PYC,
        in_startup=True,
    ),
    RemedyRow(
        case("small_host.py extension"),
        "building an extension",
        'load("clip"',
        ("keep_extensions",),
        in_startup=True,
    ),
    RemedyRow(
        case("small.py checkpoint"),
        "checkpoints took",
        "torch.save(net.state_dict()",
        ("background_checkpoints",),
        needs=FILES,
    ),
    RemedyRow(
        case("small.py hub_timeout"),
        "Hugging Face",
        "path = hf_hub_download(",
        ("hub_offline",),
        needs=FILES,
        in_startup=True,
    ),
    RemedyRow(
        case("small.py gil_thread"), "holding the GIL", "json.dump([", ("free_gil",), needs=FILES
    ),
    RemedyRow(
        THREADS.setting(OMP_NUM_THREADS="64"),
        "more threads than CPUs",
        "batch = (batch * 1.01",
        ("fewer_threads",),
        fixed=THREADS.setting(OMP_NUM_THREADS="2"),
    ),
    RemedyRow(
        case("small_waits.py child_step"), "child process", "run([sys.executable", ("skip_child",)
    ),
    RemedyRow(
        case("small_gpu.py search_threads"),
        "on a new thread",
        "return lambda size:",
        ("reuse_threads",),
    ),
    RemedyRow(
        EVICTED.setting(TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT="4"),
        "did not keep them",
        "return lambda size:",
        ("lift_plan_limit",),
        fixed=EVICTED.setting(TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT="0"),
    ),
    RemedyRow(
        case("small_host.py loader_restart"),
        "restarting the loader's workers",
        "for (batch,) in loader",
        ("persistent_workers",),
    ),
    RemedyRow(
        case("small.py random_init"),
        "random weights",
        "net = mlp(4096, 16)",
        ("skip_random_init",),
        needs=FILES,
        in_startup=True,
    ),
    RemedyRow(
        case("small_host.py read_weights"),
        "loading weights",
        "net.load_state_dict(",
        ("map_weights",),
        needs=FILES,
        in_startup=True,
    ),
    RemedyRow(
        case("small_waits.py child_start"), "gzip", "child.wait()", ("skip_child",), in_startup=True
    ),
    RemedyRow(
        case("small_waits.py future"),
        "thread vocabulary_0",
        "pool.submit(build_vocabulary)",
        ("skip_thread",),
        in_startup=True,
    ),
    RemedyRow(
        case("small_waits.py slow_producer"),
        "waiting for another thread",
        "zlib.decompress(packed)",
        ("more_producers",),
    ),
    RemedyRow(case("small_host.py short_batch"), "JIT compiling", "score(batch,", ("fix_shapes",)),
    RemedyRow(
        case("small_host.py specialized"), "JIT compiling", "double[(1,)]", ("do_not_specialize",)
    ),
    RemedyRow(
        PINNING,
        "pinning host memory",
        "pinned = staging[",
        ("register_pinned",),
        fixed=PINNING.setting(PYTORCH_CUDA_ALLOC_CONF=PIN_IN_PARALLEL),
    ),
    RemedyRow(
        case("small.py fft_plans", alone=True),
        "cuFFT compiled",
        "torch.fft.ifft2(",
        ("reuse_fft_plans",),
    ),
    RemedyRow(
        case("small_gpu.py graph_each_step", alone=True),
        "graph capture",
        "with torch.cuda.graph(",
        ("reuse_graph",),
    ),
    RemedyRow(
        case("small_gpu.py memory_growth"),
        "Device memory grows",
        "out = net(",
        ("release_memory",),
        saves_time=False,
    ),
    RemedyRow(
        case("small.cu managed"),
        "managed memory migrating",
        "main",
        ("prefetch_managed",),
        needs=SMALL,
        in_startup=True,
    ),
    RemedyRow(
        case("small.cu managed_touch"),
        "managed memory migrating",
        "main",
        ("prefetch_managed",),
        needs=SMALL,
    ),
    RemedyRow(
        case("small.cu pinned"), "pinning host memory", "main", ("reuse_pinned",), needs=SMALL
    ),
    RemedyRow(
        LAZY_WAIT,
        "a load waiting for another stream's kernels",
        "main",
        ("eager_module_loading",),
        fixed=LAZY_WAIT.setting(CUDA_MODULE_LOADING="EAGER"),
        needs=SMALL,
    ),
    RemedyRow(
        case("small.cu handles"), "cusolverDnCreate", "main", ("reuse_handles",), needs=HANDLES
    ),
]
