"""A counterexample, tried in PyTorch and written out as a few lines that show it."""

import keyword
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
import torch

from symcat.prover.verdict import Verdict
from symcat.torch.arguments import Slot, numbered, unused
from symcat.torch.expanding import COPY
from symcat.torch.places import described
from symcat.torch.replay import Arrays, agreement, array_of, results, run
from symcat.torch.sides import Sides

_MOST_LISTED = 200
_STEPS = (1e-6, 1e-4, 1e-2, 1e-8, 0.25)


def replayed(verdict: Verdict, sides: Sides, number: int) -> Verdict:
    """The refutation of this claim with its script, or unknown if PyTorch does not bear it out."""
    witness = verdict.counterexample
    assert witness is not None
    replay = _Replay(verdict, sides, number)
    if not replay.is_borne_out():
        why = f"the equations differ {witness}, but PyTorch's floats do not bear that out"
        return replace(verdict, _evidence=why)
    return replace(verdict, _evidence=replace(witness, script="\n".join(replay.lines())))


class _Written(str):
    """Source code, which stays itself within a list."""

    __repr__ = str.__str__


class _Replay:
    def __init__(self, verdict: Verdict, sides: Sides, number: int) -> None:
        assert verdict.counterexample
        self._witness = witness = verdict.counterexample
        self._sides, self._subject, self._number = sides, sides.subject, number
        self._sizes = dict.fromkeys(self._subject.arguments.letters, 2) | {
            **witness._witness.point.sizes
        }
        self._arrays = witness.arrays
        self._outcome = run(sides, self._sizes, self._arrays)
        self._taken = {"torch", "print", "verdict", self._subject.first.name}
        self._taken |= {self._subject.second.name} if self._subject.second else set()

    @property
    def _claimed(self) -> float:
        found = results(self._sides, self._outcome, self._sizes)
        return float(found[len(self._sides.outputs) + self._number][self._witness.index])

    def is_borne_out(self) -> bool:
        if not agreement(self._sides, self._sizes, self._arrays):
            return False
        return math.isfinite(self._claimed) != self._witness.undefined

    def _name(self, wish: str) -> str:
        stem = re.sub(r"\W|^(?=\d)", "_", wish)
        self._taken.add(name := next(unused(numbered(stem), {*self._taken, *keyword.kwlist})))
        return name

    def _tensor(self, name: str, dtype: torch.dtype, varies: bool = False) -> str:
        array = self._arrays[name]
        options = f"dtype={dtype}" + ", requires_grad=True" * varies
        if array.size <= _MOST_LISTED:
            return f"torch.tensor({array.tolist()}, {options})"
        if (array == array.flat[0]).all():
            return f"torch.full({array.shape}, {array.flat[0]}, {options})"
        return f"torch.tensor(verdict.counterexample.arrays[{name!r}], {options})"

    def lines(self) -> Iterator[str]:
        subject, arguments = self._subject, self._subject.arguments
        names = {x: self._name(x.var.name) for x in arguments.slots}
        varied = [x for x in arguments.slots if x.varies and subject.is_gradient]
        yield "import torch"
        for x, name in names.items():
            yield f"{name} = {self._tensor(x.var.name, x.dtype, x in varied)}"
        assigns = any(step.operator == COPY for step in self._sides.steps)
        values = arguments.values(self._sizes, lambda x: _Written(names[x] + ".clone()" * assigns))
        given, parameters = arguments.filled(values)
        listed, at = ", ".join(map(repr, given)), f"{list(self._witness.index) or ''}"
        call = f"{subject.first.spelling}({listed})"
        if parameters:
            call = f"torch.func.functional_call({subject.first.name}, {parameters}, {given})"
        if subject.second:
            yield from self._values(call, f"{subject.second.spelling}({listed})", at)
        else:
            yield from self._gradients(call, varied[self._number], [names[x] for x in varied], at)
        if not self._witness.undefined:
            true, gap = (
                abs(sp.N(x)) for x in (self._witness.lhs, self._witness.lhs - self._witness.rhs)
            )
            if gap < max(1e-8 * true, 1e-300):
                yield f"# They differ by {sp.N(gap, 2)}, which is too little for floats to show."

    def _claim(self) -> str:
        error = self._outcome.error
        return f"{self._claimed:.10g}" if error is None else described(error)

    def _values(self, first: str, second: str, at: str) -> Iterator[str]:
        path, output = [*(self._outcome.outputs or {}).items()][self._number]
        if self._outcome.error:
            yield f"print({first}{path}.shape)  # {tuple(output.shape)}"
            yield f"print({second}{path}.shape)  # {self._claim()}"
        else:
            yield f"print({first}{path}{at}.item())  # {float(output[self._witness.index]):.10g}"
            yield f"print({second}{path}{at}.item())  # {self._claim()}"

    def _gradients(self, call: str, slot: Slot, varied: list[str], at: str) -> Iterator[str]:
        x, terms = varied[self._number], list[str]()
        y, loss, step = self._name("y"), self._name("loss"), self._name("h")
        for path, seed in self._sides.seeds.items():
            d = self._name(name := seed._value().var.name)
            yield f"{d} = {self._tensor(name, self._outcome.seeds[path].dtype)}"
            made = y if terms else f"({y} := {call})" if len(self._sides.seeds) > 1 else call
            terms.append(f"({made}{path} * {d}).sum()")
        yield f"{loss} = lambda {x}: {' + '.join(terms)}"
        true = float(self._witness.lhs)
        h = min(_STEPS, key=lambda h: max(abs(self._quotient(slot, h) - true), 1e-7 * abs(true)))
        yield f"{step} = torch.zeros_like({x}); {step}{at or '[...]'} = {h}"
        quotient = f"({loss}({x} + {step}) - {loss}({x} - {step})).item() / {2 * h}"
        yield f"print({quotient})  # about the true slope, {true:.10g}"
        is_none = self._outcome.claims is not None and self._outcome.claims[self._number] is None
        gradient = f"torch.autograd.grad({loss}({x}), {x}{', allow_unused=True' * is_none})[0]"
        if is_none:
            yield f"print({gradient})  # None, which counts as 0. If that is meant, pass wrt="
        else:
            yield f"print({gradient}{at}.item())  # {self._claim()}"

    def _quotient(self, slot: Slot, h: float) -> float:
        def weighed(shift: float) -> Any:
            moved = np.array(self._arrays[slot.var.name], float)
            moved[self._witness.index] += shift
            arrays: Arrays = self._arrays | {slot.var.name: moved}
            outputs, seeds, *_ = run(self._sides, self._sizes, arrays)
            if outputs is None:
                return math.nan
            return sum((array_of(outputs[k]) * array_of(d)).sum() for k, d in seeds.items())

        return float(np.nan_to_num((weighed(h) - weighed(-h)) / (2 * h), nan=math.inf))
