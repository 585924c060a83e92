"""`Model.verify`: the examples' lowerings are proved, and faulty passes are caught by name."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

import symcat as sc
from symcat import losses, nn, optimisers
from symcat.compiler import lowering
from symcat.examples import gpt, tasks, worked
from symcat.ir import terms as t
from symcat.ir.index import Index, Letter, axis
from symcat.ir.program import Equation, Scan, mapped, rewritten

SGD = sc.GradientDescent(sp.Rational(1, 10), losses.quadratic)
CLASSIFY = sc.GradientDescent(sp.Rational(1, 10), losses.softmax_cross_entropy)

EXAMPLES = {
    **{name: lambda x=task: x.descent(x.network()) for name, task in tasks.TASKS.items()},
    "dreamer": tasks.TASKS["conv"].dreamer,
    "gpt": lambda: gpt.learner(65),
    **{
        f.__name__: lambda f=f: SGD(f())
        for f in (worked.polynomial, worked.figure3, worked.london, worked.kite)
    },
}
LARGE = ("gpt", "conv", "lstm", "memory")


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.thorough] * (x in LARGE)) for x in EXAMPLES]
)
def test_every_example_is_proved(name):
    verdict = sc.lambdify(EXAMPLES[name]()).verify()
    assert verdict.status == "proved", verdict
    assert verdict.conditions == verdict.assumptions == ()


def classifier():
    return CLASSIFY(nn.dense(2, 2, nn.sigmoid) >> nn.dense(2, 3))


def recurrent():
    return SGD(sc.scan(nn.rnn_cell(1, 2), 3, state=sc.R(2)))


def pooling():
    return SGD(nn.bias(sc.R(1, 2, 2)) >> nn.max_pool((1, 2, 2)))


def cumulative():
    x, w = sc.tensor("x", 4), sc.tensor("w", 4)
    return SGD(sc.Para(np.cumsum(w * x), [w], [x]))


def with_momentum():
    return sc.GradientDescent(1, losses.quadratic, optimiser=optimisers.rmsprop())(nn.dense(2, 1))


def guarded_root():
    x, w = sp.symbols("x w")
    return SGD(sc.Para(w * sp.Piecewise((sp.sqrt(x), x > 0), (0, True)), [w], [x]))


def everywhere(rule):
    """A fault that is applied to every node of what a pass gives."""
    return lambda program: replace(program, steps=rewritten(program.steps, rule))


def dropping_the_maximum(x):
    """log Σ exp(z - M), without adding M again."""
    if not isinstance(x, t.Add) or not any(getattr(y, "function", "") == "log" for y in x.terms):
        return x
    return t.add(*(y for y in x.terms if not (isinstance(y, t.Entry) and y.var.name == "M")))


def one_term_short(x):
    if not (t.is_sum(x) and int(x.size) == 5):
        return x
    return t.reduced(x.monoid, x.letter, x.size - 1, x.body)


def ties_miss(x):
    return t.Compare(">=", x.lhs, x.rhs) if isinstance(x, t.Compare) and x.relation == ">" else x


def first_example(x):
    """Every example is given the first one's target."""
    if isinstance(x, t.Entry) and x.var.port == "target":
        return t.entry(x.var, Index(), *x.indices[1:])
    return x


def transposed(x):
    is_square = isinstance(x, t.Entry) and x.var.shape == (Index.of(2),) * 2
    return t.entry(x.var, *x.indices[::-1]) if is_square and x.var.port == "parameter" else x


def slightly_more(x):
    return x * (1 + Fraction(1, 10**30)) if isinstance(x, t.Apply) and x.function == "exp" else x


def times_x_over_x(x):
    return x * x / x if isinstance(x, t.Entry) and x.var.port == "input" else x


def both_branches(x):
    """A choice as a product with a mask, which is NaN where the other branch is."""
    if isinstance(x, t.Select) and isinstance(x.condition, t.Compare) and x.otherwise is t.ZERO:
        return t.select(x.condition, t.ONE) * x.then
    return x


def starting_late(x):
    if isinstance(x, t.Test) and x.index == axis(0) - 1:
        return t.nonnegative(x.index - 1)
    return x


def unguarded(x):
    """A read of the step before, even at the first."""
    is_start = isinstance(x, t.Select) and x.condition is t.nonnegative(axis(0) - 1)
    return x.then if is_start else x


def backwards(program):
    steps = (replace(x, reverse=not x.reverse) if isinstance(x, Scan) else x for x in program.steps)
    return replace(program, steps=tuple(steps))


def swapped(program):
    return replace(program, outputs=program.outputs[::-1])


def out_of_order(program):
    return replace(program, steps=program.steps[::-1])


def summing(x):
    is_mean = isinstance(x, t.Mul) and x.factors[0] is t.number(Fraction(1, 5))
    return x * 5 if is_mean else x


def stepping_each_example(program):
    """The mean of the optimiser's steps, which is the step of the mean only if that is linear."""

    def plain(equation):
        is_mean = isinstance(equation.body, t.BatchMean)
        return Equation(equation.var, equation.body.body) if is_mean else equation

    return replace(program, steps=tuple(mapped(step, plain) for step in program.steps))


def shifted_read(x):
    if isinstance(x, t.Entry) and x.var.port == "input" and Letter("axis", 0) in x.letters:
        return x + t.ZERO * t.entry(x.var, x.indices[0] + 1, *x.indices[1:])
    return x


FAULTS = [
    ("stabilised", "logsumexp", classifier, everywhere(dropping_the_maximum), "refuted"),
    ("stabilised", "logsumexp", classifier, everywhere(slightly_more), None),
    ("cancelled", "cancel", classifier, everywhere(transposed), "refuted"),
    ("cancelled", "cancel", classifier, everywhere(times_x_over_x), "refuted"),
    ("cancelled", "cancel", guarded_root, everywhere(both_branches), "refuted"),
    ("cancelled", "cancel", with_momentum, stepping_each_example, "refuted"),
    ("running", "running", cumulative, everywhere(starting_late), "refuted"),
    ("running", "running", cumulative, everywhere(unguarded), "refuted"),
    ("pairwise", "pairwise", recurrent, everywhere(starting_late), "refuted"),
    ("pairwise", "pairwise", recurrent, backwards, "unknown"),
    ("pairwise", "pairwise", classifier, out_of_order, "unknown"),
    ("without_argmax", "extremes", pooling, everywhere(ties_miss), "refuted"),
    ("averaged", "batch", classifier, everywhere(summing), "refuted"),
    ("averaged", "batch", classifier, everywhere(first_example), "refuted"),
    ("averaged", "batch", classifier, everywhere(one_term_short), "refuted"),
    ("widened", "batch", classifier, everywhere(shifted_read), "refuted"),
    ("contracted", "contract", classifier, everywhere(one_term_short), "refuted"),
    ("_deduplicated", "deduplicate", recurrent, swapped, None),
]


def break_pass(monkeypatch, function, fault):
    right = getattr(lowering, function)
    monkeypatch.setattr(lowering, function, lambda *arguments: fault(right(*arguments)))


@pytest.mark.sampled(3)
@pytest.mark.parametrize("learner", dict.fromkeys(fault[2] for fault in FAULTS))
def test_the_same_models_are_proved_without_a_fault(learner):
    assert sc.lambdify(learner()).verify(batch_size=5)


@pytest.mark.sampled(7)
@pytest.mark.parametrize(("function", "name", "learner", "fault", "status"), FAULTS)
def test_a_faulty_pass_is_named(monkeypatch, function, name, learner, fault, status):
    break_pass(monkeypatch, function, fault)
    verdict = sc.lambdify(learner()).verify(batch_size=5)
    assert not verdict and status in (None, verdict.status)
    assert f"the pass {name} on" in repr(verdict)


def test_a_refutation_is_what_the_model_computes(monkeypatch):
    right = sc.lambdify(classifier(), "numpy", "float64")
    right.I(right.init(), [0, 0])
    break_pass(monkeypatch, "cancelled", everywhere(transposed))
    wrong = sc.lambdify(classifier(), "numpy", "float64")
    verdict = wrong.verify()
    assert repr(verdict).startswith("refuted in the pass cancel on I, at the array s: at ")
    witness = verdict.counterexample
    *params, x = witness.arrays.values()
    assert right.I(params, x)[witness.index] == pytest.approx(float(witness.lhs))
    assert wrong.I(params, x)[witness.index] == pytest.approx(float(witness.rhs))
    assert "refuted" in verdict._repr_html_()


@pytest.mark.thorough
def test_it_speaks_of_the_programs_that_have_run(monkeypatch):
    model = sc.lambdify(classifier(), "numpy")
    with monkeypatch.context() as patch:
        break_pass(patch, "averaged", everywhere(summing))
        model.fit(model.init(), np.ones((5, 2)), np.zeros(5, int), batch_size=5, progress=False)
    assert "batch on a step of fit in batches of 5 with labels" in repr(model.verify())


def test_the_chances_of_masks_are_checked(monkeypatch):
    def halved(program):
        if any(var.name != "chance" for var in program.outputs):
            return program
        return replace(program, steps=tuple(Equation(e.var, e.body / 2) for e in program.steps))

    learner = SGD(nn.dense(2, 2) >> nn.dropout(sp.Symbol("rate"), 2))
    assert sc.lambdify(learner).verify()
    break_pass(monkeypatch, "products", halved)
    assert "refuted in the pass products on chances" in repr(sc.lambdify(learner).verify())


def test_the_verdict_says_what_is_trusted():
    verdict = sc.lambdify(classifier()).verify()
    assert repr(verdict) == (
        "proved, wherever the original is defined, trusting loop scheduling, with its threads and "
        "delayed updates; LLVM; floating-point rounding"
    )
    assert "LLVM" in verdict._repr_html_()
    assert "NumPy" in sc.lambdify(nn.dense(1, 1), "numpy").verify().trusted
    with pytest.raises(sc.SymcatError, match="Lean"):
        verdict.to_lean()


def test_limits():
    model = sc.lambdify(classifier())
    assert "budget" in model.verify(budget=3).reason
    assert "timeout" in model.verify(timeout=1e-9).reason
    with pytest.raises(sc.SymcatError, match="batch_size"):
        model.verify(batch_size=0)
    with pytest.raises(sc.SymcatError, match="timeout"):
        model.verify(timeout=-1)


def test_a_factorisation_is_unknown():
    A = sc.tensor("A", 2, 2)
    verdict = sc.lambdify(sc.Para(np.linalg.det(A), [], [A])).verify()
    assert verdict.status == "unknown" and "the pass factorise on I, at the array" in verdict.reason
