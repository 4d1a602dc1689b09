"""What libcoldspot.so offers the hooks. schema/vocabulary.h lists the kinds."""

from types import ModuleType
from typing import Any, Callable

def now() -> int: ...
def page_faults() -> int:
    """The process's minor page faults so far."""

def span(
    kind: str,
    start: int,
    end: int,
    value: int,
    name: bytes,
    detail: bytes,
    site: bytes,
    outcome: bytes,
    /,
) -> None: ...
def fact(kind: str, name: str, value: bytes, /) -> None: ...
def name_thread(name: bytes, /) -> None: ...
def note_cold() -> None:
    """Returns the tracer to full detail."""

def start_threads() -> None: ...
def stop_threads() -> None: ...
def follow_lines(minor_version: int, current_line: int, /) -> int:
    """Lets the sampler read Python's frames, if it can find the caller's line in them."""

def add_library_prefix(prefix: bytes, /) -> None: ...
def add_program_part(part: bytes, /) -> None:
    """Counts the files whose paths hold `part` as the user's, though they are installed."""

def add_cell(path: bytes, number: int, /) -> None: ...
def site_in(path: bytes, line: int, /) -> bytes:
    """The site of a line: "file:line", or in a notebook "cell 3:line"."""

def is_users(path: bytes, /) -> int: ...
def user_site(employer: int | None, /) -> bytes:
    """The user's "file:line" on this thread's stack, or else on that of the thread `employer`."""

def notice(text: bytes, is_misfit: bool = False, /) -> None:
    """Records that something could not be seen."""

def describe_guard(guard: bytes, /) -> tuple[int, str]:
    """The kind of change behind a failed guard, and a reason that holds no values."""

def guard(hook: Callable[..., Any], /) -> Callable[..., Any]:
    """A callable that runs `hook` out of the program's sight, and gives None if that fails."""

def wrap(
    original: Callable[..., Any], before: Callable[..., Any], after: Callable[[Any, Any], Any], /
) -> Callable[..., Any]:
    """A callable that passes for the function `original`, and runs two guarded hooks around it.

    `before` gets the arguments. Unless it returns None, `after` gets what it returned, and the
    original's result or None if that raised.
    """

def builtin(
    function: Callable[..., Any], self: ModuleType, module: str, name: str, doc: str | None, /
) -> Callable[..., Any]:
    """A built-in function that calls `function`, which it keeps in `self`."""

def judge_failures_with(judge: Callable[..., bool], /) -> None:
    """`judge(hook, exception, traceback)` says whether an exception is the hook's own."""

def hide_from_compiler(swap: Callable[[Any], Any], /) -> None:
    """Hooks run between `previous = swap(None)` and `swap(previous)`."""

def adopt_handlers(signal: Callable[..., Any], getsignal: Callable[..., Any], /) -> None:
    """Gives the next two the functions of `_signal` that they stand in for."""

def set_handler(number: int, handler: object, /) -> object:
    """Installs a signal handler that waits while a hook runs."""

def get_handler(number: int, /) -> object: ...
def time_collection(phase: str, info: dict[str, int], /) -> None:
    """An entry for gc.callbacks that records longer collections."""

def start_scopes(
    disable: object,
    describe: Callable[..., Any],
    mark_names: frozenset[str],
    first_calls: dict[object, int],
    /,
) -> int:
    """Prepares the callbacks below, which are for sys.monitoring. Returns whether they can work."""

def on_start(*event: Any) -> object: ...
def on_return(*event: Any) -> object: ...
def on_unwind(*event: Any) -> object: ...
def on_resume(*event: Any) -> object: ...
def on_throw(*event: Any) -> object: ...
def on_yield(*event: Any) -> object: ...
def on_line(*event: Any) -> object: ...
def on_jump(*event: Any) -> object: ...
def begin_mark(kind: str, flags: int, name: bytes, /) -> int | None:
    """Opens a framework's mark. end_mark takes what this returns, unless that is None."""

def end_mark(begun: int, result: object, /) -> None: ...
