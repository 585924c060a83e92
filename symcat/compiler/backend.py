"""What a back end provides, and what the back ends share."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from symcat.ir.program import Program
from symcat.ir.variables import Var

NpArray: TypeAlias = NDArray[Any]
Params: TypeAlias = tuple[NpArray, ...]


class Reached(NamedTuple):
    params: Params  # new arrays
    error: float  # the first, with each step's added in turn
    steps: int


class Descent(Protocol):
    """Parameters under training, which a back end holds in its own way."""

    def advance(self, data: Sequence[NpArray], order: NpArray, /) -> float:
        """Train on the rows `order` of `data`, one batch after another. Gives the error so far."""

    def reached(self) -> Reached:
        """The state after some whole number of steps, even if `advance` was interrupted."""


class TrainingLoop(Protocol):
    """A compiled training step.

    Its inputs are the parameters, a batch of each stream, and the `rest`; its outputs are the new
    parameters and perhaps an error. No bit of a result depends on how the steps are divided between
    calls of `advance`, if each call but the last has a multiple of `grain` steps.
    """

    @property
    def grain(self) -> int: ...

    @property
    def watches_data(self) -> bool:
        """Whether the error becomes NaN once a batch has held a number that is not finite."""

    def start(
        self,
        params: Sequence[NpArray],
        data: Sequence[NpArray],
        rest: Sequence[NpArray],
        error: float = 0.0,
        /,
    ) -> Descent:
        """`data` are typical of those to come. No argument is changed."""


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


@dataclass(frozen=True)
class Stepping:
    """A `TrainingLoop` from `steps(params, data, batches, rest)`, which changes nothing.

    `batches` has the rows of one batch in each of its own. `steps` yields the parameters so far
    with the errors of the steps since it last yielded.
    """

    program: Program
    carried: int
    steps: Callable[..., Iterable[Any]]
    grain = 1
    watches_data = False

    def start(self, params: Any, data: Any, rest: Any, error: float = 0.0, /) -> Descent:
        return _Stepped(self, rest, Reached(tuple(params), error, 0))


@dataclass
class _Stepped:
    loop: Stepping
    rest: Sequence[NpArray]
    state: Reached

    def advance(self, data: Sequence[NpArray], order: NpArray, /) -> float:
        batches = order.reshape(-1, int(self.loop.program.inputs[self.loop.carried].shape[0]))
        for params, errors in self.loop.steps(self.state.params, data, batches, self.rest):
            error = reduce(operator.add, errors, self.state.error)
            self.state = Reached(params, error, self.state.steps + len(errors))
        return self.state.error

    def reached(self) -> Reached:
        return self.state._replace(params=tuple(np.array(x, order="C") for x in self.state.params))
