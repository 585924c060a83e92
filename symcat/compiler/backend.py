"""What a back end provides: a module with `source`, `function` and `loop`, as `numpy` is."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from symcat.ir.program import Program
from symcat.ir.variables import Var

Array: TypeAlias = NDArray[Any]
Params: TypeAlias = tuple[Array, ...]


class Loop(Protocol):
    """A compiled training step, run on the rows `order` of `data`, one batch after another.

    The step's inputs are the parameters, a batch of each stream, and the `rest`; its outputs are
    the new parameters and perhaps an error. `params` change in place. The result is `error` with
    each step's added in turn, so it does not depend on how an epoch is divided between calls.
    """

    def __call__(
        self,
        params: Sequence[Array],
        data: Sequence[Array],
        order: Array,
        rest: Sequence[Array],
        error: float = 0.0,
        /,
    ) -> float: ...


def shape_of(var: Var) -> tuple[int, ...]:
    return tuple(map(int, var.shape))


def in_place(program: Program, carried: int, steps: Callable[..., Iterable[Any]]) -> Loop:
    """A `Loop` from `steps(params, data, batches, rest)`, which changes nothing.

    `batches` has the rows of one batch in each of its own. `steps` yields the parameters so far
    with the errors of the steps since it last yielded.
    """
    batch = int(program.inputs[carried].shape[0])

    def run(
        params: Sequence[Array],
        data: Sequence[Array],
        order: Array,
        rest: Sequence[Array],
        error: float = 0.0,
    ) -> float:
        current = params
        for current, errors in steps(params, data, order.reshape(-1, batch), rest):  # noqa: B007
            for value in errors:
                error += value
        # A new parameter may be a view of an old one, so all are copied before any is written.
        for param, value in zip(params, [np.array(value) for value in current], strict=True):
            param[...] = value
        return error

    return run
