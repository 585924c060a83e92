"""A verdict on PyTorch code: each case of its sizes is traced, held to the code, and decided."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symcat.errors import SymcatError
from symcat.frontend.sympy.numerals import read_index
from symcat.frontend.tensors.declaring import resized
from symcat.ir.facts import Facts
from symcat.ir.index import Index
from symcat.prover.gradients import apart
from symcat.prover.statements import abridged
from symcat.prover.verdict import Verdict
from symcat.prover.verification import verify
from symcat.torch import replay, scope
from symcat.torch.cases import Case, Cases, axes_in
from symcat.torch.declaring import is_affordable, tried
from symcat.torch.places import described, words_in
from symcat.torch.reading import resized_steps
from symcat.torch.regions import Bound, Region
from symcat.torch.sides import Sides
from symcat.torch.subjects import Subject
from symcat.torch.witnesses import replayed

_SHAPES = 3  # at which a trace is compared with the code
_SEARCHED = 4  # the prover tries sizes up to this by itself


def _unknown(why: str) -> Verdict:
    return Verdict(None, None, why)


def _status(parts: Sequence[Verdict]) -> str:
    return Verdict(parts=tuple(parts)).status


class Decision:
    """A subject's cases, each with its verdict or with the reason why it has none.

    A branch that is not decided makes the whole unknown. A case in which some axis has length 1
    only narrows the scope.
    """

    def __init__(
        self, subject: Subject, assuming: Sequence[Any], limits: Mapping[str, Any], when: str = ""
    ) -> None:
        self._subject, self._assuming, self._limits, self._when = subject, assuming, limits, when
        self._parts: list[Verdict] = []
        self._covered: list[Region] = []
        self._read: list[tuple[Case, Sides]] = []
        self._general: list[tuple[Case, Sides]] = []  # proved without the region's bounds
        self._failing: list[Case] = []
        self._undecided: list[tuple[Region, int]] = []

    def verdict(self) -> Verdict:
        assumed, sizes = tuple(_on_sizes(self._assuming)), tuple(self._subject.arguments.letters)
        return replace(self._whole(), _assumed=assumed, _ranging=sizes)

    def _whole(self) -> Verdict:
        letters, errors = {*self._subject.arguments.letters}, list[SymcatError]()
        start = (x for x in _on_sizes(self._assuming).values() if x.index.letters <= letters)
        cases = Cases(self._subject, Region(tuple(start)))
        for case in cases:
            if case.ones and self._parts and (self._when or _status(self._parts) == "unknown"):
                break
            try:
                self._decide(case)
            except SymcatError as error:
                is_small = case.ones or any(n.evaluate(case.sizes) < 1 for n in axes_in(case.trace))
                if not is_small or isinstance(error, replay.Mismatch):
                    raise
                errors.append(error)
                self._undecided.append((case.region, case.ones))
            if _status(self._parts) == "refuted":
                return Verdict(parts=tuple(self._parts))
        if not self._read and errors:
            raise errors[0]
        if not self._read and self._failing:
            why = described(self._failing[0].trace.results.error)
            raise SymcatError(f"{self._subject.first.name} fails on these arguments. {why}")
        if not self._parts:
            return _unknown("no sizes were found that meet the assumptions")
        if branches := [region for region, ones in cases.left if not ones]:
            places = abridged(scope.in_words(branches, self._covered), 3, "; or ")
            why = (
                f"the code differs at too many sizes, and was not traced where {places}. It may "
                "loop over a size, or turn one into a Python number: give that size a value"
            )
            self._parts.append(_unknown(why))
        failing, left = [x.region for x in self._failing], [*self._undecided, *cases.left]
        gaps = tuple(scope.of_sizes(self._covered, failing, cases.unmet, left))
        if self._when:
            return Verdict(parts=tuple(self._parts), _regions=gaps)
        if _status(self._parts) == "proved" and self._subject.is_gradient:
            for when, verdict in self._of_variants():
                self._parts += verdict.parts
                gaps += tuple(f"{x} when {when}" for x in verdict._regions if x not in gaps)
        given = scope.of_arguments(self._subject, [case for case, _ in self._read])
        return Verdict(parts=tuple(self._parts), _regions=(*given, *gaps))

    def _decide(self, case: Case) -> None:
        outcome, name = case.trace.results, self._subject.first.name
        if outcome.error is not None:
            self._check_raises(case)
        if outcome.outputs is None:
            if outcome.claims is not None:
                why = f"{name} alone raises{self._where(case)}: {described(outcome.error)}"
                self._parts.append(_unknown(why))
            self._failing.append(case)
            return
        if self._subject.is_gradient and not outcome.seeds:
            raise SymcatError(
                f"No result of {name} requires a gradient. Check that it does not detach them."
            )
        for own, sides in self._general:
            if _is_instance(case, own, sides):
                at = case.region.changed(own.change).point(sides.subject.arguments.letters)
                replay.compared(sides, [at] if at and replay.is_affordable(sides, at) else [])
                self._covered.append(case.region)
                return
        sides = Sides.of(self._subject, case)
        points = [*replay.samples(sides, 1 if case.ones else _SHAPES)]
        why = f"the trace could not be compared with the code{self._where(case)}"
        parts = self._proved(case, sides) if replay.compared(sides, points) else [_unknown(why)]
        if _status(parts) == "unknown" and points:
            parts = self._refuted_at_a_point(case) or parts
        if case.ones and self._covered and _status(parts) == "unknown":
            self._undecided.append((case.region, case.ones))
            return
        self._parts += parts
        self._covered.append(case.region.plus(*sides.needs))
        self._read.append((case, sides))
        for k, need in enumerate(sides.needs):
            self._beyond(case, case.region.plus(*sides.needs[:k], ~need))

    def _beyond(self, case: Case, region: Region) -> None:
        """Sizes that have the case's trace, but not its equations."""
        count = len(self._parts)
        try:
            if not case.change and (sizes := region.generic(self._subject.arguments.letters)):
                self._decide(case._replace(region=region, sizes=sizes))
                if _status(self._parts[count:]) != "unknown":
                    return
        except replay.Mismatch:
            raise
        except SymcatError:
            pass
        del self._parts[count:]
        self._undecided.append((region, 0))

    def _where(self, case: Case) -> str:
        words = scope.in_words([case.region], self._covered) if self._covered else []
        return "".join(f", where {x}" for x in words)

    def _check_raises(self, case: Case) -> None:
        """An error that real tensors do not meet is the tracer's."""
        sizes = case.region.point(self._subject.arguments.letters) or case.sizes
        if not is_affordable(self._subject, sizes):
            raise SymcatError(f"Cannot trace the code. {described(case.trace.results.error)}")
        outcome, real = case.trace.results, tried(self._subject, sizes)
        if real.error is None or (real.outputs is None) != (outcome.outputs is None):
            raise SymcatError(
                f"Cannot trace the code. {described(outcome.error)} Real tensors do not meet that "
                "error, so the code may hand a tensor to NumPy or to a native kernel, or use an "
                "operator that takes no symbolic sizes. For the last, check it at fixed sizes."
            )

    def _proved(self, case: Case, sides: Sides, *, may_serve: bool = True) -> list[Verdict]:
        """For all sizes if that holds, and else within the region.

        A proof for all sizes that `may_serve` covers each later case with the same trace.
        """
        where, region = self._where(case) + self._when, sides.region.plus(*sides.needs)
        assuming = [x for own in self._assuming if (x := resized(own, case.change)) is not sp.true]

        def decided(k: int, premises: Sequence[Index]) -> Verdict:
            if sides.subject.second and sides.claims[k].shape != [*sides.outputs.values()][k].shape:
                return _unknown(f"the results' shapes are written differently{where}")
            part = verify(sides.law(k, where, premises), assuming=assuming, **self._limits)
            # A gradient need be defined only where the map is, which its slope may not show.
            if part.status == "unknown" and sides.subject.is_gradient and sides.is_partial:
                law = sides.law(k, where, premises, within_domain=True)
                part = verify(law, assuming=assuming, **self._limits)
            return replace(part, _case=Facts(frozenset([*sides.premises, *premises])))

        def is_inside(part: Verdict) -> bool:
            witness = part.counterexample
            return witness is not None and region.contains(witness._witness.point.sizes)

        pieces = [[*region.facts.known, *bounds] for bounds in apart(region.gaps)]
        least = Region(tuple(Bound(Index.of(x) - 2) for x in sides.subject.arguments.letters))
        is_plain = all(map(least.entails, region.bounds))
        found, is_general = list[Verdict](), may_serve
        for k in range(len(sides.claims)):
            is_general &= bool(loose := decided(k, ()))
            is_hopeless = loose.status == "unknown" and is_plain
            is_settled = loose or is_inside(loose) or is_hopeless or not any(pieces)
            for part in [loose] if is_settled else [decided(k, piece) for piece in pieces]:
                if part.counterexample:
                    stray = replace(part, _evidence="it differs only where other code runs")
                    part = replayed(part, sides, k) if is_inside(part) else stray
                found.append(part)
        self._general += [(case, sides)] * is_general
        return found

    def _refuted_at_a_point(self, case: Case) -> list[Verdict]:
        """The search for a witness may miss the sizes of a narrow region."""
        sizes = case.region.point(self._subject.arguments.letters)
        if not sizes or max(sizes.values()) <= _SEARCHED:
            return []
        fixed = case._replace(change={x: Index.of(n) for x, n in sizes.items()})
        parts = self._proved(fixed, Sides.of(self._subject, fixed), may_serve=False)
        return parts if _status(parts) == "refuted" else []

    def _of_variants(self) -> Iterator[tuple[str, Verdict]]:
        """With fewer gradients, if the code that runs in some branch can tell."""
        subject, letters = self._subject, self._subject.arguments.letters
        points = (case.region.point(letters) for case, _ in self._read if not case.ones)
        if not (runs := [x for x in points if x is not None and is_affordable(subject, x)]):
            return
        words = words_in(lambda: [tried(subject, sizes) for sizes in runs])
        for when, variant in subject.variants(words, [*self._read[0][1].seeds]):
            if tried(variant, runs[0]).seeds:
                decision = Decision(variant, self._assuming, self._limits, f", when {when}")
                yield when, (verdict := decision.verdict())
                if not verdict:
                    return


def _is_instance(case: Case, general: Case, sides: Sides) -> bool:
    """Whether a case's trace is another's, at fewer sizes."""
    region, change = case.region.changed(case.change), case.change
    if any(
        size.substitute(change) != Index.of(x).substitute(change)
        for x, size in general.change.items()
    ):
        return False
    if case.trace.results[:3] != general.trace.results[:3]:
        return False
    holds = all(region.facts.entails(x.substitute(change)) for x in sides.premises)
    return holds and resized_steps(sides.steps, change) == resized_steps(case.trace.steps, change)


def _on_sizes(assuming: Sequence[Any]) -> dict[sp.Basic, Bound]:
    """Those assumptions that are about the sizes alone."""
    found = {}
    for own in (x for x in assuming if isinstance(x, sp.Basic) and not x.has(sp.MatrixExpr)):
        for relation in (x for x in sp.And.make_args(own) if x.is_Relational):
            if (gap := read_index(relation.lhs - relation.rhs, {}, Facts())) is not None:
                found[relation] = Bound.of(gap, relation.rel_op)
    return found
