"""LaTeX for one value, to paste between dollar signs."""

from typing import Any

from symcat.categories.morphism import Morphism
from symcat.display.document import tex
from symcat.display.document.blocks import REPORT, Equations, Line, Section
from symcat.display.explain.derivation import derivation
from symcat.display.explain.expression import written_out
from symcat.display.explain.sheet import is_matrix
from symcat.display.math.latex import formula
from symcat.frontend.tensors import fusion
from symcat.frontend.tensors.operands import finite


def latex(thing: Any, *, notation: str = "matrix") -> str:
    r"""A tensor or a SymPy expression as LaTeX, without dollar signs; or a morphism's equations.

    It is in matrix notation where there is one, unless `notation` is "index". Named tensors, and
    parts that would be repeated, are defined in further rows.

    >>> import symcat as sc
    >>> m, n = sc.sizes("m n")
    >>> A, x, b = sc.tensor("A", m, n), sc.tensor("x", n), sc.tensor("b", m)
    >>> print(latex(sc.grad(((A @ x - b) ** 2).sum(), x)))
    2\,A^{\top}\,(A\,x - b)
    """
    matrices = is_matrix(notation)
    if isinstance(thing, Morphism):
        blocks = derivation(thing, REPORT, matrices=matrices, explained=False, drawn=False)
        inner = (x for section in blocks if isinstance(section, Section) for x in section.blocks)
        return _aligned([line for x in inner if isinstance(x, Equations) for line in x.lines])
    node = finite(thing, "latex")
    named = {x.var for x in fusion.ancestors([node]) if x.is_named and x.var.label == "value"}
    first, others, _ = written_out(
        fusion.program([node]), lambda var: var not in named, REPORT.summands, matrices=matrices
    )
    return _aligned([first, *others]) if others or first.lhs else formula(first.rhs)


def _aligned(lines: list[Line]) -> str:
    rows = " \\\\\n".join(
        tex.aligned(lines, lambda note: "".join(formula(x) for x in note if isinstance(x, tuple)))
    )
    return f"\\begin{{aligned}}\n{rows}\n\\end{{aligned}}"
