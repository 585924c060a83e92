"""Morphisms of every kind, and names that every format would take for markup."""

import functools

import sympy as sp

import symcat as sc
from symcat import Learner, Optic, Pair, Para, R, losses, nn
from symcat.examples import worked

m, n, T = sc.sizes("m n T")
L = sc.GradientDescent(step=sp.Symbol("epsilon"), loss=losses.quadratic)
_adam = sc.GradientDescent(0.001, losses.softmax_cross_entropy, optimiser=sc.optimisers.adam())
_cell = nn.rnn_cell(m, n)

GALLERY = {
    "figure 3": (worked.figure3(), 0),
    "its learner": (L(worked.figure3()), 0),
    "lstm cell": (nn.lstm_cell(m, n), 1),
    "lstm cell opened": (nn.lstm_cell(m, n), None),
    "gru cell": (nn.gru_cell(m, n), None),
    "unrolled": (sc.unroll(_cell, 4, state=R(n)), 0),
    "unrolled learner": (sc.unroll(L(_cell), 3, state=R(n)), 0),
    "scanned": (L(nn.lstm(m, n, T)), 2),
    "convolution": (L(nn.conv2d((1, 6, 6), 2, 3, nn.relu) >> nn.max_pool((2, 4, 4), 2)), 1),
    "adam": (_adam(nn.dense(m, n, nn.relu)), 1),
    "opaque": (Learner.opaque("f", R(m), R(n), R) @ Learner.opaque("g", R, sc.Space(), R(2)), 0),
    "optics": (
        Optic.opaque("f", Pair(R(m), R), R(n), R(2), params=R)
        >> Optic.opaque("g", R(n), Pair(R, sc.Space()), R(2)),
        0,
    ),
    "lenses": (sc.Lens.derivative(nn.dense(m, n, sp.tanh)) @ sc.Lens.derivative(nn.add()), 0),
    "layers": (worked.kite_layers()[0] >> worked.kite_layers()[1], 0),
    "identity": (Para.id(R(n) @ R), 0),
}

HOSTILE = [
    "<script>alert(1)</script>",
    "a&b 50% #1 $x$ {y}_z ~^",
    r"\input{missing}\undefined",
    "[link](target) *bold* `code` a|b",
    "Ωμέγα é ß 中 😀",
    "\"quoted\" 'twice' -- ]]>",
]


@functools.cache
def hostile_outcomes():
    outcomes = tuple(claim.check() for claim in _hostile_claims())
    assert all(outcome.as_expected for outcome in outcomes)
    return outcomes


def _hostile_claims():
    """Each text as a claim's name, source and docstring, and as every kind of symbol."""
    for text in HOSTILE:
        x, p = sp.Symbol(f"{text} x"), sp.IndexedBase(text, shape=(2,))
        size = sp.Symbol(f"{text} n", integer=True, positive=True)
        f = Para(sp.Function(f"{text} f")(p[0] * x), params=[p], inputs=[x], name=text)
        g = Para(p[1] * x, params=[p], inputs=[x], name=text)

        def sides(f=f, g=g, size=size, text=text):
            return [sc.laws.equal(L(f), L(g), text), sc.laws.identity(L, R(size)), (L(f), L(f))]

        sides.__doc__ = text
        yield sc.claim(text, expect="refuted", source=text)(sides)
