"""An inactive branch contributes exactly 0, also through the arrays between it and a singularity.

Within one equation the derivative multiplies slopes in below the branches. Across equations a
branch leaves only a 0, which an infinite slope would turn into NaN. So where one factor can be
switched off and another can fail, the product is taken only where the first is not 0.
"""

from enum import IntEnum

from symcat.compiler.passes.batch import Spans
from symcat.compiler.passes.places import Place, rewritten_at_places
from symcat.compiler.passes.ranges import ValueRanges
from symcat.compiler.passes.support import Guards, Supports, nonzero, peeled
from symcat.compiler.patterns import factors_of
from symcat.ir.guards import under
from symcat.ir.index import at_axes
from symcat.ir.program import Program
from symcat.ir.terms import ZERO, Add, Apply, Entry, Mul, Select, Term, is_sum, mul, substitute


class _Switch(IntEnum):
    """What can make a term exactly 0."""

    NOTHING = 0
    INDICES = 1
    DATA = 2


def absorbed(program: Program) -> Program:
    """An equal program, wherever this one is defined."""
    rules = _Rules(program)
    return rewritten_at_places(program, rules.is_exposed, rules.product)


class _Rules:
    def __init__(self, program: Program) -> None:
        self._definitions, self._span = program.definitions, Spans(program)
        self._may_fail, self._supports = ValueRanges(program).may_fail, Supports()
        # The earlier steps of a scan are 0 for as long as nothing else has been added to them.
        self._switches = dict.fromkeys(program.time_axes, _Switch.INDICES)
        for var, body in program.definitions.items():
            self._supports.define(var, body)
            self._switches[var] = self._switch(body)

    def _switch(self, term: Term) -> _Switch:
        match term:
            case Entry(var):
                return self._switches.get(var, _Switch.NOTHING)
            case Select(condition, then, otherwise):
                inner = max(self._switch(then), self._switch(otherwise))
                if ZERO in (then, otherwise):
                    return max(inner, _Switch.DATA if condition.reads else _Switch.INDICES)
                return inner
            case Mul(factors):
                return max(map(self._switch, factors))
            case Add(terms):
                switches = [*map(self._switch, terms)]
                return min(switches) and max(switches)
        if is_sum(term):
            # Guards on the summed index only say which entries to add.
            switch = self._switch(term.body)
            return switch if switch is _Switch.DATA or self._supports.of(term) else _Switch.NOTHING
        return _Switch.NOTHING

    def is_exposed(self, term: Term) -> bool:
        """Whether this is a product that may be 0 times ∞."""
        factors = term.factors if isinstance(term, Mul) else ()
        return any(map(self._may_fail, factors)) and bool(
            self._switch(term) or self._of_powers(term)
        )

    def product(self, term: Term, place: Place) -> Term:
        return under(self._of_powers(term), self._guarded(list(term.children), place))

    def _of_powers(self, product: Term) -> Guards:
        """The slopes of `x**y` are `x**y log(x)` and `y x**(y - 1)`, which are 0 times ∞ at 0."""
        branches = []
        for factor in product.children:
            if isinstance(factor, Entry) and factor.var in self._definitions:
                body = peeled(self._definitions[factor.var])[1]
                factor = substitute(body, at_axes(factor.indices)) if _is_power(body) else factor
            if _is_power(factor):
                x, y = factor.children
                branches += [nonzero(x)] * (Apply("log", (x,)) in product.children)
                if isinstance(y, Add) and (y + 1).reads and _divides(y + 1, product):
                    branches.append(nonzero(y + 1))
        return tuple(branches)

    def _guarded(self, factors: list[Term], place: Place) -> Term:
        """No guard gives a factor more axes, so that a product of matrices stays one."""
        span, failing = self._span, [x for x in factors if self._may_fail(x)]
        for switch in [x for x in factors if self._switch(x) and not x.height]:
            support = self._supports.of(switch)
            open_ = tuple(branch for branch in support if branch not in place.guards)
            if switch not in factors or (
                support and not open_ and self._switch(switch) is _Switch.INDICES
            ):
                continue
            narrow = [x for x in failing if x is not switch and span(x) <= span(switch)]
            for n, x in enumerate(factors):
                if x in failing and x is not switch and x not in narrow:
                    own = tuple(branch for branch in open_ if span(branch[0]) <= span(x))
                    factors[n] = under([nonzero(switch)] if span(switch) <= span(x) else own, x)
                    failing[failing.index(x)] = factors[n]
            if narrow:
                group = [x for x in factors if x is switch or x in narrow]
                joint = under([nonzero(switch)], mul(*group))
                factors = [*(x for x in factors if x not in group), joint]
                failing = [*(x for x in failing if x not in group), joint]
        return mul(*factors)


def _is_power(term: Term) -> bool:
    return isinstance(term, Apply) and term.function == "pow"


def _divides(factor: Term, product: Term) -> bool:
    return all(part in product.children for part in factors_of(factor) if part.reads)
