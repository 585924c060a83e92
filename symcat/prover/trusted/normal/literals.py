"""What the literals of a sum say about its letters."""

import itertools
from collections.abc import Mapping, Sequence

from symcat.ir.deltas import solutions
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Letter, Quotient
from symcat.ir.signs import ANY, sign
from symcat.ir.terms import vanishes
from symcat.prover.trusted.normal.cases import AnyLiteral, Case, IndexLiteral, SignLiteral, Split
from symcat.prover.trusted.normal.polynomials import UNIT
from symcat.prover.trusted.normal.ranges import (
    Letters,
    Literals,
    by_need,
    digit_ranges,
    doubts,
    interval,
    normal,
    unused,
)
from symcat.prover.trusted.normal.rational import Rational

Change = Mapping[Letter, Index]


class LiteralRules:
    """An undecided literal raises `Split` if `strict`, and otherwise stays in the sum's atom."""

    def __init__(self, case: Case, *, strict: bool) -> None:
        self.case, self.strict = case, strict

    def tidied(self, letters: Letters, literals: Literals) -> Literals | None:
        """The literals that say something, each in normal form; None if they cannot hold."""
        kept: dict[AnyLiteral, None] = {}
        facts = self.facts(literals)
        for literal in map(normal, literals):
            if isinstance(literal, IndexLiteral) and literal.relation == "!=":
                # Leaving out an end of a range only shortens it.
                sides = [side for side in (literal.index, -literal.index) if facts.entails(side)]
                literal = normal(IndexLiteral(">=", sides[0] - 1)) if sides else literal
            if literal.letters.isdisjoint(letters) and (truth := self.truth(literal)) is not None:
                if not truth:
                    return None
            else:
                kept[literal] = None
        for guess in digit_ranges([x for x in kept if isinstance(x, IndexLiteral)], letters):
            if guess not in kept and facts.entails(guess.index):
                kept[guess] = None
        for literal in by_need([x for x in kept if isinstance(x, IndexLiteral)], letters):
            rest = Case(self.facts([x for x in kept if x != literal]))
            if (truth := rest.truth(literal)) is False:
                return None
            if truth:
                del kept[literal]
        signs: dict[Rational, frozenset[int]] = {}
        for x in kept:
            if isinstance(x, SignLiteral):
                signs[x.value] = signs.get(x.value, ANY) & x.signs
        tests = [SignLiteral(value, allowed) for value, allowed in signs.items() if allowed != ANY]
        if not all(signs.values()):
            return None
        for test in list(tests) if all(x.value.total for x in tests) else ():
            if test.value.bottom == UNIT:
                others = self.case.assuming(*(x for x in tests if x != test))
                if not (possible := others.signs(test.value)) & test.signs:
                    return None
                if possible <= test.signs:
                    tests.remove(test)
        return (*(x for x in kept if isinstance(x, IndexLiteral)), *tests)

    def truth(self, literal: AnyLiteral) -> bool | None:
        if isinstance(literal, SignLiteral) and not literal.value.total:
            return None  # it may be undefined where the other literals fail
        try:
            return self.case.holds(literal)
        except Split:
            if self.strict:
                raise
            return None

    def facts(self, literals: Sequence[AnyLiteral]) -> Facts:
        rows = [x for x in literals if isinstance(x, IndexLiteral) and x.relation != "!="]
        return self.case.facts.plus(
            *(x.index for x in rows), *(-x.index for x in rows if x.relation == "==")
        )

    def pinned(
        self, letters: Letters, literals: Literals, body: Rational
    ) -> tuple[Change, Letters] | None:
        """A change of letters that uses up an equation among the literals."""
        facts = self.facts(literals)
        equations = [
            x.index
            for x in literals
            if isinstance(x, IndexLiteral) and x.relation != "!=" and facts.entails(-x.index)
        ]
        for _, letter, value in solutions(map(vanishes, equations), letters):
            return {letter: value}, ()
        for index, letter in itertools.product(equations, letters):
            slope, rest = index.linear(letter) or (Index(), Index())
            if slope.is_constant and slope.constant and rest.letters.isdisjoint(letters):
                # The equation stays, and becomes the condition that this division is exact.
                return {letter: (rest * -sign(slope.constant)) // abs(slope.constant)}, ()
            for atom in index.atoms():
                if isinstance(atom, Quotient) and atom.dividend.solve(letter) is not None:
                    remainder = atom.dividend % atom.divisor
                    for r in range(min(atom.divisor, 16)):
                        if facts.entails_zero(remainder - r):
                            taken = body.letters.union(letters, *(x.letters for x in literals))
                            (new,) = unused(1, taken)
                            multiple = Index.of(new) * atom.divisor + r
                            return {letter: (atom.dividend - multiple).solve(letter) or Index()}, (
                                new,
                            )
        return None

    def is_gap(
        self, literal: AnyLiteral, letters: Letters, literals: Literals, piece: Rational
    ) -> bool:
        """Whether a literal leaves one value out of a letter's range, at which the piece is defined
        because it is at another."""
        if not (isinstance(literal, IndexLiteral) and literal.relation == "!="):
            return False
        gaps = [x for x in literals if isinstance(x, IndexLiteral) and x.relation == "!="]
        rest = tuple(x for x in literals if x not in gaps)
        for letter in (x for x in letters if x in literal.letters):
            own = [x for x in gaps if letter in x.letters]
            ends = interval(letter, rest)
            if ends and letter not in doubts(piece) and all(x.index.solve(letter) for x in own):
                enough = IndexLiteral(">=", ends[1] - ends[0] - len(own) - 1)
                if enough.letters.isdisjoint(letters) and self.truth(enough):
                    return True
        return False

    def nonempty(self, letters: Letters, literals: Literals) -> bool:
        """Whether taking each letter at a lower end is certain to satisfy the literals."""
        if not all(isinstance(x, IndexLiteral) and x.relation == ">=" for x in literals):
            return False
        rows = [x.index for x in literals if isinstance(x, IndexLiteral)]
        for letter in letters:
            lower = (row for row in rows if (row.linear(letter) or [None])[0] == Index.of(1))
            if (row := min(lower, key=lambda row: len(row.letters), default=None)) is None:
                return False
            change = {letter: row.solve(letter) or Index()}
            rows = [row.substitute(change) for row in rows]
        return all(map(self.case.facts.entails, rows))


def tidied(letters: Letters, literals: Literals, case: Case) -> Literals | None:
    return LiteralRules(case, strict=True).tidied(letters, literals)
