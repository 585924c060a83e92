"""A slice of the differential test, and its judge shown verdicts that are made up."""

from collections import Counter
from fractions import Fraction
from types import SimpleNamespace

import pytest
import sympy as sp
from prover import differential, equations, judge, layers, morphisms, oracle
from prover.circuits import Reverse, port
from prover.layers import n, p

import symcat as sc
from symcat import nn

i = sp.Symbol("i", integer=True)
x, y, a = equations.x, equations.y, equations.a


@pytest.mark.parametrize(("true", "verdict"), [(True, "proved"), (False, "refuted")])
@pytest.mark.parametrize(
    "seeds",
    [
        pytest.param(range(200, 220), id="both"),
        pytest.param(range(0, 200, 2), id="equations", marks=pytest.mark.thorough),
        pytest.param(range(1, 80, 2), id="maps", marks=pytest.mark.thorough),
    ],
)
def test_random_cases(true, verdict, seeds):
    trials = [differential.trial(true, seed) for seed in seeds]
    assert [trial for trial in trials if trial.outcome not in (verdict, "unknown")] == []
    assert Counter(trial.outcome for trial in trials)["unknown"] <= 2


def test_the_command_fails_on_a_wrong_verdict_and_says_how_to_replay_it(monkeypatch, capsys):
    monkeypatch.setattr(sc, "verify", lambda *sides, **options: proved())
    assert differential.main(["--only", "true", "--count", "1"]) == 0
    assert differential.main(["--only", "false", "--start", "6", "--count", "2"]) == 1
    printed = capsys.readouterr().out
    assert "--only false --start 6 --count 1" in printed
    assert "--only false --start 7 --count 1" in printed


def test_the_command_fails_on_a_crash(monkeypatch, capsys):
    monkeypatch.setattr(sc, "verify", lambda *sides, **options: 1 / 0)
    assert differential.main(["--count", "1"]) == 1
    assert "CRASHED (true expression, seed 0)" in capsys.readouterr().out


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 11])
def test_a_refutation_of_a_true_case_is_wrong(seed, monkeypatch):
    verify = sc.verify

    def refute(law, *rhs, **options):
        """A real witness, but of the left side against another right side."""
        if rhs:
            return verify(law, 2 * law + 1)
        shifted = nn.activation(lambda z: z + 1, law.lhs.cod)
        return verify(law.lhs, law.lhs >> shifted)

    monkeypatch.setattr(sc, "verify", refute)
    found = differential.trial(True, seed)
    assert (found.outcome, found.details[:12]) == ("wrong", "refuted, but")


# Verdicts that are made up.


def proved(*conditions, inputs=()):
    law = SimpleNamespace(lhs=SimpleNamespace(inputs=inputs, params=()))
    return SimpleNamespace(status="proved", conditions=conditions, law=law, reason=None)


def refuted(point, lhs, rhs, inputs=(), output=0):
    goal, undefined = SimpleNamespace(position=output), rhs is sp.nan
    witness = SimpleNamespace(
        point=point, lhs=lhs, rhs=rhs, functions={}, goal=goal, index=(), undefined=undefined
    )
    law = SimpleNamespace(lhs=SimpleNamespace(inputs=inputs))
    return SimpleNamespace(status="refuted", counterexample=witness, law=law)


def gradient(*names, shape=(), variants=None, strict=True, values=None):
    """The judge of a chain's backward pass, with these variants for its layers' positions."""
    plan, shape = [], tuple(map(sp.sympify, shape))
    for name in names:
        plan.append((name, shape))
        shape = layers.layer(name, shape).cod
    network = morphisms.Network([plan], values)
    right = network.backward({(0, k): variant for k, variant in (variants or {}).items()})
    return judge.Morphisms(morphisms.Case(Reverse(network.forward()), right, None, strict))


FORGOTTEN = ("typed", 0)
X, S, G = sp.symbols("x s g")


@pytest.mark.parametrize("shape", [(), (n,), (2 * n,), (n, n), (1, 2, 2)], ids=str)
def test_dual_numbers_agree_with_every_backward_pass(shape):
    for name in set(layers.names(tuple(map(sp.sympify, shape)))):
        if shape and name in layers.ENTRYWISE and name != "relu":
            continue
        for variant in (None, "tie"):
            defined, fault, _ = gradient(name, shape=shape, variants={0: variant}).survey
            assert (name, fault) == (name, None)
            assert len(defined) >= 3


def test_dual_numbers_agree_with_differences():
    claim = gradient("gated scan", "silu", "linear", "tanh", shape=(n,))
    point = claim.points()[1]
    for k, slopes in enumerate(claim.left.run(point.arrays, point.numbers).outputs):
        for at, slope in slopes.items():
            assert oracle.near(claim.slope(point, k, at), oracle.real(slope), 1e-10)


def test_zero_to_the_power_zero_is_one():
    assert oracle.value(X**p, oracle.Scope({"x": 0, "p": Fraction(0)})) == 1


@pytest.mark.parametrize(
    ("names", "shape", "variants"),
    [
        (["zero mask"], (), {0: FORGOTTEN}),
        (["causal mask", "relu"], (n, n), {0: "absent"}),
        (["relu", "max pool"], (1, 2, 2), {0: "absent"}),
        (["sign mask"], (), {0: ("typed", 1)}),
        (["power"], (), {0: ("typed", 2)}),
        (["tanh"], (), {0: "point"}),
        (["gated scan"], (n,), {0: "late state"}),
    ],
    ids=str,
)
def test_no_condition_excuses_a_wrong_gradient(names, shape, variants):
    claim = gradient(*names, shape=shape, variants=variants, strict=False)
    assert "the sides differ" in claim.error(proved(sp.Ne(X, 0), sp.Ne(S, 0)))


@pytest.mark.parametrize(
    ("name", "variant"),
    [("abs power", ("typed", 1)), ("silu", ("typed", 2)), ("tanh", "pole"), ("bias", "half line")],
    ids=str,
)
def test_a_gradient_that_is_undefined_is_wrong_only_if_strict(name, variant):
    assert "right side is undefined" in gradient(name, variants={0: variant}).survey.fault
    assert gradient(name, variants={0: variant}, strict=False).survey.fault is None


def test_a_gradient_may_be_undefined_where_there_is_no_slope():
    claim = gradient("abs", variants={0: ("typed", 2)})
    assert claim.error(proved(sp.Ne(X, 0), inputs=(X, G))) is None
    assert "no exception" in claim.error(proved())
    assert "kink" in claim.error(refuted({X: 0, G: 1}, 0, sp.nan, (X, G)))


def test_a_gradient_may_not_be_undefined_on_a_tie_that_has_a_slope():
    claim = gradient("relu", "square", variants={0: ("typed", 3)})
    assert "right side is undefined" in claim.error(proved(sp.Ne(X, 0), inputs=(X, G)))


def test_a_thin_tie_excuses_a_proof_and_refutes_nothing():
    claim = gradient("relu", variants={0: "tie"})
    assert claim.error(proved(sp.Ne(X, 0), inputs=(X, G))) is None
    assert "no exception" in claim.error(proved())
    assert "kink" in claim.error(refuted({X: 0, G: 1}, 0, 1, (X, G)))


def test_a_tie_refutes_where_the_map_is_constant_nearby():
    claim = gradient("zero mask", variants={0: FORGOTTEN})
    assert claim.error(refuted({S: 0, X: 1, G: 1}, 0, 1, (S, X, G), 1)) is None


def test_a_witness_for_morphisms_is_evaluated_again():
    claim = gradient("relu", variants={0: FORGOTTEN})
    assert claim.error(refuted({X: -1, G: 2}, 0, 2, (X, G))) is None
    assert "agree" in claim.error(refuted({X: 1, G: 2}, 0, 2, (X, G)))
    assert "its rhs is 2" in claim.error(refuted({X: -1, G: 2}, 0, 3, (X, G)))
    assert "is defined" in claim.error(refuted({X: -1, G: 2}, 0, sp.nan, (X, G)))
    assert "cannot check" in claim.error(refuted({X: -1, G: sp.erf(2)}, 0, 2, (X, G)))


def test_a_witness_of_an_undefined_gradient():
    claim = gradient("log", variants={0: "pole"})
    assert claim.error(refuted({X: 1, G: 1}, 1, sp.nan, (X, G))) is None
    lenient = gradient("log", variants={0: "pole"}, strict=False)
    assert "need not" in lenient.error(refuted({X: 1, G: 1}, 1, sp.nan, (X, G)))
    assert "left side is undefined" in claim.error(refuted({X: 0, G: 1}, 1, sp.nan, (X, G)))


def test_a_true_gradient_proved_for_one_size_alone():
    claim = gradient("causal mask", "relu", shape=(n, n))
    inputs = W, _ = port("W", (n, n)), port("g", (n, n))
    j = sp.Symbol("j", integer=True)
    assert claim.error(proved(inputs=inputs)) is None
    empty = sp.Ne(layers.where(j <= i, W[i, j]), 0)
    assert "sizes above 1" in claim.error(proved(empty, inputs=inputs))


def test_a_theorem_is_not_refuted():
    claim = judge.Morphisms(morphisms.case("functor", 0, mutate=False))
    assert "theorem" in claim.error(refuted({}, 0, 1))


def test_no_condition_excuses_a_false_equation():
    assert "differ" in judge.Equation(sp.Abs(x), x).error(proved(x >= 0))


def test_a_true_equation_proved_under_conditions_that_are_too_narrow():
    total = sp.Sum(a[i], (i, 0, equations.n - 1))
    claim = judge.Equation((total**2 - 1) / (total - 1), total + 1)
    assert claim.error(proved(sp.Ne(total, 1))) is None
    assert "nearly every point" in claim.error(proved(x > 5))
    assert "sizes above 1" in claim.error(proved(sp.Eq(a[i], a[0]) & (i < 1)))


def test_a_witness_whose_values_differ_in_a_late_digit():
    claim = judge.Equation(sp.tanh(x), sp.sign(x))
    assert claim.error(refuted({x: 100}, sp.tanh(100), 1)) is None


def test_a_witness_for_an_equation_is_evaluated_again():
    claim = judge.Equation(sp.sqrt(x**2) / y, x / y)
    assert claim.error(refuted({x: -1, y: 1}, 1, -1)) is None
    assert "agree" in claim.error(refuted({x: 1, y: 1}, 1, -1))
    assert "undefined" in claim.error(refuted({x: -1, y: 0}, 1, -1))
    assert "its lhs is 1" in claim.error(refuted({x: -1, y: 1}, 2, -1))


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("true", "seed"),
    [
        (True, 79),
        (True, 5503),
        (True, 7189),
        (True, 7945),
        (False, 2501),
        (False, 8913),
        (False, 12245),
    ],
)
def test_a_witness_lies_where_the_slope_exists(true, seed):
    """These have uniform arrays, a tiny jump, a tie behind a tie, and maps that are undefined."""
    assert differential.trial(true, seed).outcome not in differential.FAILURES


@pytest.mark.thorough
def test_products_of_hundreds_of_factors_do_not_outlast_the_budget():
    assert differential.trial(False, 17369, "large").outcome == "refuted"
