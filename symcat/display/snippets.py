"""LaTeX for one value, to paste between dollar signs."""

from collections.abc import Mapping
from typing import Any

from symcat.categories.morphism import Morphism
from symcat.display.document.alignment import aligned, sources
from symcat.display.document.blocks import REPORT, Equations, Section
from symcat.display.document.lengths import ems
from symcat.display.document.renaming import renamed
from symcat.display.explain.conventions import tables
from symcat.display.explain.derivation import derivation
from symcat.display.explain.expression import written_out
from symcat.display.explain.sheet import is_matrix
from symcat.display.math.breaking import sized
from symcat.display.math.formula import width as measured
from symcat.display.math.latex import formula
from symcat.errors import SymcatError
from symcat.frontend.tensors import fusion
from symcat.frontend.tensors.operands import finite


def latex(
    thing: Any,
    *,
    notation: str = "matrix",
    width: str | None = None,
    names: Mapping[str, str] | None = None,
) -> str:
    r"""A tensor or a SymPy expression as LaTeX, without dollar signs; or a morphism's equations.

    It is in matrix notation where there is one, unless `notation` is "index". Named tensors, and
    parts that would be repeated, are defined in further rows. `width` is a TeX length, such as
    "8cm", at which rows are broken, and `names` renames symbols, as in `report`.

    >>> import symcat as sc
    >>> m, n = sc.sizes("m n")
    >>> A, x, b = sc.tensor("A", m, n), sc.tensor("x", n), sc.tensor("b", m)
    >>> print(latex(sc.grad(((A @ x - b) ** 2).sum(), x)))
    2 A^\top (A x - b)
    """
    matrices, room = is_matrix(notation), ems(width)
    if isinstance(thing, Morphism):
        blocks = derivation(thing, REPORT, matrices=matrices, explained=False, drawn=False)
        inner = (x for section in blocks if isinstance(section, Section) for x in section.blocks)
        lines = [line for x in inner if isinstance(x, Equations) for line in x.lines]
        if not lines:
            raise SymcatError(f"{thing} has no equations to print. Its `show` draws it.")
        return aligned(sources(renamed(lines, names), room))
    node = finite(thing, "latex")
    named = {x.var for x in fusion.ancestors([node]) if x.is_named and x.var.label == "value"}
    first, others, sheet = written_out(
        fusion.program([node]), lambda var: var not in named, REPORT.summands, matrices=matrices
    )
    first, *others = renamed([first, *others, *tables(sheet.notation)], names)
    if others or first.lhs or (room and measured(sized(first.rhs)) > room):
        return aligned(sources([first, *others], room))
    return formula(sized(first.rhs))
