"""A guard on tracing: code must compute on arrays what it computed on tensors.

Python does not tell a symbol when its truth or its type is asked for, so `if n % 2` would be traced
along one branch alone. This runs the code on arrays at a few sizes. It can only refuse.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
import sympy as sp

from symcat.errors import SymcatError
from symcat.ir.budget import Budget, Exhausted
from symcat.ir.index import Index, Letter
from symcat.ir.program import Program
from symcat.ir.variables import Var
from symcat.prover.trusted.exact.evaluation import Evaluation, Point
from symcat.prover.trusted.exact.numbers import NoValue, approximately
from symcat.prover.trusted.exact.standins import StandIns, entries

Sizes: TypeAlias = dict[Letter, int]
Code: TypeAlias = Callable[[Sequence[Any], Mapping[Letter, Index]], Sequence[Any]]

_PROBES, _LARGEST, _MOST_ENTRIES, _WORK = 5, 32, 10**6, 10_000
_TOLERANCE = 1e-2  # code may round to half precision on the way


def replay(program: Program, code: Code, gaps: Sequence[Index], lengths: Sequence[sp.Expr]) -> None:
    """Refuse code whose results on the inputs' arrays are not the program's outputs.

    The program stands for sizes at which no gap is 0. The code may ask whether a length is.
    """
    if program.constants or program.functions:
        return  # the code holds symbols of its own, so it gives no numbers
    for sizes in _probes(program, gaps, lengths):
        if _differs(program, code, sizes):
            where = ", ".join(f"{letter} = {size}" for letter, size in sizes.items())
            raise SymcatError(
                f"This code gives other values on NumPy arrays{where and f' at {where}'} than on "
                "tensors, so a verdict would not be about it. It may test the truth of a size, as "
                "`if n % 2` does, or a type, or draw random numbers. Check it at fixed sizes, give "
                "each branch a function of its own, and pass random numbers in as tensors."
            )


def _probes(program: Program, gaps: Sequence[Index], lengths: Sequence[sp.Expr]) -> Iterator[Sizes]:
    """The least sizes, and the least at which each length is 0."""
    letters, found = program.sizes, list[Sizes]()
    for base, spread in itertools.product(range(1, _LARGEST + 1), (0, 1)):
        sizes = {x: base + spread * (k % 3) for k, x in enumerate(letters)}
        is_allowed = all(x.evaluate(sizes) >= 0 for x in program.premises)
        if is_allowed and all(gap.evaluate(sizes) for gap in gaps) and sizes not in found:
            found.append(sizes)
    chosen = found[:_PROBES]
    for length in dict.fromkeys(lengths):
        zeros = (sizes for sizes in found if length.xreplace(_symbols(sizes)) == 0)
        chosen += (sizes for sizes in itertools.islice(zeros, 1) if sizes not in chosen)
    return iter(chosen)


def _symbols(sizes: Sizes) -> dict[sp.Symbol, sp.Integer]:
    return {letter.symbol: sp.Integer(size) for letter, size in sizes.items()}


def _differs(program: Program, code: Code, sizes: Sizes) -> bool:
    random, arrays = np.random.default_rng(0), dict[Var, Any]()
    for var in program.inputs:
        if math.prod(shape := [n.evaluate(sizes) for n in var.shape]) > _MOST_ENTRIES:
            return False
        ends = (0, var.below.evaluate(sizes)) if var.below else (-4096, 4096)
        arrays[var] = np.asarray(random.integers(*ends, shape))
    # Only positive numbers are in the domain of a logarithm or a root.
    for fold in (np.positive, np.abs):
        own = {var: x if var.below else np.asarray(fold(x) / 4096) for var, x in arrays.items()}
        # A tensor with below=2 stands for truths or for integers.
        truths = {var: x.astype(bool) for var, x in own.items() if var.below == Index.of(2)}
        choices = [own | truths, own] if truths else [own]
        runs = [results for x in choices if (results := _results(code, x, sizes)) is not None]
        if runs and not any(_agrees(program, own, sizes, results) for results in runs):
            return True
    return False


def _results(code: Code, arrays: Mapping[Var, Any], sizes: Sizes) -> list[Any] | None:
    """None if the code does not run on arrays, as when it names a tensor."""
    with suppress(Exception), np.errstate(all="ignore"):
        results = code([x[()] for x in arrays.values()], {x: Index.of(n) for x, n in sizes.items()})
        return [np.asarray(x, float) for x in results]
    return None


def _agrees(program: Program, arrays: Mapping[Var, Any], sizes: Sizes, results: list[Any]) -> bool:
    point = Point(sizes, StandIns(0, 1, frozenset()), lambda x, at: Fraction(arrays[x][at].item()))
    evaluation = Evaluation(program, point, Budget(_WORK))
    if [evaluation.shape(var.shape) for var in program.outputs] != [x.shape for x in results]:
        return False
    with suppress(Exhausted, RecursionError):
        for var, result in zip(program.outputs, results, strict=True):
            scale = np.abs(result[np.isfinite(result)]).max(initial=0.01)
            for at in entries(result.shape):
                with suppress(NoValue):
                    gap = abs(approximately(evaluation.entry(var, at)) - result[at])
                    if math.isfinite(gap) and gap > _TOLERANCE * scale:
                        return False
    return True
