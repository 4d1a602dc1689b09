"""Recording spans and facts, and keeping the hooks' own failures from the program."""

from __future__ import annotations

import _signal
import os
import sys
from _thread import get_ident

from . import native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable

USER_SOURCE = 2
MAX_TEXT = 2000

facts: dict[tuple[str, str], str] = {}
source_kinds: dict[str, int] = {}
main_thread = get_ident()


def encode(text: str) -> bytes:
    return text[:MAX_TEXT].encode("utf-8", "replace").replace(b"\0", b"?")


def site_on_stack(frame: FrameType | None) -> str:
    best, best_kind = "", 0
    while frame is not None and best_kind != USER_SOURCE:
        path = frame.f_code.co_filename
        kind = 0 if path.startswith("<frozen") else source_kinds.get(path)
        if kind is None:
            kind = source_kinds[path] = native.source_kind(encode(path))
        if kind > best_kind:
            best, best_kind = f"{path}:{frame.f_lineno}", kind
        frame = frame.f_back
    return best


def user_site() -> str:
    """The user's own "file:line". A framework's thread works for the main thread's line."""
    site = site_on_stack(sys._getframe(1))
    if not site and get_ident() != main_thread:
        return site_on_stack(sys._current_frames().get(main_thread))
    return site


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
    site = encode(user_site())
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
    source_kinds.clear()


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
        try:
            return hook(*arguments, **keywords)
        except Exception as error:
            # The program's handlers run wherever the main thread happens to be.
            if not isinstance(error, RecursionError) and raised_by_signal_handler(error):
                raise
            return None

    return guarded


def wrap(
    original: Callable[..., Any], before: Callable[..., Any], after: Callable[[Any, Any], None]
) -> Callable[..., Any]:
    """As native.wrap, with both hooks guarded."""
    return native.wrap(original, guard(before), guard(after))
