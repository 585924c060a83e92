"""Cutting a long sum into blocks whose operand stays in the nearest cache while it is reused."""

import math
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace

from symcat.compiler.llvm.machine import Machine
from symcat.compiler.llvm.schedule.costs import touched
from symcat.compiler.llvm.schedule.loops import Assign, Command, Loop, chunks, replaced, time_axes
from symcat.ir.index import Index, Letter, fresh
from symcat.ir.terms import ZERO, Monoid, Test
from symcat.ir.variables import Var

# Bytes of the cache for each summand of a block:
_STRIP = 80  # what a tile reads of the operand, and some room for the others
_SHORTEST = 432  # at most, or it does not pay to load and store the results for each block


def blocked(commands: Sequence[Command], machine: Machine) -> list[Command]:
    times = time_axes(commands)

    def rule(s: Assign) -> list[Command]:
        if not (found := _reused(s, times, machine)):
            return [s]
        (letter, count), threads = found, machine.threads
        summands, results = math.prod(s.over.values()), math.prod(s.ranges.values())
        size, most = count * machine.dtype.itemsize, chunks(summands * _SHORTEST, machine.cache)
        if size <= most * machine.cache or s.sparse:  # the cache holds a block's whole rows
            total = (
                sum(touched(s, x) for x in s.entries if x is not s.target) * machine.dtype.itemsize
            )
            turns = min(most, total // machine.cache) if 2 * results <= count or s.scatters else 1
        else:  # or one strip of them
            turns = chunks(summands, chunks(machine.cache, _STRIP))
        # An operand that the cores' own caches can hold is divided between them by its blocks.
        room = machine.second_cache * threads / machine.dtype.itemsize
        is_shared = threads > 1 and 2 * threads * results <= count <= room
        is_shared &= s in commands and not s.scatters
        turns = chunks(max(turns, 1), threads) * threads if is_shared else turns
        length = chunks(s.over[letter], max(turns, 1))
        return _blocks(s, letter, length, is_shared) if length < s.over[letter] else [s]

    return replaced(commands, rule)


def _reused(
    s: Assign, times: Mapping[Var, Set[int]], machine: Machine
) -> tuple[Letter, int] | None:
    """The outermost summed letter and the size of a large operand that is read many times."""
    if s.monoid is not Monoid.SUM or s.guards or s.lane not in s.ranges:
        return None
    # Along one letter an operand has one stride, so it can be prefetched instead.
    least = machine.cache * (4 if len(s.over) == 1 else 1)
    for operand in (entry for entry in s.entries if s.lane in entry.letters):
        reuse = math.prod(n for letter, n in s.ranges.items() if letter not in operand.letters)
        count, own = touched(s, operand), times.get(operand.var, ())
        if reuse >= 8 and count * machine.dtype.itemsize > least:
            for axis in sorted(range(len(operand.indices)), key=lambda k: k not in own):
                if (letter := operand.indices[axis].letter) and letter in s.over:
                    return letter, count
    return None


def _blocks(s: Assign, letter: Letter, length: int, is_shared: bool) -> list[Command]:
    """Clear the target, then add each block's sum to it."""
    number, size = fresh(), s.over[letter]
    place, turns = Index.of(number) * length + Index.of(letter), chunks(size, length)
    start = () if s.scatters else (Assign(s.target, s.ranges, ZERO, lane=s.lane),)
    block = replace(
        s.moved({letter: place}),
        over={**s.over, letter: length},
        guards=(Test(">=", size - 1 - place),) if size % length else (),
        scatters=True,
    )
    if is_shared:
        return [Loop(number, turns, "sum", (block,), start)]
    return [*start, replace(block, ranges={number: turns, **s.ranges})]
