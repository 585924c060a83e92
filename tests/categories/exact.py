"""Closed forms at exact points, by plain SymPy."""

import sympy as sp


def at(f, component, *values):
    """I, U or r of a morphism on scalar wires, given its parameters, inputs and targets in turn."""
    ports = (*f.params, *f.inputs, *getattr(f, "targets", ()))
    point = dict(zip(ports, map(sp.S, values), strict=False))
    return tuple(sp.S(value).xreplace(point) for value in getattr(f, component))


def same(actual, expected):
    return all(sp.expand(a - b) == 0 for a, b in zip(actual, expected, strict=True))
