"""What narrows a verdict on PyTorch code, in words."""

import math
from collections.abc import Iterator, Sequence

import torch

from symcat.frontend.tensors.node import shown
from symcat.ir.index import Index
from symcat.torch.cases import Case
from symcat.torch.reading import kind_of
from symcat.torch.regions import Bound, Region
from symcat.torch.subjects import Subject
from symcat.torch.tracing import Fixed, Ref

_MOST_LISTED = 3


def of_arguments(subject: Subject, cases: Sequence[Case]) -> Iterator[str]:
    """The shapes, and what the cases that were read leave out or take for granted."""
    slots = subject.arguments.slots
    shapes = [
        f"{x.var.name} of shape {shown(x.var.shape)}"
        + f" below {x.var.below}" * (kind_of(x.dtype) == "int")
        for x in slots
        if not x.is_parameter
    ]
    if shapes:
        yield f"with {', '.join(shapes)}, at these ranks alone"
    if subject.is_gradient:
        if fixed := [x.var.name for x in slots if not (x.varies or x.var.below)]:
            yield f"with no gradient asked of {', '.join(fixed)}"
        if idle := dict.fromkeys(path for case in cases for path in _idle(case)):
            yield f"without the result {', '.join(idle)}, which carries no gradient"
        held = (x for case in cases for step in case.trace.steps for x in step.arguments)
        if any(isinstance(x, Fixed) and x.tensor.requires_grad for x in held):
            yield "with no gradient asked of the weights that the code holds"
        if changed := dict.fromkeys(x for case in cases for x in case.trace.results.overwritten):
            yield f"though the code overwrites {' and '.join(changed)}, which others may still need"
    types = {x.dtype for case in cases for step in case.trace.steps for x in step.types if x}
    if torch.int32 in types:
        yield "taking int32 not to overflow"
    if any(map(_casts, cases)):
        yield "taking casts between types of float as the identity"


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
        types = {x.dtype for own in (step, *read) for x in own.types if x}
        if sum(x.is_floating_point for x in types) > 1:
            return True
    return False


def of_sizes(
    covered: Sequence[Region],
    failing: Sequence[Region],
    unmet: Sequence[Region],
    left: Sequence[tuple[Region, int]],
) -> Iterator[str]:
    """The regions that have no proof. Each that is `left` comes with its count of unit axes."""
    if places := in_words(failing, covered):
        yield f"except where the code raises ({'; or '.join(places)})"
    for least in (math.inf, 3, 2, 1):
        places = in_words([region for region, ones in left if ones < least], covered)
        if many := [ones for _, ones in left if ones >= least]:
            is_one = min(many) == 1
            places.append(
                "an axis has length 1" if is_one else f"{min(many)} or more axes have length 1"
            )
        if len(places) <= _MOST_LISTED:
            break
    if places := [*places, *in_words(unmet, covered)]:
        yield f"not covering the sizes at which {'; or '.join(places)}"


def in_words(regions: Sequence[Region], covered: Sequence[Region]) -> list[str]:
    """Regions that hold these and meet no covered one, in few words and each once."""

    def is_clear(bounds: Sequence[Bound]) -> bool:
        return all(any(x.entails(~bound) for bound in bounds) for x in covered)

    found: list[Region] = []
    for region in regions:
        if any(all(map(region.entails, x.bounds)) for x in found):
            continue
        # The widest bounds are tried last, and so are the ones that stay.
        wide = [~x for own in covered for x in _ends(own) if region.entails(~x)]
        bounds = [*dict.fromkeys([*(x for x in region.bounds if x not in wide), *wide])]
        for bound in bounds.copy():
            rest = [x for x in bounds if x != bound]
            if rest and (is_clear(rest) or Region(tuple(rest)).entails(bound)):
                bounds = rest
        own = Region(tuple(bounds))
        found = [x for x in found if not all(map(x.entails, own.bounds))] + [own]
    return [*dict.fromkeys(" and ".join(map(_worded, x.bounds)) for x in found)]


def _ends(region: Region) -> list[Bound]:
    """Its bounds on one size, the weakest first."""
    own = (x for x in region.facts.known if len(x.letters) == 1)
    return [*map(Bound, sorted(own, key=lambda x: (-x.constant, x)))]


def _worded(bound: Bound) -> str:
    """A size that is at most 1 is 1."""
    is_least = bound.relation == ">=" and Region().entails(Bound(Index() - bound.index))
    return str(Bound(-bound.index, "==") if is_least else bound)
