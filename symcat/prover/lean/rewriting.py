"""Bringing terms to a form in which equal atoms are the same, with a proof at each stage."""

import itertools
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import Enum
from functools import partial

from symcat.ir.budget import Budget
from symcat.ir.index import Index, Letter
from symcat.ir.terms import ONE, Compare, Term, subterms
from symcat.ir.variables import Var
from symcat.prover.lean.arithmetic import Arithmetic, Equal
from symcat.prover.lean.hypotheses import Hypotheses
from symcat.prover.lean.notation import NOTHING, Substitution, Translation
from symcat.prover.lean.scopes import Context, NeedsCases
from symcat.prover.lean.script import Proof, Tactics, applied, chain, flipped
from symcat.prover.lean.syntax import Comparison, Phrase, indicator, operation


@dataclass(frozen=True)
class Effort:
    """How far an attempt goes. The least that succeeds gives the shortest proof.

    With `arrays`, array arguments are compared entry by entry. With `identities`, functions are
    replaced by their definitions and their laws apply, to multiples of 1/`grain` of a value. With
    `signs`, each comparison of values splits the proof. With `triangles`, double sums over those
    are related to squares. `points` say where to split the ranges along an axis, and `tilings`
    pair a size with the width of its tiles.
    """

    opened: frozenset[Var]
    arrays: bool = False
    identities: bool = False
    signs: bool = False
    write_out: bool = False
    triangles: bool = False
    grain: int = 1
    points: tuple[tuple[Hashable, Index], ...] = ()
    tilings: tuple[tuple[Index, Index], ...] = ()


class Mode(Enum):
    OPEN = "variables open, and conditions split the proof"
    CLOSED = "no variable opens"
    INERT = "no variable opens, and conditions become indicators"


class Differ(Exception):
    """The normal forms differ by this term, in some case."""

    def __init__(self, gap: Term, scope: Context) -> None:
        self.gap, self.scope = gap, scope


class Rewriter(Arithmetic):
    """What the rules for sums, functions and variables share."""

    def __init__(
        self, notation: Translation, hypotheses: Hypotheses, budget: Budget, effort: Effort
    ) -> None:
        super().__init__(notation, hypotheses, budget, identities=effort.identities)
        self.effort = effort
        self.mode = Mode.OPEN
        self.plain = False  # whether equations are being expanded, and so do not apply
        self._serials = itertools.count(1)

    @abstractmethod
    def expand(self, term: Term, letters: Substitution, scope: Context) -> Equal:
        """An equal term that is arithmetic over representative atoms."""

    @abstractmethod
    def has_equations(self, term: Term) -> bool:
        """Whether an equation may rewrite a term, by the arrays that it reads."""

    @abstractmethod
    def rewritten(self, term: Term, scope: Context) -> Equal | None:
        """What an equation makes of an atom, if any applies."""

    @abstractmethod
    def closed(self, claim: Comparison, scope: Context) -> Proof | None:
        """The proof of an equation between different normal forms, from what is known."""

    @property
    def manner(self) -> Hashable:
        """What an expansion depends on, beside its term and scope."""
        return self.mode, self.plain

    def renamed(self, term: Term, letters: Substitution, scope: Context) -> Equal:
        """Expand again what has been expanded once: no definition opens, and nothing splits."""
        with self.being(Mode.INERT):
            return self.expand(term, letters, scope)

    @contextmanager
    def being(self, mode: Mode) -> Iterator[None]:
        before, self.mode = self.mode, mode
        try:
            yield
        finally:
            self.mode = before

    def fresh(self) -> Letter:
        return Letter("running", next(self._serials))

    def noted(self, lhs: Phrase, rhs: Term, proof: Proof | None, scope: Context) -> Equal:
        """An equation as a line of the proof."""
        text = self.notation.text(rhs)
        if proof is None or text == lhs:
            return Equal(rhs)
        return Equal(rhs, scope.have(f"{lhs.within(51)} = {text.within(51)}", proof))

    def restated(self, found: Equal, term: Term, scope: Context) -> Equal:
        """Extend a proof to `term`, which has the same normal form as the term found."""
        return Equal(term, chain(found.proof, self.algebra(found.term, term, scope)))

    def settled(self, found: Equal, scope: Context) -> Equal:
        """Extend a proof to the normal form of the term found."""
        return self.restated(found, self.canonical(self.value(found.term, scope)), scope)

    def congruence(
        self, head: str, same: Proof | None, parts: Sequence[Proof | None]
    ) -> Proof | None:
        """Equal functions agree at equal arguments."""
        if same is None and all(part is None for part in parts):
            return None
        proof = same or f"(Eq.refl ({head}))"
        for part in parts:
            proof = applied("congr", proof, part)
        return proof

    def cases(
        self, condition: Term, scope: Context, compute: Callable[[Context], Equal]
    ) -> list[tuple[Term, Tactics]]:
        """The result where a condition holds, and where it fails."""
        results: list[tuple[Term, Tactics]] = []
        for truth in (True, False):
            inner, name = scope.assuming(condition, truth)
            found = compute(inner)
            if any(getattr(x, "operator", "") == "inv" for x in subterms(found.term)):
                found = self.settled(found, inner)  # only this case may be able to cancel
            results.append((found.term, Tactics(inner, name, found.proof or "rfl")))
        return results

    def either(self, condition: Term, scope: Context, prove: Callable[[Context], Proof]) -> Proof:
        """A proof by the two cases of a condition."""
        self.ring.budget.spend(200)
        cases = self.cases(condition, scope, lambda inner: Equal(ONE, prove(inner)))
        written = f"({self.notation.condition(condition)})"
        return applied("either", written, *(proof for _, proof in cases))

    def blended(
        self, lhs: Phrase, condition: Term, scope: Context, compute: Callable[[Context], Equal]
    ) -> Equal:
        """Both cases of a condition in one term, through its indicator."""
        (a, yes), (b, no) = self.cases(condition, scope, compute)
        written = f"({self.notation.condition(condition)})"
        if a is b:
            return self.noted(lhs, a, applied("either", written, yes, no), scope)
        # If the two results agree in one case, no indicator is needed.
        if isinstance(condition, Compare) and (condition.relation == "==" or self.effort.signs):
            for order, (own, case, other, rest) in ((1, (a, yes, b, no)), (-1, (b, no, a, yes))):
                assert isinstance(case.scope, Context)
                if same := self.established(Comparison(Compare("==", own, other)), case.scope):
                    moved = replace(case, proof=applied("Eq.trans", case.proof, same))
                    proof = applied("either", written, *(moved, rest)[::order])
                    return self.noted(lhs, other, proof, scope)
        one = indicator(condition)
        term = operation("+", operation("*", one, a), operation("*", operation("-", ONE, one), b))
        return self.noted(lhs, term, applied("blend", written, yes, no), scope)

    def equal(self, lhs: Term, rhs: Term, scope: Context) -> Proof:
        """The proof that two terms are equal, by cases if need be, or `Differ`."""
        try:
            a, b = (self.expand(side, NOTHING, scope) for side in (lhs, rhs))
            claim = Comparison(Compare("==", a.term, b.term))
            if not (gap := self.gap(claim, scope)):
                middle = self.algebra(a.term, b.term, scope)
            elif not self.effort.signs or (middle := self.closed(claim, scope)) is None:
                raise Differ(self.canonical(gap), scope)
        except NeedsCases as split:
            return self.either(split.condition, scope, partial(self.equal, lhs, rhs))
        return chain(a.proof, middle, flipped(b.proof)) or "rfl"
