"""What the interpreter itself does: imports, garbage collections and forks."""

from __future__ import annotations

import atexit
import gc
import os
import posix
import sys
from _thread import _local

from . import bytecode, ending, native, needs, program, record, scopes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SHORTEST_IMPORT_NS = 50_000
SHORTEST_INNER_IMPORT_NS = 3_000_000
SHORTEST_PICKLE_NS = 1_000_000
LONGEST_MESSAGE_NS = 50_000_000  # pickle.loads also decodes what processes send each other

# When the program has imported the module on the left, the functions on the right get it.
FRAMEWORK_HOOKS = {
    "_signal": "interpreter.relay_signals",
    "threading": "interpreter.name_threads",
    "_pickle": "interpreter.watch_pickles",
    "multiprocessing.process": "interpreter.name_processes",
    "multiprocessing.spawn": "program.watch_spawns",
    "IPython.core.compilerop": "program.watch_cells",
    "bdb": "scopes.watch_debugger",
    "torch": "pytorch.watch_settings",
    "torch.nn.modules.module": "weights.watch_modules",
    "torch.serialization": "weights.watch_archives",
    "safetensors": "weights.describe_safetensors",
    "torch.utils.data.dataloader": "pytorch.watch_data_loaders",
    "torch._dynamo.eval_frame": "dynamo.hide_hooks",
    "torch._dynamo.callback": "dynamo.watch_backward_compiles",
    "torch._dynamo.convert_frame": "dynamo.watch_compiles",
    "torch._dynamo.output_graph": "dynamo.watch_graph_breaks",
    "torch._functorch.aot_autograd": "dynamo.watch_cacheable_stages",
    "torch._inductor.compile_fx": "dynamo.watch_code_generation",
    "torch._inductor.runtime.triton_heuristics": "inductor.watch_kernel_searches",
    "torch._inductor.select_algorithm": "inductor.watch_algorithm_searches",
    "torch._inductor.cudagraph_trees": "graphs.watch_trees",
    "torch.cuda.graphs": "graphs.watch_blocks",
    "triton": "triton.describe",
    "triton.backends.nvidia.driver": "triton.watch_launchers",
    "triton.compiler.compiler": "triton.watch_compiles",
    "triton.runtime.autotuner": "triton.watch_searches",
    "triton.runtime.build": "triton.watch_c_compiler",
    "jax": "jax.watch_compiles",
    "jax._src.interpreters.mlir": "jax.watch_arguments",
    "cupy": "cupy.describe",
    "cupy.cuda.compiler": "cupy.watch_compiles",
}

importlib_core = sys.modules["_frozen_importlib"]
find_and_load = importlib_core._find_and_load
this_thread = _local()


def hook_framework(name: str) -> None:
    start = native.now()
    depth = this_thread.depth
    this_thread.depth = depth + 1
    try:
        for hook in FRAMEWORK_HOOKS[name].split():
            module, function = hook.split(".")
            hooks = find_and_load(f"{__package__}.{module}", __import__)
            record.guard(getattr(hooks, function))(sys.modules[name])
    finally:
        this_thread.depth = depth
        record.span("tracer", start, "Python hooks")


def begin_import(name: str, *_: object) -> tuple[str, int, int] | None:
    if name in sys.modules:
        return None
    depth = getattr(this_thread, "depth", 0)
    this_thread.depth = depth + 1
    needs.load_times[name] = start = native.now()
    return name, depth, start


def end_import(begun: tuple[str, int, int], module: object) -> None:
    name, depth, start = begun
    this_thread.depth = depth
    duration = native.now() - start
    needs.forget_calls_of_import(module, start)
    if duration >= SHORTEST_INNER_IMPORT_NS and module is not None:
        needs.slow_modules.add(name)
    if duration >= (SHORTEST_INNER_IMPORT_NS if depth else SHORTEST_IMPORT_NS):
        # A name that names no module may be anything that the program was given.
        record.span("import", start, "<failed>" if module is None else name)
    if name in FRAMEWORK_HOOKS and module is not None:
        hook_framework(name)


def time_pickling(module: Any, function: str, kind: str, shortest_ns: int) -> None:
    def end(start: int, _: object) -> None:
        if native.now() - start >= shortest_ns:
            record.span(kind, start, f"pickle.{function}")

    original = getattr(module, function)
    setattr(module, function, record.wrap(original, lambda *_, **__: native.now(), end))


def watch_pickles(module: Any) -> None:
    """These are written in C, so no Python stack shows them."""
    time_pickling(module, "load", "unpickle", SHORTEST_PICKLE_NS)
    time_pickling(module, "loads", "unpickle", LONGEST_MESSAGE_NS)
    time_pickling(module, "dump", "pickle", SHORTEST_PICKLE_NS)


def step_aside(*_: object, **__: object) -> tuple[int, int]:
    """Python warns when a process with threads forks, and the kernel denies it some namespaces."""
    start = native.now()
    if sys.version_info >= (3, 12):
        native.stop_threads()
        record.span("tracer", start, "pausing threads")
    return os.getpid(), native.now()


def come_back(begun: tuple[int, int], child: object) -> None:
    pid, start = begun
    if os.getpid() != pid:
        record.adopt_forked_child()
    elif child:
        record.span("fork", start)
    native.start_threads()


def relay_signals(module: Any) -> None:
    """A handler that ran inside a hook could lose its exception, or leave the hook half done."""
    native.adopt_handlers(module.signal, module.getsignal)
    module.signal = record.disguise(native.set_handler, module.signal)
    module.getsignal = record.disguise(native.get_handler, module.getsignal)
    for number in range(1, module.NSIG):
        handler = module.getsignal(number)
        if callable(handler) and handler is not module.default_int_handler:
            module.signal(number, handler)


def name_this_thread(name: str) -> None:
    """Only a plain word is kept: a name may have been made from an address or a path."""
    if name.translate({ord(mark): "_" for mark in "-() "}).isidentifier():
        native.name_thread(record.encode(name[:63]))


def name_thread(thread: Any) -> None:
    if thread.native_id != os.getpid():
        name_this_thread(thread.name)


def name_process(process: Any, *_: object, **__: object) -> None:
    """A name that ends in the process's number was made up by multiprocessing, and says less."""
    if not process.name.endswith("-" + ":".join(map(str, process._identity))):
        name_this_thread(process.name)


def name_processes(module: Any) -> None:
    """Each new process calls this method on itself."""
    module.BaseProcess._bootstrap = record.wrap(
        module.BaseProcess._bootstrap, name_process, lambda *_: None
    )


def name_threads(module: Any) -> None:
    """Each new thread calls this method on itself."""
    module.Thread._set_native_id = record.wrap(
        module.Thread._set_native_id, lambda thread: thread, lambda thread, _: name_thread(thread)
    )


def install() -> None:
    record.add_library_folder(os.path.dirname(os.__file__))
    record.add_library_folder(os.path.dirname(__file__))
    if not record.guard(program.is_typed)():
        native.add_library_prefix(b"<")  # beside a script, code without a file is generated
    record.guard(program.adopt_main)()
    record.fact("version", "python", sys.version.split()[0])
    lines = native.follow_lines(sys.version_info.minor, sys._getframe().f_lineno)
    record.fact("sensor", "python", "hooks and lines" if lines else "hooks")

    vars(importlib_core)["_find_and_load"] = record.wrap(find_and_load, begin_import, end_import)
    atexit.register(record.guard(ending.report))
    atexit.register(record.guard(needs.report))
    record.guard(bytecode.install)()
    gc.callbacks.append(native.time_collection)
    for name in ("fork", "forkpty", "unshare", "setns"):
        if hasattr(os, name):
            wrapped = record.wrap(getattr(os, name), step_aside, come_back)
            if getattr(os, name) is getattr(posix, name):  # pickle looks for it there
                setattr(posix, name, wrapped)
            setattr(os, name, wrapped)
    native.start_threads()
    for name in record.guard(scopes.install)() or ():
        FRAMEWORK_HOOKS[name] = FRAMEWORK_HOOKS.get(name, "") + " scopes.wrap_marks"

    # A .pth file may have imported a framework already.
    this_thread.depth = 0
    for name in FRAMEWORK_HOOKS:
        if name in sys.modules:
            record.guard(hook_framework)(name)
