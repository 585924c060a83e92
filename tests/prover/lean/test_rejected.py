"""Lean is a real check: it rejects a file once the statement is no longer true."""

import pytest
import sympy as sp

import symcat as sc
from symcat import Para, R, laws, losses
from symcat.prover.lean.checking import check

pytestmark = pytest.mark.usefixtures("with_lean")

x = sp.Symbol("x")


@pytest.fixture
def checked(tmp_path):
    def run(source):
        path = tmp_path / "altered.lean"
        path.write_text(source, "utf-8")
        return check(path)

    return run


def altered(source, after, old, new):
    start = source.index(after)
    assert old in source[start:]
    return source[:start] + source[start:].replace(old, new, 1)


def test_one_side_altered(checked):
    m, n = sc.sizes("m n")
    L = sc.GradientDescent(sp.Symbol("epsilon"), losses.quadratic)
    f, g = Para.opaque("f", R(m), R(n), params=R(m)), Para.opaque("g", R(n), R(n))
    source = sc.verify(laws.composition(L, f, g), only="U").to_lean()
    assert checked(source).status == "accepted"
    result = checked(altered(source, "def Right.U", "s.epsilon", "2 * s.epsilon"))
    assert result.status == "rejected"
    assert "altered.lean:" in result.reason and "error" in result.reason


def test_a_condition_dropped(checked):
    source = sc.verify((x**2 - 1) / (x - 1), x + 1).to_lean()
    assert checked(altered(source, "defined1 :", "≠ (1 : K)", "≠ (2 : K)")).status == "rejected"


def test_a_witness_moved_to_where_the_sides_agree(checked):
    source = sc.verify(sp.Abs(x), x).to_lean()
    assert checked(altered(source, "def witness", "x := -1", "x := 1")).status == "rejected"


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
