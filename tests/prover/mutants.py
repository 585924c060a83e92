"""Small random changes to programs, and an oracle in which an entry without a value is NaN."""

import functools
import itertools
import math
from dataclasses import replace
from fractions import Fraction

from compiler.plain_python import FUNCTIONS, RELATIONS, shape

from symcat.ir import terms as t
from symcat.ir.index import Index, Letter
from symcat.ir.program import Equation, mapped


def changes(node, others):
    """Terms that might be mistaken for a node. Many equal it, or do so where both are defined."""
    match node:
        case t.Test(relation, index):
            return [t.Test(relation, index + 1), t.Test(relation, index - 1), t.Test(">=", -index)]
        case t.Compare(_, lhs, rhs):
            return [t.Compare(relation, lhs, rhs) for relation in RELATIONS]
    found = [-node, node * 2, t.ZERO, (node ** Fraction(1, 2)) ** 2, (node**-1) ** -1]
    found += [t.apply("exp", t.apply("log", node)), t.apply("abs", node)]
    for other in others:
        found += [other, node * other / other, node + other - other]
        found.append(t.select(t.Compare("!=", other, t.ZERO), node))
    match node:
        case t.Entry(var, (first, *rest)):
            moved = [t.entry(var, index, *rest) for index in (first + 1, first - 1, Index())]
            found += [*moved, *(node + t.ZERO * x for x in moved), t.entry(var, *rest, first)]
        case t.Select(condition, then, otherwise):
            found += 3 * [then, t.select(condition, otherwise, then)]
            found += 4 * [
                t.select(condition, t.ONE) * then + t.select(condition, t.ZERO, otherwise)
            ]
        case t.Reduce(monoid, letter, size, body):
            found += 3 * [t.Reduce(monoid, letter, size + k, body) for k in (-1, 1)]
        case t.Add() | t.Mul():
            found += 2 * list(node.children)
    return found


def mutated(program, var, random):
    """With one node changed in a variable's equation."""
    body, count = t.unkinked(program.definitions[var]), itertools.count()
    t.rewrite(body, lambda node: (next(count), node)[1])
    chosen, count, seen = random.randrange(next(count)), itertools.count(), []

    def rule(node):
        seen.append(node)
        if next(count) != chosen or isinstance(node, t.BatchMean):
            return node
        known = node.letters | body.letters
        others = [x for x in seen if isinstance(x, t.Entry) and x.letters <= known]
        return random.choice(changes(node, random.sample(others, min(len(others), 1))))

    new = Equation(var, t.rewrite(body, rule))
    steps = (mapped(step, lambda e: new if e.var == var else e) for step in program.steps)
    return replace(program, steps=tuple(steps))


def outputs(program, arrays):
    """Each entry of each output. A value that floats cannot hold raises OverflowError."""
    given = dict(zip(program.inputs, arrays, strict=True))

    @functools.cache
    def entry(var, at):
        if not all(0 <= k < n for k, n in zip(at, shape(var), strict=True)):
            return math.nan
        if var in given:
            return float(given[var][at])
        try:
            return value(program.definitions[var], {Letter("axis", k): i for k, i in enumerate(at)})
        except (ZeroDivisionError, ValueError, IndexError):
            return math.nan

    def place(indices, letters):
        def picked(pick):
            return int(entry(pick.var, place(pick.at, letters)))

        return tuple(index.evaluate(letters, picked) for index in indices)

    def value(term, letters):
        match term:
            case t.Entry(var, indices):
                if math.isnan(found := entry(var, place(indices, letters))):
                    raise ValueError
                return found
            case t.Number(number):
                return float(min(max(number, -(10**300)), 10**300))
            case t.Count(index):
                return float(*place([index], letters))
            case t.Test(relation, index):
                return RELATIONS[relation](*place([index], letters), 0)
            case t.Select(condition, then, otherwise):
                return value(then if value(condition, letters) else otherwise, letters)
            case t.Given(condition, body):
                return value(body, letters) / value(condition, letters)
            case t.BatchMean(body) | t.Kink(body=body):
                return value(body, letters)
            case t.Reduce(monoid, letter, size, body):
                values = [value(body, {**letters, letter: k}) for k in range(int(size))]
                if monoid is t.Monoid.ARGMAX:
                    return values.index(max(values))
                return {"sum": math.fsum, "product": math.prod, "max": max}[monoid.value](values)
        values = [value(child, letters) for child in term.children]
        match term:
            case t.Compare(relation):
                return RELATIONS[relation](*values)
            case t.Power(_, exponent):
                return math.pow(*values, exponent)
            case t.Apply(name):
                return (FUNCTIONS.get(name) or getattr(math, name))(*values)
        return math.fsum(values) if isinstance(term, t.Add) else math.prod(values)

    places = ((x, itertools.product(*map(range, shape(x)))) for x in program.outputs)
    return [entry(var, at) for var, own in places for at in own]
