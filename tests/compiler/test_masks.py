"""Compiled branches are those of the equations."""

from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from prover.notation import P, d, i, n, v, vector, when, x

import symcat as sc

pytestmark = pytest.mark.parametrize("backend", ["numpy", "llvm"])


@pytest.mark.parametrize(
    ("size", "entry", "exact"),
    [
        (784, when(i / n < sp.S.Half, 1), lambda k: 2 * k < 784),
        (10, when(i / n <= sp.Rational(3, 10), 1), lambda k: k <= 3),
        (10, when(i * 0.1 <= 0.3, 1), lambda k: k <= 3),
        (10, when((i - 1) / (i + 1) <= sp.Rational(3, 5), 1), lambda k: k <= 4),
        (10, when(3 / (i + 1) ** 2 < 0.12, 1), lambda k: k > 4),
        (9, when(1 / (2 * i - 7) > 0, 1), lambda k: k > 3),
        (49, when((i + 1) / n >= 1, 1), lambda k: k == 48),
        (49, when(sp.Ne(i**2 / n, 1), 1), lambda k: k != 7),
        (10, sp.Heaviside(i / n - 0.3), lambda k: (k > 3) + Fraction(k == 3, 2)),
    ],
)
def test_a_mask_on_fractions_of_indices_is_exact(backend, size, entry, exact):
    mask = P(vector(v[i] * entry), v).subs({n: size})
    compiled = sc.lambdify(mask, backend=backend, dtype="float64")
    assert list(compiled.I((), np.ones(size))) == list(map(exact, range(size)))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_where_no_case_applies_the_value_is_nan(backend):
    partial = P(3 * sp.Piecewise((d, x > 0), (0, x < 0)), x, d)
    compiled = sc.lambdify(partial, backend=backend, dtype="float64")
    np.testing.assert_equal([compiled.I((), (at, 5.0)) for at in (-1.0, 0.0, 1.0)], [0, np.nan, 15])
