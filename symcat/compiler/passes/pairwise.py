"""A sum of products over several letters, as cheaper sums over fewer.

A guard counts as a factor: it goes with the letter that it holds.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from symcat.compiler.backend import volume
from symcat.compiler.passes.expansion import Store, confined, expanded, facts_of, points
from symcat.compiler.patterns import factors_of, is_delta
from symcat.ir.deltas import Range, summed_over
from symcat.ir.guards import Guard, is_in_range, is_total, opened, projected, under
from symcat.ir.index import Index, Letter, at_axes
from symcat.ir.program import Equation, Program
from symcat.ir.terms import Entry, Mul, Number, Term, mul, substitute
from symcat.ir.variables import Var

_LEAST_ENTRIES = 2**10  # of an outer product that is worth avoiding
_ROOM = 2**20  # entries that a new array may have, however small the others are


class _Split(NamedTuple):
    """A part that is summed first, and what is left to sum."""

    work: int
    part: Term
    ranges: list[Range]
    guards: list[Guard]
    factors: list[Term]


def pairwise(program: Program) -> Program:
    """An equal program."""
    store, outer = Store(), dict[Var, Term]()

    def opening(equation: Equation, times: int) -> Iterator[Equation]:
        """An outer product is not stored for a sum's sake: its factors join the sum's own."""
        if not (times or outer.keys().isdisjoint(equation.body.reads)):
            equation = Equation(equation.var, _through(equation.body, outer))
        if not times and _is_outer_product(equation):
            outer[equation.var] = equation.body
        yield from rule(equation, times)

    def rule(equation: Equation, times: int) -> Iterator[Equation]:
        if equation.body.height and (split := _best(equation)):
            sizes = at_axes(equation.var.shape) | dict(split.ranges)
            part, new = store.named(split.part, sizes, times, equation.var.label)
            rest = under(split.guards, mul(*split.factors, part))
            for own in (*new, Equation(equation.var, summed_over(split.ranges, rest))):
                yield from rule(own, times)
        else:
            yield store.kept(equation, times)

    return expanded(program, opening)


def _is_outer_product(equation: Equation) -> bool:
    """Whether it only multiplies or repeats entries of arrays that are far smaller."""
    ranges, guards, body = opened(equation.body)
    is_plain = all(isinstance(x, Entry | Number) for x in factors_of(body)) and bool(body.reads)
    is_large = volume(equation.var) >= max(4 * volume(*equation.body.reads), _LEAST_ENTRIES)
    return is_plain and is_large and not (ranges or any(map(is_delta, guards)))


def _through(term: Term, outer: Mapping[Var, Term]) -> Term:
    """A guarded sum of products, with these arrays' definitions in place of their entries."""
    ranges, guards, body = opened(term)
    factors = []
    for factor in factors_of(body):
        if isinstance(factor, Entry) and factor.var in outer:
            _, more, factor = opened(substitute(outer[factor.var], at_axes(factor.indices)))
            guards += more
        factors.append(factor)
    return summed_over(ranges, under([*dict.fromkeys(guards)], mul(*factors)))


def _best(equation: Equation) -> _Split | None:
    """The cheapest split, if it pays for its array and that is of a size with the others."""
    ranges, guards, body = opened(equation.body)
    if len(ranges) < 2 or not isinstance(body, Mul) or any(map(is_delta, guards)):
        return None
    sizes = at_axes(equation.var.shape) | dict(ranges)
    room = max(4 * volume(equation.var, *body.reads), _ROOM)
    splits = (_split(letter, ranges, guards, body.factors, sizes) for letter, _ in ranges)
    fitting = [x for x in splits if x and points(x.part.letters, sizes) <= room]
    best = min(fitting, key=lambda split: split.work, default=None)
    return best if best and 4 * best.work <= 3 * _work(body.factors, guards, sizes) else None


def _split(
    letter: Letter,
    ranges: Sequence[Range],
    guards: Sequence[Guard],
    factors: Sequence[Term],
    sizes: Mapping[Letter, Index],
) -> _Split | None:
    """Sum over a letter first, and over any other that only its factors hold."""
    group = [factor for factor in factors if letter in factor.letters]
    others = [factor for factor in factors if letter not in factor.letters]
    own = [guard for guard in guards if letter in guard[0].letters]
    outer = [guard for guard in guards if letter not in guard[0].letters]
    used, outside = _letters(group, own), _letters(others, outer)
    inner = [r for r in ranges if r[0] in used - outside]
    rest = [r for r in ranges if r not in inner]
    if not (group and rest):
        return None
    body = under(own, mul(*group))
    if guards and not (is_total(body) and is_in_range(body, facts_of(sizes))):
        # The part must not be evaluated where the whole never was.
        narrowed, is_exact = projected(guards, *confined(sizes, used))
        if not is_exact:
            return None
        body = under(narrowed, mul(*group))
    part = summed_over(inner, body)
    work = _work(group, own, sizes) + _work([*others, part], outer, sizes)
    return _Split(work, part, rest, outer, others)


def _letters(factors: Sequence[Term], guards: Sequence[Guard]) -> Set[Letter]:
    return frozenset[Letter]().union(*(x.letters for x in (*factors, *dict(guards))))


def _work(factors: Sequence[Term], guards: Sequence[Guard], sizes: Mapping[Letter, Index]) -> int:
    """Multiplications, once the factors whose letters another holds are merged into that one."""
    spans = {factor.letters for factor in factors}
    operands = [span for span in spans if not any(span < other for other in spans)]
    return points(_letters(factors, guards), sizes) * max(len(operands) - 1, 1)
