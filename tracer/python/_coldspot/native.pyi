"""What libcoldspot.so offers the hooks. schema/vocabulary.h lists the kinds."""

from typing import Any, Callable

def now() -> int: ...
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
def note_cold() -> None:
    """Returns the tracer to full detail."""

def start_threads() -> None: ...
def stop_threads() -> None: ...
def follow_lines(minor_version: int, current_line: int, /) -> int:
    """Lets the sampler read Python's frames, if it can find the caller's line in them."""

def add_library_prefix(prefix: bytes, /) -> None: ...
def user_site(employer: int | None, /) -> bytes:
    """The user's "file:line" on this thread's stack, or else on that of the thread `employer`."""

def wrap(
    original: Callable[..., Any], before: Callable[..., Any], after: Callable[[Any, Any], Any], /
) -> Callable[..., Any]:
    """A callable without a frame of its own that calls all three.

    `before` gets the arguments. Unless it returns None, `after` gets what it returned, and the
    original's result or None if that raised.
    """

def time_collection(phase: str, info: dict[str, int], /) -> None:
    """An entry for gc.callbacks that records longer collections."""
