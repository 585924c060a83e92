"""What a user's Python function asks about its symbolic arguments.

SymPy answers `==` and `in` for a symbol without a trace in the result. Python's profiling hook
sees those questions as they are asked, in whichever function asks them.
"""

import dis
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from numbers import Number
from types import FrameType
from typing import Any

import sympy as sp

_COMPARISONS = {"__eq__", "__ne__", "equals"}
_STORES = {"STORE_SUBSCR", "BUILD_MAP", "MAP_ADD"}
_LIBRARIES = {"sympy", "mpmath", "symcat"}


class Questions:
    """The record of one call. `result` is None if it raised."""

    def __init__(self, symbols: Sequence[sp.Symbol]) -> None:
        self.result: Any = None
        self.compared: list[tuple[sp.Basic, sp.Basic]] = []
        self.values: list[sp.Expr] = []  # every expression that the user's code was handed
        self._symbols = symbols
        self._sought: list[sp.Basic] = []
        self._stored: list[sp.Basic] = []
        self._builtin: Any = None

    @property
    def missed(self) -> list[sp.Basic]:
        """Keys that were looked up and never stored, which a cache would have done."""
        return [key for key in self._sought if key not in self._stored]

    def __call__(self, frame: FrameType, event: str, argument: Any) -> None:
        if event.startswith("c_") and _is_users(frame):
            self._builtin = argument if event == "c_call" else None
        elif frame.f_back and _is_users(frame.f_back) and not _is_users(frame):
            if event == "call":
                self._called(frame, frame.f_back)
            elif event == "return" and isinstance(argument, sp.Expr) and self._varies(argument):
                self.values.append(argument)

    def _called(self, frame: FrameType, caller: FrameType) -> None:
        code = frame.f_code
        operands = [frame.f_locals.get(name) for name in code.co_varnames[: code.co_argcount]]
        if not any(map(self._varies, operands)):
            return
        if code.co_name in _COMPARISONS and isinstance(operands[1], sp.Basic | Number):
            if operands[0] != operands[1]:
                self.compared.append((sp.sympify(operands[0]), sp.sympify(operands[1])))
        elif code.co_name == "__hash__":
            operation = dis.opname[caller.f_code.co_code[caller.f_lasti]]
            # A call that is no method of a dict or a set is one of functools' caches.
            method = getattr(self._builtin, "__name__", None)
            is_store = "CALL" in operation and method in (None, "setdefault")
            is_store = is_store or operation in _STORES
            (self._stored if is_store else self._sought).append(operands[0])

    def _varies(self, value: Any) -> bool:
        # A node that SymPy is still building has no arguments yet.
        return isinstance(value, sp.Basic) and hasattr(value, "_args") and value.has(*self._symbols)


def watched(function: Any, symbols: Sequence[sp.Symbol]) -> Questions:
    """Call a function on new symbols, in a thread of its own so as to displace no profiler."""
    questions = Questions(symbols)

    def call() -> None:
        sys.setprofile(questions)
        try:
            with suppress(Exception):
                questions.result = function(*symbols)
        finally:
            sys.setprofile(None)

    with ThreadPoolExecutor(1) as thread:
        thread.submit(call).result()
    return questions


def is_library(function: Any) -> bool:
    """Whether a function runs no code of a user's, and so need not be watched.

    A closure may hold a user's function, and `functools.wraps` copies `__module__`.
    """
    if isinstance(function, partial):
        return is_library(function.func)
    code = function.eval if isinstance(function, sp.FunctionClass) else function
    is_own = _package(getattr(code, "__globals__", {})) in ("sympy", "symcat")
    return isinstance(function, sp.Lambda) or (is_own and not code.__closure__)


def _is_users(frame: FrameType) -> bool:
    return _package(frame.f_globals) not in _LIBRARIES


def _package(namespace: Mapping[str, Any]) -> str:
    return str(namespace.get("__name__")).partition(".")[0]
