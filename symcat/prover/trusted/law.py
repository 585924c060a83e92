"""Laws: pairs of sides that are claimed to be equal."""

from dataclasses import dataclass
from typing import Any

from symcat.errors import SymcatError
from symcat.ir.program import Program


@dataclass(frozen=True, eq=False)
class Law:
    """Two morphisms, expressions or arrays, for `verify` to compare.

    `up_to` is a Para without parameters from the left side's parameters to the right side's.
    `only` picks one of a learner's components: "I", "U" or "r". `assuming` and `strict` are as
    in `verify`, so that a claim can carry them.

    >>> import sympy as sp
    >>> x = sp.Symbol("x")
    >>> Law(2 * x, x + x, "doubling")
    doubling: 2*x = 2*x
    """

    lhs: Any
    rhs: Any
    name: str = ""
    up_to: Any = None
    only: str | None = None
    assuming: Any = ()
    strict: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.strict, bool):
            raise SymcatError(f"strict must be True or False, not {self.strict!r:.60}.")
        vars(self)["assuming"] = assumptions(self.assuming)

    def __bool__(self) -> bool:
        raise SymcatError("A law is neither true nor false until it is checked. Use verify(law).")

    def __repr__(self) -> str:
        if isinstance(self.lhs, Program):
            return self.name
        return f"{self.name}{': ' if self.name else ''}{self.lhs} = {self.rhs}"


def assumptions(given: Any) -> tuple[Any, ...]:
    """None, one or several, as a tuple."""
    return tuple(given) if isinstance(given, tuple | list) else (given,) * (given is not None)
