"""The refuted claims at points small enough to check on paper, without the prover."""

import pytest
import sympy as sp
from categories.exact import at

from symcat.prover.claims.loading import catalogue, load

CLAIMS = {claim.name: claim for claim in load(sorted(catalogue().glob("*.py")))}
Q = sp.Rational

# The component, the point (parameters, inputs, targets), and the two sides there.
WITNESSES = {
    "L-compose-update-printed": ("U", (1, 1, 0, 0), [Q(9, 10)], [Q(4, 5)]),
    "L-tensor-update-cod": ("U", (1, 1, 1, 1, 0, 0), [Q(19, 20)] * 2, [Q(9, 10)] * 2),
    "L-tensor-update-dom": ("U", (1, 1, 1, 1, 0, 0), [Q(19, 20)] * 2, [Q(9, 10)] * 2),
    "L-tensor-request-dom": ("r", (1, 0, 1, 0, 0), [Q(-1, 2), Q(-3, 2), Q(-1, 2)], [-1, -2, 0]),
    # Doubled, the left side's 1/10 is 1/5.
    "L-well-defined": ("U", (0, 0, 1), [Q(1, 10)], [Q(1, 20)]),
    "GD-is-ParaL-literal": ("U", (2, 3, 1), [Q(1, 2)], [3]),
    "request-inverse-slot": ("r", (1, 0), [2], [0]),
    "learn-cartesian": ("r", (1, 0, 0), [0], [-1]),
    "bimonoid-not-special": ("I", (1,), [2], [1]),
    "rnn-printed-X-eq-Y": ("I", (1, 10, 100, 0), [200, 10, 201, 201], [100, 110, 111, 111]),
    "rnn-order": ("I", (1, 10, 100, 0), [100, 110, 111, 111], [1, 11, 111, 111]),
    "rnn-commutes-any-alpha": (
        "U",
        (1, 1, 1, 2, 0, 0, 0, 0),
        [Q(7, 15), Q(4, 5)],
        [Q(1, 5), Q(7, 10)],
    ),
}
# Laws within those claims that have a witness of their own.
OTHERS = {("learn-cartesian", "terminal unit"): ("r", (1,), [1], [0])}


def test_every_refutation_has_a_witness_here():
    assert set(WITNESSES) == {name for name, c in CLAIMS.items() if c.expect == "refuted"}


@pytest.mark.parametrize("name", WITNESSES)
def test_witness(name):
    stated = CLAIMS[name]()
    for law in stated if isinstance(stated, list) else [stated]:
        part = (name, getattr(law, "name", ""))
        component, point, *expected = OTHERS.get(part, WITNESSES[name])
        sides = law if isinstance(law, tuple) else (law.lhs, law.rhs)
        assert [list(at(side, component, *point)) for side in sides] == expected
