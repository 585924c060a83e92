"""`verify_gradient` and `verify`: verdicts on PyTorch code, case by case."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp
import torch

from symcat.errors import SymcatError
from symcat.frontend.sympy.numerals import read_index
from symcat.frontend.tensors.declaring import resized
from symcat.frontend.tensors.node import shown
from symcat.ir.budget import TimedOut, deadline
from symcat.ir.facts import Facts
from symcat.ir.index import Index
from symcat.prover import verification
from symcat.prover.gradients import apart
from symcat.prover.statements import abridged
from symcat.prover.trusted.law import assumptions
from symcat.prover.verdict import Verdict
from symcat.torch import reading, replay
from symcat.torch.cases import Case, Cases, in_words
from symcat.torch.declaring import generalised, ranged, subject_of, tried
from symcat.torch.regions import Bound, Region
from symcat.torch.sides import Sides
from symcat.torch.subjects import Code, Subject
from symcat.torch.tracing import Ref, described
from symcat.torch.witnesses import replayed

_SHAPES = 3  # at which a trace is compared with the code
_MOST_LISTED = 3


def verify_gradient(
    function: Any,
    *arguments: Any,
    wrt: Any = None,
    timeout: float | None = None,
    budget: int | None = None,
    assuming: Any = (),
) -> Verdict:
    """Decide whether autograd gives the true gradient of `function(*arguments)`.

    `function` is a `torch.autograd.Function`, a callable that applies some, or a module, whose
    parameters are then checked too. An argument is a symcat tensor, an example tensor or a plain
    value. `wrt` lists the tensors to check, if not all. A gradient of None counts as 0.

    >>> import symcat as sc
    >>> class Cube(torch.autograd.Function):
    ...     forward = staticmethod(lambda ctx, x: ctx.save_for_backward(x) or x**3)
    ...     backward = staticmethod(lambda ctx, d: 3 * d * ctx.saved_tensors[0] ** 2)
    >>> verify_gradient(Cube, sc.tensor("x", sc.sizes("n")))
    proved for all n, with x of shape (n,), at these ranks alone
    """
    code = Code(function, "function")
    parameters = dict(function.named_parameters()) if isinstance(function, torch.nn.Module) else {}
    options = {"is_gradient": True, "wrt": wrt, "parameters": parameters}
    return _verdict(code, None, arguments, options, timeout, budget, assuming)


def verify(
    first: Any,
    second: Any,
    *arguments: Any,
    timeout: float | None = None,
    budget: int | None = None,
    assuming: Any = (),
) -> Verdict:
    """Decide whether two callables give the same tensors on these arguments.

    >>> verify(torch.sigmoid, lambda x: (1 + torch.tanh(x / 2)) / 2, torch.ones(2, 5))
    proved for all m, n, with x of shape (m, n), at these ranks alone
    """
    codes = Code(first, "first"), Code(second, "second")
    if codes[0].name == codes[1].name:
        codes = replace(codes[0], is_named=False), replace(codes[1], is_named=False)
    return _verdict(*codes, arguments, {}, timeout, budget, assuming)


def _verdict(
    first: Code,
    second: Code | None,
    arguments: Sequence[Any],
    options: dict[str, Any],
    timeout: float | None,
    budget: int | None,
    assuming: Any,
) -> Verdict:
    verification.check_limits(timeout, budget)
    try:
        with deadline(timeout):
            subject = ranged(generalised(subject_of(first, second, arguments, **options)))
            if subject.is_gradient and not any(x.varies for x in subject.arguments.slots):
                raise SymcatError("No argument is a tensor of reals, so there is no gradient.")
            return _Check(subject, timeout, budget, assumptions(assuming)).verdict()
    except TimedOut:
        return Verdict(None, None, f"the timeout of {timeout} s passed")


class _Check:
    """A subject's cases, each with its verdict or with the reason why it has none."""

    def __init__(
        self, subject: Subject, timeout: Any, budget: Any, assuming: Sequence[Any], when: str = ""
    ) -> None:
        self._subject, self._assuming, self._when = subject, assuming, when
        self._limits = {"timeout": timeout, "budget": budget}
        self._start = Region(tuple(_of_sizes(assuming, subject)))
        self._parts: list[Verdict] = []
        self._covered: list[Region] = []
        self._read: list[tuple[Case, Sides]] = []
        self._general: list[tuple[Case, Sides]] = []  # proved without the region's bounds
        self._failing: list[Case] = []
        self._undecided: list[Region] = []

    def verdict(self) -> Verdict:
        cases = Cases(self._subject, self._start)
        for case in cases:
            try:
                self._decide(case)
            except SymcatError as error:
                if not (case.ones and self._covered) or isinstance(error, replay.Mismatch):
                    raise
                self._undecided.append(case.region)
            if self._parts and Verdict(parts=tuple(self._parts)).status == "refuted":
                return Verdict(parts=tuple(self._parts))
        if not self._parts:
            errors = [described(x.trace.results.error) for x in self._failing]
            if not errors:
                return Verdict(None, None, "no sizes were found that meet the assumptions")
            raise SymcatError(f"{self._subject.first.name} fails on these arguments. {errors[0]}")
        if branches := [region for region, ones in cases.left if not ones]:
            places = abridged(in_words(branches, self._covered), _MOST_LISTED, "; or ")
            why = (
                f"the code is another at too many sizes, and was not traced where {places}. It "
                "may loop over a size, or turn one into a Python number: give that size a value"
            )
            self._parts.append(Verdict(None, None, why))
        if Verdict(parts=tuple(self._parts)) and self._subject.is_gradient and not self._when:
            self._parts += self._of_subsets()
        return Verdict(parts=tuple(self._parts), _regions=tuple(self._caveats(cases.left)))

    def _decide(self, case: Case) -> None:
        outcome, name = case.trace.results, self._subject.first.name
        if outcome.error is not None:
            self._check_raises(case)
        if outcome.outputs is None:
            if outcome.claims is not None:
                where = " and ".join(in_words([case.region], self._covered))
                why = f"{name} alone raises where {where}: {described(outcome.error)}"
                self._parts.append(Verdict(None, None, why))
            return self._failing.append(case)
        if self._subject.is_gradient and not outcome.seeds:
            raise SymcatError(
                f"No result of {name} requires a gradient. Check that it does not detach them."
            )
        if general := next((x for own, x in self._general if _is_instance(case, own, x)), None):
            replay.compared(
                general,
                [case.sizes] if case.sizes.keys() >= {*general.subject.arguments.letters} else [],
            )
            return self._covered.append(case.region)
        sides = Sides.of(self._subject, case)
        points = [*replay.samples(sides, sides.region, 1 if case.ones else _SHAPES)]
        if replay.compared(sides, points):
            parts = self._proved(case, sides)
        else:
            why = "the trace could not be compared with the code, at numbers or sizes that it takes"
            parts = [Verdict(None, None, why)]
        if case.ones and self._covered and Verdict(parts=tuple(parts)).status == "unknown":
            return self._undecided.append(case.region)
        self._parts += parts
        self._covered.append(case.region)
        self._read.append((case, sides))

    def _check_raises(self, case: Case) -> None:
        """An error that real tensors do not meet is the tracer's."""
        outcome, real = case.trace.results, tried(self._subject, case.sizes)
        if real.error is None or (real.outputs is None) != (outcome.outputs is None):
            raise SymcatError(
                f"Cannot trace the code. {described(outcome.error)} Real tensors do not meet that "
                "error, so the code may hand a tensor to NumPy or to a native kernel, or use an "
                "operator that takes no symbolic sizes. For the last, check it at fixed sizes."
            )

    def _proved(self, case: Case, sides: Sides) -> list[Verdict]:
        """For all sizes if that holds, and else within the region."""
        words = in_words([case.region], self._covered) if self._covered else []
        where = "".join(f", where {x}" for x in words) + self._when
        assuming = [resized(x, case.change) for x in self._assuming]
        assuming = [x for x in assuming if x is not sp.true]

        def decided(premises: Sequence[Index]) -> tuple[Verdict, ...]:
            laws = sides.laws(where, premises)
            return verification.verify(laws, assuming=assuming, **self._limits).parts

        if all(parts := decided(())):
            self._general.append((case, sides))
            return [replace(x, _case=Facts(frozenset(sides.premises))) for x in parts]
        region, found = sides.region, list[Verdict]()
        witnesses = (x.counterexample for x in parts if x.counterexample)
        is_settled = any(region.contains(x._witness.point.sizes) for x in witnesses)
        for piece in (
            [[]] if is_settled else ([*region.facts.known, *x] for x in apart(region.gaps))
        ):
            for k, part in enumerate(decided(piece) if piece else parts):
                if (witness := part.counterexample) is None:
                    found.append(replace(part, _case=Facts(frozenset(piece))))
                elif region.contains(witness._witness.point.sizes):
                    found.append(replayed(part, sides, k))
                else:
                    why = "its equations differ only at sizes that other code serves"
                    found.append(replace(part, _evidence=why))
        return found

    def _of_subsets(self) -> Iterator[Verdict]:
        for _, sides in (x for x in self._read if not x[0].ones):
            for sizes in replay.samples(sides, sides.region, 1):
                for names in replay.fussy_subsets(sides, sizes):
                    some = self._subject.arguments.asking(names)
                    when = f", when {' and '.join(names)} alone requires one"
                    check = _Check(
                        self._subject.on(some), *self._limits.values(), self._assuming, when
                    )
                    yield from (found := check.verdict()).parts
                    if not found:
                        return

    def _caveats(self, left: Sequence[tuple[Region, int]]) -> Iterator[str]:
        arguments = self._subject.arguments
        own = [x for x in arguments.slots if not x.is_parameter]
        shapes = [
            f"{x.var.name} of shape {shown(x.var.shape)}"
            + (f" below {x.var.below}" if reading.kind_of(x.dtype) == "int" else "")
            for x in own
        ]
        yield from [f"with {', '.join(shapes)}, at these ranks alone"] * bool(shapes)
        fixed = [x.var.name for x in arguments.slots if not (x.varies or x.var.below)]
        if self._subject.is_gradient and fixed:
            yield f"with no gradient asked of {', '.join(fixed)}"
        cases = [case for case, _ in self._read]
        if self._subject.is_gradient and (
            idle := [*dict.fromkeys(x for c in cases for x in _idle(c))]
        ):
            yield f"without the result {', '.join(idle)}, which carries no gradient"
        if any(map(_casts, cases)):
            yield "taking casts between types of float as the identity"
        if places := in_words([x.region for x in self._failing], self._covered):
            yield f"except where the code raises ({'; or '.join(places)})"
        places = in_words([*self._undecided, *(x for x, _ in left)], self._covered)
        if len(places) > _MOST_LISTED:
            places = in_words([*self._undecided, *(x for x, n in left if n < 2)], self._covered)
            if many := [ones for _, ones in left if ones > 1]:
                places.append(f"{min(many)} or more axes have length 1")
        yield from [f"not covering the sizes at which {'; or '.join(places)}"] * bool(places)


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
    return holds and reading.resized(sides.steps, change) == reading.resized(
        case.trace.steps, change
    )


def _of_sizes(assuming: Sequence[Any], subject: Subject) -> Iterator[Bound]:
    """What the assumptions say of the sizes alone."""
    for relation in (
        x for own in assuming if isinstance(own, sp.Basic) for x in sp.And.make_args(own)
    ):
        gap = (
            read_index(relation.lhs - relation.rhs, {}, Facts())
            if relation.is_Relational and not relation.has(sp.MatrixExpr)
            else None
        )
        if gap is not None and gap.letters <= {*subject.arguments.letters}:
            yield Bound.of(gap, relation.rel_op)


def _idle(case: Case) -> Iterator[str]:
    """The results that are reals, and that autograd takes for constants."""
    for path, ref in case.trace.results.outputs.items():
        (type_,) = case.trace.steps[ref.step].types
        if path not in case.trace.results.seeds and type_ and type_.dtype.is_floating_point:
            yield path


def _casts(case: Case) -> bool:
    """Whether a step takes a float of one type and gives one of another."""
    steps = case.trace.steps
    for step in steps:
        read = (steps[x.step] for x in step.arguments if isinstance(x, Ref))
        types = (x.dtype for own in (step, *read) for x in own.types if x)
        if step.operator in ("_to_copy.default", "copy_.default") or "dtype" in step.options:
            if len({x for x in types if x.is_floating_point}) > 1:
                return True
    return False
