"""Random quotients of masked exponentials, and their slopes, against the equations as written."""

import random
from fractions import Fraction

import numpy as np
import pytest
from compiler.plain_python import evaluate
from compiler.random_programs import array

from symcat.compiler import numpy as on_numpy
from symcat.compiler.lowering import lowered
from symcat.ir import terms as t
from symcat.ir.builder import Builder
from symcat.ir.derivative import reverse
from symcat.ir.index import Index, axes, fresh
from symcat.ir.primitives import exp, log, positive


class Quotients:
    """Terms are entries of 3 by 4 arrays. The mask m has zeros, and any part may get a name."""

    def __init__(self, seed):
        self.random, self.builder = random.Random(seed), Builder()
        self.inputs = [array(name, 3, 4) for name in "xmu"]
        self.x, self.m, _ = map(t.own_entry, self.inputs)

    def program(self):
        y = self.builder.define("y", self.inputs[0].shape, self.quotient(2))
        slopes = reverse(self.builder, [(y, self.inputs[2])], self.inputs[:2])
        return self.builder.build(self.inputs, [y, *slopes])

    def one_of(self, *options):
        term = self.random.choice(options)()
        if self.random.random() < 0.5:
            return term
        return t.own_entry(self.builder.define("v", self.inputs[0].shape, term))

    def along(self, monoid, term, below=None):
        (i, j), k, (rows, size) = axes(2), fresh(), self.inputs[0].shape
        body = t.reduced(monoid, k, size, t.substitute(term, {j.letter: Index.of(k)}))
        var = self.builder.define("s", (rows,), body, below=below)
        return t.entry(var, i) if below is None else var.pick(i)

    def shifted(self, term):
        values = self.builder.define("v", self.inputs[0].shape, term)
        best = self.along(t.Monoid.ARGMAX, t.own_entry(values), values.shape[1])
        top = self.builder.define("top", values.shape[:1], t.entry(values, axes(1)[0], best))
        return term - t.own_entry(top)

    def score(self, depth):
        x, m = self.x, self.m
        return self.one_of(
            *(
                lambda: x,
                lambda: x / -3,
                lambda: x * m,
                lambda: x + 64 * t.select(positive(m), t.ONE, t.ONE * 63 / 64) - 64,
            ),
            lambda: self.shifted(2 * x),
            lambda: t.apply("tanh", self.quotient(depth - 1)) if depth > 1 else x,
        )

    def guard(self):
        i, j = axes(2)
        return self.random.choice([positive(self.m), t.nonnegative(i - j), t.vanishes(i - j - 1)])

    def weight(self, depth):
        """At least 0."""

        def below():
            return self.weight(depth - 1)

        if depth < 0:
            function = self.random.choice(["exp"] * 5 + ["cosh", "logistic"])
            return t.apply(function, self.score(0))
        return self.one_of(
            lambda: exp(self.score(depth)),
            lambda: self.m * below(),
            lambda: t.select(self.guard(), *self.random.sample([below(), t.ZERO], 2)),
            lambda: t.select(self.guard(), below(), self.random.choice([below(), t.ONE])),
            lambda: below() + self.random.choice([below(), t.ONE, self.m]),
            lambda: below() * below(),
            lambda: t.apply("max", below(), t.number(Fraction(1, 3))),
            lambda: self.along(t.Monoid.SUM, below()),
        )

    def quotient(self, depth):
        weight = self.weight(depth)
        total = self.along(t.Monoid.SUM, weight)
        above = self.one_of(
            *[lambda: weight] * 3,
            lambda: self.weight(depth - 1) * self.x,
            lambda: t.apply(self.random.choice(["sinh", "expm1"]), self.x),
        )
        power = self.random.choice([-1, -1, -2, Fraction(-1, 2)])
        return self.one_of(
            lambda: t.select(positive(total), above * total**power),
            lambda: t.select(positive(total), above - log(total)),
            lambda: (
                above * self.one_of(lambda: total + self.weight(-1), lambda: total + 1) ** power
            ),
            lambda: (e := exp(self.shifted(self.x))) / self.along(t.Monoid.SUM, e) * above,
        )


@pytest.mark.sampled(5)
@pytest.mark.parametrize("seed", range(40))
def test_random_quotients(seed):
    program, values = Quotients(seed).program(), np.random.default_rng(seed)
    x, m, u = values.uniform(-1, 1, (3, 3, 4))
    arrays = x, np.maximum(m, 0) * [[1], [0], [1]], u
    found = on_numpy.function(lowered(program), "float64")(*arrays)
    for a, b in zip(found, evaluate(program, *arrays), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-8, atol=1e-10, equal_nan=False)
