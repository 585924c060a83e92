"""What equations talk about: named arrays, and functions that are left unspecified."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from symcat.ir.index import Shape

Role = Literal[
    "parameter",
    "state",  # an optimiser's
    "input",
    "target",
    "constant",
    "value",
    "error",
    "adjoint",  # the error's derivative with respect to the variable `about`
    "gradient",  # an adjoint as an optimiser receives it; a batch averages these
    "update",
    "request",
]


@dataclass(frozen=True, eq=False)
class Var:
    """An array of reals; a scalar has the shape (). Each is itself alone, whatever its name."""

    name: str
    shape: Shape = ()
    role: Role = "value"
    symbol: Any = None  # the user's Symbol, or the label of the user's IndexedBase
    about: Var | None = None  # what an adjoint, gradient, update, request or state belongs to

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False, repr=False)
class Constant(Var):
    """A free symbol, such as the step. Equal symbols are one constant wherever they occur."""

    role: Role = "constant"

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

    def __hash__(self) -> int:
        return hash(self.name)  # hashing a SymPy function imports, which fails at interpreter exit
