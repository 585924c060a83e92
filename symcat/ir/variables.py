"""What equations talk about: named arrays, and functions that are left unspecified."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from typing import Any, Literal

from symcat.ir.index import Index, Pick, Shape

# What an input of a program is for. An optimiser's "state" is carried as a parameter is.
# "noise" is a mask that has been made an input, to be proved for or to be fed to compiled code.
Port = Literal["parameter", "state", "input", "target", "noise", "constant"]
# What a derivation calls a computed array. No value or verdict depends on it.
Label = Literal["value", "error", "adjoint", "update", "request"]

_serials = itertools.count()


@dataclass(frozen=True, eq=False)
class Var:
    """An array of reals; a scalar has the shape (). Each is itself alone, whatever its name.

    One with `below` holds integers from 0 to below that, and carries no gradient.
    """

    name: str
    shape: Shape = ()
    port: Port | None = None
    symbol: Any = None  # the user's Symbol, or the label of the user's IndexedBase
    about: Var | None = None  # what an adjoint, update, request or state belongs to
    label: Label = "value"
    nonnegative: bool = False  # it is an optimiser's count, or its sum of squares
    below: Index | None = None
    initial: float | None = None  # of each entry of a parameter, if the user chose it
    _serial: int = field(default_factory=_serials.__next__, init=False)

    @property
    def lengths(self) -> Shape:
        """Its sizes, each of which is at least 1: those of its axes, and of its range."""
        return self.shape if self.below is None else (*self.shape, self.below)

    def pick(self, *at: Index) -> Index:
        """An entry of an array of integers, as an index."""
        assert self.below is not None
        return Index.of(Pick("pick", at, self.below, self))

    def __lt__(self, other: Var) -> bool:
        """An arbitrary order, for sorting the indices that pick from variables."""
        return (self.name, self._serial) < (other.name, other._serial)

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False, repr=False)
class Constant(Var):
    """A free symbol, such as the step. Equal symbols are one constant wherever they occur."""

    port: Port | None = "constant"

    def __eq__(self, other: object) -> bool:
        own = self.symbol, self.shape, self.below
        return isinstance(other, Constant) and own == (other.symbol, other.shape, other.below)

    def __hash__(self) -> int:
        return hash((self.name, getattr(self.symbol, "dummy_index", 0)))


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
