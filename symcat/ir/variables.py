"""What equations talk about: named arrays, and functions that are left unspecified."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from symcat.ir.index import Shape

# What an input of a program is for. An optimiser's "state" is carried as a parameter is.
Port = Literal["parameter", "state", "input", "target", "constant"]
# What a derivation calls a computed array. No value or verdict depends on it.
Label = Literal["value", "error", "adjoint", "update", "request"]


@dataclass(frozen=True, eq=False)
class Var:
    """An array of reals; a scalar has the shape (). Each is itself alone, whatever its name."""

    name: str
    shape: Shape = ()
    port: Port | None = None
    symbol: Any = None  # the user's Symbol, or the label of the user's IndexedBase
    about: Var | None = None  # what an adjoint, update, request or state belongs to
    label: Label = "value"
    nonnegative: bool = False  # it is an optimiser's count, or its sum of squares

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False, repr=False)
class Constant(Var):
    """A free symbol, such as the step. Equal symbols are one constant wherever they occur."""

    port: Port | None = "constant"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and (self.symbol, self.shape) == (
            other.symbol,
            other.shape,
        )

    def __hash__(self) -> int:
        return hash(self.name)


@dataclass(frozen=True)
class Opaque:
    """Any smooth function of arrays with the shapes `arguments`, giving an array of `shape`."""

    name: str
    arguments: tuple[Shape, ...]
    shape: Shape = ()
    symbol: Any = None  # the user's Function
    inverts: Opaque | None = None  # e, if this is (x, g) -> the y at which de/dx(x, y) = g
    is_part: bool = False  # one of a map's several outputs, whose name symcat made up

    def __hash__(self) -> int:
        return hash(self.name)  # hashing a SymPy function imports, which fails at interpreter exit
