"""Random formulas, each with its meaning: plain loops around SymPy's arithmetic on numbers.

The meaning is built beside the expression and never looks at it, so it is also free of what SymPy
does to an expression as it is typed. It raises `Undefined` where a part is not real.
"""

import itertools
import operator
import random
from fractions import Fraction
from typing import Any, NamedTuple

import sympy as sp

import symcat as sc
from symcat.ir.budget import Budget
from symcat.prover.trusted.exact import numbers
from symcat.prover.trusted.exact.evaluation import Evaluation, Point

n = sc.sizes("n")
x, y, c = sp.symbols("x y c")
q = sp.Symbol("q", positive=True)
v, W = sp.IndexedBase("v", shape=(2 * n + 2,)), sp.IndexedBase("W", shape=(n, n))
PORTS = [x, y, q, v, W]

DECLARATIONS = [{"integer": True}] * 20 + [{}] * 12
DECLARATIONS += [{"integer": True, fact: True} for fact in ("positive", "nonnegative", "nonzero")]
DECLARATIONS += [{fact: True} for fact in ("real", "positive", "negative", "even", "odd")]
TOTAL = [sp.tanh, sp.sin, sp.cos, sp.atan, sp.asinh, sp.erf, sp.erfc, sp.sech, sp.re, sp.im]
TOTAL += [sp.conjugate, sp.exp, sp.sinh, sp.cosh, *[sp.Abs, sp.sign, sp.Heaviside] * 3]
PARTIAL = [sp.log, sp.sqrt, sp.tan, sp.cot, sp.sec, sp.csc, sp.coth, sp.csch, sp.asin, sp.acos]
PARTIAL += [sp.acosh, sp.atanh, lambda z: 1 / (1 + sp.exp(-z)), lambda z: sp.log(1 + sp.exp(z))]
BINARY = [operator.add, operator.sub, operator.mul] * 3 + [sp.Max, sp.Min] * 2
BINARY += [operator.truediv, sp.Heaviside, sp.KroneckerDelta]
RELATIONS = [sp.Lt, sp.Le, sp.Gt, sp.Ge, sp.Eq, sp.Ne]
VALUES = [sp.Rational(k, 2) for k in (-4, -3, -2, -1, 0, 0, 1, 2, 2, 3, 4)]


class Undefined(Exception):
    pass


class Formula(NamedTuple):
    expr: Any
    at: Any  # from the values of symbols, and of entries by (array, *indices), to a number


def lifted(function, *parts):
    def at(point):
        value = function(*(part.at(point) for part in parts))
        if isinstance(value, sp.Expr) and not value.is_real:
            raise Undefined
        return value

    return Formula(function(*(part.expr for part in parts)), at)


def leaf(expr):
    expr = sp.S(expr)
    return Formula(expr, lambda point: expr.xreplace(point))


def span(first, last, point):
    return map(sp.Integer, range(first.at(point), last.at(point) + 1))


class Generator:
    """Names come from a small pool, so that symbols shadow and could capture one another."""

    def __init__(self, seed, constant=c, size=n):
        self.random, self.c, self.n = random.Random(seed), sp.S(constant), sp.S(size)
        self.pick = self.random.choice
        self.v = sp.IndexedBase("v", shape=(2 * size + 2,))
        self.W = sp.IndexedBase("W", shape=(size, size))
        self.pool = [sp.Symbol(name, **self.pick(DECLARATIONS)) for name in "ijk"]

    def result(self, depth):
        """A formula, and a function from a point to the list of its entries."""
        if self.random.random() < 0.6:
            one = self.scalar(depth, [])
            return Formula(one.expr, lambda point: [one.at(point)])
        limits = self.axes([])
        body = self.scalar(depth, [i for i, _, _ in limits])

        def entries(point, limits=limits):
            if not limits:
                return [body.at(point)]
            (i, first, last), *rest = limits
            return [e for k in span(first, last, point) for e in entries({**point, i: k}, rest)]

        return Formula(sc.array(body.expr, *((i, a.expr, b.expr) for i, a, b in limits)), entries)

    def axes(self, running):
        limits = []
        for i in self.random.sample(self.pool, self.pick((1, 1, 2))):
            first = self.pick([0, 0, 0, 1, *running, *(j for j, _, _ in limits)])
            limits.append((i, leaf(first), leaf(first + self.pick((self.n, self.n, 2)) - 1)))
        return limits

    def index(self, running):
        i, j, m = self.pick(running or [0]), self.pick(running or [0]), self.n
        plain = [i] * 12 + [0, m - 1, m - 1 - i, i + 1, i + j, 2 * i, sp.floor(sp.S(i) / 2)]
        return leaf(self.pick([*plain, sp.Mod(i, 2), sp.Mod(i + 1, m), sp.ceiling(sp.S(i) / 2)]))

    def entry(self, running):
        base = self.pick((self.v, self.v, self.W))
        at = [self.index(running) for _ in base.shape]

        def value(point):
            if (key := (base.name, *(int(k.at(point)) for k in at))) not in point:
                raise Undefined
            return point[key]

        return Formula(base[tuple(k.expr for k in at)], value)

    def condition(self, depth, running):
        if self.random.random() < 0.25:
            parts = self.condition(depth - 1, running), self.condition(depth - 1, running)
            return lifted(self.pick((sp.And, sp.Or, sp.Xor, sp.Implies)), *parts)
        if running and self.random.random() < 0.5:
            return lifted(self.pick(RELATIONS), self.index(running), self.index(running))
        return lifted(self.pick(RELATIONS), self.scalar(depth, running), self.scalar(0, running))

    def scalar(self, depth, running):
        if depth <= 0:
            if self.random.random() < (0.55 if running else 0.15):
                return self.pick((self.entry, self.entry, self.index))(running)
            return leaf(self.pick([x, x, y, q, self.c, self.c, self.n, self.pick(VALUES)]))
        kinds = [self.binary, self.sum, self.cases] * 3 + [self.unary, self.indexed] * 2
        return self.pick([*kinds, self.power, self.power, self.bound, self.delta, self.listed])(
            self.pick((depth - 1, depth - 1, depth - 2)), running
        )

    def unary(self, depth, running):
        return lifted(self.pick(TOTAL + PARTIAL), self.scalar(depth, running))

    def binary(self, depth, running):
        return lifted(self.pick(BINARY), self.scalar(depth, running), self.scalar(depth, running))

    def power(self, depth, running):
        exponents = [self.pick(VALUES), self.c, self.c + 1, 2 * self.c, self.n, self.n / 2, y]
        exponent = leaf(self.pick([*exponents, *running]))
        base = self.scalar(depth, running)
        power = lifted(operator.pow, base, exponent)
        whole = exponent.expr.is_integer or exponent.expr in running

        def at(point):
            if base.at(point) < 0 and not whole:
                raise Undefined  # a real exponent needs a base of at least 0, whatever its value
            return power.at(point)

        return Formula(power.expr, at)

    def cases(self, depth, running):
        tests = [self.condition(depth, running) for _ in range(self.pick((1, 1, 2)))]
        tests += [leaf(True)] * (self.random.random() < 0.9)
        pairs = [(self.scalar(depth, running), test) for test in tests]

        def at(point):
            for value, test in pairs:
                if test.at(point):
                    return value.at(point)
            raise Undefined

        return Formula(sp.Piecewise(*((value.expr, test.expr) for value, test in pairs)), at)

    def sum(self, depth, running):
        i, m = self.pick(self.pool), self.n
        ends = [(0, m - 1)] * 4 + [(1, m), (1, m - 1), (0, 1), (1, 1)]
        for j in running:
            ends += [(0, j), (j, m - 1), (j, j + 1), (sp.Max(0, j - 1), sp.Min(m - 1, j + 1))]
        first, last = map(leaf, self.pick(ends))
        body = self.scalar(depth, [*running, i])
        return Formula(
            sp.Sum(body.expr, (i, first.expr, last.expr)),
            lambda point: sp.Add(*(body.at({**point, i: k}) for k in span(first, last, point))),
        )

    def indexed(self, depth, running):
        limits = self.axes(running)
        body = self.scalar(depth, [*running, *(i for i, _, _ in limits)])
        at = [self.index(running) for _ in limits]
        name = self.pick((None, "a"))
        whole = sc.array(body.expr, *((i, a.expr, b.expr) for i, a, b in limits), name=name)

        def value(point):
            inner = dict(point)
            for (i, first, last), k in zip(limits, at, strict=True):
                if not 0 <= k.at(point) <= last.at(inner) - first.at(inner):
                    raise Undefined
                inner[i] = first.at(inner) + k.at(point)
            return body.at(inner)

        return Formula(whole[tuple(k.expr for k in at)], value)

    def bound(self, depth, running):
        if self.random.random() < 0.5:
            symbol, value = self.pick((x, y)), self.scalar(depth, running)
        else:
            symbol, value = self.pick(self.pool), self.index(running)
            running = [*running, symbol]
        body = self.scalar(depth, running)
        return Formula(
            sp.Subs(body.expr, symbol, value.expr),
            lambda point: body.at({**point, symbol: value.at(point)}),
        )

    def delta(self, depth, running):
        i, j = self.index(running), self.index(running)
        low, high = map(leaf, self.pick(((0, 0), (1, 2), (0, self.n - 1))))

        def cases(i, j, low, high):
            return sp.Piecewise((1, sp.Eq(i, j) & (low <= i) & (i <= high)), (0, True))

        meaning = lifted(cases, i, j, low, high)
        typed = sp.KroneckerDelta(i.expr, j.expr, (low.expr, high.expr))
        # SymPy ignores the range if the indices are the same.
        return meaning if typed == 1 else Formula(typed, meaning.at)

    def listed(self, depth, running):
        parts = [self.scalar(depth, running) for _ in range(2)]
        k = lifted(sp.Mod, self.index(running), leaf(2))
        whole = sp.ImmutableMatrix([part.expr for part in parts])
        return Formula(whole[k.expr, 0], lambda point: parts[k.at(point)].at(point))


def draw(seed, size):
    """A point, from so few values that ties are common."""
    pick = random.Random(seed).choice
    keys = [x, y, c, *(("v", k) for k in range(2 * size + 2))]
    keys += [("W", *at) for at in itertools.product(range(size), repeat=2)]
    return {key: pick(VALUES) for key in keys} | {q: pick(VALUES[-5:]), n: sp.Integer(size)}


def evaluated(morphism, point):
    """The entries of a morphism's outputs as floats, or None outside its domain."""
    program = morphism.program
    named = {getattr(key, "name", key): value for key, value in point.items()}

    def entry(var, at):
        return Fraction(str(named[(var.name, *at) if at else var.name]))

    sizes = {letter: int(named[letter.name]) for letter in program.sizes}
    evaluation = Evaluation(program, Point(sizes, None, entry), Budget(10**6))
    try:
        evaluation.prepare()
        return [
            numbers.approximately(evaluation.entry(var, at))
            for var in program.outputs
            for at in itertools.product(*map(range, evaluation.shape(var.shape)))
        ]
    except numbers.Undecided:
        raise
    except numbers.NoValue:
        return None
