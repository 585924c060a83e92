"""Changing the leaves of terms, with the result that typing the new ones would have given."""

from collections.abc import Callable
from fractions import Fraction

import sympy as sp

from symcat.frontend.sympy.operations import chosen, extremum, precedence, raised
from symcat.frontend.sympy.writer import Writer
from symcat.ir.guards import is_partial
from symcat.ir.index import Index
from symcat.ir.program import Program
from symcat.ir.terms import (
    ONE,
    ZERO,
    Add,
    Apply,
    Mul,
    Number,
    OnIndex,
    Power,
    Select,
    Term,
    mul,
    number,
    subterms,
)
from symcat.ir.variables import Var

_HIGHEST_POWER = 1024


class Folder:
    """Rewrites equations in order. It folds only what the change of a leaf has made foldable."""

    def __init__(self, rule: Callable[[Term], Term], on_index: OnIndex = Index.of) -> None:
        self._rule, self._on_index = rule, on_index
        self._undefined: set[Var] = set()

    def definition(self, var: Var, body: Term) -> Term:
        body = self.term(body)
        if self._has_undefined(body):
            self._undefined.add(var)
        return body

    def term(self, root: Term) -> Term:
        done: dict[Term, Term] = {}

        def visit(old: Term) -> Term:
            if old not in done:
                new = old.map(visit, self._on_index)
                if new is not old:
                    new = self._folded(old, new)
                # A branch or product that has given way to one of its parts is already rewritten.
                done[old] = self._rule(new) if type(new) is type(old) else new
            return done[old]

        return visit(root)

    def _folded(self, old: Term, new: Term) -> Term:
        match old, new:
            case Apply("pow" | "ipow"), Apply(_, (base, exponent)):
                power = raised(base, _exact(exponent))
                vanished = isinstance(power, Power) and not power.exponent
                return ONE if vanished and not self._has_undefined(base) else _exact(power)
            case Apply("max" | "min", before), Apply(name, after):
                if [*map(precedence, before)] != [*map(precedence, after)]:
                    return _exact(extremum(name, *after))
            case Apply() | Power(), Apply() | Power():
                return _exact(new)
            case Select(), Select(test, yes, no):
                return chosen(test, yes, no)
            case Mul((first, *_)), Mul((head, *rest)) if head is ZERO and first is not ZERO:
                return new if self._has_undefined(mul(*rest)) else ZERO
        return new

    def _has_undefined(self, term: Term) -> bool:
        """Whether a part may be undefined everywhere, as 1/0 is. No factor 0 cancels that."""
        return not self._undefined.isdisjoint(term.reads) or any(
            is_partial(part) and _is_closed(part) and not _is_real(part) for part in subterms(term)
        )


def _is_closed(term: Term) -> bool:
    return all(isinstance(part, Number | Add | Mul | Power | Apply) for part in subterms(term))


def _is_real(term: Term) -> bool:
    try:
        return bool(_written(term).is_real)
    except (TypeError, ValueError):  # SymPy cannot compare what is not real
        return False


def _written(term: Term) -> sp.Basic:
    return Writer(Program((), (), ()), inline=True).write(term)


def _exact(term: Term) -> Term:
    """A formula in numbers as a number, if it is rational and all its parts are real."""
    if _is_closed(term):
        huge = any(
            isinstance(x, Power) and abs(x.exponent) > _HIGHEST_POWER for x in subterms(term)
        )
        real = not huge and all(_is_real(x) for x in subterms(term) if is_partial(x))
        if real and (value := _written(term).doit()).is_Rational:
            return number(Fraction(int(value.p), int(value.q)))
    return term
