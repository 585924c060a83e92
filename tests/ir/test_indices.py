"""Index arithmetic and linear facts, against Python's integers."""

import itertools

import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from symcat.frontend.sympy.numerals import given_letter
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Letter, axes

seeded = settings(derandomize=True, deadline=None, max_examples=150)
n = given_letter(sp.Symbol("n", integer=True, positive=True))
LETTERS = (Letter("axis", 0), Letter("axis", 1), n)
small = st.integers(-3, 3)
forms = st.tuples(small, small, small, small, small, st.integers(1, 3))


def form(coefficients, i, j, size):
    """The same formula over indices or over integers."""
    a, b, c, d, e, divisor = coefficients
    return (i * a + j * b + size * c + d) // divisor + size * i * (e // 3)


def index(coefficients):
    return form(coefficients, *axes(2), Index.of(n))


POINTS = list(itertools.product(range(-4, 5), range(-4, 5), range(1, 5)))


@seeded
@given(forms, forms)
def test_substitution_commutes_with_evaluation(outer, inner):
    composed = index(outer).substitute({LETTERS[0]: index(inner)})
    for i, j, size in POINTS[::7]:
        expected = form(outer, form(inner, i, j, size), j, size)
        assert composed.evaluate(dict(zip(LETTERS, (i, j, size), strict=True))) == expected


@seeded
@given(st.lists(forms, max_size=4), forms)
def test_what_is_entailed_holds_at_every_point(known, claim):
    facts = Facts().plus(*map(index, known))
    values = [form(claim, *at) for at in POINTS if all(form(row, *at) >= 0 for row in known)]
    assert not facts.entails(index(claim)) or all(value >= 0 for value in values)
    assert not facts.excludes_zero(index(claim)) or 0 not in values


def test_a_flattened_index_is_in_range():
    h, w = (Index.of(given_letter(s)) for s in sp.symbols("h w", integer=True, positive=True))
    i, j = axes(2)
    facts = Facts().over((h, w))
    assert facts.within(w * i + j, h * w)
    assert not facts.within(w * i + j + 1, h * w)
