"""Finds the loops in a code object of Python 3.12 or later. Its source may be nowhere on disk."""

from __future__ import annotations

from . import record
from .disassembly import Instruction, contains, disassemble

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

ITERATING = ("FOR_ITER", "GET_ANEXT")
COLLECTING = ("LIST_APPEND", "SET_ADD", "MAP_ADD")
# The compiler puts exception handlers last, and they jump back without making a loop.
HANDLING = ("PUSH_EXC_INFO", "CLEANUP_THROW")
COUNTING = ("range", "enumerate", "trange")
PROGRESS_BARS = ("tqdm", "auto", "track")


class Loop:
    """`head` and `last` are indices of instructions. Rounds jump back to the offsets in `heads`."""

    def __init__(self, instructions: list[Instruction], head: int, last: int) -> None:
        self.instructions, self.head, self.last = instructions, head, last
        self.heads = {instructions[head].offset}
        self.iterates = instructions[head].name in ITERATING
        # All that is left of "while True" may be a NOP.
        opened = not self.iterates and instructions[head - 1].name == "NOP"
        lines = [each.line for each in instructions[head - opened : last + 1] if each.line]
        self.first_line, self.last_line = min(lines, default=0), max(lines, default=0)
        collects = instructions[last - 1].name in COLLECTING
        self.body_line = 0 if collects else next((n for n in lines if n > self.first_line), 0)

    def header(self) -> list[Instruction]:
        first = self.head
        while self.iterates and (self.instructions[first - 1].line or 0) >= self.first_line:
            first -= 1
        rest = self.instructions[self.head : self.last + 1]
        return self.instructions[first : self.head] + [
            each for each in rest if not self.body_line or each.line == self.first_line
        ]

    def stores(self) -> list[Instruction]:
        """The instructions that set its variables."""
        stores = []
        for each in self.instructions[self.head + 1 : self.last] if self.iterates else []:
            if each.name.startswith("STORE"):
                stores.append(each)
            if "LOAD" in each.name and stores:
                break
        return stores

    def tests_last(self) -> bool:
        """Before 3.14, the compiler repeats the test of a `while` at the end of its body."""
        before, head = self.instructions[self.head - 1 : self.head + 1]
        if self.iterates:
            return False
        if self.body_line:
            return head.line == self.body_line
        return before.line == head.line and before.name.startswith("POP_JUMP")

    def describe(self, code: CodeType, loops: list[Loop]) -> tuple[object, ...]:
        """In the form that read_loop in scope_code.c takes."""
        stores = self.stores()
        variables = [
            name for each in stores for name in each.identifiers(code)[: each.name.count("STORE")]
        ]
        named = (name for each in self.header() for name in each.identifiers(code))
        words = [name for name in dict.fromkeys(named) if name not in variables]
        source = next((word for word in words if word not in PROGRESS_BARS), "")
        counts = bool(variables and self.body_line) and source in COUNTING
        inner = (each for each in loops if each is not self)
        return (
            record.encode(", ".join(variables)),
            record.encode(" ".join(words)),
            record.site_in(code, self.first_line),
            self.first_line,
            self.body_line,
            self.last_line,
            (min(self.heads), max(self.heads)),
            not self.iterates,
            self.tests_last(),
            any(self.first_line <= each.first_line <= self.last_line for each in inner),
            record.encode(variables[0] if counts else ""),
            counts and stores[0].name in ("STORE_NAME", "STORE_GLOBAL"),
        )


def find(code: CodeType) -> tuple[tuple[object, ...], ...]:
    if not contains(code, "JUMP_BACKWARD"):
        return ()
    instructions = disassemble(code)
    index_at = {each.offset: index for index, each in enumerate(instructions)}
    by_head: dict[int, Loop] = {}
    in_handlers = False
    for index, each in enumerate(instructions):
        in_handlers = in_handlers or each.name in HANDLING
        if each.name != "JUMP_BACKWARD":
            continue
        head = index_at[each.end - 2 * each.argument]
        if not in_handlers:
            by_head[head] = Loop(instructions, head, index)
        elif head in by_head:
            by_head[head].last_line = max(by_head[head].last_line, each.line or 0)

    # Lines tell the loops apart. Of several on one line, the outermost ends last.
    by_line: dict[int, Loop] = {}
    for loop in sorted(by_head.values(), key=lambda loop: -loop.last):
        kept = by_line.setdefault(loop.first_line, loop)
        if not kept.iterates and not loop.iterates:
            kept.heads |= loop.heads  # `continue` and the end of the body have a test each
    loops = [loop for line, loop in by_line.items() if line]
    return tuple(loop.describe(code, loops) for loop in loops)
