"""From the expressions and guards of PyTorch's tracer to symcat's sizes.

What has no counterpart is taken at the sizes of this one trace, and the bounds then say so.
"""

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

import sympy as sp

from symcat.frontend.sympy.numerals import read_index, write_index
from symcat.frontend.tensors.operands import integer
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Letter
from symcat.ir.signs import sign
from symcat.torch.regions import Bound, Region, Sizes

# By the names of PyTorch's own SymPy functions.
_MEANINGS: dict[str, Callable[..., Any]] = {
    "Add": sp.Add,
    "Mul": sp.Mul,
    **dict.fromkeys(("Pow", "FloatPow", "PowByNatural"), sp.Pow),
    **dict.fromkeys(("IntTrueDiv", "FloatTrueDiv"), operator.truediv),
    **dict.fromkeys(("ToFloat", "Identity"), lambda x: x),
    "FloorToInt": sp.floor,
    "CeilToInt": sp.ceiling,
    "OpaqueUnaryFn_sqrt": sp.sqrt,
}


class Translation:
    """Reads one trace's expressions. `bounds` gathers what the readings and the guards rest on."""

    def __init__(self, letters: Mapping[sp.Symbol, Letter], sizes: Sizes) -> None:
        self._letters, self._sizes = letters, sizes
        self._hints = {symbol: sp.Integer(sizes[x]) for symbol, x in letters.items()}
        self._known: dict[sp.Basic, sp.Expr] = {}
        self.bounds: list[Bound] = []

    def knows(self, expr: sp.Basic) -> bool:
        """Whether it is made of sizes, and so does not depend on the data."""
        return expr.free_symbols <= self._letters.keys()

    def expression(self, expr: sp.Basic) -> sp.Expr:
        if expr not in self._known:
            self._known[expr] = self._read(expr)
        return self._known[expr]

    def _read(self, expr: sp.Basic) -> sp.Expr:
        name = type(expr).__name__
        if expr.is_Atom:
            return self._letters[expr].symbol if expr.is_Symbol else expr
        if name in ("Max", "Min") and all(map(self._index, expr.args)):
            best = (max if name == "Max" else min)(reversed(expr.args), key=self._value)
            for other in expr.args:
                self._compared(best - other if name == "Max" else other - best, ">=")
            return self.expression(best)
        if name in ("FloorDiv", "CleanDiv", "Mod", "PythonMod") and all(
            map(self._index, expr.args)
        ):
            top, bottom = map(self.expression, expr.args)
            if (share := self._quotient(top, bottom)) is not None:
                return share if name.endswith("Div") else sp.expand(top - share * bottom)
        if name in _MEANINGS:
            result = _MEANINGS[name](*map(self.expression, expr.args))
            if not expr.is_integer or read_index(result, {}, Facts()) is not None:
                return result
        return self._fixed(expr)

    def _quotient(self, top: sp.Expr, bottom: sp.Expr) -> sp.Expr | None:
        """By a size, it is the polynomials' quotient and a number, within bounds."""
        if bottom.is_Integer:
            return sp.floor(top / bottom)
        values = {letter.symbol: sp.Integer(size) for letter, size in self._sizes.items()}
        share, rest = sp.div(top, bottom)
        share, rest = (share, rest) if share.is_integer else (sp.S.Zero, top)
        share += sp.floor(rest.xreplace(values) / bottom.xreplace(values))
        ends = [top - share * bottom, (share + 1) * bottom - top - 1]
        indices = [x for end in ends if (x := read_index(end, {}, Facts())) is not None]
        if len(indices) < 2 or bottom.xreplace(values) < 0:
            return None
        self.bounds += (x for end in indices for x in _linearised(Bound(end), self._sizes))
        return share

    def _value(self, expr: sp.Basic) -> Any:
        return expr.xreplace(self._hints)

    def _index(self, expr: sp.Basic) -> Index | None:
        whole = {x: sp.Integer(int(x)) for x in expr.atoms(sp.Float) if x % 1 == 0}
        own = self.expression(expr).xreplace(whole)
        return None if own.has(sp.Float) else read_index(own, {}, Facts())

    def _fixed(self, expr: sp.Basic) -> Any:
        for letter in sorted(self._letters[symbol] for symbol in expr.free_symbols):
            self.bounds.append(Bound(Index.of(letter) - self._sizes[letter], "=="))
        return self._value(expr)

    def guard(self, condition: sp.Basic) -> None:
        """Add bounds that hold at this trace's sizes, and that settle a condition."""
        if isinstance(condition, sp.And | sp.Or):
            deciding = (
                x for x in condition.args if bool(self._value(x)) == (condition.func is sp.Or)
            )
            for part in [*deciding][:1] or condition.args:
                self.guard(part)
        elif isinstance(condition, sp.Not):
            self.guard(condition.args[0])
        elif not isinstance(condition, sp.Rel):
            self._fixed(condition)
        elif not self._by_factors(condition):
            gap, is_true = condition.lhs - condition.rhs, bool(self._value(condition))
            relation = condition.rel_op if is_true else condition.negated.rel_op
            self._compared(gap, relation)

    def _compared(self, gap: sp.Expr, relation: Any) -> None:
        if (index := self._index(gap)) is None:
            self._fixed(gap)
        else:
            self.bounds += _linearised(Bound.of(index, relation), self._sizes)

    def _by_factors(self, condition: sp.Rel) -> bool:
        """Whether a product of sizes is 0 or 1, which the tracer often asks, is for each to say."""
        product, limit = sorted(condition.args, key=lambda side: side.is_Integer)
        factors = [x.as_base_exp() for x in sp.Mul.make_args(product)]
        if not (limit.is_Integer and (product.is_Mul or product.is_Pow)):
            return False
        if not all(
            n.is_Integer and n > 0 and x.is_integer and self._value(x) > 0 for x, n in factors
        ):
            return False
        least = math.prod(x**n if x.is_Integer else min(self._value(x), 2) ** n for x, n in factors)
        truths = {
            bool(condition.func(*(n if x is product else x for x in condition.args)))
            for n in (least, least + 1)
        }
        if least < limit or len(truths) > 1:
            return False
        for x, _ in factors:
            self._compared(x - min(self._value(x), 2), ">=")
        return True


def _linearised(bound: Bound, sizes: Sizes) -> list[Bound]:
    """The signs of a polynomial's factors, if it has any. Comparisons of strides give many such."""
    for index in [bound.index, bound.index + 1][: 1 + (bound.relation == ">=")]:
        if bound.is_linear:
            continue
        atoms = {atom: sp.Dummy() for atom in index.atoms()}
        polynomial = sp.Add(*(c * sp.Mul(*map(atoms.get, m)) for m, c in index.terms))
        values = {symbol: write_index(Index.of(atom)) for atom, symbol in atoms.items()}
        parts = [integer(x.xreplace(values), "A size") for x, _ in sp.factor_list(polynomial)[1]]
        if all(Bound(x).is_linear for x in parts) or len(parts) > 1:
            if bound.relation == "!=":
                return [y for x in parts for y in _linearised(Bound(x, "!="), sizes)]
            signs = [(x, sign(x.evaluate(sizes))) for x in parts]
            zeros = [Bound(x, "==") for x, own in signs if not own]
            return zeros[:1] or [Bound(x * own - 1) for x, own in signs]
    return [] if Region().entails(bound) else [bound]
