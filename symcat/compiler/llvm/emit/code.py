"""Writing LLVM's assembly as text, which is many times faster than building it as objects.

A pure instruction is written once, in the outermost loop that has its operands. So common
subexpressions and loop invariants need no pass of their own.
"""

import itertools
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from symcat.ir.index import Table


class SSA(NamedTuple):
    """A value in static single assignment: a register or a constant."""

    type: str
    name: str
    depth: int = 0  # of the loop that defines it

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    @property
    def lanes(self) -> int:
        """0 for a scalar."""
        return int(self.type[1 : self.type.index(" ")]) if self.type[0] == "<" else 0

    @property
    def element(self) -> str:
        return self.type[self.type.index("x ") + 2 : -1] if self.type[0] == "<" else self.type


Integer: TypeAlias = SSA | int
State: TypeAlias = Sequence[SSA]


def vector(element: str, lanes: int) -> str:
    return f"<{lanes} x {element}>" if lanes else element


def constant(element: str, number: float, lanes: int = 0) -> SSA:
    text = str(number)
    if element in ("float", "double"):
        with np.errstate(over="ignore"):
            rounded = float(np.float32(number)) if element == "float" else float(number)
        text = "0x" + struct.pack(">d", rounded).hex()
    return SSA(vector(element, lanes), f"splat ({element} {text})" if lanes else text)


def i64(number: Integer) -> SSA:
    return SSA("i64", str(number)) if isinstance(number, int) else number


class Module:
    """Functions with the same text are one function, as in a stack of equal layers."""

    def __init__(self) -> None:
        self.declarations: dict[str, None] = {}
        self.helpers: dict[tuple[str, ...], SSA] = {}  # by a primitive's name and types
        self._functions: dict[tuple[str, str], str] = {}
        self._tables: dict[Table, str] = {}

    def define(self, code: "Body", result: SSA | None = None, name: str = "") -> str:
        body = "\n".join([*code.lines, f"ret {result or 'void'}"])
        text = f"({', '.join(map(str, code.arguments))}) #0 {{\n{body}\n}}"
        key = (f"{'' if name else 'internal '}{result.type if result else 'void'}", text)
        return self._functions.setdefault(key, f"@{name or f'f{len(self._functions)}'}")

    def table(self, table: Table) -> SSA:
        return SSA("ptr", self._tables.setdefault(table, f"@table{len(self._tables)}"))

    def __str__(self) -> str:
        lines = list(self.declarations)
        for table, name in self._tables.items():
            element = table_element(table)
            entries = ", ".join(f"{element} {entry}" for entry in table)
            lines.append(f"{name} = internal constant [{len(table)} x {element}] [{entries}]")
        lines += [f"define {kind} {name}{text}" for (kind, text), name in self._functions.items()]
        return "\n".join([*lines, "attributes #0 = { noinline nounwind }"])


def table_element(table: Table) -> str:
    return "i32" if max(-table.least, table.most) < 2**31 else "i64"


@dataclass
class _LoopLevel:
    lines: list[str] = field(default_factory=list)
    known: dict[str, SSA] = field(default_factory=dict)


class Body:
    """The body of one function."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.arguments: list[SSA] = []
        self._levels = [_LoopLevel()]
        self._serials = itertools.count()

    @property
    def lines(self) -> list[str]:
        return self._levels[-1].lines

    def argument(self, type: str) -> SSA:
        self.arguments.append(SSA(type, f"%a{len(self.arguments)}"))
        return self.arguments[-1]

    def pure(self, type: str, text: str, *operands: SSA) -> SSA:
        """An instruction that depends on nothing but these operands, and is safe to run early."""
        depth = max([operand.depth for operand in operands], default=0)
        level = self._levels[depth]
        if (value := level.known.get(text)) is None:
            value = level.known[text] = SSA(type, f"%v{next(self._serials)}", depth)
            level.lines.append(f"{value.name} = {text}")
        return value

    def here(self, type: str, text: str) -> SSA:
        """An instruction that runs exactly at this point."""
        value = self._new(type)
        self.lines.append(text if type == "void" else f"{value.name} = {text}")
        return value

    def _new(self, type: str) -> SSA:
        return SSA(type, f"%v{next(self._serials)}", len(self._levels) - 1)

    # Operations take scalars and vectors alike, and spread a scalar where it meets a vector.

    def spread(self, value: SSA, lanes: int) -> SSA:
        if value.lanes == lanes:
            return value
        type = vector(value.type, lanes)
        if value.name[0] != "%":
            return SSA(type, f"splat ({value})")
        first = self.pure(type, f"insertelement {type} poison, {value}, i32 0", value)
        mask = f"{vector('i32', lanes)} zeroinitializer"
        return self.pure(type, f"shufflevector {first}, {type} poison, {mask}", first)

    def _alike(self, *values: SSA | float) -> list[SSA]:
        given = [value for value in values if isinstance(value, SSA)]
        element, lanes = given[0].element, max([value.lanes for value in given])
        return [
            self.spread(v, lanes) if isinstance(v, SSA) else constant(element, v, lanes)
            for v in values
        ]

    def binary(self, operation: str, a: SSA | float, b: SSA | float) -> SSA:
        x, y = self._alike(a, b)
        type = vector("i1", x.lanes) if operation[1:4] == "cmp" else x.type
        return self.pure(type, f"{operation} {x}, {y.name}", x, y)

    def fold(self, operation: str, values: Iterable[SSA]) -> SSA:
        return reduce(lambda a, b: self.binary(operation, a, b), values)

    def intrinsic(self, name: str, *arguments: SSA | float) -> SSA:
        """One of LLVM's functions whose arguments and result have the same type."""
        values = self._alike(*arguments)
        return self.call(values[0].type, f"llvm.{name}.{suffix(values[0])}", *values)

    def call(self, type: str, name: str, *arguments: SSA, pure: bool = True) -> SSA:
        types = ", ".join(argument.type for argument in arguments)
        self.module.declarations[f"declare {type} @{name}({types})"] = None
        return self.invoke(type, f"@{name}", *arguments, pure=pure)

    def invoke(self, type: str, function: str, *arguments: SSA, pure: bool = True) -> SSA:
        """Call a function that needs no declaration: one of the module's own, or an address."""
        text = f"call {type} {function}({', '.join(map(str, arguments))})"
        return self.pure(type, text, *arguments) if pure else self.here(type, text)

    def select(self, condition: SSA, then: SSA | float, otherwise: SSA | float) -> SSA:
        x, y = (self.spread(v, v.lanes or condition.lanes) for v in self._alike(then, otherwise))
        return self.pure(x.type, f"select {condition}, {x}, {y}", condition, x, y)

    def cast(self, operation: str, value: SSA, element: str) -> SSA:
        type = vector(element, value.lanes)
        text = f"{operation} {value} to {type}"
        return value if type == value.type else self.pure(type, text, value)

    def joined(self, scalars: Sequence[SSA]) -> SSA:
        result = SSA(vector(scalars[0].type, len(scalars)), "poison")
        for k, scalar in enumerate(scalars):
            text = f"insertelement {result}, {scalar}, i32 {k}"
            result = self.pure(result.type, text, result, scalar)
        return result

    def lane(self, value: SSA, k: int) -> SSA:
        if not value.lanes:
            return value
        return self.pure(value.element, f"extractelement {value}, i32 {k}", value)

    def shuffle(self, a: SSA, b: SSA, picks: Sequence[int]) -> SSA:
        mask = f"{vector('i32', len(picks))} <{', '.join(f'i32 {k}' for k in picks)}>"
        return self.pure(vector(a.element, len(picks)), f"shufflevector {a}, {b}, {mask}", a, b)

    def offset(self, element: str, pointer: SSA, count: Integer) -> SSA:
        text = f"getelementptr {element}, {pointer}, {i64(count)}"
        return pointer if count == 0 else self.pure("ptr", text, pointer, i64(count))

    def load(self, type: str, pointer: SSA, *, pure: bool = True) -> SSA:
        """A load is pure if the function does not change that memory before its last use."""
        text = f"load {type}, {pointer}, align 4"
        return self.pure(type, text, pointer) if pure else self.here(type, text)

    def prefetch(self, pointer: SSA, *, is_near: bool = False) -> None:
        """Into the second cache, or else the nearest. It is safe at any address."""
        hints = (SSA("i32", hint) for hint in ("031" if is_near else "021"))  # read, where, data
        self.call("void", "llvm.prefetch.p0", pointer, *hints, pure=False)

    def store(self, value: SSA, pointer: SSA) -> None:
        self.here("void", f"store {value}, {pointer}, align 4")

    def repeat(
        self, enter: SSA | None, initial: State, body: Callable[[State], tuple[State, SSA]]
    ) -> State:
        """If `enter` holds, run `body` on a state for as long as the condition it gives holds."""
        n = next(self._serials)
        self._levels.append(_LoopLevel())
        state = [self._new(value.type) for value in initial]
        final, again = body(state)
        inside = self._levels.pop().lines
        merges = [
            f"phi {first.type} [{first.name}, %before{n}], [{last.name}, %end{n}]"
            for first, last in zip(initial, final, strict=True)
        ]
        branch = f"br {enter}, label %loop{n}, label %after{n}" if enter else f"br label %loop{n}"
        self.lines.extend([f"br label %before{n}", f"before{n}:", branch, f"loop{n}:"])
        self.lines.extend(f"{v.name} = {merge}" for v, merge in zip(state, merges, strict=True))
        self.lines.extend([*inside, f"br label %end{n}", f"end{n}:"])
        self.lines.extend([f"br {again}, label %loop{n}, label %after{n}", f"after{n}:"])
        if enter:
            return [self.here(v.type, merge) for v, merge in zip(state, merges, strict=True)]
        return [value._replace(depth=len(self._levels) - 1) for value in final]

    def when(self, condition: SSA, body: Callable[[], None]) -> None:
        def once(state: State) -> tuple[State, SSA]:
            body()
            return state, SSA("i1", "false")

        self.repeat(condition, (), once)

    def count(
        self,
        start: Integer,
        stop: Integer,
        step: int,
        body: Callable[[Integer, State], State],
        state: State = (),
    ) -> State:
        """`for k in range(start, stop, step): state = body(k, state)`, with a positive step."""
        enter = None
        if not (isinstance(start, int) and isinstance(stop, int)):
            enter = self.binary("icmp slt", i64(start), i64(stop))
        elif start + step >= stop:
            return body(start, state) if start < stop else state

        def turn(values: State) -> tuple[State, SSA]:
            rest = body(values[0], values[1:])
            following = self.binary("add nsw", values[0], step)
            return [following, *rest], self.binary("icmp slt", following, i64(stop))

        return self.repeat(enter, [i64(start), *state], turn)[1:]


def suffix(value: SSA) -> str:
    """The type as LLVM spells it in the names of intrinsics."""
    element = {"float": "f32", "double": "f64"}.get(value.element, value.element)
    return f"v{value.lanes}{element}" if value.lanes else element
