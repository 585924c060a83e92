"""Cutting a long sum into blocks, to suit the caches and to divide it between threads."""

import math
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace

from symcat.compiler.llvm.machine import Machine
from symcat.compiler.llvm.schedule.costs import touched
from symcat.compiler.llvm.schedule.loops import (
    Assign,
    Command,
    Loop,
    chunks,
    padded,
    replaced,
    time_axes,
    walk,
)
from symcat.ir.index import Index, Letter, fresh
from symcat.ir.terms import ZERO, Entry, Monoid, Test
from symcat.ir.variables import Var

# Bytes of the cache for each summand of a block:
_STRIP = 80  # what a tile reads of the operand, and some room for the others
_SHORTEST = 432  # at most, or it does not pay to load and store the results for each block

_FOLLOWED = 16  # rows that a processor can follow at once from far memory


def blocked(commands: Sequence[Command], machine: Machine) -> list[Command]:
    times, threads = time_axes(commands), machine.threads
    free = {x.first for x, around in walk(commands) if all(k.kind == "steps" for k in around)}

    def rule(s: Assign) -> list[Command]:
        if not (found := _long(s, times, machine)):
            return [s]
        letter, operand = found
        turns = max(1, _turns(s, operand, machine))
        # Each core then keeps its own rows of the operand, and only the results move.
        is_shared = threads > 1 and s in free and not s.scatters
        is_shared &= 2 * threads * math.prod(s.ranges.values()) <= touched(s, operand)
        turns = padded(turns, threads) if is_shared else turns
        length = chunks(s.over[letter], turns)
        return _blocks(s, letter, length, is_shared) if length < s.over[letter] else [s]

    return replaced(commands, rule)


def _long(
    s: Assign, times: Mapping[Var, Set[int]], machine: Machine
) -> tuple[Letter, Entry] | None:
    """An operand along the lanes that overflows the cache, and its outermost summed letter."""
    if s.monoid is not Monoid.SUM or s.guards or s.lane not in s.ranges:
        return None
    # Along one letter an operand has one stride, so it can be prefetched instead.
    least = machine.cache * (4 if len(s.over) == 1 else 1)
    for operand in (entry for entry in s.entries if s.lane in entry.letters):
        own, size = times.get(operand.var, ()), touched(s, operand) * machine.dtype.itemsize
        if size > (least if _reuse(s, operand) >= 8 else machine.second_cache):
            for axis in sorted(range(len(operand.indices)), key=lambda k: k not in own):
                if (letter := operand.indices[axis].letter) and letter in s.over:
                    return letter, operand
    return None


def _reuse(s: Assign, operand: Entry) -> int:
    return math.prod(n for letter, n in s.ranges.items() if letter not in operand.letters)


def _turns(s: Assign, operand: Entry, machine: Machine) -> int:
    """The number of blocks that suits the caches."""
    summands, results = math.prod(s.over.values()), math.prod(s.ranges.values())
    count, each = touched(s, operand), machine.dtype.itemsize
    most = chunks(summands * _SHORTEST, machine.cache)
    if s.sparse and _reuse(s, operand) < 8:
        return 1
    if s.sparse or count * each <= most * machine.cache:  # the cache holds a block's whole rows
        total = sum(touched(s, entry) for entry in s.entries if entry is not s.target) * each
        return min(most, total // machine.cache) if 2 * results <= count or s.scatters else 1
    if count * each > machine.second_cache and _reuse(s, operand) <= 16:
        return chunks(summands, _FOLLOWED)  # little work for each number, so read in sequence
    return chunks(summands, chunks(machine.cache, _STRIP))  # the cache holds one strip of a block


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
