"""What is given about values: conditions, assumptions, and that a maximum bounds each entry.

Each holds at all indices of a shape. Its instances are taken at the indices that a value mentions.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from symcat.ir import terms as t
from symcat.ir.index import Index, Letter, Pick, at_axes, axes
from symcat.ir.signs import NIL, SATISFYING, Signs
from symcat.ir.terms import Compare, Term, substitute
from symcat.ir.variables import Var
from symcat.prover.trusted.normal.cases import AnyLiteral, Case, SignLiteral, Split
from symcat.prover.trusted.normal.rational import Atom, Rational, Undefined, within
from symcat.prover.trusted.problem import Condition

_MOST_INSTANCES = 16
_MOST_LITERALS = 24
_DEEPEST = 3


@dataclass(frozen=True, eq=False)
class Givens:
    """`conditions` only rule out branches. `assumed` ones, and the maxima among `definitions`, may
    also close a gap. `value` and `holds` normalise an instance, and consult none of these."""

    conditions: Sequence[Condition]
    assumed: Sequence[Condition]
    definitions: Mapping[Var, Term]
    value: Callable[[Term, Case], Rational]
    holds: Callable[[Term, Case], bool]

    def branches(self, split: Split, case: Case) -> list[AnyLiteral]:
        """The branches of a split, less what cannot be."""
        literal = split.literal
        if isinstance(literal, SignLiteral):
            literals, others = self._about([literal.value], case, 1)
            allowed = (
                case.assuming(*literals).possible(literal.value) if literals else literal.signs
            )
        else:
            picks = literal.index.picks
            others = list(self._instances([], [Index.of(x) for x in picks], case)) if picks else []

        def is_possible(branch: AnyLiteral) -> bool:
            inner = case.assuming(branch) if others else case
            return not any(self._fails(x, inner) for x in others)

        if isinstance(literal, SignLiteral):
            each = (SignLiteral(literal.value, frozenset({s})) for s in literal.signs & allowed)
            signs = frozenset(s for x in filter(is_possible, each) for s in x.signs)
            if signs != literal.signs:  # that may answer the question, with no cases
                return [SignLiteral(literal.value, signs)] if signs else []
            return list(split.branches())
        return list(filter(is_possible, split.branches()))

    def settle(self, gap: Rational, case: Case) -> None:
        """Raise a split that may close a gap: one that the givens decide, or that they need."""
        values = [gap, *(x.value for x in case.known)]
        literals, others = replace(self, conditions=())._about(values, case, 2)
        informed = case.assuming(*literals)
        factors = [factor for factor, _, _ in case.factors(gap)[1]]
        for value in (*factors, *(x.value for x in literals)) if literals else ():
            if (signs := informed.possible(value)) <= NIL and signs != case.possible(value):
                raise Split(SignLiteral(value, signs))
        for instance in others:
            if instance.fails(lambda x: self.holds(x, case)):
                raise Undefined

    def _fails(self, instance: Condition, case: Case) -> bool:
        with suppress(Split, Undefined):
            return instance.fails(lambda term: self.holds(term, case))
        return False

    def _about(
        self, values: Sequence[Rational], case: Case, rounds: int
    ) -> tuple[list[SignLiteral], list[Condition]]:
        """The signs that instances give to polynomials related to these, and the instances that
        have cases."""
        literals, others, values = dict[SignLiteral, None](), dict[Condition, None](), [*values]
        for _ in range(rounds):
            found: list[SignLiteral] = []
            for instance in self._instances(values, [], case):
                if (literal := self._literal(instance, case)) is None:
                    others[instance] = None
                elif not case.possible(literal.value) & literal.signs:
                    raise Undefined
                else:
                    found += case.narrowed(literal)
            atoms = {atom for value in values for atom in value.atoms}
            while near := [x for x in found if x not in literals and atoms & {*x.value.atoms}]:
                literals.update(dict.fromkeys(near))
                atoms.update(*(x.value.atoms for x in near))
            values += [x.value for x in literals]
        return list(literals)[:_MOST_LITERALS], list(others)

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
        picks = list(dict.fromkeys(pick for index in own for pick in index.picks))
        own += [index for pick in picks for index in (Index.of(pick), *pick.at)]
        own += [Index.of(letter) for index in own for letter in sorted(index.letters)]
        free = frozenset[Letter]().union(*(x.letters for x in values), *(x.letters for x in more))
        indices = [index for index in dict.fromkeys(own) if _is_free(index, free)]
        bounds = [x for pick in picks for x in self._bound(pick, free)]
        for given in (*self.conditions, *self.assumed, *bounds):
            fitting = []
            for axis, size in zip(axes(len(given.shape)), given.shape, strict=True):
                matched = self._matched(given.terms, axis, atoms) if given in bounds else ()
                choices = dict.fromkeys([*(x for x in matched if _is_free(x, free)), *indices])
                fitting.append([x for x in choices if case.facts.within(x, case.index(size))])
            for at in itertools.islice(itertools.product(*fitting), _MOST_INSTANCES):
                instance = given.mapped(partial(substitute, letters=at_axes(at)))
                yield instance.mapped(partial(substitute, letters=_RESTORED))

    def _bound(self, pick: Pick, free: frozenset[Letter]) -> Iterator[Condition]:
        """The entry at an argmax is at least each other. The pick's own axes are held apart."""
        body = self.definitions.get(pick.var)
        if isinstance(body, t.Reduce) and body.monoid is t.Monoid.ARGMAX:
            best = Index.of(pick).substitute(_HELD)
            at = at_axes(index.substitute(_HELD) for index in pick.at)
            sides = (substitute(body.body, {**at, body.letter: x}) for x in (best, *axes(1)))
            if _is_free(Index.of(pick), free):
                yield Condition(Compare(">=", *sides), (body.size,), (), "both")

    def _matched(
        self, terms: Iterable[Term], axis: Index, atoms: Sequence[Atom], depth: int = _DEEPEST
    ) -> Iterator[Index]:
        """The values of an axis at which some terms read an entry that is among the atoms."""
        assert axis.letter
        for entry in t.subterms(*terms):
            if isinstance(entry, t.Entry) and axis.letter in entry.letters:
                for atom in (x for x in atoms if x.head == ("entry", entry.var)):
                    pairs = zip(entry.indices, atom.indices, strict=False)
                    roots = ((a - b.substitute(_HELD)).solve(axis.letter) for a, b in pairs)
                    yield from (x.substitute(_RESTORED) for x in roots if x is not None)
                if depth and (body := self.definitions.get(entry.var)):
                    inner = substitute(body, at_axes(entry.indices))
                    yield from self._matched([inner], axis, atoms, depth - 1)


# While a given's own first axis is in use, the case's has another name.
_HELD = {Letter("axis", 0): Index.of(Letter("held"))}
_RESTORED = {Letter("held"): Index.of(Letter("axis", 0))}


def _is_free(index: Index, free: frozenset[Letter]) -> bool:
    return all(letter in free or letter.kind == "given" for letter in index.letters)
