"""Lean is a real check: it rejects a file once the statement is no longer true."""

import pytest
import sympy as sp

import symcat as sc
from symcat import Para, R, laws, losses

pytestmark = pytest.mark.usefixtures("with_lean")

x = sp.Symbol("x")


def test_one_side_altered(checked, rejected):
    m, n = sc.sizes("m n")
    L = sc.GradientDescent(sp.Symbol("epsilon"), losses.quadratic)
    f, g = Para.opaque("f", R(m), R(n), params=R(m)), Para.opaque("g", R(n), R(n))
    source = sc.verify(laws.composition(L, f, g), only="U").to_lean()
    assert checked(source).status == "accepted"
    reason = rejected(source, "def Right.U", "s.epsilon", "2 * s.epsilon")
    assert "altered.lean:" in reason and "error" in reason


def test_a_condition_dropped(rejected):
    source = sc.verify((x**2 - 1) / (x - 1), x + 1).to_lean()
    rejected(source, "defined1 :", "≠ (1 : K)", "≠ (2 : K)")


def test_a_witness_moved_to_where_the_sides_agree(rejected):
    source = sc.verify(sp.Abs(x), x).to_lean()
    rejected(source, "def witness", "x := -1", "x := 1")


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("theorem t : 1 = 2 := sorry\n#print axioms t\n", "sorry"),
        ("axiom a : 1 = 2\ntheorem t : 1 = 2 := a\n#print axioms t\n", "the axiom a"),
        ("theorem t : 1 = 1 := rfl\n", "did not list the axioms"),
    ],
)
def test_a_gap_is_not_accepted(checked, source, reason):
    result = checked(source)
    assert result.status == "rejected" and reason in result.reason
