"""Notes when the user's lines first read a name that an import bound.

That shows the uses which run none of a package's Python code here: calls into its compiled code,
its constants, and whatever a forked worker does with it.
"""

from __future__ import annotations

from . import native, record
from .disassembly import Instruction, contains, disassemble

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Callable

# Names are matched across all of the user's files, which may import them from each other.
unread: dict[str, set[str]] = {}
noted: set[str] = set()
earlier_names: set[str] = set()


def note(modules: set[str]) -> None:
    for module in modules - noted:
        noted.add(module)
        record.span("import_use", now := native.now(), module, outcome="read", end=now)


def bind(name: str, module: str) -> None:
    if module in noted or module in unread.get(name, ()):
        return
    if name == "*" or name in earlier_names:  # the lines that read it are not watched
        note({module})
    else:
        unread.setdefault(name, set()).add(module)


def learn_imports(code: CodeType, instructions: list[Instruction]) -> None:
    module = ""
    sources: set[str] = set()
    for each in instructions:
        if each.name == "IMPORT_NAME":
            module = each.identifiers(code)[0]
            sources = {module}
        elif module and each.name == "IMPORT_FROM":
            name = each.identifiers(code)[0]
            member = module if module.endswith(f".{name}") else f"{module}.{name}"
            sources = {member, *unread.get(name, ())}  # it may be another file's import, renamed
        elif module and each.name.startswith("STORE"):
            for source in sources:
                bind(each.identifiers(code)[0], source)
        elif module and each.name == "CALL_INTRINSIC_1":
            bind("*", module)
        elif each.name not in ("SWAP", "POP_TOP"):
            module = ""


def hook_for(names: set[str]) -> Callable[[], None]:
    def read() -> None:
        for name in names:
            note(unread.pop(name, set()))

    return record.guard(read)


def watch(code: CodeType) -> dict[int, Callable[[], None]]:
    """What to call as each line of new code first runs."""
    names = {*code.co_names, *code.co_freevars}
    imports = contains(code, "IMPORT_NAME")
    instructions = disassemble(code) if imports or names & unread.keys() else []
    learn_imports(code, instructions)
    earlier_names.update(names)
    by_line: dict[int, set[str]] = {}
    for each in instructions:
        if each.line and "LOAD" in each.name:
            for name in each.identifiers(code)[each.name.count("STORE") :]:
                if name in unread:
                    by_line.setdefault(each.line, set()).add(name)
    return {line: hook_for(read) for line, read in by_line.items()}
