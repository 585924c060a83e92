"""Tracing the other side of each question that code asks of its sizes."""

import heapq
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from symcat.frontend.tensors.operands import integer
from symcat.ir.index import Index
from symcat.torch.arguments import size_names
from symcat.torch.regions import Bound, Change, Region, Sizes
from symcat.torch.subjects import Subject
from symcat.torch.tracing import Trace

_MOST_BRANCHES = 12
_MOST_STEPS = 800, 250  # traced with axes of length 1, before no more has one, or has several
_OVERHEAD = 8  # of one trace, in steps


class Case(NamedTuple):
    """A region of sizes on which one trace is right. `change` solves its equations.

    `ones` counts the times that an axis was cut to a length of 1 on the way there.
    """

    region: Region
    sizes: Sizes
    ones: int
    trace: Trace
    change: Change


class Cases:
    """The cases of a subject, branches first.

    Afterwards `left` has the regions that there was no room to trace, each with its `ones`. In
    those of `unmet` no sizes were found: they are likely to be empty, but that was not shown.
    """

    def __init__(self, subject: Subject, start: Region) -> None:
        self._subject, self._order = subject, itertools.count()
        self._queue: list[tuple[int, int, Region, Sizes]] = []
        self.left: list[tuple[Region, int]] = []
        self.unmet: list[Region] = []
        self._add(start, 0, [])

    def __iter__(self) -> Iterator[Case]:
        branches = steps = 0
        while self._queue:
            ones, _, region, sizes = heapq.heappop(self._queue)
            if steps >= _MOST_STEPS[ones > 1] if ones else branches >= _MOST_BRANCHES:
                self.left.append((region, ones))
                continue
            case = self._case(region, sizes, ones)
            branches += not ones
            steps += (len(case.trace.steps) + _OVERHEAD) * bool(ones)
            yield case

    def _add(self, region: Region, ones: int, lengths: Sequence[Index]) -> None:
        if (sizes := region.generic(self._subject.arguments.letters)) is None:
            self.unmet.append(region)
        else:
            ones += any(length.evaluate(sizes) <= 1 for length in lengths)
            heapq.heappush(self._queue, (ones, next(self._order), region, sizes))

    def _case(self, region: Region, sizes: Sizes, ones: int) -> Case:
        arguments, trace = self._subject.arguments, self._subject.trace(sizes)
        seen = [Index.of(x) for x in arguments.seen]
        lengths = [n for n in {*seen, *axes_in(trace)} if n.evaluate(sizes) > 1]

        def narrowed(region: Region, bounds: Sequence[Bound]) -> Region:
            for bound in bounds:
                if not region.entails(bound):
                    self._add(region.plus(~bound), ones, lengths)
                region = region.plus(bound)
            return region

        def pinned(letters: Sequence[Index]) -> list[Bound]:
            return [Bound(n - n.evaluate(sizes), "==") for n in letters]

        least = [Bound(n - 2) if n.evaluate(sizes) > 1 else Bound(n - 1, "==") for n in seen]
        region = narrowed(region, [*least, *trace.bounds])
        region = region.plus(*filter(region.entails, pinned(seen)))
        change, unsolved = region.solved(arguments.fresh(size_names()))
        # The prover cannot use an equation between products, so that is met one point at a time.
        hard = (x for x in unsolved if not Bound(x).is_linear)
        if not ones and (letters := sorted({Index.of(x) for own in hard for x in own.letters})):
            region = narrowed(region, pinned(letters))
            change, _ = region.solved(arguments.fresh(size_names()))
        return Case(region, sizes, ones, trace, change)


def axes_in(trace: Trace) -> list[Index]:
    """The sizes of all the axes in a trace, each once."""
    types = (x for step in trace.steps for x in step.types if x)
    sizes: dict[Any, None] = {n: None for x in types for n in x.shape if n is not ...}
    return [integer(n, "A size") for n in sizes]
