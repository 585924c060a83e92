"""Rules on whole atoms, which need to know the case or the assumed equations."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

from symcat.ir.index import Index, at_axes
from symcat.ir.signs import POSITIVE
from symcat.ir.terms import Term, substitute
from symcat.prover.trusted.normal import functions
from symcat.prover.trusted.normal.cases import Case, SignLiteral, Split, in_range, modulo
from symcat.prover.trusted.normal.equations import Rule, inverse_rules, matches, mirror, wildcards
from symcat.prover.trusted.normal.products import multiplied, opened_product
from symcat.prover.trusted.normal.ranges import Letters
from symcat.prover.trusted.normal.rational import Atom, Rational, Undefined
from symcat.prover.trusted.normal.regrouping import triangles
from symcat.prover.trusted.normal.series import from_zero, geometric
from symcat.prover.trusted.normal.sums import guarded, opened, substituted, summed
from symcat.prover.trusted.problem import Condition

ASSUMED = "an assumed equation"


class NoFormula(Exception):
    """An array's entries branch on their values."""


def blended(compute: Callable[[Case], Rational], case: Case, letters: Letters) -> Rational:
    """One formula for all values of some letters, with a factor 0 or 1 for each test on them."""
    try:
        return compute(case)
    except Split as split:
        if (literal := split.literal).letters.isdisjoint(letters):
            raise
    if isinstance(literal, SignLiteral) or literal.index.picks:
        raise NoFormula
    try:
        yes, no = (
            blended(compute, case.assuming(x), letters) for x in (literal, literal.negated())
        )
        if literal.relation == "==" and no.total:
            solved = {x: at for x, at in case.assuming(literal).solved.items() if x in letters}
            return no + guarded((literal,), yes - substituted(no, solved))
    except Undefined:
        raise NoFormula from None  # the branch may be empty
    return guarded((literal,), yes) + guarded((literal.negated(),), no)


@dataclass(frozen=True, eq=False)
class AssumedEquation:
    """An assumed equation. `value` normalises terms by the equations before it."""

    condition: Condition
    value: Callable[[Term, Case], Rational]
    number: int

    @property
    def letters(self) -> Letters:
        """Its own, since one equation's form may be needed while another's is being found."""
        return wildcards(len(self.condition.shape), str(self.number))

    def gap(self, at: Sequence[Index], case: Case) -> Rational:
        """A value that is 0, and as simple as can be."""
        lhs, rhs = substitute(self.condition.term, at_axes(at)).children
        gap = self.value(lhs - rhs, case)
        loose = [f for f, k, signs in case.factors(gap)[1] if k > 0 and 0 in signs]
        return loose[0] if len(loose) == 1 else gap

    def form(self, case: Case) -> Any:
        """A `Rule`, a `mirror`, or else the value whose instances are 0."""
        while case.outer:
            case = case.outer
        if self not in case.memo:
            letters, shape = self.letters, self.condition.shape
            at = tuple(map(Index.of, letters))
            ranges = (x for pair in zip(at, shape, strict=True) for x in in_range(*pair))
            try:
                zero = blended(partial(self.gap, at), case.assuming(*ranges), letters)
            except NoFormula:
                case.memo[self] = None
            else:
                rule = Rule.of(zero, dict(zip(letters, shape, strict=True)))
                case.memo[self] = rule or mirror(zero, letters, shape) or zero
        return case.memo[self]

    def reduced(self, value: Rational, zero: Rational, case: Case) -> Rational:
        """The value, modulo the instances that it mentions."""
        letters, shape = self.letters, self.condition.shape
        for change in matches(zero, tuple(x for x in letters if x in zero.letters), value):
            at = [change.get(x, Index()) for x in letters]
            fits = all(case.facts.within(i, case.index(n)) for i, n in zip(at, shape, strict=True))
            if fits and (gap := self.gap(at, case)) and (less := modulo(value, gap)) != value:
                value.ring.uses[ASSUMED] = None
                value = less
        return value


@dataclass(frozen=True, eq=False)
class Simplifier:
    equations: Sequence[AssumedEquation]

    def entry(self, atom: Atom, value: Rational, case: Case) -> Rational:
        """An array's entry, which is the value of this atom."""
        for form in (equation.form(case) for equation in self.equations):
            if isinstance(form, tuple) and form[0].head == atom.head:
                value.ring.uses[ASSUMED] = None
                return form[1](*atom.indices)
        return value

    def __call__(self, value: Rational, case: Case) -> Rational:
        changes = {}
        for atom in value.atoms:
            if atom.kind in ("sum", "exp", "log"):
                if (key := (self, atom)) not in case.memo:
                    found = self._rewritten(atom, case)
                    case.memo[key] = found and self(found, case)
                if (found := case.memo[key]) is not None:
                    changes[atom] = lambda k, x=found: functions.power(x, Fraction(k), case)
        value = case.reduced(value.replaced(changes)) if changes else value
        for equation in self.equations:
            zero = equation.form(case)
            if isinstance(zero, Rational) and not zero.variables.isdisjoint(value.variables):
                value = equation.reduced(value, zero, case)
        return value

    def _rewritten(self, atom: Atom, case: Case) -> Rational | None:
        ring, inner = atom.values[0].ring, atom.values[0].atom
        if atom.kind == "sum":
            return self._sum(atom, case)
        if atom.kind == "log" and inner and inner.head == ("of array", "product"):
            ring.uses["the logarithm of a product is a sum"] = None
            letter, first, stop, body = opened_product(inner, ())
            rows = in_range(Index.of(letter) - first, stop - first)
            return summed((letter,), rows, functions.log_abs(body), case) if body else None
        if atom.kind == "exp" and inner and inner.kind == "sum" and len(inner.bound) == 1:
            summand = inner.values[0].atom
            if summand and summand.kind == "log" and summand.values[0].signs == POSITIVE:
                ring.uses["the logarithm of a product is a sum"] = None
                (letter,), literals, body = opened(inner, {})
                return multiplied(letter, literals, functions.exp(body, None), case)
        is_of_sum = atom.kind == "exp" and inner and inner.kind == "sum" and inner.total
        if inner and is_of_sum and (ends := from_zero(inner, case)) is not None:
            return functions.exp(ends, None)
        plain = functions.unlogged(own := ring.of(atom), case)
        return None if plain == own else plain

    def _sum(self, atom: Atom, case: Case) -> Rational | None:
        body, ring = atom.values[0], atom.values[0].ring
        inverts = any(x.head == ("of array", "inverse") for x in body.atoms)
        counts = any(x.kind == "parity" or (x.kind == "exp" and _counts(x)) for x in body.atoms)
        forms = (equation.form(case) for equation in self.equations)
        rules = [(form, ASSUMED) for form in forms if isinstance(form, Rule)]
        gaps = {Index.of(i) - Index.of(j) for i, j in itertools.permutations(atom.bound, 2)}
        is_triangle = atom.total and any(row - row.constant in gaps for row in atom.indices)
        if atom.bound and not (inverts or counts or rules or is_triangle):
            return None
        letters, literals, body = opened(atom, {})
        if not letters:
            decided = summed(letters, literals, body, case)
            return None if atom in decided.atoms else decided
        for factor in dict.fromkeys(x for monomial in body.top for x, _ in monomial):
            if factor.head == ("of array", "inverse"):
                if (key := ("inverse", factor.values[0])) not in case.memo:
                    case.memo[key] = inverse_rules(factor, case)
                rules += [(x, "a matrix times its inverse is the identity") for x in case.memo[key]]
        for rule, name in rules:
            if (found := rule.applied(letters, literals, body, case)) is not None:
                ring.uses[name] = None
                return found
        if counts and (found := geometric(letters, literals, body, case)) is not None:
            return found
        return triangles(ring.of(atom), case).get(atom) if is_triangle else None


def _counts(atom: Atom) -> bool:
    return any(inner.kind == "count" for inner in atom.values[0].atoms)
