"""The least of each framework that its hooks need, as {path: source}.

Names and the order of calls follow PyTorch 2.11, Triton 3.6, JAX 0.10 and CuPy 14.2.
"""

TORCH = {
    "torch/__init__.py": """
        from torch import backends, cuda
        import torch.backends.cuda, torch.backends.cudnn
        __version__ = "2.11.0"
        class Tensor:
            def __init__(self, *shape): self.shape = shape
            def get_size(self): return self.shape
    """,
    "torch/cuda.py": """
        default_generators = (0, 1)
        def is_initialized(): return True
        def memory_stats_as_nested_dict(device):
            return {
                "num_alloc_retries": device + 1,
                "reserved_bytes": {"all": {"peak": 700}},
                "allocated_bytes": {"all": {"peak": 500}},
            }
    """,
    "torch/backends/cuda.py": "class cufft_plan_cache: max_size = 4096",
    "torch/backends/cudnn.py": """
        import sys, types
        class Setting:
            def __init__(self, value): self.value = value
            def getter(self): return self.value
            def setter(self, value): self.value = value
            def __get__(self, *_): return self.getter()
            def __set__(self, _, value): self.setter(value)
        class Module(types.ModuleType):
            enabled, benchmark, deterministic = Setting(True), Setting(False), Setting(False)
            benchmark_limit = None
        sys.modules[__name__].__class__ = Module
    """,
    "torch/utils/data/dataloader.py": """
        import time, warnings
        class _BaseDataLoaderIter:
            def __init__(self, loader):
                self._num_workers, self.items = loader.num_workers, iter(loader.items)
            def __next__(self):
                time.sleep(0.01)
                item = next(self.items)
                if item == "odd":
                    warnings.warn("odd item", stacklevel=2)
                return item.upper()
        class DataLoader:
            def __init__(self, items, num_workers):
                self.items, self.num_workers = items, num_workers
            def __iter__(self):
                "Starts the workers."
                return _BaseDataLoaderIter(self)
    """,
    "torch/_dynamo/utils.py": """
        from collections import Counter, defaultdict
        counters = defaultdict(Counter)
    """,
    "torch/_dynamo/callback.py": """
        from types import SimpleNamespace as Fields
        CallbackTrigger = str
        class CompilationCallbackHandler:
            def run_start_callbacks(self, args): pass
            def run_end_callbacks(self, args): pass
        def announce(trigger):
            event = Fields(callback_trigger=Fields(name=trigger))
            CompilationCallbackHandler().run_start_callbacks(event)
            CompilationCallbackHandler().run_end_callbacks(event)
    """,
    "torch/_dynamo/convert_frame.py": """
        from . import callback, utils
        def get_and_maybe_log_recompilation_reasons(entry, skip_logging=False): return [entry]
        def _compile(code, found, reason=None):
            if reason:
                get_and_maybe_log_recompilation_reasons(reason)
                get_and_maybe_log_recompilation_reasons(reason, skip_logging=True)
            callback.announce("DYNAMO")
            utils.counters["inductor"]["fxgraph_cache_" + found] += 1
    """,
    "torch/_inductor/runtime/triton_heuristics.py": """
        from types import SimpleNamespace as Fields
        from triton import Config
        class CachingAutotuner:
            def _coordinate_descent_tuning(self): pass
            inductor_meta = {"kernel_name": "fused_sum"}
            def bench(self, launcher, *args): return 1 / launcher.config.size
            def benchmark_all_configs(self, *args):
                return [self.bench(Fields(config=Config(size)), *args) for size in (2, 4)]
    """,
    "torch/_inductor/select_algorithm.py": """
        from types import SimpleNamespace as Fields
        class AlgorithmSelectorCache:
            @classmethod
            def benchmark_choice(cls, choice, arguments): return 0.125
            def make_benchmark_fn(self): pass
            def do_autotuning(self, name, input_nodes, choices):
                return [self.benchmark_choice(Fields(name=each), ()) for each in choices]
    """,
}

TRITON = {
    "triton/__init__.py": """
        from .compiler.compiler import ASTSource, compile
        from .runtime.autotuner import Autotuner
        __version__ = "3.6.0"
        class Config:
            def __init__(self, size): self.size = size
            def all_kwargs(self): return {"BLOCK": self.size}
    """,
    "triton/compiler/compiler.py": """
        cache = set()
        class ASTSource:
            def __init__(self, name): self.name = name
            def make_ir(self): cache.add(self.name)
        def compile(src):
            if src.name not in cache:
                src.make_ir()
    """,
    "triton/runtime/autotuner.py": """
        import triton
        class Autotuner:
            keys = ["n"]
            def __init__(self, function, times):
                self.base_fn, self.times, self.cache = function, times, {}
            def prune_configs(self, kwargs): return list(map(triton.Config, self.times))
            def _bench(self, *args, config, **meta): return [self.times[config.size], 0, 0]
            def check_disk_cache(self, key, configs, benchmark): return True
            def warmup(self): return self.prune_configs({"n": 0})
            def run(self, x, n, cached=False):
                self.nargs = {"x": x}
                if n not in self.cache:
                    configs = self.cache[n] = self.prune_configs({"n": n})
                    if not (cached and self.check_disk_cache(n, configs, None)):
                        [self._bench(x, config=config, n=n) for config in configs]
    """,
}

JAX = {
    "jax.py": """
        import time
        from types import SimpleNamespace as Fields
        __version__ = "0.10.2"
        timed, untimed = [], []
        monitoring = Fields(register_event_duration_secs_listener=timed.append,
                            register_event_listener=untimed.append)
        config = Fields(jax_compilation_cache_dir=None, jax_enable_compilation_cache=True,
                        jax_persistent_cache_min_compile_time_secs=1.0)
        def compile(name, cached):
            for phase in ("jaxpr_trace", "jaxpr_to_mlir_module", "backend_compile"):
                time.sleep(0.01)
                if cached and phase == "backend_compile":
                    untimed[0]("/jax/compilation_cache/cache_hits")
                timed[0](f"/jax/core/compile/{phase}_duration", 0.009, fun_name=name)
    """,
}

CUPY = {
    "cupy/__init__.py": """
        from .cuda import compiler
        __version__ = "14.2.0"
    """,
    "cupy/cuda/compiler.py": """
        cache = set()
        def _compile_using_nvrtc_no_warning(source): cache.add(source)
        def compile_using_nvcc(source): pass
        def _compile_module_with_cache(source, options=()):
            if source not in cache:
                _compile_using_nvrtc_no_warning(source)
    """,
}

ALL = {**TORCH, **TRITON, **JAX, **CUPY}


def replaced(path, old, new):
    assert old in ALL[path]
    return {path: ALL[path].replace(old, new)}


# Where PyTorch 2.4 and Triton 3.0 differ.
OLDER = {
    **replaced("torch/_dynamo/convert_frame.py", "recompilation_reasons", "recompilation_reason"),
    **replaced(
        "torch/_inductor/runtime/triton_heuristics.py",
        "_coordinate_descent_tuning(self)",
        "coordinate_descent_tuning(self, *args)",
    ),
    **replaced("triton/runtime/autotuner.py", 'keys = ["n"]', 'arg_names, key_idx = "xn", [1]'),
}
