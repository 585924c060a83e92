"""The signs that a term can have wherever it is defined, from the signs of its parts."""

from collections import Counter
from collections.abc import Mapping
from typing import assert_never

from symcat.ir import terms as t
from symcat.ir.deltas import assuming, decided
from symcat.ir.facts import Facts
from symcat.ir.index import Index, at_axes
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.program import Program
from symcat.ir.signs import (
    ANY,
    NIL,
    NONNEGATIVE,
    NONZERO,
    POSITIVE,
    Signs,
    plus,
    raised,
    sign,
    times,
)
from symcat.ir.variables import Var


class Positivity:
    """`declared` are the signs of inputs. Those of the program's own variables are worked out."""

    def __init__(self, program: Program, declared: Mapping[Var, Signs]) -> None:
        self.known = dict(declared)
        self._masks: dict[Var, t.Term] = {}  # definitions whose signs depend on the indices
        for var, body in program.definitions.items():
            self.known[var] = self.signs(body, program.facts.over(var.shape))
            if isinstance(body, t.Select) and var not in program.time_axes and not body.height:
                self._masks[var] = body

    def signs(self, term: t.Term, facts: Facts, depth: int = 2) -> Signs:
        """`depth` is how many more definitions may be opened."""

        def of(part: t.Term, facts: Facts = facts) -> Signs:
            return self.signs(part, facts, depth)

        match term:
            case t.Number(value):
                return frozenset({sign(value)})
            case t.Count(index):
                if not facts.entails(index):
                    return ANY
                return POSITIVE if facts.entails(index - 1) else NONNEGATIVE
            case t.Entry(var, indices):
                if depth and var in self._masks:
                    body = t.substitute(self._masks[var], at_axes(indices))
                    return self.signs(body, facts, depth - 1)
                return self.known.get(var, ANY)
            case t.Add(terms):
                return plus(map(of, terms)) & self._against_one(term, facts, depth)
            case t.Mul(factors):
                return times(raised(of(x), power) for x, power in Counter(factors).items())
            case t.Power(base, exponent):
                return raised(of(base), exponent) or ANY
            case t.Apply(function, arguments):
                return PRIMITIVES[function].signs(*map(of, arguments))
            case t.Reduce(t.Monoid.SUM, _, size):
                letter, body = term.opened()
                signs = of(body, facts.ranging(Index.of(letter), size))
                if signs >= NONZERO:
                    return ANY
                if not facts.entails(size - 1):
                    return signs | NIL
                if 0 not in signs:
                    return signs
                # No terms cancel, so one that is not 0 is enough, as under a causal mask.
                places = [Index(), size - 1, *map(Index.of, sorted(term.letters))]
                ones = (t.substitute(body, {letter: k}) for k in places if facts.within(k, size))
                return signs - NIL if any(0 not in of(one) for one in ones) else signs
            case t.Reduce(t.Monoid.PRODUCT, _, size):
                letter, body = term.opened()
                return of(body, facts.ranging(Index.of(letter), size)) | POSITIVE
            case t.Select(condition, then, otherwise):
                if (
                    isinstance(condition, t.Test)
                    and (truth := decided(condition, facts)) is not None
                ):
                    return of(then if truth else otherwise)
                branches = ((then, True), (otherwise, False))
                yes, no = (of(x, assuming(facts, condition, truth)) for x, truth in branches)
                return yes | no
            case t.Given(_, body) | t.BatchMean(body) | t.Kink(body=body):
                return of(body)
            case t.Reduce() | t.Matrix() | t.Slice() | t.Draw() | t.Call() | t.Test() | t.Compare():
                return ANY
            case _:
                assert_never(term)

    def _against_one(self, term: t.Add, facts: Facts, depth: int) -> Signs:
        """For a number c above 0, c**e - 1 has the sign of (c - 1) e."""
        for direction in (1, -1):
            if len(term.terms) == 2 and term.terms[0] is t.number(-direction):
                match term.terms[1] * direction:
                    case t.Apply("pow" | "ipow", (t.Number(base), exponent)) if base > 0:
                        own = frozenset({sign(base - 1) * direction})
                        return times([own, self.signs(exponent, facts, depth)])
        return ANY
