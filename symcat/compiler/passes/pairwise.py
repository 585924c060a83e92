"""A sum of products of three arrays or more, as cheaper sums of fewer."""

import math
from collections.abc import Iterator, Mapping, Set

from symcat.compiler.backend import volume
from symcat.compiler.passes.expansion import expanded, hoisted
from symcat.ir.deltas import nest, summed_over
from symcat.ir.index import Index, Letter, at_axes
from symcat.ir.program import Equation, Program
from symcat.ir.terms import Mul, entry, mul
from symcat.ir.variables import Var


def pairwise(program: Program) -> Program:
    """An equal program."""
    return expanded(program, _equations)


def _equations(equation: Equation, times: int) -> Iterator[Equation]:
    var, (ranges, guards, body) = equation.var, nest(equation.body)
    while len(ranges) > 1 and not guards and isinstance(body, Mul):
        sizes = at_axes(var.shape) | dict(ranges)
        factors = [factor for factor in body.factors if factor.letters]
        options = []
        for letter, _ in ranges if len(factors) > 2 else ():
            group = [factor for factor in factors if letter in factor.letters]
            others = [factor for factor in body.factors if factor not in group]
            used, outside = mul(*group).letters, mul(*others).letters
            inner = [(k, size) for k, size in ranges if k in used and k not in outside]
            kept = used - dict(inner).keys()
            work = _count(used, sizes) + _count(kept | outside, sizes)
            # The new array must pay for itself, and be no larger than those that are there.
            is_small = _count(kept, sizes) <= 4 * volume(var, *body.reads)
            if group and is_small and 2 * work <= _count(body.letters, sizes):
                options.append((work, summed_over(inner, mul(*group)), others, dict(inner)))
        if not options:
            break
        _, part, others, gone = min(options, key=lambda option: option[0])
        letters, shape, own = hoisted(part, sizes, times)
        yield Equation(new := Var("s", shape, label=var.label), own)
        ranges = [(letter, size) for letter, size in ranges if letter not in gone]
        body = mul(*others, entry(new, *map(Index.of, letters)))
        equation = Equation(var, summed_over(ranges, body))
    yield equation


def _count(letters: Set[Letter], sizes: Mapping[Letter, Index]) -> int:
    return math.prod(int(sizes[letter]) for letter in letters)
