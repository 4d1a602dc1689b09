"""coldspot's Python hooks. libcoldspot.so imports this package as the interpreter starts.

Until a framework is imported it loads nothing that Python has not loaded already, apart from
built-in modules: the user's script may well have a file with a standard module's name.
"""

from . import interpreter

interpreter.install()
