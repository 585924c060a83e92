"""An oracle: programs evaluated entry by entry in Python's own floats."""

import itertools
import math
import operator

import numpy as np

from symcat.ir import terms as t
from symcat.ir.index import Letter
from symcat.ir.program import Equation

FUNCTIONS = {
    "pi": lambda: math.pi,
    "logistic": lambda x: 1 / (1 + math.exp(-x)),
    "softplus": lambda x: math.log1p(math.exp(x)),
    "logaddexp": lambda x, y: math.log(math.exp(x) + math.exp(y)),
    "ipow": lambda x, n: x ** int(n),
    "max": max,
    "min": min,
    "abs": abs,
}
RELATIONS = {">": operator.gt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne}


def shape(var):
    return tuple(map(int, var.shape))


def evaluate(program, *arrays):
    """Reading an entry that is out of range, or not yet defined, raises KeyError."""
    known = {
        (var, at): float(array[at])
        for var, array in zip(program.inputs, arrays, strict=True)
        for at in np.ndindex(shape(var))
    }
    _run(program.steps, {}, known)
    return tuple(
        np.array([known[var, at] for at in np.ndindex(shape(var))]).reshape(shape(var))
        for var in program.outputs
    )


def _run(steps, times, known):
    for step in steps:
        if isinstance(step, Equation):
            sides = [[times[k]] if k in times else range(n) for k, n in enumerate(shape(step.var))]
            for at in itertools.product(*sides):
                letters = {Letter("axis", k): value for k, value in enumerate(at)}
                known[step.var, at] = _value(step.body, letters, known)
        else:
            for time in sorted(range(int(step.steps)), reverse=step.reverse):
                _run(step.body, {**times, step.axis: time}, known)


def _value(term, letters, known):
    def of(child):
        return _value(child, letters, known)

    def at(index):
        return index.evaluate(letters, lambda pick: int(of(t.entry(pick.var, *pick.at))))

    match term:
        case t.Entry(var, indices):
            return known[var, tuple(map(at, indices))]
        case t.Number(number):
            return float(number)
        case t.Count(index):
            return float(at(index))
        case t.Add(terms):
            return math.fsum(map(of, terms))
        case t.Mul(factors):
            return math.prod(map(of, factors))
        case t.Power(base, exponent):
            return of(base) ** float(exponent)
        case t.Apply(name, arguments):
            return (FUNCTIONS.get(name) or getattr(math, name))(*map(of, arguments))
        case t.BatchMean(body) | t.Kink(body=body):
            return of(body)
        case t.Reduce(monoid, letter, size, body):
            values = [_value(body, {**letters, letter: k}, known) for k in range(int(size))]
            if monoid is t.Monoid.ARGMAX:
                return values.index(max(values))
            return max(values) if monoid is t.Monoid.MAX else math.fsum(values)
        case t.Test(relation, index):
            return RELATIONS[relation](at(index), 0)
        case t.Compare(relation, lhs, rhs):
            return RELATIONS[relation](of(lhs), of(rhs))
        case t.Select(condition, then, otherwise):
            return of(then if of(condition) else otherwise)
        case t.Given(_, body):
            return of(body)
    raise TypeError(term)


def train(program, params, data, order, rest=()):
    """What `loop` promises: the last parameters, and the sum of the errors."""
    batch = shape(program.inputs[len(params)])[0]
    total = 0.0
    for rows in np.reshape(order, (-1, batch)):
        results = evaluate(program, *params, *(x[rows] for x in data), *rest)
        params, errors = results[: len(params)], results[len(params) :]
        total += sum(map(float, errors))
    return params, total
