"""Reads the instructions of Python 3.12 or later, without importing `dis`."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

opname: list[str] = []


def learn_opcodes() -> None:
    """Must come before the script's folder is on the path, where a file could shadow `opcode`."""
    before = set(sys.modules)
    opname.extend(__import__("opcode").opname)
    for name in set(sys.modules) - before:
        del sys.modules[name]


class Instruction:
    def __init__(self, offset: int, name: str, argument: int, line: int | None) -> None:
        self.offset, self.name, self.argument, self.line = offset, name, argument, line
        self.end = offset + 2

    def identifiers(self, code: CodeType) -> list[str]:
        name, argument = self.name, self.argument
        if name in ("LOAD_GLOBAL", "LOAD_ATTR"):
            return [code.co_names[argument >> 1]]
        if name in ("LOAD_NAME", "STORE_NAME", "STORE_GLOBAL", "IMPORT_FROM"):
            return [code.co_names[argument]]
        if name == "IMPORT_NAME":
            return [code.co_names[argument >> 2 if sys.version_info >= (3, 15) else argument]]
        if name.count("FAST") == 2:
            slots = [argument >> 4, argument & 15]
        else:
            slots = [argument] if "FAST" in name or "DEREF" in name else []
        return [code._varname_from_oparg(slot) for slot in slots]  # type: ignore[attr-defined]


def disassemble(code: CodeType) -> list[Instruction]:
    instructions: list[Instruction] = []
    raw, argument, offset = code.co_code, 0, 0
    for start, end, line in code.co_lines():
        for at in range(start, end, 2):
            name, argument = opname[raw[at]], argument << 8 | raw[at + 1]
            if name == "EXTENDED_ARG":
                continue
            if name != "CACHE":
                instructions.append(Instruction(offset, name, argument, line))
            argument = 0
            offset = instructions[-1].end = at + 2
    return instructions


def contains(code: CodeType, name: str) -> bool:
    return opname.index(name) in code.co_code[::2]
