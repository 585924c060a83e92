"""Terms without sums, as instructions.

Both sides of a branch are computed and one is picked, so the other may be NaN or infinite without
harm. Nothing here licenses LLVM to assume that numbers are finite.
"""

from collections.abc import Iterable, Mapping
from typing import assert_never

from symcat.compiler.backend import rounded
from symcat.compiler.llvm.emit import elementary
from symcat.compiler.llvm.emit.addresses import Addresses, Slot
from symcat.compiler.llvm.emit.code import SSA, constant
from symcat.compiler.patterns import is_divisor
from symcat.ir import terms as t
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.terms import Term, refuse

_TESTS = {">=": "icmp sge", "==": "icmp eq"}
_COMPARISONS = {">": "fcmp ogt", ">=": "fcmp oge", "==": "fcmp oeq", "!=": "fcmp une"}


class Values:
    """The values of terms at one slot. `outline` calls the primitives instead of inlining them."""

    def __init__(
        self, addresses: Addresses, slot: Slot, known: Mapping[Term, SSA], outline: bool
    ) -> None:
        self._addresses, self._code, self._slot = addresses, addresses.code, slot
        self._apply = elementary.outlined if outline else elementary.primitive
        self.known = dict(known)

    def __call__(self, term: Term) -> SSA:
        if term in self.known:
            return self.known[term]
        addresses, code = self._addresses, self._code
        match term:
            case t.Entry():
                value = addresses.load(term, self._slot)
            case t.Number(number):
                value = constant(addresses.real, rounded(number))
            case t.Add(terms):
                first, *rest = sorted(terms, key=lambda summand: isinstance(summand, t.Mul))
                value = self(first)
                for summand in rest:
                    value = self.added(value, summand)
            case t.Mul(factors):
                value = self._product(factors)
            case t.Power(base, exponent):
                value = elementary.power(code, self(base), exponent)
            case t.Apply(function, arguments):
                row = PRIMITIVES[function]
                if isinstance(row.llvm, str):
                    values = [*map(self, arguments)] or [constant(addresses.real, 0)]
                    value = self._apply(code, row.llvm, *values)
                else:
                    value = self((row.llvm or row.expanded)(*arguments))
            case t.Select(condition, then, otherwise):
                value = code.select(self(condition), self(then), self(otherwise))
            case t.Test(relation, index):
                value = code.binary(_TESTS[relation], addresses.integers(index, self._slot), 0)
            case t.Compare(comparison, lhs, rhs):
                value = code.binary(_COMPARISONS[comparison], self(lhs), self(rhs))
            case t.Count(index):
                value = code.cast("sitofp", addresses.integers(index, self._slot), addresses.real)
            case (
                t.Reduce()
                | t.Call()
                | t.Matrix()
                | t.Slice()
                | t.Given()
                | t.Draw()
                | t.BatchMean()
                | t.Kink()
            ):
                refuse(term, "compile")
            case _:
                assert_never(term)
        self.known[term] = value
        return value

    def added(self, total: SSA, term: Term) -> SSA:
        """`total + term`, in one instruction if the term is a product."""
        if not isinstance(term, t.Mul) or any(map(is_divisor, term.factors)):
            return self._code.binary("fadd", total, self(term))
        *others, last = self._ordered(term.factors)
        return self._code.intrinsic("fmuladd", self._code.fold("fmul", others), last, total)

    def _product(self, factors: Iterable[Term]) -> SSA:
        above = self._ordered(factor for factor in factors if not is_divisor(factor))
        value = self._code.fold("fmul", above or [constant(self._addresses.real, 1)])
        for factor in factors:
            if isinstance(factor, t.Power) and is_divisor(factor):
                divisor = elementary.power(self._code, self(factor.base), -factor.exponent)
                value = self._code.binary("fdiv", value, divisor)
        return value

    def _ordered(self, factors: Iterable[Term]) -> list[SSA]:
        """Scalars first, since their product is cheaper."""
        return sorted(map(self, factors), key=lambda value: value.lanes)
