"""Both modes of the derivative against difference quotients, and their record of kinks."""

from fractions import Fraction

import pytest
from prover.trusted.handmade import (
    above,
    array,
    call,
    i,
    n,
    named,
    opaque,
    point,
    problem_for,
    recurrence,
    total,
    v,
    when,
    x,
    y,
    z,
)

from symcat.ir import terms as t
from symcat.ir.budget import Budget
from symcat.ir.builder import Builder
from symcat.ir.derivative import forward, reverse
from symcat.ir.program import Scan
from symcat.ir.terms import ONE, ZERO, nonnegative
from symcat.prover.trusted.exact.evaluation import Evaluation
from symcat.prover.trusted.exact.numbers import NoValue

ENTRIES = {(x.var, ()): 0, (y.var, ()): 2, (v, (0,)): 3, (v, (1,)): -1, (v, (2,)): 5}
STEP = Fraction(1, 10**12)
seed = array("seed")
TANGENTS = {var: array("tangent", *var.shape) for var in (x.var, y.var, v)}


def derivatives(body, wrt=tuple(TANGENTS)):
    """One program with the value, then its tangent, then the gradient in each of `wrt`."""
    output, builder = named(body), Builder()
    builder.steps += problem_for(output).program.steps
    outputs = [output.var, *forward(builder, {var: TANGENTS[var] for var in wrt}, [output.var])]
    outputs += reverse(builder, [(output.var, seed)], wrt)
    return builder.build([*TANGENTS, *TANGENTS.values(), seed], outputs)


def value(program, var, at=(), changes=()):
    entries = {**ENTRIES, (seed, ()): 7, **dict(changes)}
    where = point({n: 3}, lambda *key: entries.get(key, 0))
    return Evaluation(program, where, Budget(100_000)).entry(var, at)


@pytest.mark.parametrize(
    "body",
    [
        z,
        x**0 * y,
        call("abs", x) + call("abs", y) + call("abs", v[1]),
        opaque(v) * opaque(x * y),
        total(n, lambda k: when(nonnegative(k - 1), v[k] * v[k - 1], y)),
        when(above(y * y, z), x * v[0], v[1]),
        recurrence(lambda h: h * v[i] + y, x + v[0])[n - 1],
        t.Kink(x, y, ONE, ONE, x * y),
    ],
)
def test_slopes_are_difference_quotients(body):
    program = derivatives(body)
    output, tangent, *gradients = program.outputs
    assert set(program.outputs) <= {*program.definitions, *program.inputs}
    gradient = dict(zip(TANGENTS, gradients, strict=True))
    for (var, at), start in ENTRIES.items():
        ahead, behind = (value(program, output, (), {(var, at): start + h}) for h in (STEP, -STEP))
        slope = pytest.approx(float((ahead - behind) / (2 * STEP)))
        assert value(program, tangent, (), {(TANGENTS[var], at): 1}) == slope
        assert value(program, gradient[var], at) / 7 == slope


def test_a_slope_has_no_value_where_its_term_has_none():
    program = derivatives(t.given(above(x), y), [y.var])
    for var in program.outputs:
        with pytest.raises(NoValue):
            value(program, var)


def test_only_the_gradient_runs_a_recurrence_backwards():
    steps = derivatives(recurrence(lambda h: h * h, x)[n - 1]).steps
    assert [step.reverse for step in steps if isinstance(step, Scan)] == [False, False, True]


def kinks(body, wrt):
    """Those of the gradient in one variable: the tie's sides, and the jump."""
    program = derivatives(body, [wrt.var])
    nodes = t.subterms(*program.giving(program.outputs[2:]).definitions.values())
    return {(k.lhs, k.rhs, k.jump) for k in nodes if isinstance(k, t.Kink)}


@pytest.mark.parametrize(
    ("body", "wrt", "expected"),
    [
        (when(above(x, y), x, y), x, {(x, y, x - y)}),
        (when(above(x, y), y, 2 * y), x, {(x, y, y - 2 * y)}),
        # The jump is not known if a branch reads more than the comparison does.
        (when(above(x), y, x), x, {(x, ZERO, ONE)}),
        (when(above(x), x, y), x, {(x, ZERO, ONE)}),
        (when(above(x), y, 2 * y), y, set()),
        (t.Kink(x, z, ONE, ONE, y), y, {(x, z, ONE)}),
    ],
)
def test_a_kink_is_recorded_in_the_variables_that_its_comparison_reads(body, wrt, expected):
    assert kinks(body, wrt) == expected


@pytest.mark.parametrize("branches", [(x, ZERO), (ZERO, x)])
def test_a_variable_that_a_branch_reads_meets_its_kink_once(branches):
    program = derivatives(when(above(x), *branches), [x.var])
    assert isinstance(program.definitions[program.outputs[2]], t.Kink)


def test_a_gradient_has_no_needless_equation_or_guard():
    used, unused = named(y * v[i], n), named(x**2)
    builder, cotangent = Builder(), array("g", n)
    builder.steps += problem_for(used[0], unused).program.steps
    reverse(builder, [(used, cotangent)], [v])
    assert builder.steps[-1].body is cotangent[i] * y
    before = len(builder.steps)
    forward(builder, TANGENTS, [used])
    assert len(builder.steps) == before + 1
