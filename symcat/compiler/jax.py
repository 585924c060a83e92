"""The JAX back end: pure functions, which `jit`, `vmap`, `grad` and sharding can transform."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.experimental
import numpy as np

from symcat.compiler.backend import NpArray, Stepping, TrainingLoop, volume
from symcat.compiler.jax_derivatives import with_derivatives
from symcat.compiler.lowering import lowered
from symcat.compiler.python import emitter
from symcat.ir.program import Program

_DIALECT = emitter.Dialect(
    imports="import jax\nimport jax.numpy as np\nimport numpy",
    helpers={
        "clip": "def clip(i, size):\n    return np.clip(i, 0, size - 1)",
        "scatter": (
            "def scatter(shape, indices, values):\n"
            "    return np.zeros(shape, real).at[indices].add(values)"
        ),
    },
    spelling=lambda row: row.jax or row.numpy,
    decorator="",
    store="{array} = {array}.at[{index}].set({value})",
    loop=(
        "def step(carried, {time}):\n"
        "    {carried} = carried\n"
        "{body}\n"
        "    return ({carried}), None\n"
        "{carried} = jax.lax.scan(step, ({carried}), np.arange({steps}))[0]"
    ),
)


def source(program: Program, dtype: Any) -> str:
    return emitter.source(program, dtype, _DIALECT)


def is_native(value: Any) -> bool:
    """Whether a value is JAX's own, and so may be a tracer or lie on several devices."""
    return isinstance(value, jax.Array)


def function(program: Program, dtype: Any) -> Callable[..., tuple[Any, ...]]:
    """The program, from one array for each input to JAX's arrays for the outputs."""
    raw = emitter.executed(source(program, dtype))
    compiled = jax.jit(lambda *inputs: raw(*(value.astype(dtype) for value in inputs)))

    def call(*inputs: Any) -> tuple[Any, ...]:
        with _precision(dtype):
            outputs = compiled(*inputs)
        if jax.dtypes.canonicalize_dtype(dtype) == dtype:
            return outputs
        # Where JAX is set to 32 bits, it would round its own arrays at their next use.
        return tuple(x if isinstance(x, jax.core.Tracer) else np.array(x) for x in outputs)

    return call


def differentiable(
    compiled: Callable[..., tuple[Any, ...]], program: Program, dtype: Any
) -> Callable[..., tuple[Any, ...]]:
    """A lowered program's function, with the derivatives of the program that it came from."""
    traced = with_derivatives(compiled, program, lambda own: function(lowered(own, ()), dtype))

    def call(*inputs: Any) -> tuple[Any, ...]:
        if not any(isinstance(value, jax.core.Tracer) for value in inputs):
            return compiled(*inputs)
        with _precision(dtype):
            return traced(*_alike([jax.numpy.asarray(value).astype(dtype) for value in inputs]))

    return call


def loop(program: Program, dtype: Any, carried: int, streams: int) -> TrainingLoop:
    """The program, run on one batch after another; see `TrainingLoop`."""
    step = emitter.executed(source(program, dtype))

    @jax.jit
    def steps(params: Any, batches: Any, rest: Any, count: Any) -> Any:
        def body(n: Any, state: Any) -> Any:
            outputs = step(*state[0], *(stream[n] for stream in batches), *rest)
            return outputs[:carried], state[1].at[n].set(sum(outputs[carried:]))

        return jax.lax.fori_loop(0, count, body, (params, jax.numpy.zeros(len(batches[0]), dtype)))

    # A fixed number of batches goes to the device at a time, so the loop is compiled only once.
    block = int(np.clip(2**20 // max(1, volume(*program.inputs[carried:][:streams])), 1, 256))

    def blocks(params: Any, data: Any, batches: NpArray, rest: Any) -> Iterator[Any]:
        with _precision(dtype):
            params = tuple(map(jax.numpy.array, params))
            for first in range(0, len(batches), block):
                count = min(block, len(batches) - first)
                padded = np.resize(batches[first : first + block], (block, batches.shape[1]))
                params, errors = steps(params, [stream[padded] for stream in data], rest, count)
                yield params, errors.tolist()[:count]

    return Stepping(program, carried, blocks)


def _alike(arrays: list[Any]) -> list[Any]:
    """Under `shard_map`, each varying over the same devices, so that JAX sums their cotangents."""
    types = [x.aval for x in arrays]
    own: list[Any] = [
        t.mat.varying if hasattr(t, "mat") else getattr(t, "vma", frozenset()) for t in types
    ]
    missing = [tuple(set().union(*own) - axes) for axes in own]
    if not any(missing):
        return arrays
    vary = partial(jax.lax.pcast, to="varying") if hasattr(jax.lax, "pcast") else jax.lax.pvary
    return [vary(x, axes) if axes else x for x, axes in zip(arrays, missing, strict=True)]


def _precision(dtype: Any) -> Any:
    """64-bit numbers for this call alone, leaving JAX's global setting as it is."""
    if np.dtype(dtype) != np.float64:
        return contextlib.nullcontext()
    return (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True)
