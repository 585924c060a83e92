"""The program's own derivatives, for JAX's transformations to use in place of tracing its code.

Compiled code evaluates both sides of a branch and holds rewritten formulas, so JAX would find NaN
under a guard and other slopes at kinks. A rule for `jvp` alone would not do, since JAX transposes
it operation by operation. So the tangent is one linear primitive, whose transpose is the reverse
derivative. Both are again programs, and so derivatives of any order are the program's own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from symcat.ir.builder import Builder
from symcat.ir.derivative import forward, reverse
from symcat.ir.program import Program, unbatched
from symcat.ir.variables import Var

Arrays = Sequence[Any]
Function = Callable[..., tuple[Any, ...]]


def with_derivatives(
    function: Function, program: Program, compiled: Callable[[Program], Function]
) -> Function:
    """A program's function. `compiled` gives those of its derivatives, when they are needed."""
    inputs, outputs = program.inputs, program.outputs

    @cache
    def derivative(varied: tuple[int, ...], seeded: tuple[int, ...] | None) -> Function:
        """Forward in some inputs, or in reverse to those from some outputs."""
        builder, wrt = Builder(), [inputs[k] for k in varied]
        results = builder.inline(replace(program, steps=unbatched(program.steps)), inputs)
        sources = wrt if seeded is None else [results[k] for k in seeded]
        seeds = [(var, Var("seed", var.shape)) for var in sources]
        if seeded is None:
            found = forward(builder, dict(seeds), [var for var in results if var.below is None])
        else:
            found = reverse(builder, seeds, wrt)
        own = builder.build([*inputs, *(seed for _, seed in seeds)], found)
        return with_derivatives(compiled(own), own, compiled)

    def jvp(point: Arrays, tangents: Arrays) -> tuple[Any, Any]:
        values, reals = call(*point), [k for k, var in enumerate(outputs) if var.below is None]
        varied = tuple(
            k
            for k, tangent in enumerate(tangents)
            if inputs[k].below is None and not isinstance(tangent, SymbolicZero)
        )

        def pull(point: Arrays, cotangents: Arrays) -> Arrays:
            given = {k: x for k, x in zip(reals, cotangents, strict=True) if x is not None}
            return derivative(varied, tuple(given))(*point, *given.values())

        linear = _Linear(len(point), lambda at, x: derivative(varied, None)(*at, *x), pull)
        moved = _tangent.bind(*point, *(tangents[k] for k in varied), linear=linear)
        changes = dict(zip(reals, moved, strict=True))
        zeros = map(jax.numpy.zeros_like, values)
        return values, tuple(changes.get(k, zero) for k, zero in enumerate(zeros))

    call: Any = jax.custom_jvp(function)
    call.defjvp(jvp, symbolic_zeros=True)
    return call


@dataclass(frozen=True)
class _Linear:
    """A linear map and its transpose, which depend on a point of `width` arrays.

    The transpose is given None for a cotangent that is known to be 0.
    """

    width: int
    push: Callable[[Arrays, Arrays], Arrays]
    pull: Callable[[Arrays, Arrays], Arrays]


def _pushed(*arrays: Any, linear: _Linear) -> list[Any]:
    return list(linear.push(arrays[: linear.width], arrays[linear.width :]))


def _shapes(*types: Any, linear: _Linear) -> Any:
    return jax.make_jaxpr(lambda *arrays: _pushed(*arrays, linear=linear))(*types).out_avals


def _transposed(cotangents: Arrays, *arrays: Any, linear: _Linear) -> list[Any]:
    point, tangents = arrays[: linear.width], arrays[linear.width :]
    pulled = linear.pull(point, [None if type(x) is ad.Zero else x for x in cotangents])
    wanted = map(ad.is_undefined_primal, tangents)
    return [None] * len(point) + [x if w else None for x, w in zip(pulled, wanted, strict=True)]


def _differentiated(arrays: Arrays, tangents: Arrays, *, linear: _Linear) -> Any:
    varied = {k: x for k, x in enumerate(tangents) if type(x) is not ad.Zero}

    def pushed(own: dict[int, Any]) -> list[Any]:
        return _pushed(*(own.get(k, x) for k, x in enumerate(arrays)), linear=linear)

    return jax.jvp(pushed, ({k: arrays[k] for k in varied},), (varied,))


def _batched(arrays: Arrays, axes: Arrays, *, linear: _Linear) -> Any:
    """Every tangent is given the batch's axis, so that its cotangent has it too."""
    pairs, width = list(zip(arrays, axes, strict=True)), linear.width
    size = next(np.shape(x)[axis] for x, axis in pairs if axis is not None)
    tangents = [batching.bdim_at_front(x, axis, size) for x, axis in pairs[width:]]

    def mapped(f: Callable[[Arrays, Arrays], Arrays]) -> Callable[[Arrays, Arrays], Arrays]:
        return lambda at, x: jax.vmap(f, (tuple(axes[:width]), 0), axis_size=size)(tuple(at), x)

    wide = _Linear(width, mapped(linear.push), mapped(linear.pull))
    results = _tangent.bind(*arrays[:width], *tangents, linear=wide)
    return results, [0] * len(results)


_tangent = Primitive("symcat_tangent")
_tangent.multiple_results = True
_tangent.def_impl(_pushed)
_tangent.def_abstract_eval(_shapes)
mlir.register_lowering(_tangent, mlir.lower_fun(_pushed))
ad.primitive_jvps[_tangent] = _differentiated
ad.primitive_transposes[_tangent] = _transposed
batching.primitive_batchers[_tangent] = _batched
