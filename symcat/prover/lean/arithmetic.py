"""Arithmetic in the field: normal forms, signs, and the small lemmas that justify them to Lean.

Whatever is not an operator or a number is an atom. Nothing here is trusted: it only predicts which
lemmas Lean will accept.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from symcat.ir.budget import Budget
from symcat.ir.facts import Facts
from symcat.ir.index import Index
from symcat.ir.signs import ANY, NIL, NONZERO, Signs, sign
from symcat.ir.terms import (
    ONE,
    ZERO,
    Apply,
    Compare,
    Count,
    Entry,
    Monoid,
    Number,
    Reduce,
    Term,
    add,
    mul,
    number,
    power,
)
from symcat.prover.lean.hypotheses import Hypotheses
from symcat.prover.lean.notation import Translation
from symcat.prover.lean.scopes import Context
from symcat.prover.lean.script import Lemma, Proof, Tactics, applied
from symcat.prover.lean.syntax import (
    ROOT,
    Comparison,
    Operation,
    Phrase,
    Unsupported,
    lowered,
    numeral,
    operated,
    operation,
)
from symcat.prover.trusted.normal.cases import factored
from symcat.prover.trusted.normal.rational import Atom, Rational, Ring
from symcat.prover.trusted.normal.signs import consistent

_INVERSE = "Field.IsOrdered.inv_pos_iff.mpr"
_PATIENT = "grind (ringSteps := 10000000)"  # clearing denominators may pass the usual limit
Fact: TypeAlias = tuple[Comparison, Proof]


class Equal(NamedTuple):
    """A term, and the proof that another equals it. None means that they are the same."""

    term: Term
    proof: Proof | None = None


class Sign(NamedTuple):
    """A proof that a term is positive or, if not `strict`, at least 0."""

    strict: bool
    proof: Proof

    @property
    def weak(self) -> Proof:
        return applied("weaken", self.proof) if self.strict else self.proof

    def transported(self, same: Proof | None) -> "Sign":
        """The sign of a term that is proved equal to this one's."""
        rule = f"transport (fun a b => a {'>' if self.strict else '≥'} b)"
        return self._replace(proof=applied(rule, same, None, self.proof)) if same else self


def versus_zero(relation: str, term: Term) -> Comparison:
    return Comparison(Compare(relation, term, ZERO))  # type: ignore[arg-type]


class Arithmetic(ABC):
    """With `identities`, the powers of roots and sines are reduced."""

    def __init__(
        self, notation: Translation, hypotheses: Hypotheses, budget: Budget, *, identities: bool
    ) -> None:
        self.notation, self.hypotheses, self.identities = notation, hypotheses, identities
        self.ring = Ring(budget, Facts())
        self.doubted: dict[Term, None] = {}  # denominators that were not shown to be non-zero
        self.consulting: list[object] = []  # the hypotheses that are being expanded
        self._asking: list[Comparison] = []

    @abstractmethod
    def givens(self, about: Term, scope: Context) -> Iterable[Fact]:
        """Instances of the hypotheses that may bear on a term."""

    @abstractmethod
    def defined_sign(self, entry: Entry, scope: Context) -> Sign | None:
        """The sign that an entry has by its definition."""

    def value(self, term: Term, scope: Context) -> Rational:
        scope = scope.around(term)
        if (value := scope.memo.get(key := ("value", term))) is None:
            self.ring.budget.spend()
            value = self._value(lowered(term), scope)
            if not self.consulting:
                scope.memo[key] = value
        return value

    def _value(self, term: Term, scope: Context) -> Rational:
        if isinstance(term, Number):
            return self.ring.constant(term.value)
        if isinstance(term, Operation) and not self._is_atom(term, scope):
            a, b = (self.value(term.operands[k], scope) for k in (0, -1))
            match term.operator:
                case "+" | "-":
                    return a + b if term.operator == "+" else a - b
                case "*":
                    return a * b
                case "neg":
                    return -a
            return a ** (-1 if term.operator == "inv" else term.exponent)
        atom = self.ring.atom(("term", term))
        if self.identities and atom.cap is None and (cap := _cap(term)):
            atom.cap = cap[0], self.value(cap[1], scope)
        return self.ring.of(atom)

    def _is_atom(self, term: Term, scope: Context) -> bool:
        if isinstance(term, Operation):
            return term.operator == "inv" and not self.is_invertible(term.operands[0], scope)
        return not isinstance(term, Number)

    def is_invertible(self, term: Term, scope: Context) -> bool:
        return self._invertible(term, scope) is not None

    def canonical(self, value: Rational) -> Term:
        """The term for a normal form, with its denominator in factors."""
        top = add(
            *(
                mul(number(c), *(power(term_of(atom), k) for atom, k in monomial))
                for monomial, c in sorted(value.top.items())
            )
        )
        scale, below = factored(Rational(self.ring, value.bottom, self.ring.one.top))
        inverses = (power(operation("inv", self.canonical(factor)), k) for factor, k in below)
        return mul(number(1 / scale), top, *inverses)

    def algebra(self, lhs: Term, rhs: Term, scope: Context) -> Proof | None:
        """The proof that two terms with one normal form are equal."""
        if self.notation.text(lhs) == self.notation.text(rhs):
            return None
        if self.value(lhs, scope) != self.value(rhs, scope):
            raise Unsupported("a denominator is not known to differ from 0")
        return self.derived(Comparison(Compare("==", lhs, rhs)), [], scope)

    def derived(
        self,
        goal: Comparison,
        premises: Sequence[Fact],
        scope: Context,
        whole: Collection[Term] = (),
    ) -> Proof:
        """A lemma in which the atoms and the `whole` terms are variables, and its application."""
        names: dict[Term, str] = {}
        facts = dict(premises)

        def write(term: Term) -> Phrase:
            term = lowered(term)
            if isinstance(term, Number) and term not in whole:
                return numeral(term.value)
            if isinstance(term, Operation) and term not in whole and not self._is_atom(term, scope):
                if term.operator == "inv":
                    facts.update(self._invertible(term.operands[0], scope) or ())
                return operated(term, write)
            if term not in names:
                names[term] = f"x{len(names) + 1}"
                facts.update(() if whole else self._relations(term, scope))
            return Phrase(names[term])

        conclusion = goal.written(write)
        binders: list[str] = []  # writing one premise may call for more
        while len(binders) < len(facts):
            binders.append(f"(_ : {list(facts)[len(binders)].written(write)})")
        variables = [f"{{{' '.join(names.values())} : K}}"] if names else []
        signature = " ".join([*variables, *binders, ":", conclusion])
        lemma = Lemma(signature, _PATIENT if "⁻¹" in signature else "grind")
        return scope.have(goal.written(self.notation.text), applied(lemma, *facts.values()))

    def _relations(self, atom: Term, scope: Context) -> Iterator[Fact]:
        if self.identities and isinstance(atom, Apply) and (cap := _cap(atom)):
            relation = Comparison(Compare("==", power(atom, cap[0]), cap[1]))
            if atom.function == "sin":
                proof = applied(self.hypotheses.law("sin", "sq"), "_")
            elif found := self.sign(cap[1], scope):
                proof = applied(self.hypotheses.law(atom.function, "pow"), "_", found.weak)
            else:
                raise Unsupported("a root's argument is not known to be at least 0")
            yield relation, scope.have(relation.written(self.notation.text), proof)

    def _invertible(self, term: Term, scope: Context) -> list[Fact] | None:
        """The proofs that each factor of a denominator is not 0."""
        scale, factors = factored(self.value(term, scope))
        facts = []
        for factor in (self.canonical(factor) for factor, _ in factors):
            if (proof := self.established(claim := versus_zero("!=", factor), scope)) is None:
                self.doubted[factor] = None
                return None
            facts.append((claim, proof))
        return facts if scale else None

    def established(self, claim: Comparison, scope: Context) -> Proof | None:
        """A proof of a comparison, if one follows from signs and linear arithmetic."""
        outer = scope.around(claim.compare)
        scope = outer if outer.known == scope.known else scope  # a case may be contradictory
        if (key := ("established", claim)) in scope.memo:
            return scope.memo[key]
        if claim in self._asking:  # a hypothesis about it divides by it
            return None
        self.ring.budget.spend(20)
        gap = self.gap(claim, scope)
        whole = self.canonical(gap)
        premises: list[Fact] = []
        proof = None
        self._asking.append(claim)
        try:
            for more in (self._signs(gap, scope), scope.known, self.givens(whole, scope)):
                premises += more
                if proof := self._deduced(claim, premises, scope):
                    break
        finally:
            self._asking.pop()
        if proof is not None or not self.consulting:
            scope.memo[key] = proof
        return proof

    def gap(self, claim: Comparison, scope: Context) -> Rational:
        return self.value(claim.compare.lhs, scope) - self.value(claim.compare.rhs, scope)

    def _signs(self, value: Rational, scope: Context) -> Iterator[Fact]:
        """What the shapes of a value, its monomials and its factors say about their signs."""
        monomials = (Rational(self.ring, {m: Fraction(1)}, value.bottom) for m in value.top)
        terms = dict.fromkeys(map(self.canonical, (value, -value, *monomials)))
        signs: list[tuple[Term, Sign | None]]
        signs = [(x, self._plain_sign(x, scope)) for x in terms if not isinstance(x, Number)]
        factors = factored(value)[1]
        if sum(abs(k) for _, k in factors) > 1 or any(k < 0 for _, k in factors):
            signs.append(self._oriented(factors, scope))
        for term, found in signs:
            if found:
                claim = versus_zero(">" if found.strict else ">=", term)
                yield claim, scope.have(claim.written(self.notation.text), found.proof)

    def _oriented(
        self, factors: Sequence[tuple[Rational, int]], scope: Context
    ) -> tuple[Term, Sign | None]:
        """The product of the factors' absolute values and its sign, if their signs are known."""
        product: Term = ONE
        total = self._plain_sign(product, scope)
        for factor, exponent in factors:
            turns = (
                (term, self.sign(term, scope)) for term in map(self.canonical, (factor, -factor))
            )
            term, found = next((turn for turn in turns if turn[1]), (ONE, None))
            if total is None or found is None or (exponent < 0 and not found.strict):
                return product, None
            if exponent < 0:
                term, found = operation("inv", term), Sign(True, applied(_INVERSE, found.proof))
            for _ in range(abs(int(exponent))):
                product, total = operation("*", product, term), _product_sign(total, found)
        return product, total

    def _deduced(self, claim: Comparison, premises: Sequence[Fact], scope: Context) -> Proof | None:
        if proof := dict(premises).get(claim):
            return proof
        goal = self.gap(claim, scope)
        known = {fact: (self.gap(fact[0], scope), fact[0].signs) for fact in premises}

        def suffice(facts: Iterable[Fact]) -> bool:
            constraints = [known[fact] for fact in facts]
            return not any(
                _possible([*constraints, (goal, frozenset({s}))]) for s in ANY - claim.signs
            )

        if suffice(needed := list(known)):
            for fact in known:
                others = [other for other in needed if other != fact]
                needed = others if suffice(others) else needed
            return self._linearly(claim, needed, scope)
        for fact, (gap, signs) in known.items():
            if claim.signs == NONZERO >= signs and goal.monic()[1] in dict(factored(gap)[1]):
                return self.derived(claim, [fact], scope)
            if (
                signs == NIL
                and 0 in claim.signs
                and dict(factored(goal)[1]).get(gap.monic()[1], 0) > 0
            ):
                zero = Comparison(Compare("==", claim.compare.lhs, claim.compare.rhs))
                proof = self.derived(zero, [fact], scope)
                return proof if zero == claim else self._linearly(claim, [(zero, proof)], scope)
        return None

    def _linearly(self, claim: Comparison, premises: Sequence[Fact], scope: Context) -> Proof:
        """By linear arithmetic, which Lean has for integer multiples of monomials.

        Any other side becomes a variable, tied to its normal form by an equation.
        """

        def special(term: Term) -> bool:
            term = lowered(term)
            if isinstance(term, Number):
                return term.value.denominator > 1
            if isinstance(term, Operation) and not self._is_atom(term, scope):
                return term.operator == "inv" or any(map(special, term.operands))
            return self.identities and _cap(term) is not None

        facts, whole = list(premises), set()
        for comparison in (claim, *(premise for premise, _ in premises)):
            sides = comparison.compare.lhs, comparison.compare.rhs
            if any(map(special, sides)):
                scale, monic = self.gap(comparison, scope).monic()
                common = math.lcm(*(c.denominator for c in monic.top.values()))
                normal, scale = lowered(self.canonical(monic * common)), scale / common
                whole |= {lowered(side) for side in sides if special(side)} - {normal}
                whole |= {normal} if monic.bottom != self.ring.one.top else set()
                lhs = operation("*", number(scale.denominator), operation("-", *sides))
                link = Comparison(
                    Compare("==", lhs, operation("*", number(scale.numerator), normal))
                )
                facts.append((link, self.derived(link, [], scope)))
        return self.derived(claim, facts, scope, whole)

    def sign(self, term: Term, scope: Context) -> Sign | None:
        """A proof that a term is positive, or failing that, at least 0."""
        plain = self._plain_sign(term, scope)
        if plain and plain.strict:
            return plain
        if proof := self.established(versus_zero(">", term), scope):
            return Sign(True, proof)
        proof = None if plain else self.established(versus_zero(">=", term), scope)
        return Sign(False, proof) if proof else plain

    def _plain_sign(self, whole: Term, scope: Context) -> Sign | None:
        """The sign that a term has by its shape, given those of its parts."""
        scope = scope.around(whole)
        if (key := ("sign", whole)) in scope.memo:
            return scope.memo[key]
        found = self._sign_by_shape(lowered(whole), scope)
        if found:
            claim = versus_zero(">" if found.strict else ">=", whole)
            found = Sign(found.strict, scope.have(claim.written(self.notation.text), found.proof))
        if found or not self.consulting:
            scope.memo[key] = found
        return found

    def _sign_by_shape(self, term: Term, scope: Context) -> Sign | None:
        laws = self.hypotheses
        match term:
            case Number(value) if value >= 0:
                claim = versus_zero(">" if value else ">=", term)
                return Sign(value > 0, self.derived(claim, [], scope))
            case Operation("+" | "*" as operator, (first, second)):
                if (a := self.sign_of_part(first, scope)) and (
                    b := self.sign_of_part(second, scope)
                ):
                    return _sum_sign(a, b) if operator == "+" else _product_sign(a, b)
            case Operation("inv", (base,)) if (a := self.sign(base, scope)) and a.strict:
                return Sign(True, applied(_INVERSE, a.proof))
            case Operation("pow", (base,), exponent):
                if a := self.sign_of_part(base, scope):
                    name = "pow_positive" if a.strict else "pow_nonnegative"
                    return Sign(a.strict, applied(name, a.proof))
                if exponent % 2 == 0:
                    return Sign(False, "(even_nonnegative (by decide))")
            case Entry():
                return self.defined_sign(term, scope)
            case Apply("exp"):
                return Sign(True, applied(laws.law("exp", "pos"), "_"))
            case Apply("pi"):
                return Sign(True, laws.law("pi", "pos"))
            case Apply(name, (base,)) if name.startswith(ROOT) and (a := self.sign(base, scope)):
                law = laws.law(name, "pos" if a.strict else "nonneg")
                return Sign(a.strict, applied(law, "_", a.proof))
            case Count(index) if scope.entails(index - 1):
                return Sign(True, applied("count_positive", scope.tactic(index)))
            case Reduce(Monoid.SUM, letter, size, body) if letter not in scope.letters:
                inner = scope.ranging([letter], (size,))
                if a := self.sign_of_part(body, inner):
                    binders = f"{self.notation.index(Index.of(letter))} _"
                    if a.strict and scope.entails(size - 1):
                        block = Tactics(inner, binders, a.proof)
                        return Sign(True, applied("sum_positive", scope.tactic(size), block))
                    return Sign(False, applied("sum_nonnegative", Tactics(inner, binders, a.weak)))
            case Reduce(Monoid.PRODUCT, letter, size, body) if letter not in scope.letters:
                inner = scope.ranging([letter], (size,))
                if (a := self.sign_of_part(body, inner)) and a.strict:
                    block = Tactics(inner, f"{self.notation.letter(letter)} _", a.proof)
                    return Sign(True, applied("prod_positive", block))
        return None

    def sign_of_part(self, term: Term, scope: Context) -> Sign | None:
        if isinstance(lowered(term), Operation | Number):
            return self._plain_sign(term, scope)
        return self.sign(term, scope)


def term_of(atom: Atom) -> Term:
    return atom.head[1]


def _cap(term: Term) -> tuple[int, Term] | None:
    """A power of an atom, and a simpler term that equals it."""
    match term:
        case Apply("sin", arguments):
            return 2, operation("-", number(1), power(Apply("cos", arguments), 2))
        case Apply(name, (base,)) if name.startswith(ROOT):
            return int(name.removeprefix(ROOT)), base
    return None


def _sum_sign(a: Sign, b: Sign) -> Sign:
    if a.strict:
        return Sign(True, applied("add_positive", a.proof, b.weak))
    return Sign(
        b.strict, applied("positive_add" if b.strict else "add_nonnegative", a.proof, b.proof)
    )


def _product_sign(a: Sign, b: Sign) -> Sign:
    if a.strict and b.strict:
        return Sign(True, applied("OrderedRing.mul_pos", a.proof, b.proof))
    return Sign(False, applied("OrderedRing.mul_nonneg", a.weak, b.weak))


def _merged(constraints: Iterable[tuple[Rational, Signs]]) -> dict[Rational, Signs]:
    merged: dict[Rational, Signs] = {}
    for value, signs in constraints:
        scale, monic = value.monic()
        merged[monic] = merged.get(monic, ANY) & {s * sign(scale) for s in signs}
    return merged


def _possible(constraints: Iterable[tuple[Rational, Signs]]) -> bool:
    merged = _merged(constraints)
    polynomials = [(x.top, signs) for x, signs in merged.items() if x.bottom == x.ring.one.top]
    return all(merged.values()) and consistent(polynomials)
