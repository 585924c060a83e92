"""Dividing twice in place of dividing by a square, which has half the range.

The slope of `x / d` in d is `-x / d²`, which is lost in float32 once d passes 1e19 or 1e-19.
`(x / d) / d` is right wherever the quotient is. The inner quotient gets an array, since a back end
may reorder the factors of one product.
"""

from symcat.compiler.passes.batch import Spans
from symcat.compiler.passes.places import Place, rewritten_at_places
from symcat.compiler.passes.ranges import ValueRanges
from symcat.ir.program import Program
from symcat.ir.terms import Mul, Power, Term, mul, subterms


def divided(program: Program) -> Program:
    """An equal program."""
    if not any(map(_is_high_power, subterms(*program.definitions.values()))):
        return program
    ranges, span = ValueRanges(program), Spans(program)

    def rule(term: Term, place: Place) -> Term:
        for n, divisor in enumerate(term.children):
            rest = [*term.children[:n], *term.children[n + 1 :]]
            if not (isinstance(divisor, Power) and _is_high_power(divisor)):
                continue
            base = divisor.base
            if ranges.is_normaliser(base) or not any(factor.reads for factor in rest):
                continue
            # The quotient may have no more entries than one of the factors has.
            rooms = sorted((span(x) for x in rest if span(base) <= span(x)), key=len)
            for room in rooms or [span(base)]:
                inner = [factor for factor in rest if factor.reads and span(factor) <= room]
                # Values go before cotangents: their quotient is often at hand already.
                inner = [x for x in inner if any(v.label != "adjoint" for v in x.reads)] or inner
                quotient = place.guarded(mul(*inner) / base)
                if inner and quotient and span(quotient) <= room:
                    # The divisor goes first, since XLA turns (x / d) / d back into x / d².
                    outer = (x for x in rest if x not in inner)
                    product = mul(base ** (divisor.exponent + 1), place.named(quotient), *outer)
                    return rule(product, place)
        return term

    return rewritten_at_places(
        program, lambda x: isinstance(x, Mul) and any(map(_is_high_power, x.factors)), rule
    )


def _is_high_power(term: Term) -> bool:
    """Whether this is a divisor with less range than what it is a power of."""
    if not isinstance(term, Power) or term.exponent >= -1 or not term.reads:
        return False
    return not isinstance(term.base, Power) or abs(term.exponent * term.base.exponent) > 1
