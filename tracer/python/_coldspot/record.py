"""Recording spans and facts, and keeping the hooks' own failures from the program."""

from __future__ import annotations

import _signal
import os
from _thread import get_ident

from . import native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

MAX_TEXT = 2000

facts: dict[tuple[str, str], str] = {}
main_thread = get_ident()
# Swaps the thread's frame compiler, where that is the only way to keep it from compiling hooks.
swap_compiler: Callable[[object], object] | None = None


def encode(text: str) -> bytes:
    return text[:MAX_TEXT].encode("utf-8", "replace").replace(b"\0", b"?")


def user_site() -> bytes:
    """The user's own "file:line". A framework's thread works for the main thread's line."""
    return native.user_site(None if get_ident() == main_thread else main_thread)


def span(
    kind: str,
    start: int,
    name: str = "",
    detail: str = "",
    outcome: str = "",
    value: int = 0,
    end: int | None = None,
) -> None:
    """Records a span on this thread, which ends now unless `end` is given."""
    if end is None:
        end = native.now()
    site = user_site()
    native.span(kind, start, end, value, encode(name), encode(detail), site, encode(outcome))


def fact(kind: str, name: str, value: object) -> None:
    """Records a property of the process, if it is new or has changed."""
    text = str(value)
    if facts.get((kind, name)) != text:
        facts[kind, name] = text
        native.fact(kind, name, encode(text))


def adopt_forked_child() -> None:
    global main_thread
    main_thread = get_ident()
    for (kind, name), text in facts.items():
        native.fact(kind, name, encode(text))


def add_library_folder(folder: str) -> None:
    native.add_library_prefix(encode(os.path.join(folder, "")))


def raised_by_signal_handler(error: Exception) -> bool:
    handlers = [_signal.getsignal(number) for number in range(1, _signal.NSIG)]
    codes = [getattr(getattr(handler, "func", handler), "__code__", None) for handler in handlers]
    traceback = error.__traceback__
    while traceback is not None:
        if traceback.tb_frame.f_code in codes:
            return True
        traceback = traceback.tb_next
    return False


def guard(hook: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a hook return None when it fails, as it may with a framework that it does not know."""

    def guarded(*arguments: Any, **keywords: Any) -> Any:
        swap = swap_compiler
        compiler = swap(None) if swap else None
        try:
            return hook(*arguments, **keywords)
        except Exception as error:
            # The program's handlers run wherever the main thread happens to be.
            if not isinstance(error, RecursionError) and raised_by_signal_handler(error):
                raise
            return None
        finally:
            if swap:
                swap(compiler)

    return guarded


def wrap(
    original: Callable[..., Any], before: Callable[..., Any], after: Callable[[Any, Any], None]
) -> Callable[..., Any]:
    """As native.wrap, with both hooks guarded."""
    return native.wrap(original, guard(before), guard(after))
