"""A subterm's equation is evaluated at exactly the entries that its guards reach."""

import random

import numpy as np
import pytest
import sympy as sp
from compiler.plain_python import evaluate

import symcat as sc

i, j, k = sp.symbols("i j k", integer=True)


@pytest.mark.parametrize("seed", range(30))
def test_random_guards_reach_no_undefined_entry(seed):
    """The oracle evaluates every equation in full, and the logarithm fails in unreached rows."""
    choose, n = random.Random(seed).choice, 5
    X = sp.IndexedBase("X", shape=(3 * n, 2))
    row = choose([i, j, i + j, 2 * i + j, i - j + n])
    first, last = choose([0, 1, i, sp.Max(0, i - 2)]), choose([i, n - 1, n - 2])
    gap = choose([1, 2, -1]) * i + choose([1, -1, -2, 3]) * j + choose([-2, 0, 3])
    condition = choose([gap >= 0, gap < 0, sp.Eq(gap, 0), sp.Ne(gap, 0), sp.true])
    inner = sp.Sum(sp.log(X[row, k]), (k, 0, 1))
    entry = sp.Sum(sp.Piecewise((sp.tanh(inner) * (j + 1), condition), (0, True)), (j, first, last))
    f = sc.Para(sc.array(entry, (i, 0, n - 1)), [], [X])

    values, expected = np.full((3 * n, 2), -1.0), np.zeros(n)
    for a in range(n):
        for b in range(sp.S(first).subs(i, a), sp.S(last).subs(i, a) + 1):
            if condition.subs({i: a, j: b}):
                values[at] = (at := int(row.subs({i: a, j: b}))) / 9 + 1, 0.7
                expected[a] += np.tanh(np.log(values[at]).sum()) * (b + 1)
    everything = f.program.giving([*f.program.outputs, *f.program.definitions])
    found = evaluate(everything, values)
    np.testing.assert_allclose(found[0], expected)
    assert all(np.isfinite(array).all() for array in found)
