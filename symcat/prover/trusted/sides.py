"""From a law to a problem: both sides' equations, side by side over the same inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symcat.categories.learner import Learner
from symcat.categories.morphism import Morphism
from symcat.categories.optics.bidirectional import Bidirectional
from symcat.categories.para import check_reparametrisation
from symcat.categories.parametrised import Parametrised, listed, ports
from symcat.categories.spaces import Space
from symcat.errors import SymcatError
from symcat.frontend.sympy.reader import Reader
from symcat.frontend.sympy.symbols import names, says_more_than_real, shared_names, symbol_of
from symcat.ir import noise
from symcat.ir.builder import Builder
from symcat.ir.program import Equation, Program, equations, mapped
from symcat.ir.terms import unkinked
from symcat.ir.variables import Var
from symcat.prover.trusted import assumptions
from symcat.prover.trusted.law import Law
from symcat.prover.trusted.problem import Condition, Goal, Problem

OPTIMISER_RANGE = sp.Symbol("_", nonnegative=True)


def pose(law: Law) -> Problem:
    if isinstance(law.lhs, Bidirectional) and type(law.lhs) is type(law.rhs):
        lhs, rhs = law.lhs.compared_with(law.rhs, law.up_to)
        law = replace(law, lhs=lhs, rhs=rhs, up_to=None)
    if isinstance(law.lhs, Morphism) or isinstance(law.rhs, Morphism):
        return _morphisms(law)
    if law.up_to is not None or law.only is not None:
        raise SymcatError("up_to and only apply to morphisms. Leave them out for expressions.")
    builders = Builder(), Builder()
    sides: list[list[Var]] = []
    for builder, side in zip(builders, (law.lhs, law.rhs), strict=True):
        reader = Reader(builder, {}, free_indices=True)
        reader.expect(listed(side))
        sides.append(
            [reader.define(value, "lhs" if not sides else "rhs") for value in listed(side)]
        )
    if Space.of(sides[0]).wires != Space.of(sides[1]).wires:
        raise SymcatError(
            f"The left side is in {Space.of(sides[0])} but the right in {Space.of(sides[1])}. "
            "Only values of one shape can be compared."
        )
    goals = [Goal("value", k, *pair) for k, pair in enumerate(zip(*sides, strict=True))]
    return _joined(law, builders, (), goals, (), {})


def _morphisms(law: Law) -> Problem:
    lhs, rhs, eta = law.lhs, law.rhs, law.up_to
    if type(lhs) is not type(rhs) or not isinstance(lhs, Parametrised):
        raise SymcatError(
            f"Cannot compare the {type(lhs).__name__} {lhs!s:.60} with the {type(rhs).__name__} "
            f"{rhs!s:.60}. Both sides must be Paras, Learners or expressions."
        )
    if (lhs.dom, lhs.cod) != (rhs.dom, rhs.cod):
        raise SymcatError(
            f"The sides have different types: {lhs.dom} -> {lhs.cod} on the left, "
            f"{rhs.dom} -> {rhs.cod} on the right."
        )
    components = ("I", "U", "r") if isinstance(lhs, Learner) else ("I",)
    if law.only not in (None, *components):
        raise SymcatError(f"only must be one of {', '.join(components)} here, not {law.only!r}.")
    if eta is not None:
        check_reparametrisation(eta, rhs.param_space)
        if eta.noise:
            raise SymcatError(f"up_to must be a map without noise, and {eta} draws some.")
    if lhs.param_space != (rhs.param_space if eta is None else eta.dom):
        raise SymcatError(
            f"The left side's parameters are {lhs.param_space}, but "
            + (f"the right's are {rhs.param_space}" if eta is None else f"{eta} takes {eta.dom}")
            + ". Pass up_to=eta, a map from the left side's parameters to the right's."
        )
    left, right = builders = Builder(), Builder()
    # The claim is for every mask, so masks become inputs. One without a partner is its side's own.
    first, second = noise.given(lhs.program), noise.given(rhs.program)
    masks = zip(noise.partners(lhs.program, rhs.program), ports(second, "noise"), strict=True)
    paired = [own if k is None else ports(first, "noise")[k] for k, own in masks]
    shared, params = (*dict.fromkeys([*first.inputs, *paired]),), ports(first, "parameter", "state")
    left.steps += first.steps
    left.require(first.premises)
    left.note(first.roundings)
    theirs = params if eta is None else right.inline(eta.program, params)
    theirs += (*lhs.program.inputs[len(params) :], *paired)
    ours, others = _components(lhs, first.outputs), _components(rhs, right.inline(second, theirs))
    if eta is not None and "U" in components:
        ours["U"] = left.inline(eta.program, ours["U"])
    goals = [
        Goal(name, k, *pair)
        for name in components
        if law.only in (None, name)
        for k, pair in enumerate(zip(ours[name], others[name], strict=True))
    ]
    common = set(shared)
    twins = [pair for pair in zip(second.inputs, theirs, strict=True) if pair[1] in common]
    called, ours_called = names(second), names(replace(first, inputs=shared))
    synonyms = tuple(
        (symbol_of(own, called[own]), var) for own, var in twins if own.symbol is not None
    )
    symbols = {symbol_of(var, ours_called[var]): var for var in shared}
    taken = {symbol.name for symbol in symbols}
    symbols |= {symbol: var for symbol, var in synonyms if symbol.name not in taken}
    return replace(_joined(law, builders, shared, goals, twins, symbols), synonyms=synonyms)


def _components(morphism: Any, outputs: Sequence[Var]) -> dict[str, Sequence[Var]]:
    first = len(morphism.cod)
    last = first + len(morphism.param_space)
    return {"I": outputs[:first], "U": outputs[first:last], "r": outputs[last:]}


def _joined(
    law: Law,
    builders: tuple[Builder, Builder],
    inputs: Sequence[Var],
    goals: Sequence[Goal],
    twins: Sequence[tuple[Var, Var]],
    symbols: Mapping[sp.Basic, Var],
) -> Problem:
    """`twins` pairs the right side's own inputs with the shared ones that replace them, and
    `symbols` are what an assumption may call those."""
    left, right = builders
    results = [var for goal in goals for var in (goal.lhs, goal.rhs)]
    third, relations = Builder(), list[Condition]()
    if law.assuming:
        third.require(known := left.facts.known | right.facts.known)
        taken = [x.symbol for side in builders for x in side.build(inputs, results).sizes]
        relations = assumptions.read(law.assuming, third, symbols, taken)
        left.require(sorted(third.facts.known - known))
        left.note(third.build((), ()).roundings)
    bounds = tuple(x for x in sorted(right.facts.known) if not left.facts.entails(x))
    left.require(bounds)
    left.note(right.build((), ()).roundings)
    left_side = frozenset(equation.var for equation in equations(left.steps))
    left.steps += right.steps + third.steps
    program: Program = left.build(inputs, [*results, *(x.owner for x in relations if x.owner)])
    shared_names(program)
    declared = [(var, var) for var in (*program.inputs, *program.constants)] + list(twins)
    hypotheses = [
        (var, own.symbol)
        for own, var in declared
        if own.symbol is not None and says_more_than_real(own.symbol.assumptions0)
    ]
    hypotheses += [(var, OPTIMISER_RANGE) for own, var in declared if own.nonnegative]
    steps = (mapped(step, lambda e: Equation(e.var, unkinked(e.body))) for step in program.steps)
    plain = replace(program, steps=tuple(steps))
    assumed = tuple(dict.fromkeys(hypotheses))
    plainly = tuple(dict.fromkeys(x.mapped(unkinked) for x in relations))
    auxiliary = frozenset(equation.var for equation in equations(third.steps))
    return Problem(plain, program, tuple(goals), left_side, assumed, (), bounds, plainly, auxiliary)
