"""2-cells: reparametrisations, which make Para and Para(Optic) into 2-categories."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from symcat.categories.optics.bidirectional import Bidirectional
from symcat.categories.optics.lens import Lens
from symcat.categories.optics.optic import Optic
from symcat.categories.para import Para
from symcat.categories.wiring import as_para, whole
from symcat.errors import SymcatError


@dataclass(frozen=True, eq=False, init=False)
class TwoCell:
    """source ⇒ target, where `eta` maps the target's parameters to the source's.

    For Paras, `eta` is a Para without parameters; for lenses and optics, a lens or optic without.
    The target defaults to `source.reparametrise(eta)`. If you give one, `laws.two_cell` checks it.
    `>>` and `@` compose cells horizontally, as they do morphisms; `then` composes them vertically.

    >>> import sympy as sp
    >>> from symcat import nn
    >>> q = sp.Symbol("q")
    >>> positive = TwoCell(nn.scalar(), Para(sp.exp(q), inputs=[q]))
    >>> (positive >> positive).target.I
    (x*exp(q)*exp(q_2),)
    """

    source: Any
    eta: Any
    target: Any

    def __init__(self, source: Any, eta: Any, target: Any = None) -> None:
        if not isinstance(source, Para | Lens | Optic):
            raise SymcatError(
                f"A 2-cell starts at a Para, a Lens or an Optic, not at {source!r}. "
                "Lens.from_learner makes a lens of a learner."
            )
        eta = eta.to_lens() if isinstance(eta, Optic) else eta
        image = source.reparametrise(eta)
        if target is not None and not _parallel(image, target):
            raise SymcatError(
                f"The target must be a {type(source).__name__} from {source.dom} to {source.cod} "
                f"with the parameters {eta.dom}, but {target!r} is not."
            )
        vars(self).update(source=source, eta=eta, target=image if target is None else target)

    @staticmethod
    def id(f: Any) -> TwoCell:
        """The cell f ⇒ f that changes nothing."""
        category = Lens if isinstance(f, Bidirectional) else Para
        return TwoCell(f, category.id(f.param_space) if hasattr(f, "param_space") else None, f)

    def then(self, other: TwoCell) -> TwoCell:
        """f ⇒ g and then g ⇒ h. The maps of parameters compose the other way round."""
        if not _parallel(self.target, _cell(other).source):
            raise SymcatError(
                f"Cannot follow a cell that ends at {self.target!r} by one that starts at "
                f"{other.source!r}: their types or parameters differ."
            )
        return TwoCell(self.source, other.eta >> self.eta, other.target)

    def __rshift__(self, other: TwoCell) -> TwoCell:
        source = self.source >> _cell(other).source
        return TwoCell(source, self.eta @ other.eta, self.target >> other.target)

    def __matmul__(self, other: TwoCell) -> TwoCell:
        source = self.source @ _cell(other).source
        return TwoCell(source, self.eta @ other.eta, self.target @ other.target)

    def __repr__(self) -> str:
        return f"TwoCell {self.eta}: {self.source} => {self.target}"


def tie(f: Para, copies: int) -> Para:
    """Weight tying: reparametrise by copy a map whose parameters are `copies` equal sets.

    >>> from symcat import nn
    >>> tie(nn.scalar() >> nn.scalar(), 2).I
    (p**2*x,)
    """
    if not isinstance(f, Para):
        raise SymcatError(f"tie takes a Para, not {f!r}. Tie first, and then apply the functor.")
    copies = whole(copies, "The number of copies", 1)
    one = f.param_space[: len(f.param_space) // copies]
    if one**copies != f.param_space:
        raise SymcatError(f"The parameters {f.param_space} are not {copies} sets of equal shapes.")
    shared = f.program.inputs[: len(one)]
    return f.reparametrise(as_para("copy", f.program, (), shared, shared * copies, "generator"))


def _cell(value: Any) -> TwoCell:
    if not isinstance(value, TwoCell):
        raise SymcatError(f"A 2-cell composes with another, not {value!r}. TwoCell.id makes one.")
    return value


def _parallel(f: Any, g: Any) -> bool:
    same = type(f) is type(g) and (f.dom, f.cod) == (g.dom, g.cod)
    return same and f.param_space == g.param_space
