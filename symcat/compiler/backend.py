"""What a back end provides, and what the back ends share."""

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from symcat.ir.program import Program
from symcat.ir.variables import Var

NpArray: TypeAlias = NDArray[Any]
Params: TypeAlias = tuple[NpArray, ...]


class TrainingLoop(Protocol):
    """A compiled training step, run on the rows `order` of `data`, one batch after another.

    The step's inputs are the parameters, a batch of each stream, and the `rest`; its outputs are
    the new parameters and perhaps an error. `params` change in place. The result is `error` with
    each step's added in turn, so it does not depend on how an epoch is divided between calls.
    """

    def __call__(
        self,
        params: Sequence[NpArray],
        data: Sequence[NpArray],
        order: NpArray,
        rest: Sequence[NpArray],
        error: float = 0.0,
        /,
    ) -> float: ...


class Backend(Protocol):
    """A module such as `compiler.numpy`. Its programs are lowered ones."""

    def source(self, program: Program, dtype: Any) -> str: ...
    def function(self, program: Program, dtype: Any) -> Callable[..., Params]: ...
    def loop(self, program: Program, dtype: Any, carried: int, streams: int) -> TrainingLoop: ...
    def is_native(self, value: Any) -> bool: ...


def shape_of(var: Var) -> tuple[int, ...]:
    return tuple(max(int(size), 0) for size in var.shape)


def volume(*variables: Var) -> int:
    """The number of entries in all of these arrays."""
    return sum(math.prod(shape_of(var)) for var in variables)


def rounded(number: Fraction) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def in_place(program: Program, carried: int, steps: Callable[..., Iterable[Any]]) -> TrainingLoop:
    """A `TrainingLoop` from `steps(params, data, batches, rest)`, which changes nothing.

    `batches` has the rows of one batch in each of its own. `steps` yields the parameters so far
    with the errors of the steps since it last yielded.
    """
    batch = int(program.inputs[carried].shape[0])

    def run(params: Any, data: Any, order: NpArray, rest: Any, error: float = 0.0) -> float:
        current = params
        for current, errors in steps(params, data, order.reshape(-1, batch), rest):  # noqa: B007
            for value in errors:
                error += value
        # A new parameter may be a view of an old one, so all are copied before any is written.
        for param, value in zip(params, [np.array(value) for value in current], strict=True):
            param[...] = value
        return error

    return run
