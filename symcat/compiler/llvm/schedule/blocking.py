"""Cutting a long sum into blocks whose operand stays in the nearest cache while it is reused."""

import math
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace

from symcat.compiler.llvm.machine import Machine
from symcat.compiler.llvm.schedule.loops import Assign, Command, Loop, chunks, replaced, time_axes
from symcat.ir.index import Index, Letter, fresh
from symcat.ir.terms import ZERO, Monoid, Test
from symcat.ir.variables import Var

_SHORTEST = 432  # the cache's bytes for each summand of the shortest block that pays


def blocked(commands: Sequence[Command], machine: Machine) -> list[Command]:
    times = time_axes(commands)

    def rule(s: Assign) -> Iterator[Command]:
        if not (cut := _cut(s, times, machine)):
            yield s
            return
        letter, most, operand = cut
        # An operand that the cores' own caches can hold is divided between them by its blocks.
        room = machine.second_cache * machine.threads / machine.dtype.itemsize
        results = math.prod(s.ranges.values()) * machine.threads
        is_shared = machine.threads > 1 and s in commands and results <= operand / 2 <= room
        is_shared &= not s.scatters
        turns = chunks(s.over[letter], most)
        turns = chunks(turns, machine.threads) * machine.threads if is_shared else turns
        yield from _blocks(s, letter, chunks(s.over[letter], turns), is_shared)

    return replaced(commands, rule)


def _cut(
    s: Assign, times: Mapping[Var, Set[int]], machine: Machine
) -> tuple[Letter, int, int] | None:
    """The summed letter to cut, the length of a block and the operand's size, if that pays."""
    if s.monoid is not Monoid.SUM or s.guards or s.lane not in s.ranges:
        return None
    sizes = {**s.ranges, **s.over}
    for operand in s.entries:
        reuse = math.prod(n for letter, n in s.ranges.items() if letter not in operand.letters)
        count = math.prod(sizes.get(letter, 1) for letter in operand.letters)
        size = count * machine.dtype.itemsize
        if s.lane not in operand.letters or reuse < 8 or size < 4 * machine.cache:
            continue
        if 2 * math.prod(s.ranges.values()) > count:
            continue
        own = times.get(operand.var, ())
        for axis in sorted(range(len(operand.indices)), key=lambda k: k not in own):
            letter = operand.indices[axis].letter
            if letter is not None and letter in s.over:
                n, summands = s.over[letter], math.prod(s.over.values())
                length = max(
                    n * machine.cache // size, chunks(machine.cache // _SHORTEST * n, summands), 1
                )
                return (letter, length, count) if 2 * length <= n else None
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
