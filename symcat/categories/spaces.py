"""Objects: lists of wires, each carrying an array of reals, or of integers below a size.

>>> R @ R(3) @ R(2, 2)
R @ R(3) @ R(2, 2)
>>> (R @ R(3)).dimension, R @ R == R(2), Space() @ R == R
(4, False, True)
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import sympy as sp

from symcat.errors import SymcatError
from symcat.frontend.sympy.binding import Binding
from symcat.frontend.sympy.numerals import read_size, write_index
from symcat.ir.index import Index, Shape, volume
from symcat.ir.variables import Port, Var

MOST_WIRES = 100_000


@dataclass(frozen=True)
class Space:
    """Wires side by side. `Space()` has none, and is the unit of `@`.

    >>> Space() @ R(2) ** 2
    R(2) @ R(2)
    """

    wires: tuple[Shape, ...] = ()
    ranges: tuple[Index | None, ...] = ()  # for each wire, what its integers are below

    def __post_init__(self) -> None:
        if type(self.wires) is not tuple or not all(type(wire) is tuple for wire in self.wires):
            raise SymcatError("Build a space from R, as in R(3) @ R(2, 2). Space() has no wires.")
        vars(self)["ranges"] = self.ranges or (None,) * len(self.wires)

    @staticmethod
    def of(variables: Iterable[Var]) -> Space:
        own = list(variables)
        return Space(tuple(var.shape for var in own), tuple(var.below for var in own))

    def variables(self, name: str, port: Port) -> tuple[Var, ...]:
        """A new variable for each wire."""
        types = zip(self.wires, self.ranges, strict=True)
        return tuple(Var(name, shape, port, below=below) for shape, below in types)

    def bound(self, binding: Binding) -> Space:
        """This space with its sizes bound."""
        wires = tuple(tuple(map(read_size, binding.shape(wire))) for wire in self.wires)
        return Space(wires, tuple(x and read_size(binding.size(x)) for x in self.ranges))

    @property
    def dimension(self) -> sp.Expr:
        """The number of reals on all wires together."""
        return write_index(sum(map(volume, self.wires), Index()))

    def __call__(self, *sizes: Any) -> Space:
        """Give each wire these leading axes."""
        return Space(tuple((*map(read_size, sizes), *wire) for wire in self.wires), self.ranges)

    def __matmul__(self, other: Space) -> Space:
        if not isinstance(other, Space):
            return NotImplemented
        return Space(self.wires + other.wires, self.ranges + other.ranges)

    def __pow__(self, copies: int) -> Space:
        if not isinstance(copies, int) or copies < 0:
            raise SymcatError(f"A space is repeated a whole number of times, not {copies}.")
        if copies * len(self) > MOST_WIRES:
            raise SymcatError(
                f"That is more than {MOST_WIRES:,} wires. Use one array: R({copies})."
            )
        return Space(self.wires * copies, self.ranges * copies)

    def __len__(self) -> int:
        return len(self.wires)

    def __iter__(self) -> Iterator[Space]:
        return (self[k] for k in range(len(self)))

    def __getitem__(self, key: int | slice) -> Space:
        if isinstance(key, slice):
            return Space(self.wires[key], self.ranges[key])
        return Space((self.wires[key],), (self.ranges[key],))

    def __repr__(self) -> str:
        wires = (
            ("R" if below is None else f"range({below})") + f"({', '.join(map(str, x))})" * bool(x)
            for x, below in zip(self.wires, self.ranges, strict=True)
        )
        return " @ ".join(wires) or "Space()"


R = Space(((),))


def space(value: Any, what: str) -> Space:
    """The value, checked to be a space."""
    if not isinstance(value, Space):
        raise SymcatError(f"{what} must be a space such as R, R(n) or R(m) @ R(n), not {value!r}.")
    return value
