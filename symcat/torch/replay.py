"""Holding a trace to the real code: at a few shapes before any verdict, and at each witness."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from symcat.compiler import numpy as numpy_backend
from symcat.compiler.lowering import lowered
from symcat.errors import SymcatError
from symcat.prover.replay import exact_values
from symcat.torch.arguments import Slot
from symcat.torch.regions import Sizes
from symcat.torch.sides import Sides
from symcat.torch.subjects import Outcome

Arrays = Mapping[str, Any]  # by the names of the arguments and the seeds

MOST_ENTRIES = 2**26  # in all of a trace's arrays
_MOST_EXACT = 1500  # such entries; a larger trace is evaluated in floats
_WORK = 10**7
_GRID = 128  # every type of float holds the odd multiples of one over this, up to 2
_RANGES = ((-2, 2), (0, 1), (1, 2))  # a logarithm or an inverse cosine takes only some


class Mismatch(SymcatError):
    """The trace is not the code."""


def run(sides: Sides, sizes: Sizes, arrays: Arrays) -> Outcome:
    """The real code."""
    seeds = iter(sides.seeds.values())

    def tensor(x: Slot) -> torch.Tensor:
        return torch.tensor(arrays[x.var.name]).to(x.dtype)

    def seed(y: torch.Tensor) -> torch.Tensor:
        if (d := next(seeds, None)) is None:
            return torch.ones_like(y)
        return torch.tensor(arrays[d._value().var.name]).to(y.dtype)

    return sides.subject.run(sizes, tensor, seed)


def array_of(tensor: torch.Tensor) -> Any:
    return tensor.detach().double().numpy()


def results(sides: Sides, outcome: Outcome, sizes: Sizes) -> list[Any]:
    """The real outputs and claims, with NaN for those that were not made."""
    shapes = [[n.evaluate(sizes) for n in x.shape] for x in sides.claims]
    if outcome.claims is None:
        claims = [np.full(shape, np.nan) for shape in shapes]
    else:
        pairs = zip(outcome.claims, shapes, strict=False)
        claims = [np.zeros(shape) if x is None else array_of(x) for x, shape in pairs]
    return [*map(array_of, (outcome.outputs or {}).values()), *claims]


def _entries(sides: Sides, sizes: Sizes) -> int:
    program = sides.whole.program
    variables = (*program.inputs, *program.definitions)
    return sum(math.prod(n.evaluate(sizes) for n in var.shape) for var in variables)


def is_affordable(sides: Sides, sizes: Sizes) -> bool:
    return _entries(sides, sizes) <= MOST_ENTRIES


def _traced(sides: Sides, sizes: Sizes, arrays: Arrays) -> list[Any]:
    """The trace's outputs and claims, with NaN where it has none."""
    program = sides.whole.program
    inputs = [np.asarray(arrays[x._value().var.name], float) for x in sides.inputs]
    if _entries(sides, sizes) <= _MOST_EXACT:
        return exact_values(program, dict(zip(program.inputs, inputs, strict=True)), sizes, _WORK)
    values = {x.symbol: sizes[x] for x in program.sizes}
    return [*numpy_backend.function(lowered(sides.whole.subs(values).program), float)(*inputs)]


def _is_close(ours: Any, theirs: Any, precision: float) -> bool:
    """Whether the real values are the trace's, wherever that has any."""
    if np.shape(ours) != np.shape(theirs):
        return False
    known = np.isfinite(ours)
    scale = np.abs(ours[known]).max(initial=1)
    return bool((np.abs(ours[known] - theirs[known]) <= max(precision**0.5, 1e-6) * scale).all())


def agreement(sides: Sides, sizes: Sizes, arrays: Arrays) -> bool | None:
    """Whether the trace and the code agree at a point, or None if they have no values there."""
    if (outcome := run(sides, sizes, arrays)).outputs is None:
        return None
    ours, theirs = _traced(sides, sizes, arrays), results(sides, outcome, sizes)
    if len(ours) != len(theirs):
        return False
    if not all(_is_close(x, y, sides.precision) for x, y in zip(ours, theirs, strict=True)):
        return False
    return any(np.isfinite(x).any() for x in ours[: len(sides.outputs)]) or None


def _drawn(sides: Sides, sizes: Sizes, low: int, high: int, seed: int) -> Arrays:
    """Numbers that are unequal as far as they can be, since libraries break ties differently."""
    random, arrays = np.random.default_rng(seed), {}
    grid = _GRID if sides.precision > 1e-6 else _GRID**2
    for var in (x._value().var for x in sides.inputs):
        shape = [n.evaluate(sizes) for n in var.shape]
        if var.below:
            arrays[var.name] = random.integers(0, var.below.evaluate(sizes), shape)
        else:
            values = np.arange(low * grid + 1, high * grid, 2) / grid
            arrays[var.name] = random.choice(values, shape, replace=math.prod(shape) > len(values))
    for x in (x for x in sides.subject.arguments.slots if x.is_parameter and not x.var.below):
        present = array_of(x.example)  # a deep network's floats are good only near its weights
        near = present + arrays[x.var.name] * (present.std() or 0.1) / 16
        arrays[x.var.name] = array_of(torch.tensor(near).to(x.dtype))
    return arrays


def samples(sides: Sides, count: int) -> Iterator[Sizes]:
    letters, seen = sides.subject.arguments.letters, list[Sizes]()
    for start in range(count):
        sizes = sides.region.plus(*sides.needs).point(letters, start)
        if sizes is not None and sizes not in seen and is_affordable(sides, sizes):
            seen.append(sizes)
            yield sizes


def compared(sides: Sides, points: Sequence[Sizes]) -> bool:
    """Refuse a trace that is not the code at these sizes. False if nothing could be compared."""
    has_values = False
    for number, sizes in enumerate(points):
        for turn, ends in enumerate(_RANGES):
            # Once values have been compared, the first point tries two ranges and the others one.
            if has_values and turn >= (1 if number else 2):
                break
            # Rounding may cross a threshold once, but not three times running.
            trials = (agreement(sides, sizes, _drawn(sides, sizes, *ends, k)) for k in range(3))
            if (found := next((x for x in trials if x is not False), False)) is False:
                at = ", ".join(f"{x} = {n}" for x, n in sizes.items())
                raise Mismatch(
                    f"{sides.subject.first.name} gives other values{at and f' at {at}'} than its "
                    "trace does, so a verdict would not be about it. It may draw random numbers, "
                    "keep state between calls, test the type of a size, overflow, or change a "
                    "tensor behind PyTorch's back, as through .data = or NumPy."
                )
            has_values |= bool(found)
    return has_values
