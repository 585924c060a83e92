"""Symbols and shorthands that the tests of verdicts share."""

import sympy as sp

import symcat as sc

m, n, T = sc.sizes("m n T")
i, j, l = sp.symbols("i j l", integer=True)
x, y, z, d, p, mask = sp.symbols("x y z d p mask")
v, w, g = (sp.IndexedBase(name, shape=(n,)) for name in "vwg")
W, G = (sp.IndexedBase(name, shape=(n, n)) for name in "WG")
ROWS, COLUMNS = (i, 0, n - 1), (j, 0, n - 1)


def P(expr, *inputs):
    return sc.Para(expr, inputs=list(inputs or [x]))


def RD(expr, *inputs):
    return sc.reverse_derivative(expr if isinstance(expr, sc.Para) else P(expr, *inputs))


def vector(entry):
    return sc.array(entry, ROWS)


def matrix(entry):
    return sc.array(entry, ROWS, COLUMNS)


def when(condition, value, otherwise=0):
    return sp.Piecewise((value, condition), (otherwise, True))
