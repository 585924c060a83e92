"""Points at which most indices are interchangeable, so that large arrays cost no more than small.

The integers are cut into classes, and a point is unchanged by any permutation within those. So is
each equation that only compares its indices for equality, and a few entries then stand for all.
"""

import bisect
import itertools
from collections.abc import Callable, Collection, Container, Iterator, Sequence
from fractions import Fraction

from symcat.ir import terms as t
from symcat.ir.budget import Budget
from symcat.ir.index import Index, Letter, Pick
from symcat.ir.variables import Var
from symcat.prover.trusted.exact import numbers
from symcat.prover.trusted.exact.elimination import inverted
from symcat.prover.trusted.exact.numbers import Value

At = tuple[int, ...]
ALONE = 2  # the indices below this are classes of one


class Classes(tuple[int, ...]):
    """The first index of each class."""

    def __new__(cls, lengths: Collection[int]) -> "Classes":
        return super().__new__(cls, sorted({*range(ALONE + 1), *lengths}))

    def start(self, index: int) -> int:
        return self[bisect.bisect(self, index) - 1]

    def first_like(self, at: At) -> At:
        """The least indices that a permutation takes these to."""
        moved: dict[int, int] = {}
        for index in at:
            start = self.start(index)
            moved.setdefault(index, start + sum(self.start(x) == start for x in moved))
        return tuple(moved[index] for index in at)

    def representatives(self, length: int, taken: Collection[int]) -> Iterator[tuple[int, int]]:
        """Indices in order, each with how many it stands for. One that is taken stands alone."""
        for start, stop in itertools.pairwise(x for x in self if x <= length):
            own = {x: 1 for x in taken if start <= x < stop}
            if rest := stop - start - len(own):
                own[next(x for x in range(start, stop) if x not in own)] = rest
            yield from sorted(own.items())

    def positions(self, shape: At, at: At = ()) -> Iterator[At]:
        if len(at) == len(shape):
            yield at
        else:
            for index, _ in self.representatives(shape[len(at)], at):
                yield from self.positions(shape, (*at, index))

    def inverted(
        self, length: int, entry: Callable[[int, int], Value], taken: At, budget: Budget
    ) -> tuple[Value, Callable[[int, int], Value] | None]:
        """A matrix's determinant and inverse. It maps the vectors that are constant on each class
        by a small matrix, and scales those that sum to 0 on one."""
        own = dict(self.representatives(length, taken))

        def first(index: int) -> int:
            alike = (x for x in own if x not in taken and self.start(x) == self.start(index))
            return index if index in taken else next(alike)

        def other(index: int) -> int:
            return next(x for x in itertools.count(index + 1) if x not in taken)

        scales = {i: numbers.difference(entry(i, i), entry(i, other(i))) for i in own if own[i] > 1}

        def total(i: int, j: int) -> Value:
            if i == j and i in scales:
                return numbers.total([scales[i], _times(own[j], entry(i, other(i)))])
            return _times(own[j], entry(i, j))

        det, small = inverted([[total(i, j) for j in own] for i in own], budget)
        det = numbers.product(
            [det, *(numbers.power(x, Fraction(own[i] - 1)) for i, x in scales.items())]
        )

        def inverse(i: int, j: int) -> Value:
            assert small
            u, v = first(i), first(j)
            share = Fraction(1, own[v])
            parts = [_times(share, small[[*own].index(u)][[*own].index(v)])]
            if u == v and u in scales:
                parts.append(_times((i == j) - share, numbers.power(scales[u], Fraction(-1))))
            return numbers.total(parts)

        return det, inverse if numbers.sign(det) else None


def _times(factor: Fraction | int, value: Value) -> Value:
    return numbers.product([Fraction(factor), value])


def is_symmetric(term: t.Term, symmetric: Container[Var]) -> bool:
    """Whether the permutations keep a term as they do some arrays, if its picks are alone."""

    def is_place(index: Index) -> bool:
        if index.is_constant:
            return 0 <= index.constant < ALONE
        (atom, *_) = index.atoms()
        return index == Index.of(atom) and (_is_running(atom) or isinstance(atom, Pick))

    def is_number(index: Index) -> bool:
        plain = all(isinstance(atom, Letter | Pick) for atom in index.atoms())
        return plain and not any(map(_is_running, index.atoms()))

    def is_fine(node: t.Term) -> bool:
        if not all(x.var in symmetric and all(map(is_place, x.at)) for x in node.picks):
            return False
        match node:
            case t.Entry(var, indices) | t.Slice(var, indices):
                return var in symmetric and all(map(is_place, indices))
            case t.Matrix(indices=indices):
                return all(map(is_place, indices))
            case t.Call(function):
                return not (function.shape or any(function.arguments))
            case t.Test("==", index) if not is_number(index):
                return any(is_place(a) and is_place(b) for a, b in _differences(index))
            case t.Test(_, index) | t.Count(index):
                return is_number(index)
        return True

    return all(map(is_fine, t.subterms(term)))


def _differences(index: Index) -> Sequence[tuple[Index, Index]]:
    """An index as a - b, where a is one of its atoms."""
    atoms = [Index.of(atom) for atom in index.atoms()]
    return [(a, a - index * side) for a in atoms for side in (1, -1)]


def _is_running(atom: object) -> bool:
    return isinstance(atom, Letter) and atom.kind != "given"
