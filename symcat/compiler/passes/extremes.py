"""An argmax as two maxima, which vectorise: of the values, and of the places that reach it."""

from collections.abc import Iterator

from symcat.compiler.passes.expansion import expanded
from symcat.ir.index import Index
from symcat.ir.maxima import with_maxima
from symcat.ir.program import Equation, Program
from symcat.ir.terms import (
    Compare,
    Monoid,
    Reduce,
    Term,
    count,
    entry,
    own_entry,
    reduced,
    rewrite,
    select,
    subterms,
)
from symcat.ir.variables import Var


def without_argmax(program: Program) -> Program:
    """An equal program. The entry at an argmax becomes the maximum itself, so NaN propagates."""
    maxima: dict[Var, Var] = {}

    def rule(equation: Equation, times: int) -> Iterator[Equation]:
        var, bodies = equation.var, program.definitions
        if not any(map(_is_argmax, subterms(equation.body))):
            yield Equation(
                var, with_maxima(equation.body, bodies, lambda x, _: entry(maxima[x.var], *x.at))
            )
            return
        top = own_entry(maxima[var])

        def greatest(term: Term) -> Term:
            if not (isinstance(term, Reduce) and _is_argmax(term)):
                return term
            return reduced(Monoid.MAX, term.letter, term.size, term.body)

        def first(term: Term) -> Term:
            if not (isinstance(term, Reduce) and _is_argmax(term)):
                return term
            letter, body = term.opened()
            place = select(Compare(">", top, body), count(1 - term.size), -count(Index.of(letter)))
            return -reduced(Monoid.MAX, letter, term.size, place)

        yield Equation(maxima[var], rewrite(equation.body, greatest))
        yield Equation(var, rewrite(equation.body, first))

    for var, body in program.definitions.items():
        if any(map(_is_argmax, subterms(body))):
            maxima[var] = Var("M", var.shape)
    return expanded(program, rule) if maxima else program


def _is_argmax(term: Term) -> bool:
    return isinstance(term, Reduce) and term.monoid is Monoid.ARGMAX
