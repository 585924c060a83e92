"""Concrete polynomials that stand in for opaque functions at a witness."""

import itertools
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any

from symcat.ir.variables import Opaque
from symcat.prover.trusted.exact import numbers
from symcat.prover.trusted.exact.numbers import Value

Place = tuple[int, tuple[int, ...]]  # an argument's position, and an entry of it


@dataclass(frozen=True)
class Ridge:
    """`scale * (offset + Σ weight * argument) ** degree`."""

    scale: Fraction
    offset: int
    weights: dict[Place, int]
    degree: int


@dataclass(frozen=True)
class StandIns:
    """Each entry of each function is a sum of ridges. A higher `degree` gives more general ones.

    A function in `losses` has a slope that is linear in the target, so its inverse is known.
    """

    seed: int
    degree: int
    losses: frozenset[Opaque]

    @lru_cache(maxsize=1024)  # noqa: B019
    def ridges(
        self, function: Opaque, at: tuple[int, ...], places: tuple[Place, ...]
    ) -> list[Ridge]:
        draw = random.Random(f"{self.seed} {function.name} {at}")
        if function in self.losses:
            x, y = places
            square = Ridge(Fraction(1, 2), 0, {x: 1, y: -1 if self.degree < 3 else -2}, 2)
            return [square] + [Ridge(Fraction(1), 0, {x: 1}, self.degree)] * (self.degree > 2)
        choices = (1, 1, 2) if self.degree < 3 else (-2, -1, 1, 2, 3)
        return [
            Ridge(
                Fraction(1), draw.choice((0, 1)), {p: draw.choice(choices) for p in places}, degree
            )
            for degree in ([self.degree] if self.degree < 3 else [self.degree, self.degree - 1])
        ]

    def value(
        self,
        function: Opaque,
        at: tuple[int, ...],
        arguments: dict[Place, Value],
        partials: Sequence[Place],
    ) -> Value:
        if function.inverts:
            return self._inverse(function.inverts, arguments, partials)
        terms = []
        for ridge in self.ridges(function, at, tuple(arguments)):
            if len(partials) <= ridge.degree:
                linear = [
                    numbers.product([Fraction(w), arguments[p]]) for p, w in ridge.weights.items()
                ]
                inner = numbers.total([Fraction(ridge.offset), *linear])
                factor = ridge.scale * math.perm(ridge.degree, len(partials))
                factor *= math.prod(ridge.weights.get(place, 0) for place in partials)
                terms.append(numbers.product([factor, *[inner] * (ridge.degree - len(partials))]))
        return numbers.total(terms)

    def _inverse(
        self, loss: Opaque, arguments: dict[Place, Value], partials: Sequence[Place]
    ) -> Value:
        """The slope is s(x) + k y, so the inverse is (g - s(x)) / k."""
        x, g = arguments
        origin = {x: arguments[x], g: Fraction(0)}
        k = self.value(loss, (), dict.fromkeys(arguments, Fraction(0)), [x, g])
        if g in partials:
            top: Value = Fraction(len(partials) == 1)
        else:
            slope = self.value(loss, (), origin, [x, *partials])
            top = numbers.difference(Fraction(0) if partials else arguments[g], slope)
        return numbers.product([top, numbers.power(k, Fraction(-1))])

    def formula(self, function: Opaque, at: tuple[int, ...], arguments: dict[Place, Any]) -> Any:
        """The same polynomial in SymPy symbols."""
        if function.inverts:
            x, g = arguments.values()
            slope = self.formula(function.inverts, (), arguments).diff(x)
            return ((g - slope.subs(g, 0)) / slope.diff(g)).expand()
        return sum(
            (ridge.offset + sum(w * arguments[p] for p, w in ridge.weights.items())) ** ridge.degree
            * numbers.to_sympy(ridge.scale)
            for ridge in self.ridges(function, at, tuple(arguments))
        )


def entries(shape: Sequence[int]) -> "itertools.product[tuple[int, ...]]":
    return itertools.product(*map(range, shape))
