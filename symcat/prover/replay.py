"""A guard on tracing: code must compute at fixed sizes what it computed at symbolic ones.

Python does not tell a symbol when its truth or its type is asked for, so `if n % 2` would be traced
along one branch alone. This runs the code again at a few sizes. It can only refuse.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cache, partial
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
import sympy as sp

from symcat.errors import SymcatError
from symcat.ir.budget import Budget, Exhausted, checkpoint
from symcat.ir.index import Index, Letter
from symcat.ir.program import Program
from symcat.ir.variables import Var
from symcat.prover.trusted.exact.evaluation import Evaluation, Point
from symcat.prover.trusted.exact.numbers import NoValue, approximately
from symcat.prover.trusted.exact.standins import StandIns, entries
from symcat.prover.trusted.scope import Sizes

Arrays: TypeAlias = list[Any]
T = TypeVar("T")

_PROBES, _LARGEST, _MOST_ENTRIES, _WORK = 5, 32, 10**6, 10_000
_LARGEST_NAMED = 4096  # code may make arrays of a size's square
_STEPS = 4096  # of a drawn number between 0 and 1
_TOLERANCE = 1e-2  # code may round to half precision on the way


class Code(Protocol):
    """Code that can run again. Code with symbols of its own gives no numbers, but can be traced."""

    def run(self, inputs: Sequence[Any], sizes: Mapping[Letter, Index]) -> Sequence[Any]: ...

    def traced(self, sizes: Mapping[Letter, Index]) -> Program: ...


def replay(program: Program, code: Code, gaps: Sequence[Index], lengths: Sequence[sp.Expr]) -> None:
    """Refuse code whose results at fixed sizes are not those of its trace, the program.

    The trace stands for sizes at which no gap is 0. The code may ask whether a length is.
    """

    def is_allowed(sizes: Sizes) -> bool:
        holds = all(x.evaluate(sizes) >= 0 for x in program.premises)
        return holds and all(gap.evaluate(sizes) for gap in gaps)

    small, zeros = list(filter(is_allowed, _small(program.sizes))), dict[sp.Expr, Sizes]()
    for length in dict.fromkeys(lengths):
        candidates = itertools.chain(small, filter(is_allowed, _named(program.sizes, length)))
        if zero := next(filter(partial(_is_zero, length), candidates), None):
            zeros[length] = zero
    has_run = False
    for sizes in _distinct([*small[:_PROBES], *zeros.values()]):
        for agrees in _trials(program, code, sizes):
            has_run |= 1 not in sizes.values()  # an axis of length 1 broadcasts against any
            if not agrees:
                where = ", ".join(f"{letter} = {size}" for letter, size in sizes.items())
                raise SymcatError(
                    f"This code gives other values when it runs again{where and f' at {where}'}, "
                    "so a verdict would not be about it. It may test the truth of a size, as "
                    "`if n % 2` does, or a type, or draw random numbers. Check it at fixed sizes, "
                    "give each branch a function of its own, and pass random numbers in as tensors."
                )
    if zeros and not has_run:
        raise SymcatError(
            f"This code computes {next(iter(zeros))}, which may be 0, and cannot be run at fixed "
            "sizes to see whether it branches on that. Pass it every tensor as an argument and "
            "read sizes from `shape`, or check it at fixed sizes."
        )


def _small(letters: Sequence[Letter]) -> list[Sizes]:
    """Equal and unequal sizes, the least first."""
    return _distinct(
        {x: base + spread * (k % 3) for k, x in enumerate(letters)}
        for base, spread in itertools.product(range(1, _LARGEST + 1), (0, 1))
    )


def _named(letters: Sequence[Letter], length: sp.Expr) -> Iterator[Sizes]:
    """One size at or beside a number that the length names, with the others small."""
    numbers = {abs(int(x)) + step for x in length.atoms(sp.Integer) for step in (-1, 0, 1)}
    fitting = sorted(x for x in numbers if 1 <= x <= _LARGEST_NAMED)
    for number, letter in itertools.product(fitting, letters):
        yield dict.fromkeys(letters, 2) | {letter: number}


def _distinct(choices: Iterable[Sizes]) -> list[Sizes]:
    return list({tuple(sizes.values()): sizes for sizes in choices}.values())


def _is_zero(length: sp.Expr, sizes: Sizes) -> bool:
    return bool(length.xreplace({x.symbol: sp.Integer(n) for x, n in sizes.items()}) == 0)


def _trials(program: Program, code: Code, sizes: Sizes) -> Iterator[bool]:
    """At each point where the code runs, whether it agrees with the program."""
    shapes = {
        var: [n.evaluate(sizes) for n in var.shape] for var in (*program.inputs, *program.constants)
    }
    if any(math.prod(shape) > _MOST_ENTRIES for shape in shapes.values()):
        return
    random, fixed = np.random.default_rng(0), {x: Index.of(n) for x, n in sizes.items()}
    retraced = cache(lambda: _attempt(partial(code.traced, fixed)))
    # Only positive numbers are in the domain of a logarithm or a root.
    for least in (-_STEPS, 1):
        arrays = {
            var: np.asarray(
                random.integers(0, var.below.evaluate(sizes), shape)
                if var.below
                else random.integers(least, _STEPS, shape) / _STEPS
            )
            for var, shape in shapes.items()
        }
        if runs := _on_arrays(program, code, arrays, fixed):
            yield any(map(partial(_agree, exact_values(program, arrays, sizes)), runs))
        elif again := retraced():
            inputs = {x: arrays[own] for x, own in zip(again.inputs, program.inputs, strict=True)}
            is_known = {*again.constants, *again.sizes} <= {*arrays, *sizes}
            yield is_known and _agree(
                exact_values(program, arrays, sizes), exact_values(again, arrays | inputs, sizes)
            )


def _attempt(run: Callable[[], T]) -> T | None:
    """None if the code cannot run so, as when it reads a tensor of symbolic size from outside."""
    result = None
    with suppress(Exception), np.errstate(all="ignore"):
        result = run()
    checkpoint()
    return result


def _on_arrays(
    program: Program, code: Code, arrays: Mapping[Var, Any], sizes: Mapping[Letter, Index]
) -> list[Arrays]:
    """The results, if they are numbers. A tensor with below=2 stands for truths or for integers."""

    def run(changes: Mapping[Var, Any]) -> Arrays:
        inputs = [changes.get(var, arrays[var])[()] for var in program.inputs]
        return [np.asarray(x, float) for x in code.run(inputs, sizes)]

    truths = {var: arrays[var].astype(bool) for var in program.inputs if var.below == Index.of(2)}
    return [x for own in ([truths, {}] if truths else [{}]) if (x := _attempt(partial(run, own)))]


def exact_values(
    program: Program, arrays: Mapping[Var, Any], sizes: Sizes, work: int = _WORK
) -> Arrays:
    """The outputs, with NaN where an entry has no value or costs too much."""
    point = Point(sizes, StandIns(0, 2, frozenset()), lambda x, at: Fraction(arrays[x][at].item()))
    results = []
    for var in program.outputs:
        # Each has its own budget, or a large forward pass would leave the gradients unread.
        evaluation = Evaluation(program, point, Budget(work))
        results.append(result := np.full(evaluation.shape(var.shape), np.nan))
        with suppress(Exhausted, RecursionError):
            for at in entries(result.shape):
                with suppress(NoValue):
                    result[at] = approximately(evaluation.entry(var, at))
    return results


def _agree(traced: Arrays, results: Arrays) -> bool:
    if [x.shape for x in traced] != [x.shape for x in results]:
        return False
    for x, y in zip(traced, results, strict=True):
        both = np.isfinite(x) & np.isfinite(y)
        scale = np.abs(y[np.isfinite(y)]).max(initial=0.01)
        if (np.abs(x[both] - y[both]) > _TOLERANCE * scale).any():
            return False
    return True
