"""Records scopes: the rounds of the user's loops, calls of their functions, and frameworks' marks.

Python 3.12 reports all of them through sys.monitoring, to callbacks in C. Before that, and without
a GIL to protect those callbacks, wrappers record the marks alone.
"""

from __future__ import annotations

import sys
from _weakref import ref

from . import disassembly, loops, marks, native, needs, reads, record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Callable

# Python suggests the others for debuggers, coverage, profilers and optimizers.
TOOL_IDS = (4, 3)
GENERATOR, SUSPENDING = 0x20, 0x20 | 0x80 | 0x200  # flags of code objects

monitoring: Any = None if "t" in sys.abiflags else getattr(sys, "monitoring", None)
tool: int | None = None
followed: dict[int, tuple[ref[CodeType], int]] = {}


def describe(code: CodeType, is_users: bool, is_outermost: bool) -> tuple[object, ...] | None:
    """Says how to follow new code, in the form that read_code in scope_code.c takes."""
    events, name = monitoring.events, code.co_qualname  # type: ignore[attr-defined,unused-ignore]
    kind, flags, site = marks.kind_of(code.co_filename, name), 0, b""
    found: tuple[object, ...] = ()
    if kind:
        flags = marks.flags_of(name)
    elif not is_users:
        return None
    elif code.co_flags & GENERATOR and not is_outermost:
        # Each turn is a call, and the generator's loops would outlast it.
        kind, site = "call", record.site_in(code, code.co_firstlineno)
    else:
        # A generator that a server's thread draws from is one response, and so one task.
        kind = "task" if code.co_flags & SUSPENDING else "call"
        site, found = record.site_in(code, code.co_firstlineno), loops.find(code)
    line_hooks = reads.watch(code) if is_users else {}
    wanted = events.PY_RETURN | (events.LINE | events.JUMP if found else 0)
    wanted |= events.LINE if line_hooks else 0
    wanted |= events.PY_YIELD | events.PY_RESUME if code.co_flags & SUSPENDING else 0
    monitoring.set_local_events(tool, code, wanted)
    followed[id(code)] = ref(code), wanted
    return kind, flags, record.encode(name), site, found, line_hooks


def listen(wanted: bool) -> None:
    events = monitoring.events
    for event, callback in (
        (events.PY_START, native.on_start),
        (events.PY_RETURN, native.on_return),
        (events.PY_UNWIND, native.on_unwind),
        (events.PY_RESUME, native.on_resume),
        (events.PY_THROW, native.on_throw),
        (events.PY_YIELD, native.on_yield),
        (events.LINE, native.on_line),
        (events.JUMP, native.on_jump),
    ):
        monitoring.register_callback(tool, event, callback if wanted else None)
    for reference, local_events in list(followed.values()):
        if code := reference():
            monitoring.set_local_events(tool, code, local_events * wanted)
    monitoring.set_events(tool, (events.PY_START | events.PY_UNWIND | events.PY_THROW) * wanted)


def take_tool_id(avoided: object = None) -> None:
    global tool
    free = (each for each in TOOL_IDS if each != avoided and monitoring.get_tool(each) is None)
    tool, taken = None, next(free, None)
    if taken is None:
        native.notice(b"Other tools hold sys.monitoring, so loops and calls go unrecorded")
    else:
        monitoring.use_tool_id(taken, "coldspot")
        tool = taken
        listen(True)


def make_way(wanted_id: object = None, *_: object) -> None:
    """The program may ask for our id by its number, and would fail if it were taken."""
    if tool is not None and wanted_id == tool:
        listen(False)
        monitoring.free_tool_id(tool)
        take_tool_id(tool)


def watch_debugger(bdb: Any) -> None:
    """Beside another tool, Python 3.13 lets pdb run past breakpoint(): we pause until it stops."""
    paused = False

    def pause(wanted: bool) -> None:
        nonlocal paused
        if tool is not None and paused != wanted:
            paused = wanted
            listen(not wanted)

    def watch(name: str, pauses: bool) -> None:
        method = getattr(bdb.Bdb, name)
        setattr(bdb.Bdb, name, record.wrap(method, lambda *_, **__: pause(pauses), lambda *_: None))

    if hasattr(bdb.Bdb, "dispatch_opcode"):
        watch("set_trace", True)
        watch("dispatch_opcode", False)
        watch("dispatch_line", False)


def begin_optimizer(annotation: Any) -> None:
    """torch.compile passes over annotations, so a wrapper on them changes nothing."""
    if annotation.name.startswith("Optimizer.step#"):
        annotation.coldspot_mark = native.begin_mark("optimizer", 0, b"Optimizer.step")


def end_optimizer(annotation: Any, *_: object) -> None:
    if mark := vars(annotation).pop("coldspot_mark", None):
        native.end_mark(mark, None)


def beginning_of(kind: str, name: str) -> Callable[..., int | None]:
    return lambda *_, **__: native.begin_mark(kind, marks.flags_of(name), record.encode(name))


def wrap_marks(module: Any) -> None:
    from . import framework

    if module.__name__ == "torch.autograd.profiler":
        framework.patch(module.record_function, "__enter__", begin_optimizer)
        framework.patch(module.record_function, "__exit__", end_optimizer)
        return
    for qualified_name, kind in marks.WRAPPABLE[module.__name__].items():
        owner, _, name = qualified_name.rpartition(".")
        begin = beginning_of(kind, qualified_name)
        # Libraries rename and move these from one version to the next.
        if found := getattr(module, owner, None) if owner else module:
            framework.patch(found, name, begin, native.end_mark, optional=True)


def install() -> list[str]:
    """Returns the modules that wrap_marks should get once the program has imported them."""
    if not monitoring:
        record.fact("sensor", "scopes", "marks")
        return ["torch.autograd.profiler", *marks.WRAPPABLE]
    disassembly.learn_opcodes()
    if native.start_scopes(
        monitoring.DISABLE, record.guard(describe), marks.NAMES, needs.first_calls
    ):
        take_tool_id()
        monitoring.use_tool_id = record.wrap(monitoring.use_tool_id, make_way, lambda *_: None)
        record.fact("sensor", "scopes", "loops, calls and marks")
    return []
