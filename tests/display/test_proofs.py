"""Proofs and refutations, read back from their text and checked with numbers."""

import re

import numpy as np
import pytest
import sympy as sp
from display.reading import equations, shown, value

import symcat as sc
from symcat import Para, laws, losses, nn
from symcat.display.explain import calculation
from symcat.ir.program import Equation, Program
from symcat.ir.variables import Var

m, n, k = sc.sizes("m n k")
eps, alpha = sp.Symbol("epsilon"), sp.Symbol("alpha", positive=True)
x, p, q = sp.symbols("x p q")
NOTATIONS = ("matrix", "index")
TILDE = "\N{COMBINING TILDE}"


def chains(text):
    """For each step that is worked: its formulas in order, and the reasons between them."""
    found = []
    for block in re.findall(r"Step \d+:\n((?:.*\n)*?)(?= *(?:Step|So the))", text):
        start, *rows = " ".join(block.split()).split(" = ")
        pairs = [re.fullmatch(r"(.*) \(((?:by|[a-z]+ing)\b.*)\)", row).groups() for row in rows]
        found.append(([start, *(row for row, _ in pairs)], [reason for _, reason in pairs]))
    return found


def scalar_composition(loss, **options):
    f = Para(sp.tanh(p * x), inputs=[x], params=[p])
    g = Para(sp.tanh(q * x**2), inputs=[x], params=[q])
    return sc.verify(laws.composition(sc.GradientDescent(eps, loss, **options), f, g))


def listing_values(text):
    """The value of every symbol of a scalar proof at one point, from its listing alone."""
    known = dict(zip("xpqyεα", map(sp.Float, (0.7, 0.9, 0.6, 0.2, 0.1, 1.7)), strict=True))
    listing, table = text.split("The left side:")[1].split("Step  ")
    table = table.split("Step")[0]
    twins = [
        pair
        for row in table.splitlines()
        if "Same definition" in row
        for pair in re.findall(r"(\S+) = ([^\s,]+)", row)
    ]
    for name, formula in equations(listing):
        known[name] = value(formula, known)
        for pair in twins:
            if len(missing := set(pair) - known.keys()) == 1 and name in pair:
                known[missing.pop()] = known[name]
    return known


@pytest.mark.parametrize("notation", NOTATIONS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("loss", [losses.quadratic, losses.cross_entropy], ids=str)
def test_each_line_of_the_key_step_has_the_same_value(loss, weighted, notation):
    verdict = scalar_composition(loss, **({"alpha": lambda _: alpha} if weighted else {}))
    text = shown(verdict, notation=notation)
    known, ((formulas, reasons), *_) = listing_values(text), chains(text)
    values = [float(value(formula, known)) for formula in formulas]
    assert len(values) >= 5
    assert abs(values[0]) > 1e-3
    assert values == pytest.approx([values[0]] * len(values))
    assert any(reason.startswith(f"by the definition of r{TILDE}[") for reason in reasons)
    assert "after substituting" not in text


def test_the_request_cancels_against_the_next_slope():
    L = sc.GradientDescent(eps, losses.quadratic)
    text = shown(sc.verify(laws.composition(L, nn.dense(m, n, sp.tanh), nn.dense(n, k))))
    ((formulas, reasons),) = chains(text.replace(TILDE, "~"))
    h = re.match(r"\S+", formulas[1])[0]
    assert formulas[1:3] == [f"{h} − r~[{h}]", f"{h} − ({h} − {formulas[3]})"]
    # The step that is cited says just what the last line uses.
    cited = int(reasons[-1].removeprefix("by step "))
    claims = re.findall(r"(∇_\S+ ?\S*|\S+) = ", text.split("Reason\n")[1].split("Step")[0])
    assert claims[cited - 1].strip() == formulas[-1]


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("loss", "reason"),
    [
        (sc.Loss.opaque("e"), "by the inverse law of e"),
        (losses.softmax_cross_entropy, "collecting terms"),
        (losses.cross_entropy, "cancelling factors"),
    ],
    ids=str,
)
def test_each_line_is_proved_equal_to_the_first(loss, reason, monkeypatch):
    found, chain = [], calculation.chain
    monkeypatch.setattr(
        calculation, "chain", lambda *a: found.append((a[0], chain(*a))) or found[-1][1]
    )
    L = sc.GradientDescent(eps, loss, alpha=lambda _: alpha)
    verdict = sc.verify(laws.composition(L, nn.dense(m, n, sp.tanh), nn.dense(n, k, sp.tanh)))
    assert reason in " ".join(shown(verdict).split())
    whole = verdict.problem.program

    def computing(step, term):
        var = Var("v", step.lhs.shape)
        program = Program(whole.inputs, (*whole.steps, Equation(var, term)), (var,), whole.premises)
        return Para.box("line", program.giving([var]))

    pairs = [(step, links[0].term, link.term) for step, links in found for link in links[1:]]
    assert len(pairs) >= 4
    for step, first, other in pairs:
        assert sc.verify(computing(step, first), computing(step, other))
    assert not sc.verify(computing(step, first), computing(step, 2 * other))


def test_a_step_beyond_school_algebra_names_its_identities():
    text = shown(
        sc.verify(sp.exp(x + p), sp.exp(x) * sp.exp(p) + sp.sin(x) ** 2 + sp.cos(x) ** 2 - 1)
    )
    assert not chains(text)
    assert re.search(r"Algebra.* Uses: ", text)


def test_a_long_chain_is_left_to_the_kernel():
    def deep(step):
        y = sc.tensor("x", n)
        for depth in range(12):
            y = step(y).named(f"y{depth}")
        return y

    text = shown(sc.verify(deep(lambda y: y + 1), sc.tensor("x", n) + 12))
    assert not chains(text)
    assert re.search(r"y₁₁ = \S+ +Algebra(?!, shown)", text)


def softmax(s):
    e = np.exp(s - s.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def norm(v):
    return (v - v.mean()) / np.sqrt(((v - v.mean()) ** 2).mean() + 1)


X, W, v = sc.tensor("X", n, n), sc.tensor("W", n, n), sc.tensor("v", n)
WRONG = {
    "transpose": (lambda X: X @ W, lambda d, X: d @ W, X, "d Wᵀ", "d W"),
    "mask": (
        lambda v: np.maximum(v, 0),
        lambda d, v: d * (d > 0),
        v,
        "d ⊙ [v > 0]",
        "d ⊙ [d > 0]",
    ),
    "tanh": (
        lambda X: np.tanh(X @ W),
        lambda d, X: (d * (1 - np.tanh(X @ W))) @ W.T,
        X,
        "(d ⊙ (1 − tanh(X W)^(⊙2))) Wᵀ",
        "(d ⊙ (1 − tanh(X W))) Wᵀ",
    ),
    "softmax": (
        softmax,
        lambda d, v: d * softmax(v) * (1 - softmax(v)),
        v,
        "p ⊙ (d − (dᵀ p) 𝟏)",
        "d ⊙ p ⊙ (1 − p)",
    ),
    "norm": (norm, lambda d, v: d - d.mean(), v, None, "d − (1/n) (𝟏ᵀ d) 𝟏"),
}


@pytest.mark.parametrize("name", [name for name, case in WRONG.items() if case[3]])
def test_a_refuted_gradient_opens_with_both_formulas(name):
    *arguments, correct, yours = WRONG[name]
    text = shown(sc.verify_gradient(*arguments))
    assert equations(text)[:2] == [["correct", correct], ["yours", yours]]


@pytest.mark.parametrize("name", ["transpose", "tanh", "softmax", "norm"])
def test_a_refuted_gradient_can_be_followed_to_the_values_of_numpy(name):
    forward, backward, argument, *_ = WRONG[name]
    verdict = sc.verify_gradient(forward, backward, argument)
    text = shown(verdict)
    names = {}

    def plain(formula):
        """With a letter of its own for each entry, as the reader of formulas needs."""
        symbol = r"(?!exp|tanh)(?:correct|yours|[^\W\d²])(?:⁽[^⁾]+⁾)?(?:\[[\d, ]+\])?"
        pattern = re.compile(rf"exp|tanh|({symbol})")
        return pattern.sub(
            lambda x: names.setdefault(x[1], chr(0x430 + len(names))) if x[1] else x[0], formula
        )

    settings = re.search(r"Take (.*?)\. Then", " ".join(text.split()))[1]
    pairs = re.findall(r"(\w\[[\d, ]+\]) = ([^, ]+)", settings)
    known = {plain(entry): value(number, {}) for entry, number in pairs}
    working = " ".join(re.sub(r".*:\n", "", text.split("worked through")[1]).split())
    starts = r"(?<=[\d)]) (?=\S+(?:, \d\])? = )(?=[a-zA-Z])(?!exp|tanh)"
    for row in re.split(starts, working):
        entry, formula, *_ = re.split(" [=≈] ", row)
        known[plain(entry)] = value(plain(formula), known)

    arrays, at = verdict.counterexample.arrays, verdict.counterexample.index
    point, d = arrays[argument._value().var.name], arrays["d"]
    given = {"W": arrays.get("W"), "np": np, "softmax": softmax}
    forward, backward = (type(f)(f.__code__, given) for f in (forward, backward))
    h = np.zeros_like(point)
    h[at] = 1e-6
    slope = (d * (forward(point + h) - forward(point - h))).sum() / 2e-6
    assert float(known[plain(f"correct{list(at)}")]) == pytest.approx(slope, abs=1e-6)
    assert float(known[plain(f"yours{list(at)}")]) == pytest.approx(backward(d, point)[at])


def test_the_true_gradient_may_be_on_either_side():
    slope, mine = sc.grad(v @ X @ v, v), 2 * (X @ v)
    for sides in ((slope, mine), (mine, slope)):
        assert "correct = (X + Xᵀ) v\n  yours = 2 X v\n" in shown(sc.verify(*sides))


def test_of_two_gradients_neither_is_called_correct():
    text = shown(sc.verify(sc.grad((v**2).sum(), v), sc.grad((v**3).sum(), v)))
    assert "correct" not in text
    assert "left = 2 v" in text


def test_the_gradient_that_failed_comes_first():
    verdict = sc.verify_gradient(lambda X, W: X @ W, lambda d, X, W: (d @ W.T, X @ d), X, W)
    text = shown(verdict)
    assert text.index("correct = Xᵀ d") < text.index("proved the gradient in X")


def test_a_statement_keeps_the_users_names_and_the_proof_keeps_their_meaning():
    Z = (X @ W).named("Z")
    statement, proof = shown(sc.verify(softmax(Z + 1), softmax(X @ W))).split("Proof in")
    assert re.search(r"softmax\(Z \+ 1\) = softmax\(Z\)\nwhere\nZ = X W\n", statement)
    assert " Z = X W\n" in proof


def test_a_witness_has_the_subscripts_of_the_formulas_above_it():
    A = sc.tensor("A", m, n, n)
    text = " ".join(shown(sc.verify(A @ A, A @ A.transpose(0, 2, 1))).split())
    assert "left_i = A_i A_i " in text
    assert re.search(r"Take .* A₀\[0, 1\] = ", text)


@pytest.mark.parametrize("depth", [9, pytest.param(14, marks=pytest.mark.thorough)])
def test_a_deeply_nested_value_is_rounded(depth):
    y, expected = v, 1.0
    for _ in range(depth):
        y, expected = np.tanh(2 * y), np.tanh(2 * expected)
    verdict = sc.verify(y, 0 * v, assuming=v > 0)
    assert verdict.counterexample.arrays["v"] == 1
    assert f"≈ {expected:.5f}, but" in " ".join(shown(verdict).split())


def test_a_value_that_cancels_is_shown_as_zero():
    text = shown(sc.verify_gradient(*WRONG["softmax"][:3]))
    assert "correct[0] ≈ 0, but" in " ".join(text.split())
