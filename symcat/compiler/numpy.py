"""The NumPy back end: readable source, whose contractions go to BLAS."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from symcat.compiler.backend import NpArray, Stepping, TrainingLoop
from symcat.compiler.python import emitter
from symcat.ir.program import Program

_DIALECT = emitter.Dialect(
    imports="import math\nimport numpy\nimport numpy as np",
    helpers={
        "clip": "def clip(i, size):\n    return np.minimum(np.maximum(i, 0), size - 1)",
        "erf": (
            "erf_table = np.array([math.erf(k / 1024) for k in range(6145)], real)\n\n\n"
            "def erf(x):\n"
            '    """The nearest entry of a table, and the rest by Gauss\'s two-point rule."""\n'
            "    size = np.minimum(np.abs(x), 6)\n"
            "    nearest = np.rint(np.fmin(size, 6) * 1024)\n"
            "    gap = size - nearest / 1024\n"
            "    rest = sum(np.exp(-((size - gap * (0.5 + k / 12**0.5)) ** 2)) for k in (-1, 1))\n"
            "    return np.copysign(erf_table[nearest.astype(int)] + gap * rest / np.pi**0.5, x)"
        ),
        "scatter": (
            "def scatter(shape, indices, values):\n"
            "    places = np.broadcast_to(np.ravel_multi_index(indices, shape), np.shape(values))\n"
            "    totals = np.bincount(places.ravel(), np.ravel(values), np.prod(shape))\n"
            "    return totals.astype(real).reshape(shape)"
        ),
    },
    spelling=lambda row: row.numpy,
    decorator='@np.errstate(all="ignore")  # inactive branches may overflow or divide by 0\n',
    store="{array}[{index}] = {value}",
    loop="for {time} in range({steps}):\n{body}",
)


def source(program: Program, dtype: Any) -> str:
    return emitter.source(program, dtype, _DIALECT)


def is_native(value: Any) -> bool:
    """Whether a value may be passed without conversion. Here every value is converted."""
    return False


def function(program: Program, dtype: Any) -> Callable[..., tuple[NpArray, ...]]:
    """The program, from one array for each input to new arrays for the outputs."""
    raw = emitter.executed(source(program, dtype))
    return lambda *inputs: tuple(np.array(output, dtype, order="C") for output in raw(*inputs))


def loop(program: Program, dtype: Any, carried: int, streams: int) -> TrainingLoop:
    """The program, run on one batch after another; see `TrainingLoop`."""
    step = emitter.executed(source(program, dtype))

    def steps(params: Any, data: Any, batches: NpArray, rest: Any) -> Iterator[Any]:
        for rows in batches:
            outputs = step(*params, *(stream[rows] for stream in data), *rest)
            params = outputs[:carried]
            yield params, [sum(map(float, outputs[carried:]))]

    return Stepping(program, carried, steps)
