"""What is given about values: conditions, assumptions, and that a maximum bounds each entry.

Each holds at all indices of a shape. Its instances are taken at the indices that a value mentions.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from symcat.ir import terms as t
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Letter, Pick, at_axes
from symcat.ir.maxima import with_maxima
from symcat.ir.signs import NIL, SATISFYING, Signs
from symcat.ir.terms import Compare, Term, substitute
from symcat.ir.variables import Var
from symcat.prover.trusted.normal.cases import (
    QUOTIENT,
    AnyLiteral,
    Case,
    Defining,
    IndexLiteral,
    SignLiteral,
    Split,
    in_range,
)
from symcat.prover.trusted.normal.rational import Atom, Rational, Ring, Undefined, within
from symcat.prover.trusted.problem import Condition

_MOST_INSTANCES = 16
_MOST_LITERALS = 24
_MOST_SPLITS = 7
_DEEPEST = 3


@dataclass(frozen=True, eq=False)
class Givens:
    """`conditions` only rule out branches. `assumed` ones, and the maxima among `definitions`, may
    also close a gap. `value` and `holds` normalise an instance, and consult none of these."""

    ring: Ring
    conditions: Sequence[Condition]
    assumed: Sequence[Condition]
    definitions: Mapping[Var, Term]
    value: Callable[[Term, Case], Rational]
    holds: Callable[[Term, Case], bool]
    _quotients: list[IndexLiteral] = field(default_factory=list)  # what defines each new letter

    def branches(self, split: Split, case: Case) -> list[AnyLiteral]:
        """The branches of a split, less what cannot be."""
        if self.definitions and not case.levels:  # outside a sum, `settle` brings in the bounds
            return replace(self, definitions={}).branches(split, case)
        literal = split.literal
        if isinstance(literal, SignLiteral):
            literals, others = self._about([literal.value], case)
            allowed = (
                case.assuming(*literals).possible(literal.value) if literals else literal.signs
            )
        else:
            picks = literal.index.picks
            others = list(self._instances([], [Index.of(x) for x in picks], case)) if picks else []

        def is_possible(branch: AnyLiteral) -> bool:
            guarded = [x for x in others if x.owner]  # a bound with cases seldom rules one out
            inner = case.assuming(branch) if guarded else case
            return not any(self._fails(x, inner) for x in guarded)

        if isinstance(literal, SignLiteral):
            each = (SignLiteral(literal.value, frozenset({s})) for s in literal.signs & allowed)
            signs = frozenset(s for x in filter(is_possible, each) for s in x.signs)
            if signs != literal.signs:  # that may answer the question, with no cases
                return [SignLiteral(literal.value, signs)] if signs else []
            return list(split.branches())
        return list(filter(is_possible, split.branches()))

    def settle(self, gap: Rational, case: Case) -> None:
        """Raise a split that may close a gap: one that the givens decide, or that they need."""
        active = replace(self, conditions=(), _quotients=[])
        literals, others = active._about([gap, *_own(case)], case)
        for row in active._quotients:
            if case.truth(row) is None:
                raise Defining(row)
        informed, factors = case.assuming(*literals), case.factors(gap)[1]
        for value in (
            (*(f for f, _, _ in factors), *(x.value for x in literals)) if literals else ()
        ):
            signs, before = (x.possible(value) & x.signs(value) for x in (informed, case))
            if signs <= NIL and signs != before:
                raise Split(SignLiteral(value, signs), within=case)
        # A bound says nothing where its scale is 0, but then neither does the gap.
        scales = {f for x in literals for f, _, _ in case.factors(x.value)[1] if f != x.value}
        for factor, _, signs in factors:
            if factor in scales and len(signs) > 1 and 0 in signs:
                raise Split(SignLiteral(factor, signs))
        for instance in others[: max(_MOST_SPLITS - len(case.known), 0)]:
            if instance.fails(lambda x: self.holds(x, case)):
                raise Undefined

    def _fails(self, instance: Condition, case: Case) -> bool:
        with suppress(Split, Undefined):
            return instance.fails(lambda term: self.holds(term, case))
        return False

    def _about(
        self, values: Sequence[Rational], case: Case
    ) -> tuple[list[SignLiteral], list[Condition]]:
        """The signs that instances give to polynomials related to these, and the instances that
        have cases."""
        found, others, literals = list[SignLiteral](), list[Condition](), dict[SignLiteral, None]()
        for instance in self._instances(values, [], case):
            if (literal := self._literal(instance, case)) is None:
                others.append(instance)
            elif not case.possible(literal.value) & literal.signs:
                raise Undefined
            else:
                found += case.narrowed(literal)
        atoms = {atom for value in values for atom in within(value)}
        while near := [x for x in found if x not in literals and atoms & {*x.value.atoms}]:
            literals.update(dict.fromkeys(near))
            atoms.update(*(within(x.value) for x in near))
        # Those that bring in no new atom are the likeliest to matter.
        own = {atom for value in values for atom in within(value)}
        return sorted(literals, key=lambda x: len({*x.value.atoms} - own))[:_MOST_LITERALS], others

    def _literal(self, instance: Condition, case: Case) -> SignLiteral | None:
        with suppress(Split, Undefined):
            if isinstance(term := instance.term, Compare) and all(
                self.holds(guard, case) == truth for guard, truth in instance.guards
            ):
                signs: Signs = SATISFYING[term.relation]
                return SignLiteral(self.value(term.lhs - term.rhs, case), signs)
        return None

    def _instances(
        self, values: Sequence[Rational], more: Sequence[Index], case: Case
    ) -> Iterator[Condition]:
        atoms = list(dict.fromkeys(atom for value in values for atom in within(value)))
        own = [*more, *(index for atom in atoms if not atom.bound for index in atom.indices)]
        # A case that fixes a pick's value has it among its facts, and no longer among the atoms.
        rows = sorted(row for row in case.facts.known if row.picks)
        picks = list(dict.fromkeys(pick for index in (*own, *rows) for pick in index.picks))
        own += [index for pick in picks for index in (Index.of(pick), *pick.at)]
        own += [Index.of(letter) for index in own for letter in sorted(index.letters)]
        free = frozenset[Letter]().union(*(x.letters for x in values), *(x.letters for x in more))
        free = free.union(*(row.letters for row in rows))
        indices = [index for index in dict.fromkeys(own) if _is_free(index, free)]
        for given in (*self.conditions, *self.assumed):
            fitting = [_within(indices, size, case) for size in given.shape]
            for at in itertools.islice(itertools.product(*fitting), _MOST_INSTANCES):
                yield given.mapped(partial(substitute, letters=at_axes(at)))
        for pick in (x for x in picks if _is_free(Index.of(x), free)):
            yield from self._bounds(pick, atoms, indices, free, case)

    def _bounds(
        self,
        pick: Pick,
        atoms: Sequence[Atom],
        indices: Sequence[Index],
        free: frozenset[Letter],
        case: Case,
    ) -> Iterator[Condition]:
        """The entry at an argmax is at least each other, and each that those are the maxima of."""
        best = substitute(self.definitions.get(pick.var, t.ZERO), at_axes(pick.at))
        if not (isinstance(best, t.Reduce) and best.monoid is t.Monoid.ARGMAX):
            return
        letter, rival = best.opened()
        top, ranges = substitute(rival, {letter: Index.of(pick)}), {letter: best.size}
        while (inner := self._maximum(rival)) is not None:
            letter, rival = inner.opened()
            ranges[letter] = inner.size
        fitting = []
        for letter, size in ranges.items():
            matched = (x for x in self._matched(rival, letter, atoms) if _is_free(x, free))
            picked = (x for x in indices if x.picks)
            fitting.append(_within([*matched, *picked, *indices], size, case))
        ranks = sorted(itertools.product(*(range(min(len(x), 6)) for x in fitting)), key=max)
        for choice in ranks[:_MOST_INSTANCES]:
            at = {x: own[k] for x, own, k in zip(ranges, fitting, choice, strict=True)}
            yield Condition(Compare(">=", top, substitute(rival, at)), (), (), "both")

    def _maximum(self, term: Term) -> t.Reduce | None:
        """The maximum over a range that a term is, if it is one."""
        while isinstance(term, t.Entry):
            if isinstance(found := with_maxima(term, self.definitions), t.Reduce):
                return found
            term = substitute(self.definitions.get(term.var, t.ZERO), at_axes(term.indices))
        return None

    def _matched(
        self, term: Term, letter: Letter, atoms: Sequence[Atom], depth: int = _DEEPEST
    ) -> Iterator[Index]:
        """Guesses for a letter's values at which a term reads an entry that is among the atoms."""
        for entry in t.subterms(term):
            if isinstance(entry, t.Entry) and letter in entry.letters:
                for atom in (x for x in atoms if x.head == ("entry", entry.var)):
                    for ours, theirs in zip(entry.indices, atom.indices, strict=False):
                        yield from self._digits(ours, letter, theirs)
                if depth and (body := self.definitions.get(entry.var)):
                    inner = substitute(body, at_axes(entry.indices))
                    yield from self._matched(inner, letter, atoms, depth - 1)

    def _digits(self, pattern: Index, letter: Letter, index: Index) -> Iterator[Index]:
        """A letter's value at which a pattern may be an index: alone, or as one of two digits."""
        if (root := (pattern - index).solve(letter)) is not None:
            yield root
        own = [x for x in sorted(pattern.letters) if x.kind == "fresh"]
        slopes = {x: (pattern.linear(x) or (Index(),))[0] for x in own}
        if len(own) != 2 or not Facts().entails((width := max(slopes.values())) - 1):
            return
        rest = index - pattern.substitute(dict.fromkeys(own, Index()))
        if width.is_constant:
            quotient = rest // int(width)
        elif len(rest.terms) == 1 and rest.picks and all(x.kind != "sum" for x in rest.letters):
            quotient = Index.of(Letter("given", self.ring.serial((rest, width)), "q", 2 * QUOTIENT))
            self._quotients.extend(in_range(rest - width * quotient, width))
        else:
            return
        yield quotient if slopes[letter] == width else rest - width * quotient


def _within(indices: Iterable[Index], size: Index, case: Case) -> list[Index]:
    return [x for x in dict.fromkeys(indices) if case.facts.within(x, case.index(size))]


def _own(case: Case) -> list[Rational]:
    return [literal.value for literal in case.known]


def _is_free(index: Index, free: frozenset[Letter]) -> bool:
    return all(letter in free or letter.kind == "given" for letter in index.letters)
