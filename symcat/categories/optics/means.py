"""Where the gradients of a batch are averaged, on their way back along a parameter wire.

An `Optimiser` averages what reaches it, so the lenses between it and the model see each example.
Without one, the first lens on the wire is taken for the optimiser. No mean comes before noise,
since that differs between examples.
"""

from collections.abc import Sequence
from dataclasses import replace

from symcat.categories.parametrised import ports
from symcat.ir.builder import Builder
from symcat.ir.program import Equation, Program, downstream, mapped, upstream
from symcat.ir.terms import BatchMean, own_entry
from symcat.ir.variables import Var


def batch_mean(builder: Builder, gradient: Var, weight: Var, *, is_provisional: bool) -> Var:
    mean = BatchMean(own_entry(gradient), is_provisional)
    return builder.define(f"g{weight.name}", gradient.shape, mean, "adjoint", weight)


def separate(eta: Program) -> list[bool]:
    """For each wire that comes back to a lens, whether the lens needs it example by example."""
    means = [var for var, body in eta.definitions.items() if isinstance(body, BatchMean)]
    early = upstream(eta.steps, [*means, *downstream(eta.steps, eta.noise)])
    return [var in early for var in ports(eta, "target")]


def deferred(program: Program, results: Sequence[Var]) -> Program:
    """The program without the provisional means on the way to these results."""
    early = upstream(program.steps, results)

    def plain(equation: Equation) -> Equation:
        match equation:
            case Equation(var, BatchMean(body, True)) if var in early:
                return Equation(var, body)
        return equation

    return replace(program, steps=tuple(mapped(step, plain) for step in program.steps))
