"""Whether a verdict on a case from identities.txt is wrong, by running its source on arrays."""

import random
from contextlib import suppress
from fractions import Fraction
from functools import cache, cached_property

import numpy as np
import sympy as sp
from prover import concrete, judge, oracle, symbolic
from prover.concrete import Real
from prover.equations import sigma
from prover.identities import CONSTRUCTIONS, INTEGER, LABELS, SIZES
from prover.oracle import Scope, Unclear, Undefined

import symcat as sc

SIGNED = [Fraction(k, 16) for k in range(-31, 32, 2)]
POSITIVE, SMALL, TIES = SIGNED[16:], SIGNED[16:24], [-1, 0, 0, 1, 1, 2]
# The sizes m, n and T, and what the arrays' entries and the scalars are drawn from.
GENERIC = [
    ((2, 3, 2), SIGNED, SIGNED),
    ((3, 2, 4), SIGNED, SIGNED[:16]),
    ((1, 1, 1), SIGNED, SIGNED),
    ((2, 2, 3), SMALL, POSITIVE),
    ((3, 4, 2), SMALL, SMALL),
    ((1, 2, 1), POSITIVE, POSITIVE),
    ((2, 1, 2), SMALL, POSITIVE),
    ((2, 5, 6), SIGNED, SIGNED),
]
SPECIAL = [((2, 3, 3), SIGNED, [x]) for x in (0, 1, -1)]
SPECIAL += [((2, 2, 2), pool, pool) for pool in (TIES, TIES, [0, 1], [0], [1])]


class Identity(judge.Judge):
    """A point's `arrays` are by name."""

    BUDGET = None

    def __init__(self, case):
        self.case = case

    def __str__(self):
        return str(self.case)

    def verify(self):
        lhs, rhs, assuming = symbolic.sides(self.case)
        return sc.verify(lhs, rhs, assuming=assuming, budget=self.BUDGET)

    def numbers(self, values):
        return np.frompyfunc(Real, 1, 1)(np.array(values, object))

    def dialect(self, function):
        return concrete.exact(function)

    def names(self, point, function=judge.STAND_INS[sigma]):
        return self.dialect(function) | point.numbers | point.arrays

    def points(self):
        draw = random.Random(0)
        plans = GENERIC[:2] + GENERIC[3:4] if self.case.fixed else GENERIC + SPECIAL
        for k, (sizes, entries, scalars) in enumerate(plans):
            sizes = Scope(dict(zip(SIZES, sizes, strict=True)) | self.case.fixed)
            for _ in range(4):
                arrays = {
                    name: self.drawn(name, shape, entries if shape else scalars, sizes, draw)
                    for name, shape in self.case.shapes(sizes).items()
                }
                with suppress(Undefined, Unclear):
                    yield self.obeying(Point(sizes, arrays, k < len(GENERIC)))
                    break

    def drawn(self, name, shape, pool, sizes, draw):
        if name == INTEGER:
            return draw.randrange(-2, 4)
        pool = np.arange(sizes["n"]) if name == LABELS else self.numbers(pool)
        return pool[np.random.default_rng(draw.getrandbits(32)).integers(len(pool), size=shape)[()]]

    def obeying(self, point):
        names = self.names(point)
        for source in self.case.assuming:
            exec(CONSTRUCTIONS.get(source, ""), names)
        if self.broken(names, constructed=True):
            raise Undefined
        return point._replace(arrays={name: names[name] for name in point.arrays})

    def broken(self, names, constructed=False):
        """The first assumption that does not hold."""
        return next((x for x in self.case.assuming if not np.all(eval(x, names))), None)

    def sides(self, names):
        names = self.case.define(names)
        return [np.asarray(eval(side, names)) for side in (self.case.lhs, self.case.rhs)]

    def compare(self, point):
        lhs, rhs = ([*map(concrete.number, side.flat)] for side in self.sides(self.names(point)))
        if any(x is None for x in lhs + rhs):
            raise Undefined
        same = all(oracle.close(*pair) for pair in zip(lhs, rhs, strict=True))
        return None if same else "the sides differ"

    def scope(self, verdict, point):
        def entries(array):
            return {at: concrete.number(x) for at, x in np.ndenumerate(array)}

        arrays = {name: entries(array) for name, array in point.arrays.items()}
        return Scope(point.numbers | arrays, judge.STAND_INS)

    def read(self, witness):
        """The witness as a point. What symcat did not need is immaterial, and is taken as 0."""
        given = {key: x for key, x in witness.point.items() if not isinstance(key, sp.IndexedBase)}
        sizes = dict.fromkeys(SIZES, 1) | self.case.fixed
        sizes |= {str(key): int(x) for key, x in given.items() if str(key) in SIZES}
        # `point` is exact, but leaves out entries of a large array.
        floats, arrays = witness.arrays, {}
        for name, shape in self.case.shapes(sizes).items():
            values, places = np.unique(floats.get(name, np.zeros(shape)), return_inverse=True)
            values = np.array([concrete.number(x) for x in values], object)
            arrays[name] = values[places.ravel()].reshape(shape)
        for key, x in given.items():
            name, at = (key.base.name, key.indices) if key.is_Indexed else (key.name, ())
            if name in arrays:
                arrays[name][tuple(map(int, at))] = judge.number(x)
        for name, array in arrays.items():
            if name in (INTEGER, LABELS) and any(x != int(x) for x in array.flat):
                raise Unclear(f"{name} is no integer")
            arrays[name] = (
                array.astype(int)[()] if name in (INTEGER, LABELS) else self.numbers(array)
            )
        return Point(Scope(sizes), arrays)

    def objection(self, verdict):
        witness = verdict.counterexample
        names = self.names(self.read(witness), witness.functions.get(sigma, sp.Id))
        try:
            if source := self.broken(names):
                return f"the witness breaks the assumption {source}"
            return self.difference(witness, *(x[tuple(witness.index)] for x in self.sides(names)))
        except Undefined:
            return "a side is undefined at the witness"

    def difference(self, witness, lhs, rhs):
        lhs, rhs = concrete.number(lhs), concrete.number(rhs)
        if lhs is None or rhs is None:
            raise Undefined
        if oracle.close(lhs, rhs):
            return "the sides agree at the witness"
        return judge.misreported(witness, lhs=lhs, rhs=rhs)


class Point(judge.Point):
    def __str__(self):
        arrays = {name: np.asarray(x).tolist() for name, x in self.arrays.items()}
        return f"{dict(self.numbers)}, {arrays}".replace("'", "")[:1000]


@cache
def _on_floats(function):
    return sp.lambdify(function.variables, function.expr)


class Large(Identity):
    """At large sizes floats clear a verdict, and only exact numbers find it wrong."""

    @cached_property
    def survey(self):
        with np.errstate(all="ignore"):
            return judge.Judge.survey.func(self)

    def error(self, verdict):
        with np.errstate(all="ignore"):
            return super().error(verdict) and Identity(self.case).error(verdict)

    def numbers(self, values):
        return np.array(values, float)[()]

    def dialect(self, function):
        return concrete.rough(_on_floats(function))

    def broken(self, names, constructed=False):
        """Floats obey a constructed equation only nearly."""
        tried = [x for x in self.case.assuming if not (constructed and x in CONSTRUCTIONS)]
        return next((x for x in tried if not np.all(eval(x, names))), None)

    def compare(self, point):
        lhs, rhs = self.sides(self.names(point))
        if not np.isfinite(lhs - rhs).all():
            raise Undefined
        return None if np.allclose(lhs, rhs, 1e-7, 1e-7) else "the sides differ"

    def vacuity(self, verdict, defined):
        """Some point must meet the conditions, at the first two values of each free index."""
        if not verdict.conditions:
            return None
        scopes = (Scope(self.scope(verdict, x) | {"m": 2}, judge.STAND_INS) for x in defined)
        if any(all(judge.holds(x, scope) for x in verdict.conditions) for scope in scopes):
            return None
        return "proved, but the conditions exclude every point"

    def difference(self, witness, lhs, rhs):
        reported, gap = [float(witness.lhs), float(witness.rhs)], abs(lhs - rhs)
        is_clear = gap > 1e-7 * (1 + abs(lhs)) and np.allclose([lhs, rhs], reported, 0, 1e-5 * gap)
        return None if is_clear and np.isfinite(reported).all() else "floats cannot tell"


class Unsatisfiable(Identity):
    """No point obeys the assumptions and has both sides defined."""

    BUDGET = 200_000  # the search for a point spends all that it is given

    def error(self, verdict):
        if verdict.status == "proved":
            return "proved, but nothing meets the assumptions"
        return super().error(verdict)
