"""`verify_gradient`: a hand-written backward pass against the derivative of its forward pass."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from symcat.categories.para import Para
from symcat.errors import SymcatError
from symcat.frontend.sympy.numerals import read_index
from symcat.frontend.sympy.watching import watched
from symcat.frontend.tensors.declaring import declared, numerically, resized, tensor
from symcat.frontend.tensors.gradient import grad
from symcat.frontend.tensors.operands import operand
from symcat.frontend.tensors.tensor import Tensor
from symcat.ir.budget import TimedOut, deadline
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Letter
from symcat.ir.program import Equation, Program
from symcat.ir.terms import own_entry
from symcat.ir.variables import Var
from symcat.prover.replay import replay
from symcat.prover.trusted.law import Law, assumptions
from symcat.prover.verdict import Verdict
from symcat.prover.verification import check_limits, verify

_MOST_BRANCHES = 6
_SIGNATURES = " The calls are forward(*arguments) and backward(d, *arguments)."
_SYMBOLIC_SIZES = (
    " If a size is the cause: sizes are SymPy symbols here, so write n ** 0.5 for np.sqrt(n), "
    "symcat.arange(n) for range(n), symcat.eye for np.eye, and symcat.zeros or np.zeros_like for "
    "np.zeros."
)


def verify_gradient(
    forward: Callable[..., Any],
    backward: Callable[..., Any],
    *arguments: Any,
    timeout: float | None = None,
    budget: int | None = None,
    assuming: Any = (),
) -> Verdict:
    """Decide whether `backward(d, *arguments)` is the gradient of `forward(*arguments)`.

    `d` is the incoming gradient. `backward` gives one gradient for each argument, and None skips
    one. The check is strict. The verdict has a part for each gradient, with the true one on the
    left.

    >>> import numpy as np, symcat as sc
    >>> x = sc.tensor("x", sc.sizes("n"))
    >>> verify_gradient(np.tanh, lambda d, x: d / np.cosh(x) ** 2, x)
    proved for all n
    >>> verify_gradient(np.square, lambda d, x: d * x, x).counterexample.arrays
    {'x': array([1.]), 'd': array([1.])}
    """
    if not (callable(forward) and callable(backward)):
        raise SymcatError("verify_gradient takes two functions first, and then their arguments.")
    if any(isinstance(x, Tensor) and x._value().body is not None for x in arguments):
        raise SymcatError("Each argument must come from symcat.tensor, or be a plain value.")
    if not any(isinstance(x, Tensor) and x.dtype == float for x in arguments):
        raise SymcatError(
            'No argument has a gradient. Declare each array, as in symcat.tensor("W", m, n), and '
            "pass it as an argument of its own, not in a list or a dict."
        )
    check_limits(timeout, budget)

    limited, parts = partial(verify, timeout=timeout, budget=budget), list[Verdict]()
    cases: list[dict[Letter, Index]] = [{}]
    plans = []
    for sizes in cases:
        check = _Check(forward, backward, [resized(x, sizes) for x in arguments], sizes)
        # Python's == is false for a symbol, so the code that ran is not that for equal sizes.
        gaps, lengths = check.questions()
        regions = apart(gaps) if gaps else ()
        by_region = [law for region in regions for law in check.laws(region)]
        plans.append((partial(check.replay, gaps, lengths), check.laws(()), by_region, sizes))
        cases += [x for x in (_equated(sizes, gap) for gap in gaps) if x and x not in cases]
    with deadline(timeout):
        for guard, laws, by_region, sizes in plans:
            decided = partial(limited, assuming=[resized(x, sizes) for x in assumptions(assuming)])
            with suppress(TimedOut):  # the proofs then have no time either
                guard()
            verdict = decided(laws)
            parts += (decided(by_region) if by_region and not verdict else verdict).parts
    return Verdict(parts=tuple(parts))


class _Check:
    """Both passes, run on one list of arguments."""

    def __init__(
        self, forward: Any, backward: Any, arguments: Sequence[Any], sizes: Mapping[Letter, Index]
    ) -> None:
        self._forward, self._backward, self._arguments = forward, backward, arguments
        self._where = "".join(f", at {letter} = {size}" for letter, size in sizes.items())
        self._inputs = [x for x in arguments if isinstance(x, Tensor)]
        result = _run(forward, "forward", arguments)
        self._is_several = isinstance(result, tuple | list)
        self._outputs = [*map(_tensor, _listed(result))]
        # The passes may read other tensors than their arguments, and no name may be captured.
        self._seeds = [declared(sp.Dummy(), y._value().shape, None) for y in self._outputs]
        draft = [*self._outputs, *(dx for _, dx in self._paired(self._run_backward()))]
        others = Tensor._program([*self._inputs, *draft]).constants
        taken = {var.name for var in others}
        names = (
            x for x in itertools.chain("d", (f"d{k}" for k in itertools.count(2))) if x not in taken
        )
        self._seeds = [tensor(next(names), y.shape) for y in self._outputs]
        self._results = self._paired(self._run_backward())

    def _run_backward(self) -> Any:
        incoming = tuple(self._seeds) if self._is_several else self._seeds[0]
        return _run(self._backward, "backward", [incoming, *self._arguments])

    def _paired(self, results: Any) -> list[tuple[Tensor, Tensor]]:
        """Each argument that is to be checked, with its hand-written gradient."""
        given = _listed(results)
        reals = [x for x in self._inputs if x._value().kind == "float"]
        owners = self._arguments if len(given) == len(self._arguments) else reals
        if len(given) != len(owners):
            raise SymcatError(
                f"backward gave {len(given)} gradient(s) for {len(self._arguments)} argument(s). "
                "Give one for each, with None for any that is not to be checked."
            )
        pairs = [(x, _tensor(dx)) for x, dx in zip(owners, given, strict=True) if dx is not None]
        for x, dx in pairs:
            if not any(x is real for real in reals):
                raise SymcatError(
                    f"The argument {x!r:.60} carries no gradient. Give None for it, or to have it "
                    "checked, pass a tensor of reals from symcat.tensor in its place."
                )
            if dx.shape != x.shape:
                raise SymcatError(
                    f"The gradient in {x._value().var} has the shape {dx.shape}, but must have "
                    f"{x.shape}. Check for a missing transpose, or a sum over a broadcast axis."
                )
        if not pairs:
            raise SymcatError("backward gave no gradient, so there is nothing to check.")
        return pairs

    def laws(self, premises: Sequence[Index]) -> list[Law]:
        inputs = [*self._inputs, *self._seeds]
        f = Para(self._outputs, inputs=self._inputs, name=_name(self._forward, "forward"))
        weighed = sum((d * y).sum() for d, y in zip(self._seeds, self._outputs, strict=True))
        name = _name(self._backward, "backward")
        claims = ((x, Para(dx.astype(float), inputs=inputs, name=name)) for x, dx in self._results)
        return [gradient_law(f, weighed, x, inputs, dx, premises, self._where) for x, dx in claims]

    def replay(self, gaps: Sequence[Index], lengths: Sequence[sp.Expr]) -> None:
        results = [*self._outputs, *(dx for _, dx in self._results)]
        replay(Para(results, inputs=[*self._inputs, *self._seeds]).program, self, gaps, lengths)

    def run(self, inputs: Sequence[Any], sizes: Mapping[Letter, Index]) -> list[Any]:
        return numerically(partial(self._results_at, inputs, sizes))

    def _results_at(self, inputs: Sequence[Any], sizes: Mapping[Letter, Index]) -> list[Any]:
        """The outputs and the gradients, on other values of the arguments and the seeds."""
        own = iter(inputs)
        given = [next(own) if isinstance(x, Tensor) else _plain(x, sizes) for x in self._arguments]
        result = _run(self._forward, "forward", given)
        incoming = tuple(own) if self._is_several else next(own)
        slopes = _run(self._backward, "backward", [incoming, *given])
        return [*_listed(result), *(dx for dx in _listed(slopes) if dx is not None)]

    def traced(self, sizes: Mapping[Letter, Index]) -> Program:
        inputs = [resized(x, sizes) for x in (*self._inputs, *self._seeds)]
        return Para([*map(_tensor, self._results_at(inputs, sizes))], inputs=inputs).program

    def questions(self) -> tuple[list[Index], list[sp.Expr]]:
        """The differences of the sizes that the code compares with == or !=, and all that it
        computes from sizes."""
        lengths = (n for x in self._inputs for n in x._value().var.lengths)
        symbols = [*{letter.symbol for size in lengths for letter in size.letters}]
        if not symbols:
            return [], []
        seen = watched(
            lambda *_: (_run(self._forward, "forward", self._arguments), self._run_backward()),
            symbols,
        )
        differences = (a - b if isinstance(a, sp.Expr) else a for a, b in seen.compared)
        gaps = [read_index(x, {}, Facts()) for x in differences]
        found = {max(x, -x): None for x in gaps if x and not Facts().excludes_zero(x)}
        if seen.missed or None in gaps or len(found) > _MOST_BRANCHES:
            raise SymcatError(
                "This code branches on its sizes in a way that cannot be followed. Check it at "
                "fixed sizes, or give each branch a function of its own."
            )
        return list(found), seen.values


def gradient_law(
    f: Para,
    weighed: Any,
    x: Tensor,
    inputs: Sequence[Tensor],
    by_hand: Para,
    premises: Sequence[Index],
    where: str,
    within_domain: bool = False,
) -> Law:
    """That `by_hand` is the gradient in x of `weighed`, the outputs of f times the seeds.

    With `within_domain`, the true gradient is defined only where those outputs are.
    """
    gradient = grad(weighed, x) + 0 * weighed if within_domain else grad(weighed, x)
    program = Para(gradient, inputs=inputs).program
    port = program.inputs[[own is x for own in inputs].index(True)]
    if (slope := program.outputs[0]).about is not port:
        slope = Var(f"d{port}", port.shape, about=port, label="adjoint")
        steps = (*program.steps, Equation(slope, own_entry(program.outputs[0])))
        program = replace(program, steps=steps, outputs=(slope,))
    program = replace(program, premises=(*program.premises, *premises))
    true = Para.box(f"R[{f}]", program, "reverse derivative", f)
    return Law(true, by_hand, f"the gradient in {port}{where}", strict=True)


def apart(gaps: Sequence[Index]) -> Iterator[list[Index]]:
    """The regions of sizes in which no gap is 0, each as indices that are at least 0."""
    for region in itertools.product(*((gap - 1, -gap - 1) for gap in gaps)):
        if not any(Facts(frozenset(region)).entails(-bound - 1) for bound in region):
            yield list(region)


def _equated(sizes: Mapping[Letter, Index], gap: Index) -> dict[Letter, Index]:
    """The sizes, with one more bound so that the gap is 0."""
    for letter in sorted(gap.letters):
        if (value := gap.solve(letter)) is not None and Facts().entails(value - 1):
            change = {letter: value}
            return {x: size.substitute(change) for x, size in sizes.items()} | change
    raise SymcatError(
        f"This code asks whether {gap} is 0, and that case cannot be checked for all sizes. Check "
        "it at fixed sizes, or give each branch a function of its own."
    )


def _plain(value: Any, sizes: Mapping[Letter, Index]) -> Any:
    value = resized(value, sizes)
    return int(value) if isinstance(value, sp.Integer) else value


def _listed(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple | list) else [results]


def _run(function: Any, role: str, arguments: Sequence[Any]) -> Any:
    """On copies, since NumPy code may assign to its arguments."""
    try:
        return function(*map(_own, arguments))
    except TypeError as error:
        is_unentered = not (error.__traceback__ and error.__traceback__.tb_next)
        advice = _SIGNATURES if is_unentered else _SYMBOLIC_SIZES
        raise SymcatError(f"{role} cannot run on tensors: {error}.{advice}") from error


def _own(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_own, value))
    if isinstance(value, Tensor):
        return Tensor(value._value())
    return value.copy() if isinstance(value, np.ndarray) else value


def _tensor(value: Any) -> Tensor:
    if isinstance(value, tuple | list | dict | None):
        raise SymcatError(
            f"A pass gives tensors, not {value!r:.60}. Leave a cache out: backward gets forward's "
            "arguments, and may compute again whatever it needs. Pass each tensor of a list or a "
            "dict as an argument of its own."
        )
    return Tensor(operand(value))


def _name(function: Any, otherwise: str) -> str:
    name = getattr(function, "__name__", "")
    return name if name.isidentifier() else otherwise
