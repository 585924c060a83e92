"""Cutting a long sum into blocks whose operand stays in the nearest cache while it is reused."""

import math
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace

from symcat.compiler.llvm.machine import CACHE, Machine
from symcat.compiler.llvm.schedule.loops import Assign, Command, Sparse, replaced, time_axes
from symcat.ir.index import Index, Letter, fresh
from symcat.ir.terms import ZERO, Entry, Monoid, substitute
from symcat.ir.variables import Var

_SHORTEST = 56  # summands in a block, to pay for loading and storing its results


def blocked(commands: Sequence[Command], machine: Machine) -> list[Command]:
    times = time_axes(commands)
    return replaced(commands, lambda s: _pieces(s, *c) if (c := _cut(s, times, machine)) else [s])


def _cut(s: Assign, times: Mapping[Var, Set[int]], machine: Machine) -> tuple[Letter, int] | None:
    """The summed letter to cut and the length of a block, if that pays."""
    if s.monoid is not Monoid.SUM or s.scatters or s.guards or s.lane not in s.ranges:
        return None
    sizes = {**s.ranges, **s.over}
    for operand in s.entries:
        reuse = math.prod(n for letter, n in s.ranges.items() if letter not in operand.letters)
        count = math.prod(sizes.get(letter, 1) for letter in operand.letters)
        size = count * machine.dtype.itemsize
        if s.lane not in operand.letters or reuse < 8 or size < 4 * CACHE:
            continue
        if 2 * math.prod(s.ranges.values()) > count:
            continue
        own = times.get(operand.var, ())
        for axis in sorted(range(len(operand.indices)), key=lambda k: k not in own):
            letter = operand.indices[axis].letter
            if letter is not None and letter in s.over:
                n, summands = s.over[letter], math.prod(s.over.values())
                least = max(n * CACHE // size, -(-_SHORTEST * n // summands))
                length = next((k for k in range(least, least * 3 // 2) if n % k == 0), least)
                return (letter, length) if 2 * length <= n else None
    return None


def _pieces(s: Assign, letter: Letter, length: int) -> Iterator[Assign]:
    """Clear the target, then add each block's sum to it."""
    yield Assign(s.target, s.ranges, ZERO, lane=s.lane)
    count, rest = divmod(s.over[letter], length)
    number = fresh()
    pieces = [({number: count}, Index.of(number) * length, length)]
    if rest:
        pieces.append(({}, Index.of(count * length), rest))
    for outer, start, size in pieces:
        moved = {letter: start + Index.of(letter)}
        if sparse := s.sparse:
            at = tuple(index.substitute(moved) for index in sparse.factor.indices)
            sparse = Sparse(sparse.letter, Entry(sparse.factor.var, at))
        yield replace(
            s,
            ranges={**outer, **s.ranges},
            over={**s.over, letter: size},
            body=substitute(s.body, moved),
            scatters=True,
            sparse=sparse,
        )
