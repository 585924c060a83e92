"""Initial parameters, scaled by what the equations do with each."""

import math
from collections import defaultdict
from collections.abc import Iterator, Set
from typing import Any

import numpy as np

from symcat.compiler.backend import NpArray, Params, shape_of, volume
from symcat.ir.deltas import nest
from symcat.ir.index import Index, Letter
from symcat.ir.program import Equation, Program, downstream, equations
from symcat.ir.terms import Add, Entry, Monoid, Reduce, Slice, Term
from symcat.ir.variables import Var
from symcat.training.allocation import allocating, filled


def initial(forward: Program, seed: int, dtype: Any) -> Params:
    """Weights are uniform, with variance 1/fan-in. Offsets and optimiser state are 0.

    A parameter that was declared with a value starts there.
    """
    random, fans = np.random.default_rng(seed), fan_ins(forward)

    def start(var: Var) -> NpArray:
        if not fans.get(var) or var.initial is not None or var.port == "state":
            return np.full(shape_of(var), var.initial or 0, dtype)
        bound = math.sqrt(3 / fans[var])
        return filled(shape_of(var), dtype, lambda at: random.uniform(-bound, bound, len(at)))

    params = [var for var in forward.inputs if var.port in ("parameter", "state")]
    with allocating(volume(*params) * np.dtype(dtype).itemsize, "init"):
        return tuple(map(start, params))


def fan_ins(forward: Program) -> dict[Var, float]:
    """How many of each parameter's entries add up to one result, or 0 if it is a mere offset."""
    signals = downstream(forward.steps, [var for var in forward.inputs if var.port == "input"])
    fans: dict[Var, float] = {}
    for equation in reversed(list(equations(forward.steps))):
        own: dict[Var, float] = defaultdict(float)
        for read, count in set(_uses(equation.body, equation, signals, 1.0, is_summed=False)):
            own[read.var] += count
        for var, count in own.items():
            # An array computed from parameters alone passes its own fan-in on to them.
            count = count if equation.var in signals else fans.get(equation.var, count)
            fans[var] = max(count, fans.get(var, 0))
    return fans


def _uses(
    term: Term, equation: Equation, signals: Set[Var], count: float, *, is_summed: bool
) -> Iterator[tuple[Entry, float]]:
    children = term.children
    match term:
        case Entry():
            yield term, max(count, 1)
        case Reduce(Monoid.SUM):
            ranges, guards, body = nest(term)
            sizes = {Letter("axis", n): size for n, size in enumerate(shape_of(equation.var))}
            count *= math.prod(int(size) for _, size in ranges)
            for guard in guards:  # an equality shares the terms out among the results
                if guard.relation == "==":
                    count /= max([1, *(sizes.get(letter, 1) for letter in guard.letters)])
            children, is_summed = (body,), True
        case Slice(var, leading):
            rest = (Index(),) * (len(var.shape) - len(leading))
            yield Entry(var, leading + rest), shape_of(var)[-1]
        case Add(terms) if not is_summed:
            # A summand may start at 0 only if each of its entries is added to a different signal.
            spanned = {k for t in terms if not signals.isdisjoint(t.reads) for k in t.letters}
            plain = (t for t in terms if isinstance(t, Entry) and not t.picks)
            offsets = [t for t in plain if t.letters <= spanned]
            yield from ((offset, 0) for offset in offsets)
            children = tuple(t for t in terms if t not in offsets)
    for child in children:
        yield from _uses(child, equation, signals, count, is_summed=is_summed)
