"""Where a term is known to be 0, through the arrays that it reads."""

from collections.abc import Iterable, Sequence, Set

from symcat.ir.facts import Facts
from symcat.ir.guards import Guard, opened, projected
from symcat.ir.index import Index, Letter, at_axes
from symcat.ir.terms import ZERO, Add, Compare, Entry, Mul, Power, Select, Term, is_sum, substitute
from symcat.ir.variables import Var

Guards = tuple[Guard, ...]  # the outermost first

_MOST = 4  # conditions kept for an array, so that they do not grow with a network's depth


def nonzero(term: Term) -> Guard:
    return Compare("!=", term, ZERO), True


def joined(groups: Iterable[Iterable[Guard]]) -> Guards:
    return tuple(dict.fromkeys(branch for group in groups for branch in group))


def in_all(groups: Sequence[Guards]) -> Guards:
    return tuple(branch for branch in groups[0] if all(branch in group for group in groups))


def moved(branches: Guards, place: dict[Letter, Index]) -> Guards:
    return tuple((substitute(condition, place), truth) for condition, truth in branches)


def peeled(term: Term) -> tuple[Guards, Term]:
    """The branches at the top of a term outside which it is 0, and what it is within them."""
    branches: list[Guard] = []
    while isinstance(term, Select) and ZERO in (term.then, term.otherwise):
        branches.append((term.condition, term.otherwise is ZERO))
        term = term.then if term.otherwise is ZERO else term.otherwise
    return tuple(branches), term


def occupied(term: Term, facts: Facts) -> Term | None:
    """The summand of a sum, if the guards on its indices are seen to leave at least one."""
    ranges, guards, body = opened(term)
    needed, is_exact = projected(guards, ranges, facts)
    return body if ranges and is_exact and not needed else None


class Supports:
    """Branches outside which terms are 0. It is told of the equations in their order.

    A factor that reads only `masks` counts as a condition: that it is not 0.
    """

    def __init__(self, masks: Set[Var] = frozenset()) -> None:
        self._masks = masks
        self._known: dict[Var, Guards] = {}

    def define(self, var: Var, body: Term) -> None:
        self._known[var] = self.of(body)[:_MOST]

    def of(self, term: Term) -> Guards:
        is_factor = term.reads and not (term.height or isinstance(term, Mul | Select | Power))
        if is_factor and all(var in self._masks for var in term.reads):
            return (nonzero(term),)
        match term:
            case Entry(var, indices) if self._known.get(var):
                return moved(self._known[var], at_axes(indices))
            case Select():
                branches, body = peeled(term)
                return joined([branches, self.of(body)]) if branches else ()
            case Mul(factors):
                return joined(map(self.of, factors))
            case Add(terms):
                return in_all([self.of(summand) for summand in terms])
            case Power(base, exponent) if exponent > 0:
                return self.of(base)
        if is_sum(term):
            return tuple(x for x in self.of(term.body) if term.letter not in x[0].letters)
        return ()
