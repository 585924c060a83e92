"""Whether a verdict is wrong, by the oracle's values at sample points and at the witness."""

import itertools
import random
from contextlib import suppress
from fractions import Fraction
from functools import cache, cached_property
from typing import NamedTuple

import sympy as sp
from prover import equations, oracle
from prover.circuits import Reverse, positions, shape_of
from prover.oracle import Scope, Unclear, Undefined

import symcat as sc

z = sp.Symbol("z")
STAND_INS = {equations.sigma: sp.Lambda(z, z**3 / 5 - z + 1 / (2 + z**2))}
SIZES = ("m", "n")


class Point(NamedTuple):
    """Sizes and constants by name, and an array for each input."""

    numbers: Scope
    arrays: list
    generic: bool = True

    def __str__(self):
        arrays = [[str(x) for x in array.values()] for array in self.arrays]
        return f"{ {name: str(x) for name, x in self.numbers.items()} }, {arrays}".replace("'", "")


class Survey(NamedTuple):
    """Where both sides are defined, the first fault, and the first difference on a thin tie."""

    defined: list
    fault: str | None
    tie: str | None


class ThinTie(Exception):
    """The sides differ here only because a slope is taken on a thin tie."""


class Judge:
    """A subclass gives the `points`, and how to `compare` the sides at one or at a witness."""

    @cached_property
    def survey(self):
        defined, tie = [], None
        for point in self.points():
            try:
                if fault := self.compare(point):
                    return Survey(defined, f"{fault} at {point}", tie)
                defined.append(point)
            except ThinTie as difference:
                tie = tie or f"{difference} at {point}"
            except (Undefined, Unclear):
                continue
        return Survey(defined, None, tie)

    def error(self, verdict):
        """Why the verdict is wrong, or None. The survey never looks at a proof's conditions."""
        if verdict.status == "proved":
            defined, fault, tie = self.survey
            if fault:
                return f"proved, but {fault}"
            if tie and not verdict.conditions:
                return f"proved with no exception, but {tie}"
            return self.vacuity(verdict, defined)
        if verdict.status == "refuted":
            try:
                with oracle.precisely():
                    objection = self.objection(verdict)
            except Unclear as doubt:
                objection = f"the oracle cannot check the witness: {doubt!r}"
            return objection and f"refuted, but {objection}"
        return None

    def vacuity(self, verdict, defined):
        """Conditions only say where the sides are defined, so they must admit most such points."""
        if not (conditions := verdict.conditions):
            return None
        points = [point for point in defined if point.generic]
        large = [point for point in points if min(point.numbers[size] for size in SIZES) > 1]

        def admitted(points, enough):
            scopes = (self.scope(verdict, point) for point in points)
            found = (s for s in scopes if all(holds(condition, s) for condition in conditions))
            return len(list(itertools.islice(found, enough))) == enough

        if len(points) >= 4 and not admitted(points, 1 + len(points) // 10):
            return "proved, but the conditions exclude nearly every point where both are defined"
        if len(large) >= 3 and not admitted(large, 1):
            return "proved, but the conditions exclude every point at sizes above 1"
        return None


def holds(condition, scope):
    """Whether it holds for each value of its free indices. What cannot be evaluated does."""
    indices = [name for name in _integers(condition) if name not in scope]
    for at in itertools.product(range(min(scope[size] for size in SIZES)), repeat=len(indices)):
        with suppress(Undefined, Unclear):
            inner = Scope({**scope, **dict(zip(indices, at, strict=True))}, scope.functions)
            if not oracle.value(condition, inner):
                return False
    return True


def _integers(condition):
    return sorted({x.name for x in condition.free_symbols if x.is_Symbol and x.is_integer})


def number(expr):
    return oracle.value(sp.sympify(expr), Scope({}))


def read(witness, symbols, names):
    """The witness as a point. What symcat did not need is immaterial, and is taken as 1."""
    given = {}
    for key, x in witness.point.items():
        if isinstance(key, sp.Indexed):
            given[key.base.name, tuple(map(int, key.indices))] = number(x)
        elif isinstance(key, sp.Symbol):
            given[key.name, ()] = number(x)
        else:
            raise Unclear(key)
    numbers = Scope({name: given.get((name, ()), 1) for name in names})
    arrays = [
        {at: given.get((x.name, at), 1) for at in positions(shape_of(x), numbers)} for x in symbols
    ]
    return Point(numbers, arrays)


def misreported(witness, **values):
    for side, x in values.items():
        if not oracle.near(oracle.real(x), oracle.real(number(getattr(witness, side))), 1e-20):
            return f"its {side} is {x}, not {getattr(witness, side)}"
    return None


class Equation(Judge):
    SYMBOLS = (*equations.ARRAYS, equations.x, equations.y)
    INTEGERS = SIZES

    def __init__(self, lhs, rhs):
        self.sides = lhs, rhs

    def __str__(self):
        return "{}  =  {}".format(*self.sides)

    def verify(self):
        return sc.verify(*self.sides)

    @classmethod
    @cache
    def points(cls):
        draw, found = random.Random(0), []
        sevenths = [Fraction(k, 7) for k in range(-20, 21)]
        for pool in [[-2, -1, 0, 1, 2], sevenths, [Fraction(1, 3), 1, 2, 3]] * 10:
            numbers = Scope({size: draw.choice([1, 2, 2, 3, 4]) for size in SIZES})
            places = [positions(shape_of(x), numbers) for x in cls.SYMBOLS]
            found.append(Point(numbers, [{at: draw.choice(pool) for at in own} for own in places]))
        return found

    def scope(self, verdict, point, functions=STAND_INS):
        arrays = {x.name: array for x, array in zip(self.SYMBOLS, point.arrays, strict=True)}
        return Scope(point.numbers | arrays, functions)

    def compare(self, point):
        scope = self.scope(None, point)
        same = oracle.close(*(oracle.value(side, scope) for side in self.sides))
        return None if same else "the sides differ"

    def objection(self, verdict):
        witness = verdict.counterexample
        functions = {equations.sigma: sp.Lambda(z, z)} | witness.functions
        scope = self.scope(verdict, read(witness, self.SYMBOLS, self.INTEGERS), functions)
        try:
            lhs, rhs = (oracle.value(side, scope) for side in self.sides)
        except Undefined:
            return "a side is undefined at the witness"
        if oracle.close(lhs, rhs):
            return "the sides agree at the witness"
        return misreported(witness, lhs=lhs, rhs=rhs)


class Morphisms(Judge):
    def __init__(self, case):
        self.case, self.left, self.right = case, case.left, case.right
        self.gradient = isinstance(case.left, Reverse)

    def __str__(self):
        return str(self.case)

    def verify(self):
        return sc.verify(self.case.build(), strict=self.case.strict)

    def points(self):
        return _points(self.left.dom)

    def scope(self, verdict, point):
        lhs = verdict.law.lhs
        symbols = [*reversed(lhs.params), *lhs.inputs, *getattr(lhs, "targets", ())]
        return Scope(
            point.numbers | {x.name: a for x, a in zip(symbols, point.arrays, strict=True)}
        )

    def runs(self, point):
        return [side.run(point.arrays, point.numbers) for side in (self.left, self.right) if side]

    def compare(self, point):
        left, *others = self.runs(point)
        if not left.total:
            raise Undefined
        for right in others:
            if not right.total:
                reached = any(x is None for array in right.outputs for x in array.values())
                if not (self.case.strict and reached):
                    raise Undefined
                if not self.differentiable(point, left):
                    raise ThinTie("the right side is undefined")
                return "the right side is undefined"
            differences = _differences(left, right)
            for k, at in differences:
                if not (self.gradient and k in left.tied and self.thin(point, k, at)):
                    return _differing(k, at)
            if differences:
                raise ThinTie(_differing(*differences[0]))
        return None

    def differentiable(self, point, left):
        """Whether the slopes exist, and not just because an input that no tie reads is 0."""
        arrays = [
            {at: x if k in left.tied else x + Fraction(1, 97) for at, x in array.items()}
            for k, array in enumerate(point.arrays)
        ]
        places = [(k, at) for k in left.tied if self.gradient for at in point.arrays[k]]
        points = point, point._replace(arrays=arrays)
        return all(self.slope(x, *place) is not None for x in points for place in places)

    def slope(self, point, k, at):
        return self.left.true_slope(point.arrays, point.numbers, k, at)

    def thin(self, point, k, at):
        """Whether the difference in this entry is gone after a small generic step either way."""
        for direction in (1, -1):
            draw = random.Random(0)

            def moved(x, draw=draw, direction=direction):
                return x + Fraction(direction * draw.randrange(-(10**4) - 1, 10**4, 2), 10**9)

            arrays = [{at: moved(x) for at, x in array.items()} for array in point.arrays]
            numbers = {name: x if name in SIZES else moved(x) for name, x in point.numbers.items()}
            left, right = self.runs(Point(Scope(numbers), arrays))
            if left.total and right.total and (k, at) in _differences(left, right):
                return False
        return True

    def objection(self, verdict):
        if self.right is None:
            return "the law is a theorem"
        witness = verdict.counterexample
        point = read(witness, verdict.law.lhs.inputs, (*SIZES, "c", "p"))
        left, right = self.runs(point)
        k, at = witness.goal.position, tuple(witness.index)
        lhs, rhs = left.outputs[k][at], right.outputs[k][at]
        # Which branch is active at a tie is a convention, so only the true slope counts there.
        tied = self.gradient and k in left.tied
        if tied and (lhs := self.slope(point, k, at)) is None:
            return "the witness is on a kink, where there is no slope"
        if lhs is None:
            return "the left side is undefined at the witness"
        if witness.undefined:
            if not self.case.strict:
                return "the right side need not be defined"
            return None if rhs is None else "the right side is defined at the witness"
        if rhs is None:
            return "the right side is undefined at the witness"
        if tied:
            if oracle.near(lhs, oracle.real(rhs), 1e-9):
                return "the right side is the true slope"
            return misreported(witness, rhs=rhs)
        if oracle.close(lhs, rhs):
            return "the sides agree at the witness"
        return misreported(witness, lhs=lhs, rhs=rhs)


def _differing(k, at):
    return f"the sides differ in I[{k}]{list(at) or ''}"


def _differences(left, right):
    return [
        (k, at)
        for k, (ours, theirs) in enumerate(zip(left.outputs, right.outputs, strict=True))
        for at in ours
        if not oracle.close(ours[at], theirs[at])
    ]


# (m, n, the range of the entries) of the points that lie on no tie. A pool after a ReLU ties only
# where its whole window is negative.
GENERIC = [(size, size, *ends) for ends in [(-2, 2), (0, 2), (-2, 0)] for size in (1, 2)]
GENERIC += [(1, 3, -2, 2), (3, 2, -2, 2), (2, 2, 1, 2)]


@cache
def _points(dom):
    """Generic points, then each input in turn at 0 and at 1, then mixtures with many ties."""
    draw = random.Random(str(dom))

    def generic(least=-2, most=2):
        return Fraction(draw.randrange(128 * least + 1, 128 * most, 2), 128)

    def point(m, n, entry, exponents=(1, 2), **kind):
        numbers = Scope({"m": m, "n": n, "c": generic(), "p": draw.choice(exponents)})
        arrays = [{at: entry(k) for at in positions(shape, numbers)} for k, shape in enumerate(dom)]
        return Point(numbers, arrays, **kind)

    def mixed(k):
        return draw.choice([0, 0, 1, -1, generic(), generic()])

    found = [
        point(m, n, lambda k, ends=ends: generic(*ends), (2, 3, Fraction(5, 2)))
        for m, n, *ends in GENERIC
    ]
    found += [
        point(1, 1, lambda k, own=own, x=x: x if k == own else generic(0), [1], generic=False)
        for own in range(max(len(dom) - 1, 1))
        for x in (0, 1)
    ]
    return found + [point(m, n, mixed, generic=False) for m, n in [(1, 2), (2, 2)]]
