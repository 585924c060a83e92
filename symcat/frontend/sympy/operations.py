"""Operations whose domain, or whose slope at a tie, depends on the form of their operands.

Reading and binding both build them here, so a value means the same whether it is typed or bound.
"""

import itertools
from collections.abc import Iterator
from fractions import Fraction

from symcat.ir.facts import Facts
from symcat.ir.index import Index
from symcat.ir.terms import (
    ZERO,
    Add,
    Apply,
    Compare,
    Count,
    Entry,
    Mul,
    Number,
    Power,
    Select,
    Term,
    apply,
    count,
    nonnegative,
    select,
    subterms,
    vanishes,
)
from symcat.ir.variables import Constant

_HIGHEST_POWER = 8
_MOST_RESIDUES = 1_000


def raised(base: Term, exponent: Term, *, integral: bool = False) -> Term:
    """A power. A base below 0 needs an exponent that is an integer, by its form or as told."""
    if isinstance(exponent, Number):
        return base**exponent.value
    if (ratio := _ratio(exponent)) is not None and ratio[1].is_constant:
        top, bottom = ratio[0], ratio[1].constant
        if top.is_constant:
            return base ** Fraction(top.constant, bottom)
        if _divides(bottom, top):
            return apply("ipow", base, count(top // bottom))
    power = apply("pow", base, exponent)
    if not (integral or _is_integer(exponent)):
        return power
    reflected = apply("cos", apply("pi") * exponent) * apply("pow", -base, exponent)
    return select(Compare(">", ZERO, base), reflected, power)


def _divides(divisor: int, index: Index) -> bool:
    """Whether an index is always a multiple, as n*(n + 1) is of 2. Residues decide a polynomial."""
    letters = sorted(index.letters)
    if {*index.atoms()} != {*letters} or divisor ** len(letters) > _MOST_RESIDUES:
        return index % divisor == Index()
    points = itertools.product(range(divisor), repeat=len(letters))
    return not any(index.evaluate(dict(zip(letters, at, strict=True))) % divisor for at in points)


def _is_integer(term: Term) -> bool:
    """Whether a term is an integer by its form."""
    match term:
        case Number(value):
            return value.denominator == 1
        case Entry(var):
            return var.symbol is not None and bool(var.symbol.is_integer)
        case Add(parts) | Mul(parts) | Apply("max" | "min" | "abs", parts):
            return all(map(_is_integer, parts))
        case Select(_, yes, no):
            return _is_integer(yes) and _is_integer(no)
        case Power(base, exponent):
            return exponent.denominator == 1 and exponent >= 0 and _is_integer(base)
        case Apply("ipow", (base, Count(index))):
            return Facts().entails(index) and _is_integer(base)
    return isinstance(term, Count)


def _ratio(term: Term) -> tuple[Index, Index] | None:
    """An index and a positive one whose ratio is the term, or None."""
    match term:
        case Number(value):
            return Index.of(value.numerator), Index.of(value.denominator)
        case Count(index):
            return index, Index.of(1)
        case Add(parts) | Mul(parts):
            pass
        case Power(base, exponent) if exponent in range(1, _HIGHEST_POWER + 1):
            parts = (base,) * int(exponent)
        case Power(base, exponent) if exponent < 0 and (inverse := _ratio(base**-exponent)):
            running = [x for x in inverse[0].letters if x.kind != "given"]
            facts = Facts().plus(*map(Index.of, running))
            return (inverse[1], inverse[0]) if facts.entails(inverse[0] - 1) else None
        case _:
            return None
    top, bottom = Index.of(0 if isinstance(term, Add) else 1), Index.of(1)
    for ratio in map(_ratio, parts):
        if ratio is None:
            return None
        top = top * ratio[1] + ratio[0] * bottom if isinstance(term, Add) else top * ratio[0]
        bottom *= ratio[1]
    return top, bottom


def extremum(name: str, *operands: Term) -> Term:
    """The "max" or "min" of some terms. A tie goes to the first in order of `precedence`."""
    level = sorted(_operands(name, operands), key=precedence)
    while len(level) > 1:
        pairs = [level[k : k + 2] for k in range(0, len(level), 2)]
        level = [apply(name, *pair) if len(pair) == 2 else pair[0] for pair in pairs]
    return level[0]


def _operands(name: str, terms: tuple[Term, ...]) -> Iterator[Term]:
    for term in terms:
        nested = isinstance(term, Apply) and term.function == name
        yield from _operands(name, term.children) if nested else [term]


def precedence(term: Term) -> tuple[bool, int, list[str], list[Fraction]]:
    """Constants first, then simpler terms. The order of a term's own parts does not matter."""
    parts = list(subterms(term))
    return (
        _varies(term),
        term.weight,
        sorted(part.var.name for part in parts if isinstance(part, Entry)),
        sorted(part.value for part in parts if isinstance(part, Number)),
    )


def _varies(term: Term) -> bool:
    return not all(isinstance(var, Constant) for var in term.reads)


def in_integers(test: Term) -> tuple[Term, bool]:
    """A comparison of indices as an exact test, and whether that is its negation.

    Floats would round a mask such as i/784 < 1/2. Any other condition stays as it is.
    """
    if not isinstance(test, Compare) or (ratio := _ratio(test.lhs - test.rhs)) is None:
        return test, False
    if test.relation in ("==", "!="):
        return vanishes(ratio[0]), test.relation == "!="
    return nonnegative(ratio[0] - (test.relation == ">")), False


def chosen(test: Term, yes: Term, no: Term) -> Term:
    """A branch. A clamp is max or min, so that its slope at the tie is 0 however it is spelt."""
    match in_integers(test):
        case Compare(">" | ">=", lhs, rhs), _ if (yes, no) in ((lhs, rhs), (rhs, lhs)):
            if not (_varies(yes) and _varies(no)):
                return extremum("max" if yes is lhs else "min", yes, no)
        case exact, is_negation:
            return select(exact, no, yes) if is_negation else select(exact, yes, no)
    return select(test, yes, no)
