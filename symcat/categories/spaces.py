"""Objects: lists of wires, each carrying an array of reals.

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

    def __post_init__(self) -> None:
        if type(self.wires) is not tuple or not all(type(wire) is tuple for wire in self.wires):
            raise SymcatError("Build a space from R, as in R(3) @ R(2, 2). Space() has no wires.")

    @staticmethod
    def of(variables: Iterable[Var]) -> Space:
        return Space(tuple(var.shape for var in variables))

    def variables(self, name: str, port: Port) -> tuple[Var, ...]:
        """A new variable for each wire."""
        return tuple(Var(name, shape, port) for shape in self.wires)

    def bound(self, binding: Binding) -> Space:
        """This space with its sizes bound."""
        return Space(tuple(tuple(map(read_size, binding.shape(wire))) for wire in self.wires))

    @property
    def dimension(self) -> sp.Expr:
        """The number of reals on all wires together."""
        return write_index(sum(map(volume, self.wires), Index()))

    def __call__(self, *sizes: Any) -> Space:
        """Give each wire these leading axes."""
        return Space(tuple((*map(read_size, sizes), *wire) for wire in self.wires))

    def __matmul__(self, other: Space) -> Space:
        return Space(self.wires + other.wires) if isinstance(other, Space) else NotImplemented

    def __pow__(self, copies: int) -> Space:
        if not isinstance(copies, int) or copies < 0:
            raise SymcatError(f"A space is repeated a whole number of times, not {copies}.")
        if copies * len(self) > MOST_WIRES:
            raise SymcatError(
                f"That is more than {MOST_WIRES:,} wires. Use one array: R({copies})."
            )
        return Space(self.wires * copies)

    def __len__(self) -> int:
        return len(self.wires)

    def __iter__(self) -> Iterator[Space]:
        return (Space((wire,)) for wire in self.wires)

    def __getitem__(self, key: int | slice) -> Space:
        return Space(self.wires[key] if isinstance(key, slice) else (self.wires[key],))

    def __repr__(self) -> str:
        wires = (f"R({', '.join(map(str, wire))})" if wire else "R" for wire in self.wires)
        return " @ ".join(wires) or "Space()"


R = Space(((),))


def space(value: Any, what: str) -> Space:
    """The value, checked to be a space."""
    if not isinstance(value, Space):
        raise SymcatError(f"{what} must be a space such as R, R(n) or R(m) @ R(n), not {value!r}.")
    return value
