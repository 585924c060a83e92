"""Recurrences against closed forms and against each other, each beside a slip."""

from unittest import mock

import numpy as np
import pytest
import sympy as sp
from prover.notation import T, i, j, n
from sympy import Product, Sum

import symcat as sc
from symcat import Para
from symcat.prover.refute.witness import Witnesses

a, b, h0 = (sc.tensor(name) for name in ("a", "b", "h0"))
z, g, x = sc.tensor("z", T), sc.tensor("g", T), sc.tensor("x", n)
X, A = sc.tensor("X", T, n), sc.tensor("A", n, n)
time, nothing, f = sc.arange(T), sc.zeros(()), sp.Function("f")


def loop(step, sequences, states, then, inputs=()):
    """`step` gives its results and then the new states, as tensors or as another loop."""
    shapes = [*(x.shape[1:] for x in sequences), *(h.shape for h in states)]
    wires = [sc.tensor(f"{'inner' if inputs else 'w'}{k}", shape) for k, shape in enumerate(shapes)]
    cell = step(*wires)
    cell = cell if isinstance(cell, Para) else Para(cell, inputs=wires)
    scanned = sc.scan(cell, sequences[0].shape[0], state=cell.dom[len(sequences) :])
    results = [sc.tensor(f"r{k}", shape) for k, shape in enumerate(scanned.cod.wires)]
    return (
        Para([*sequences, *states], inputs=inputs)
        >> scanned
        >> Para(then(*results), inputs=results)
    )


def states(step, sequences, first, then=lambda H: H):
    return loop(lambda *w: [step(*w)] * 2, sequences, [first], lambda H, h: then(H))


def last(step, sequences, *first, inputs=()):
    return loop(step, sequences, first, lambda h, *_: h, inputs)


def up_to_now(summand):
    return Para(sc.array(Sum(summand, (i, 0, j)), (j, 0, T - 1)))


def momentum(g, p, v):
    return [p - a * (b * v + g * p.map(f)), b * v + g * p.map(f)]


CLAIMS = {
    "a running sum": lambda c: (states(lambda e, h: h + e, [z], nothing + c), up_to_now(z[i])),
    "a moving average": lambda c: (
        states(lambda e, h: b * h + e, [z], nothing),
        up_to_now(b[()] ** (j - i + c) * z[i]),
    ),
    "gates": lambda c: (
        states(lambda e, gate, h: gate * (h + c * e) + (1 - c) * e, [z, g], nothing),
        up_to_now(
            z[i]
            * Product(g[sp.Symbol("l", integer=True)], (sp.Symbol("l", integer=True), i + 1, j))
        ),
    ),
    "Horner's rule": lambda c: (
        last(lambda e, h: [b * h + e], [z if c else z[::-1]], nothing),
        Para(z @ b**time),
    ),
    "a running mean": lambda c: (
        last(lambda e, k, h: [h + (e - h) / (k + c)], [z, time + 1.0], nothing),
        Para(z.mean()),
    ),
    "a running minimum": lambda c: (
        last(lambda e, h: [np.minimum(h, e)], [X], x),
        Para(np.minimum(x, X.max(axis=0) if c else X.min(axis=0))),
    ),
    "from the end": lambda c: (
        states(lambda e, h: h + e, [z[::-1]], nothing, lambda H: H if c else H[::-1]),
        Para(z.sum() - z.cumsum() + z),
    ),
    "a scan within a scan": lambda c: (
        last(
            lambda row, h: last(lambda e, k: [b * k + e], [row], h, inputs=[row, h]), [X], nothing
        ),
        Para((b ** (n * (T - 1 - time)[:, None] + n - 1 + c - sc.arange(n)) * X).sum()),
    ),
    "a map that the law gives": lambda c: (
        states(lambda e, h: h.map(f) + e, [z], h0, np.exp),
        states(lambda e, h: np.exp(np.log(h).map(f) + e), [z], np.exp(h0 + c)),
    ),
    "a map that no wire has": lambda c: (
        last(lambda e, h: [h.map(f) + e], [z], h0) >> Para(a**3, inputs=[a]),
        last(lambda e, h: [(np.log(h).map(f) + e + c).map(sp.exp)], [z], np.exp(h0))
        >> Para(np.log(a) ** 3, inputs=[a]),
    ),
    "a linear map that is found": lambda c: (
        last(momentum, [g], h0, nothing),
        last(
            lambda g, p, u: [p + b * u - a * g * p.map(f), b * u - (a + c) * g * p.map(f)],
            [g],
            h0,
            nothing,
        ),
    ),
    "a state that remembers": lambda c: (
        last(momentum, [g], h0, nothing),
        last(lambda g, p, q: [p + b * (p - q) - a * g * p.map(f), p], [g], h0, h0 + c),
    ),
}


@pytest.mark.sampled(3)
@pytest.mark.parametrize("name", CLAIMS)
def test_the_claim_is_proved(name):
    assert sc.verify(*CLAIMS[name](0))


@pytest.mark.parametrize("name", CLAIMS)
def test_the_slip_is_refuted(name):
    assert sc.verify(*CLAIMS[name](1)).status == "refuted"


@pytest.mark.parametrize("name", CLAIMS)
def test_no_lemma_proves_the_slip(name):
    with mock.patch.object(Witnesses, "refute", return_value=None):
        assert sc.verify(*CLAIMS[name](1), budget=100_000).status == "unknown"


def test_a_report_defines_the_lemma(tmp_path):
    sc.report(sc.verify(*CLAIMS["Horner's rule"](0)), path := tmp_path / "report.md")
    assert "To say what each recurrence computes" in path.read_text()


def test_descent_commutes_with_a_scan_within_a_scan():
    p, e, h = sp.symbols("p e h")
    L = sc.GradientDescent(sp.Symbol("epsilon"), sc.losses.quadratic)

    def nested(cell):
        return sc.scan(sc.scan(cell, n, state=sc.R), T, state=sc.R)

    cell = Para([f(p * e + h)] * 2, params=[p], inputs=[e, h])
    assert sc.verify(nested(L(cell)), L(nested(cell)))


def test_backpropagation_through_time_is_a_reversed_scan():
    y, H, dH = sc.tensor("y", n), sc.tensor("H", T, n), sc.tensor("dH", T, n)
    cell = Para([np.tanh(A @ x + y)] * 2, inputs=[y, x])
    forward = sc.scan(cell, T, state=sc.R(n)) >> sc.R(T, n) @ sc.nn.discard(sc.R(n))

    def by_hand(weights):
        def step(h, d, carried):
            return [(d + carried) * (1 - h * h), weights @ ((d + carried) * (1 - h * h))]

        back = loop(step, [H[::-1], dH[::-1]], [sc.zeros(n)], lambda E, c: [E[::-1], c], [H, dH])
        return forward @ sc.R(T, n) >> back

    assert sc.verify(sc.reverse_derivative(forward), by_hand(A.T), strict=True)
    assert sc.verify(sc.reverse_derivative(forward), by_hand(A)).status == "refuted"
