"""Noise: masks that are drawn at random, each by an equation whose right-hand side is a `Draw`.

Joining programs renames their equations apart, and mapping one over an axis widens them. So each
use of a map, and each position along an axis, draws a mask of its own.
"""

from dataclasses import replace

from symcat.ir.index import Index
from symcat.ir.program import Equation, Program, filtered, renamed, rewritten
from symcat.ir.terms import Count, Draw, Mul, Term, mul
from symcat.ir.variables import Var


def drawn(program: Program, mask: Var, chance: Term) -> Program:
    """The program with this input of zeros and ones drawn, and no longer given."""
    own = replace(mask, port=None, symbol=None)
    steps = (renamed(step, {mask: own}) for step in program.steps)
    inputs = tuple(var for var in program.inputs if var is not mask)
    return replace(program, inputs=inputs, steps=(Equation(own, Draw(chance, object())), *steps))


def given(program: Program) -> Program:
    """The program with its masks as its last inputs."""
    new = {var: replace(var, port="noise") for var in program.noise}
    if not new:
        return program
    steps = (renamed(step, new) for step in filtered(program.steps, lambda var: var not in new))
    outputs = tuple(new.get(var, var) for var in program.outputs)
    inputs = (*program.inputs, *new.values())
    return replace(program, inputs=inputs, steps=tuple(steps), outputs=outputs)


def without_noise(program: Program) -> Program:
    """The program with its mean in place of each entry of a mask."""
    if not (noise := program.noise):
        return program

    def mean(term: Term) -> Term:
        for pick in term.picks if isinstance(term, Count) else ():
            if pick.var in noise and term is Count(Index.of(pick)):
                return noise[pick.var].chance
        # Dropout divides by the chance, so no value of a symbolic rate is needed.
        factors: list[Term] = [*term.factors] if isinstance(term, Mul) else [term]
        for chance in (draw.chance for draw in noise.values()):
            if chance in factors and (inverse := chance**-1) in factors:
                factors.remove(chance)
                factors.remove(inverse)
        return mul(*factors)

    return replace(program, steps=rewritten(program.steps, mean)).giving(program.outputs)


def redrawn(program: Program) -> Program:
    """The program with masks that come from no source that another's do."""
    steps = rewritten(program.steps, lambda x: Draw(x.chance, object()) if type(x) is Draw else x)
    return replace(program, steps=steps) if program.noise else program


def partners(left: Program, right: Program) -> list[int | None]:
    """For each of the right's masks, the position of the left's that stands for it, if one does.

    Partners have one shape and one chance. Those from one source pair up first, and then the rest,
    each in order.
    """
    ours, theirs = ([*program.noise.items()] for program in (left, right))
    found: list[int | None] = [None] * len(theirs)
    for is_strict in (True, False):
        for k, (mask, draw) in enumerate(theirs):
            alike = (
                j
                for j, (own, own_draw) in enumerate(ours)
                if (own.shape, own_draw.chance) == (mask.shape, draw.chance)
                and (own_draw is draw or not is_strict)
                and j not in found
            )
            found[k] = next(alike, None) if found[k] is None else found[k]
    return found
