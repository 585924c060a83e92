"""What SymPy lacks for tensors: labels, extremes over a range, and functions of matrices."""

from typing import Any

import sympy as sp

from symcat.frontend.sympy.arrays import Array, replaced
from symcat.frontend.sympy.nodes import Ranged


class Label(sp.Symbol):
    """The symbol `plain`, for integers from 0 to below a size. It may name an IndexedBase."""

    __slots__ = ("below", "plain")

    def __new__(cls, plain: sp.Symbol, below: sp.Expr) -> Any:
        label = sp.Symbol.__xnew__(cls, plain.name)
        label.plain, label.below = plain, below
        return label

    def __getnewargs_ex__(self) -> Any:
        return (self.plain, self.below), {}

    def _hashable_content(self) -> tuple[Any, ...]:
        return (*super()._hashable_content(), self.plain, self.below)


class Extreme(Ranged):
    """A formula and one `(index, first, last)`. `doit` writes it out if the range is numbers."""

    is_commutative = True

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return Array(*self.args).free_symbols

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Basic | None:
        return replaced(self, {old: new}) if isinstance(old, sp.Symbol) else None

    def doit(self, **hints: Any) -> sp.Expr:
        if not (whole := Array(*self.args)).shape[0].is_Integer:
            return self
        return self._of([entry.doit(**hints) for entry in whole.tolist()])

    def _of(self, entries: list[sp.Expr]) -> sp.Expr:
        raise NotImplementedError

    def _latex(self, printer: Any) -> str:
        index, first, last = map(printer._print, self.args[1])
        name, body = type(self).__name__.lower().removesuffix("imum"), printer._print(self.args[0])
        return rf"\operatorname*{{{name}}}_{{{first} \le {index} \le {last}}}\left({body}\right)"


class Maximum(Extreme):
    """The greatest value."""

    def _of(self, entries: list[sp.Expr]) -> sp.Expr:
        return sp.Max(*entries)


class ArgMax(Extreme):
    """The first place of the greatest value, counted from 0."""

    def _of(self, entries: list[sp.Expr]) -> sp.Expr:
        wins = (sp.And(*(x >= y for y in entries[k + 1 :])) for k, x in enumerate(entries))
        return sp.Piecewise(*enumerate(wins))


class OfMatrix(sp.Expr):
    """A function of a square array, then indices. `doit` works it out if the size is a number."""

    is_commutative = True

    def doit(self, **hints: Any) -> sp.Expr:
        whole = self.args[0]
        if not (size := whole.shape[0]).is_Integer:
            return self
        return self._of(sp.Matrix(size, size, lambda i, j: whole[i, j].doit(**hints)))

    def _of(self, matrix: sp.Matrix) -> sp.Expr:
        raise NotImplementedError

    def _shown(self, printer: Any) -> list[str]:
        """The arguments, with an array that only copies another under that one's name."""
        whole, *indices = self.args
        if isinstance(whole, Array) and isinstance(entry := whole.args[0], sp.Indexed):
            letters = tuple(limit[0] for limit in whole.args[1:] if limit[1] == 0)
            if entry.indices == letters and tuple(entry.base.shape or ()) == tuple(whole.shape):
                whole = entry.base
        return [*map(printer._print, (whole, *indices))]


class Det(OfMatrix):
    def _of(self, matrix: sp.Matrix) -> sp.Expr:
        return matrix.det()

    def _sympystr(self, printer: Any) -> str:
        return "det({})".format(*self._shown(printer))

    def _latex(self, printer: Any) -> str:
        return r"\det\left({}\right)".format(*self._shown(printer))


class InverseEntry(OfMatrix):
    def _of(self, matrix: sp.Matrix) -> sp.Expr:
        return matrix.inv()[self.args[1:]]

    def _sympystr(self, printer: Any) -> str:
        return "inv({})[{}, {}]".format(*self._shown(printer))

    def _latex(self, printer: Any) -> str:
        return r"\left({}^{{-1}}\right)_{{{},{}}}".format(*self._shown(printer))
