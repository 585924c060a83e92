"""That a term of a rewritten program has a value wherever a given term has one.

An entry has a value if its indices are in range and its right-hand side has one there. A branch
that is not taken needs none, so an array may lack values in entries that nothing reads.
"""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from symcat.ir import terms as t
from symcat.ir.budget import Budget, Exhausted
from symcat.ir.deltas import assuming, decided
from symcat.ir.facts import Facts
from symcat.ir.guards import Guard
from symcat.ir.index import Index, Letter, Shape, at_axes, axes, fresh
from symcat.ir.program import Program
from symcat.ir.signs import SATISFYING
from symcat.ir.terms import Term
from symcat.ir.variables import Var
from symcat.prover.trusted.conditions import own_needs
from symcat.prover.trusted.lemmas import margins
from symcat.prover.trusted.normal.cases import Case
from symcat.prover.trusted.normal.normaliser import Normaliser
from symcat.prover.trusted.normal.rational import Undefined
from symcat.prover.trusted.positivity import Positivity
from symcat.prover.trusted.problem import Condition

_NEVER = t.nonnegative(Index.of(-1))
_MOST_INSTANCES = 24
_WORK = 40_000  # on one need


class Need(NamedTuple):
    """At all values of some letters where the guards have their truth, `term` is an entry that has
    a value, or a condition that holds."""

    term: Term
    sizes: Mapping[Letter, Index]
    guards: tuple[Guard, ...]

    @property
    def facts(self) -> Facts:
        facts = Facts()
        for letter, size in self.sizes.items():
            facts = facts.ranging(Index.of(letter), size)
        for guard in self.guards:
            facts = assuming(facts, *guard)
        return facts

    @property
    def is_in_range(self) -> bool:
        if not isinstance(self.term, t.Entry):
            return False
        return all(map(self.facts.within, self.term.indices, self.term.var.shape))


def needs(term: Term, sizes: Mapping[Letter, Index], guards: tuple[Guard, ...]) -> Iterator[Need]:
    """All that a term needs to have a value, each after what its own parts need."""
    for pick in term.picks:
        yield Need(t.entry(pick.var, *pick.at), sizes, guards)
    if isinstance(term, t.Entry | t.Count | t.Test):
        tests = map(t.nonnegative, margins(term, of_arrays=False))
        yield from (Need(test, sizes, guards) for test in tests)
    match term:
        case t.Entry():
            yield Need(term, sizes, guards)
        case t.Slice(var, at):
            rest = {fresh(): size for size in var.shape[len(at) :]}
            yield from needs(t.entry(var, *at, *map(Index.of, rest)), {**sizes, **rest}, guards)
        case t.Reduce(monoid, _, size):
            letter, body = term.opened()
            yield from [Need(t.nonnegative(size - 1), sizes, guards)] * (monoid not in t.UNITS)
            yield from needs(body, {**sizes, letter: size}, guards)
        case t.Select(condition, then, otherwise):
            yield from needs(condition, sizes, guards)
            yield from needs(then, sizes, (*guards, (condition, True)))
            yield from needs(otherwise, sizes, (*guards, (condition, False)))
        case _:
            for child in term.children:
                yield from needs(child, sizes, guards)
            own = [*own_needs(term)]
            own += map(t.nonnegative, margins(term)) if isinstance(term, t.Matrix) else ()
            yield from (Need(condition, sizes, guards) for condition in own)


@lru_cache(maxsize=4096)  # most equations pass unchanged from one stage to the next
def _doubts(shape: Shape, body: Term) -> list[Need]:
    """What an equation needs, other than reads that are in range."""
    return [need for need in needs(body, at_axes(shape), ()) if not need.is_in_range]


class Definedness:
    """`program` computes each entry from earlier ones, which `listings` has checked."""

    def __init__(self, program: Program, budget: Budget) -> None:
        self._program, self._budget = program, budget

    @cached_property
    def positivity(self) -> Positivity:
        return Positivity(self._program, {})

    @cached_property
    def _total(self) -> set[Var]:
        """The arrays that have all their values at all inputs, by induction on the order."""
        total = {*self._program.inputs, *self._program.definitions}
        readers: dict[Var, list[Var]] = {}
        pending = []
        for var, body in self._program.definitions.items():
            self._budget.spend(0)
            for read in body.reads:
                readers.setdefault(read, []).append(var)
            own = _doubts(var.shape, body)
            if not (_is_whole(var, body) and all(self._is_plain(x, total) for x in own)):
                pending.append(var)
        while pending:
            if (var := pending.pop()) in total:
                total.remove(var)
                pending += readers.get(var, ())
        return total

    def _is_plain(self, need: Need, total: Collection[Var]) -> bool:
        """Whether a need is met at all inputs."""
        if isinstance(need.term, t.Entry):
            is_met = need.term.var in total and need.is_in_range
        else:
            is_met = self._truth(need.term, need.facts) is True
        return is_met or any(self._is_dead(need, k) for k in range(len(need.guards)))

    def _is_dead(self, need: Need, k: int) -> bool:
        guard, truth = need.guards[k]
        return self._truth(guard, need._replace(guards=need.guards[:k]).facts) == (not truth)

    def _truth(self, condition: Term, facts: Facts) -> bool | None:
        if isinstance(condition, t.Test):
            return decided(condition, facts)
        assert isinstance(condition, t.Compare)
        signs = self.positivity.signs(condition.lhs - condition.rhs, facts)
        own = SATISFYING[condition.relation]
        return signs <= own or (False if signs.isdisjoint(own) else None)

    def lacking(
        self,
        left: Term,
        right: Term,
        shape: Shape,
        opened: Mapping[Var, Term],
        normaliser: Normaliser,
    ) -> Term | None:
        """What the right term needs and is not shown to have where the left has a value, if any."""
        sizes = at_axes(shape)
        known = list(self._deep(needs(left, sizes, ()), opened, ()))

        def unmet(need: Need, within: tuple[Var, ...]) -> Term | None:
            self._budget.spend(20)
            term = need.term
            if not isinstance(term, t.Entry) and self._is_plain(need, ()):
                return None
            instances = [*dict.fromkeys(x for own in known for x in _instances(own, need, sizes))]
            wanted = _NEVER if isinstance(term, t.Entry) else term
            if Condition(wanted, (), (), "left") in instances or self._is_plain(need, self._total):
                return None
            instances.sort(key=lambda x: len(x.guards))
            if isinstance(term, t.Entry) and term.var in opened and term.var not in within:
                body = self._program.definitions.get(term.var)
                if body is not None and _is_whole(term.var, body):
                    body = t.substitute(opened[term.var], at_axes(term.indices))
                    ends = [need._replace(term=t.nonnegative(x)) for x in margins(term)]
                    inner = (*ends, *needs(body, need.sizes, need.guards))
                    if not (found := first(inner, (*within, term.var))):
                        return None
                    return None if self._follows(need, instances, normaliser) else found
            return None if self._follows(need, instances, normaliser) else term

        def first(own: Sequence[Need], within: tuple[Var, ...]) -> Term | None:
            return next(filter(None, (unmet(need, within) for need in own)), None)

        return first(list(needs(right, sizes, ())), ())

    def _deep(
        self, own: Iterator[Need], opened: Mapping[Var, Term], within: tuple[Var, ...]
    ) -> Iterator[Need]:
        """These needs, and those of the entries among them whose arrays are opened."""
        for need in own:
            self._budget.spend(10)
            yield need
            if isinstance(term := need.term, t.Entry):
                if term.var in opened and term.var not in within:
                    body = t.substitute(opened[term.var], at_axes(term.indices))
                    inner = needs(body, need.sizes, need.guards)
                    yield from self._deep(inner, opened, (*within, term.var))
                facts, ends = need.facts, margins(term)
                yield from (
                    need._replace(term=t.nonnegative(x)) for x in ends if not facts.entails(x)
                )

    def _follows(self, need: Need, known: Sequence[Condition], normaliser: Normaliser) -> bool:
        """Whether one of the known conditions fails in each case in which the need is not met."""
        change = dict(zip(need.sizes, axes(len(need.sizes)), strict=True))
        term = need.term
        if isinstance(term, t.Entry):
            is_total, tests = term.var in self._total, map(t.nonnegative, margins(term))
            terms = [*tests] if is_total else [_NEVER]
        else:
            terms = [term]
        moved = partial(Condition.mapped, change=partial(t.substitute, letters=change))
        wanted = [moved(Condition(x, (), need.guards, "right")) for x in terms]
        known = list(map(moved, known))

        def check(case: Case) -> None:
            holds = partial(normaliser.holds, case=case)
            if any(x.fails(holds) for x in wanted) and not any(x.fails(holds) for x in known):
                raise Exhausted

        with suppress(Exhausted, Undefined, RecursionError), self._budget.at_most(_WORK):
            normaliser.leaves(check, normaliser.over(tuple(need.sizes.values())))
            return True
        return False


def _is_whole(var: Var, body: Term, facts: Facts | None = None) -> bool:
    """Whether each value of a right-hand side is evidently one that its array can hold."""
    if var.below is None:
        return True
    facts = Facts().over(var.shape) if facts is None else facts
    match body:
        case t.Select(condition, then, otherwise):
            branches = ((then, True), (otherwise, False))
            return all(_is_whole(var, x, assuming(facts, condition, y)) for x, y in branches)
        case t.Number(value):
            return value.denominator == 1 and 0 <= value < int(var.below)
        case t.Count(index):
            return facts.within(index, var.below)
        case t.Entry(Var(below=Index() as below)) | t.Reduce(t.Monoid.ARGMAX, _, below):
            return int(below) <= int(var.below)
    return False


def _instances(known: Need, need: Need, fixed: Collection[Letter]) -> Iterator[Condition]:
    """What a known need says at a wanted one's indices. The `fixed` letters are common to both.

    Of an entry, it says that the wanted one has a value if it is the known one: where the wanted
    one has none, the guards of such an instance do not all hold.
    """
    free = [x for x in known.sizes if x not in fixed]
    gaps, values = list[Index](), dict[Letter, Index]()
    if isinstance(known.term, t.Entry):
        if not (isinstance(need.term, t.Entry) and need.term.var == known.term.var):
            return
        gaps = [i - j for i, j in zip(known.term.indices, need.term.indices, strict=True)]
    elif type(known.term) is not type(need.term):
        return
    for gap in gaps:
        for letter in (x for x in free if x not in values):
            if (value := gap.substitute(values).solve(letter)) is not None:
                values = {x: y.substitute({letter: value}) for x, y in values.items()}
                values[letter] = value
                break
    rest = [x for x in free if x not in values]
    used = frozenset[Letter]().union(known.term.letters, *(x.letters for x, _ in known.guards))
    options = [
        [*(Index.of(k) for k, n in reversed([*need.sizes.items()]) if n == known.sizes[x]), Index()]
        if x in used
        else [Index()]
        for x in rest
    ]
    facts = need.facts
    for choice in itertools.islice(itertools.product(*options), _MOST_INSTANCES):
        at = dict(zip(rest, choice, strict=True))
        at |= {letter: value.substitute(at) for letter, value in values.items()}
        ends = [x for k in free for x in (Index.of(k), known.sizes[k] - Index.of(k) - 1)]
        guards = [(t.nonnegative(x), True) for x in ends] + list(known.guards)
        guards += ((t.vanishes(gap), True) for gap in gaps)
        term = _NEVER if isinstance(known.term, t.Entry) else t.substitute(known.term, at)
        moved = ((t.substitute(guard, at), truth) for guard, truth in guards)
        truths = {x: _evident(*x, need.guards, facts) for x in moved}
        if False not in truths.values():
            yield Condition(term, (), tuple(x for x in truths if truths[x] is None), "left")


def _evident(guard: Term, truth: bool, around: Sequence[Guard], facts: Facts) -> bool | None:
    """Whether a guard has this truth within some others, if that is plain."""
    if (guard, truth) in around or (guard, not truth) in around:
        return (guard, truth) in around
    found = decided(guard, facts) if isinstance(guard, t.Test) else None
    return None if found is None else found == truth
