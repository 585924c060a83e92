"""Descent on tables that the data index, against differences of the same NumPy code."""

import numpy as np
import pytest

import symcat as sc
from symcat import losses
from symcat.compiler.llvm import compiled
from symcat.compiler.llvm.schedule.loops import statements

TOKENS, STEP = 4, 0.05
# Each takes two tables and some tokens. These read only the rows that the tokens name.
IN_ROWS = {
    "a bag of words": lambda E, F, t: np.tanh(E[t].mean(axis=0)) + F[t].sum(axis=0),
    "one token": lambda E, F, t: np.tanh(E[t[0]]) + F[t[1]],
    "two tokens apart": lambda E, F, t: E[t[0]] * E[t[1]] + F[t[2]] - F[t[3]],
    "tables that meet": lambda E, F, t: (E[t] * F[t[::-1]]).sum(axis=1),
    "one row against many": lambda E, F, t: F[t[1:]] @ E[t[0]],
    "whole rows summed": lambda E, F, t: np.stack([E[t].sum(), F[t[0]].sum()]),
    "one column": lambda E, F, t: np.sin(E[t, 0] * F[t[0], -1]),
    "columns": lambda E, F, t: np.tanh(E.T[:, t] @ F[t]).sum(axis=0),
    "a slice of each row": lambda E, F, t: (E[t][:, 1:] * F[t[2]][:-1]).sum(axis=0),
}
CASES = IN_ROWS | {
    "tied weights": lambda E, F, t: np.tanh(E @ (E[t] + F[t]).mean(axis=0)),
    "weight decay": lambda E, F, t: E[t[0]] * F[t[1]] + (E**2).mean(),
}


def model_of(function, words, width):
    E, F = (sc.tensor(name, words, width) for name in "EF")
    t = sc.tensor("t", TOKENS, below=words)
    network = sc.Para(function(E, F, t), params=[E, F], inputs=[t])
    return sc.lambdify(sc.GradientDescent(STEP, losses.quadratic)(network), "llvm", "float64")


def examples(function, tables, count):
    random = np.random.default_rng(1)
    X = random.integers(0, tables.shape[1], (count, TOKENS))
    return X, random.normal(size=(count, *function(*tables, X[0]).shape))


def descended(function, tables, X, Y):
    """One step. An imaginary nudge gives each slope to full precision."""
    slopes = np.zeros_like(tables)
    for at in np.ndindex(tables.shape):
        nudged = tables.astype(complex)
        nudged[at] += 1e-30j
        errors = [((function(*nudged, x) - y) ** 2).sum() / 2 for x, y in zip(X, Y, strict=True)]
        slopes[at] = np.mean(errors).imag / 1e-30
    return tables - STEP * slopes


@pytest.mark.sampled(2)
@pytest.mark.parametrize(("batch", "width"), [(1, 3), (1, 19), (5, 9)])
@pytest.mark.parametrize("case", CASES)
def test_steps_agree_with_numpy(case, batch, width):
    function, start = CASES[case], np.random.default_rng(0).normal(0, 0.4, (2, 6, width))
    (X, Y), expected = examples(function, start, 3 * batch), start
    for rows in np.split(np.arange(3 * batch), 3):
        expected = descended(function, expected, X[rows], Y[rows])
    model = model_of(function, 6, width)
    run = model.fit(tuple(start), X, Y, batch_size=batch, shuffle=False, progress=False)
    np.testing.assert_allclose(run.params, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("batch", [1, 5])
@pytest.mark.parametrize("case", IN_ROWS)
def test_no_step_runs_over_the_vocabulary(case, batch, monkeypatch):
    seen, write, tables = [], compiled.source, np.zeros((2, 20_011, 16))
    monkeypatch.setattr(compiled, "source", lambda *given: seen.extend(given[0]) or write(*given))
    X, Y = examples(CASES[case], tables, batch)
    model_of(CASES[case], 20_011, 16).fit(tuple(tables), X, Y, batch_size=batch, progress=False)
    assert max(np.prod([*s.ranges.values(), *s.over.values()]) for s in statements(*seen)) < 20_011


@pytest.mark.parametrize("case", IN_ROWS)
def test_looking_ahead_in_a_large_table_changes_no_value(case):
    """The rows that no token names are never read, so a table of the named ones is the oracle."""
    function, start = CASES[case], np.random.default_rng(0).normal(0, 0.4, (2, 6, 9))
    (X, Y), tables = examples(function, start, 20), np.zeros((2, 20_011, 9))
    tables[:, -6:] = start
    model = model_of(function, 20_011, 9)
    run = model.fit(tuple(tables), X + 20_005, Y, batch_size=20, progress=False)
    tables[:, -6:] = descended(function, start, X, Y)
    np.testing.assert_allclose(run.params, tables, rtol=0, atol=1e-12)
