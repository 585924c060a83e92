"""The points that are tried, simplest first. They are the same on every run."""

import itertools
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from symcat.frontend.sympy.symbols import UNBOUNDED
from symcat.ir.index import Letter
from symcat.ir.terms import Call, Entry, Number, Test, is_sum, subterms
from symcat.ir.variables import Var
from symcat.prover.refute.obeying import Obeying, fractions
from symcat.prover.trusted.exact.classes import ALONE, Classes, is_symmetric
from symcat.prover.trusted.exact.evaluation import At, Point, lengths
from symcat.prover.trusted.exact.numbers import NoValue
from symcat.prover.trusted.exact.standins import StandIns
from symcat.prover.trusted.problem import Problem, admits

_MOST_SIZES = 40
_WIDE = 32
_MOST_SIGNED = 6
_IN_CLASSES = 40

_SMALL = fractions("0 1 1 2 -1")
_WIDER = fractions("0 1 2 3 -1 -2 -3 1/2 -1/2")
_WITHIN_ONE = fractions("1/2 1/3 2/3 1/4 3/4 1/5 2/5")
_NEAR_ZERO = fractions("1/2 -1/2 1/3 -1/3 1/4 -1/4 1/7 -1/7 1/10 -1/10")
_TINY = fractions("1/100 1/200 -1/100 1/50 1/1000")
_POSITIVE = fractions("2 3 4 5 3/2 5/2 7/3")
_NEGATIVE = tuple(-x for x in _POSITIVE + _WITHIN_ONE)
_FAR = fractions("10 -10 100 -100 1/100 -1/100 7 -7 4 -4")
_GENERIC = tuple(Fraction(k, 17) for k in range(-40, 41) if k % 17)
_INNER = (_WITHIN_ONE, _GENERIC, _NEAR_ZERO, _POSITIVE, _NEGATIVE)


@dataclass(frozen=True)
class Draw:
    """Each entry's value is a fixed choice from a pool, among those that the hypotheses admit."""

    seed: int
    pool: Sequence[Fraction]
    numbering: Mapping[Var, int]
    problem: Problem
    negated: frozenset[Var] = frozenset()
    diagonal: bool = False  # each matrix is the identity
    faint: bool = False  # all but the first entries are small, so that one of those is greatest

    def __call__(self, var: Var, at: At) -> Fraction:
        start = hash((self.seed, self.numbering.get(var, 0), *at, self.seed)) // 7
        if var.below is not None:
            return Fraction(start % 5040)  # the point brings it into range
        turned = (self.pool[(start + k) % len(self.pool)] for k in range(len(self.pool)))
        scale = Fraction(1, 64) if self.faint and max(at, default=0) >= ALONE else 1
        signed = (scale * (-x if var in self.negated else x) for x in turned)
        first = [Fraction(at[-1] == at[-2])] if self.diagonal and len(at) > 1 else []
        for value in itertools.chain(
            first, signed, self._near_limits(var, start), _WIDER, _POSITIVE
        ):
            if self.problem.admits(var, value):
                return value
        raise NoValue

    def _near_limits(self, var: Var, start: int) -> Iterator[Fraction]:
        limits = sorted(limit for limit, _ in self.problem.limits.get(var, ()))
        part = _WITHIN_ONE[start % len(_WITHIN_ONE)]
        yield from (low + (high - low) * part for low, high in itertools.pairwise(limits))
        yield from (limit + side * part for side in (1, -1, 0) for limit in limits)


class Sampler:
    def __init__(self, problem: Problem) -> None:
        program = problem.program
        self._problem, self._obeying = problem, Obeying(problem)
        self._numbering = {var: k for k, var in enumerate(problem.ports)}
        self._nodes = list(subterms(*program.definitions.values()))
        calls = [node for node in self._nodes if isinstance(node, Call)]
        self._losses = frozenset(call.function.inverts for call in calls if call.function.inverts)
        self._order = max([0, *(len(call.partials) for call in calls)])
        named = sorted({node.value for node in self._nodes if isinstance(node, Number)})
        between = [(a + b) / 2 for a, b in itertools.pairwise(named)]
        near = [x for c in named for x in (c, -c, c + 1, c - 1, 1 - c, -1 - c)]
        self._named = tuple(dict.fromkeys([*near, *between, *_SMALL]))
        self._lengths = [n for n in lengths(program) if n != UNBOUNDED]
        self.is_large = any(n.is_constant and n.constant > _WIDE for n in self._lengths)
        symmetric = set(problem.ports)
        for var, body in program.definitions.items() if self.is_large else ():
            symmetric.update([var] * is_symmetric(body, symmetric))
        self.has_classes = self.is_large and symmetric.issuperset(program.definitions)
        self.sizes = list(itertools.islice(self._sizes(), _MOST_SIZES))

    def _sizes(self) -> Iterator[dict[Letter, int]]:
        """All ones, then each size larger in turn, then a spread that includes named numbers."""
        program = self._problem.program
        letters = program.sizes
        indices = [node.index for node in self._nodes if isinstance(node, Test)]
        indices += [node.size for node in self._nodes if is_sum(node)]
        indices += [i for node in self._nodes if isinstance(node, Entry) for i in node.indices]
        constants = {abs(i.constant) for i in (*indices, *program.premises) if not i.is_constant}
        named = sorted({c + d for c in constants for d in range(3)} - {0, 1, 2})
        base = {letter: 1 if letter.least == 1 else 0 for letter in letters}
        draw = random.Random(0)

        def spread(values: Sequence[int]) -> dict[Letter, int]:
            return {
                x: draw.choice(values) - draw.choice((0, 0, 1, 2) if x.least != 1 else (0,))
                for x in letters
            }

        candidates = itertools.chain(
            [base],
            ({**base, x: base[x] + 1} for x in letters[:8]),
            [{x: base[x] + 1 for x in letters}, {x: 2 if x.least == 1 else 0 for x in letters}],
            ({x: 3 if x == y or x.least == 1 else 1 for x in letters} for y in letters[:4]),
            (
                {x: c if x == y else base[x] for x in letters}
                for c in (4, 5, *named)
                for y in letters[:3]
            ),
        )
        mixed = (spread(range(1, 4) if k % 3 else [1, 2, 3, 4, 5, 6, *named]) for k in range(400))
        seen = set()
        for sizes in itertools.chain(itertools.islice(candidates, _MOST_SIZES - 12), mixed):
            fits = all(premise.evaluate(sizes) >= 0 for premise in program.premises)
            if fits and (key := tuple(sizes.values())) not in seen:
                seen.add(key)
                if all(admits(letter.symbol, value) for letter, value in sizes.items()):
                    yield sizes

    def point(
        self,
        sizes: dict[Letter, int],
        seed: int,
        pool: Sequence[Fraction],
        degree: int,
        uniform: bool = False,
    ) -> Point:
        draw = Draw(seed, pool, self._numbering, self._problem)
        return self._obeying(Point(sizes, StandIns(seed, degree, self._losses), draw, uniform))

    def generic(self, *, within_one: bool = False) -> Point | None:
        """A point at which unequal variables are unlikely to agree."""
        if not self.sizes:
            return None
        sizes = max(self.sizes[:12], key=lambda s: (min([3, *s.values()]), -sum(s.values())))
        return self.point(sizes, 1, _WITHIN_ONE if within_one else _GENERIC, 2)

    def simple(self) -> Iterator[Point]:
        """A few points that can be checked with a pencil, at the smallest sizes first."""
        if self.is_large:
            # Long sums of ones would saturate every activation, and long random ones are slow.
            for seed, sizes in itertools.product(range(4), self.sizes[:1]):
                yield self.point(sizes, seed, _TINY, 2, uniform=True)
            yield from itertools.islice(self._in_classes(self.sizes[:4]), 8 * self.has_classes)
        for number, sizes in enumerate(self.sizes[:6]):
            if not number:
                yield self.point(sizes, 0, fractions("1 1 2 0"), 1, uniform=True)
            yield self.point(sizes, 1, _SMALL, 1)
            yield self.point(sizes, 2, _WIDER, 2)
            yield self.point(sizes, 3, _WITHIN_ONE, 2)
        # A layout can be wrong only if several axes are long at once.
        for sizes in [x for x in self.sizes[6:] if {*x.values()} == {2}][:1]:
            yield self.point(sizes, 2, _WIDER, 2)

    def _in_classes(self, choices: Sequence[dict[Letter, int]]) -> Iterator[Point]:
        """Points that are quick at any size, the first with only a diagonal in each matrix."""
        pools = (_POSITIVE, _WIDER, _NEAR_ZERO, _GENERIC, _WITHIN_ONE)
        for seed, sizes in zip(range(_IN_CLASSES), itertools.cycle(choices), strict=False):
            draw = Draw(
                seed,
                pools[seed % 5],
                self._numbering,
                self._problem,
                diagonal=not seed,
                faint=bool(seed % 2),
            )
            classes = Classes({max(n.evaluate(sizes), 0) for n in self._lengths})
            yield self._obeying(
                Point(sizes, StandIns(seed, 2, self._losses), draw, classes=classes)
            )

    def signed(self) -> Iterator[Point]:
        """Uniform points, which are quick at any size: all ports are negative, or one is."""
        ports = list(self._numbering)
        for sizes, odd in itertools.product(self.sizes[:1], [None, *ports[-_MOST_SIGNED:]]):
            point = self.point(sizes, 0, _POSITIVE, 1, uniform=True)
            negative = [var for var in ports if odd in (var, None)]
            draw = Draw(0, _POSITIVE, self._numbering, self._problem, frozenset(negative))
            yield self._obeying(replace(point, draw=draw, entries={}))

    def tied(self) -> Iterator[Point]:
        """Points at which many ties hold at once, as where a masked entry is also at a kink."""
        for sizes in self.sizes[:1]:
            yield self.point(sizes, 0, fractions("0"), 1, uniform=True)
        for seed, sizes in zip(range(12), itertools.cycle(self.sizes[:4]), strict=False):
            yield self.point(sizes, seed, fractions("0 0 1" if seed % 3 else "0 0 0 1 -1"), 1)

    def varied(self) -> Iterator[Point]:
        """Ever more points."""
        pools = [*_INNER, self._named, _FAR, _WIDER, _SMALL, self._named]
        if not self.sizes:
            return
        yield from self._in_classes(self.sizes) if self.has_classes else ()
        for seed in range(4, 10):
            yield self.point(self.sizes[0], seed, pools[seed % 3], 1 + seed // 7, uniform=True)
        for seed in itertools.count(10):
            turn, pool = divmod(seed - 10, len(pools))
            sizes = self.sizes[((seed - 10) // 3 + turn) % len(self.sizes)]
            yield self.point(
                sizes, seed, pools[pool], 2 + turn % 2 * max(self._order, 1) + seed % 2
            )

    def inner(self, wanted: Mapping[Letter, int]) -> Iterator[Point]:
        """Ever more points that are unlikely to be ties, with the sizes that are wanted."""
        choices = [{**sizes, **wanted} for sizes in self.sizes]
        choices = list({tuple(sizes.values()): sizes for sizes in choices}.values())
        pools = [*_INNER, self._named, _FAR, _TINY]
        for seed in range(4, 10) if choices else ():
            yield self.point(choices[0], seed, pools[seed % 3], 1 + seed // 7, uniform=True)
        # The identity meets many assumptions that are hard to meet by chance.
        most = _IN_CLASSES if self.is_large else int(bool(self._problem.pinned))
        yield from itertools.islice(self._in_classes(choices), most)
        for seed in itertools.count(10) if choices else ():
            turn, pool = divmod(seed - 10, len(pools))
            yield self.point(choices[turn % len(choices)], seed, pools[pool], 1 + turn % 3)
