"""Placing every array in one arena.

The axis along the lanes is innermost and padded to whole vectors, so no loop has a ragged end. The
padding is undefined, and sums mask it. The arena has a margin at each end, so that the inactive
side of a guard may be loaded and discarded; a load that could pass the margin is clamped.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from symcat.compiler.backend import shape_of
from symcat.compiler.llvm.schedule.layout import Lanes
from symcat.compiler.llvm.schedule.loops import (
    Assign,
    Command,
    Loop,
    Nest,
    Ports,
    chunks,
    statements,
    walk,
    whole,
)
from symcat.ir.index import Index, Letter
from symcat.ir.terms import Entry
from symcat.ir.variables import Var

_LINE = 16  # arrays start at multiples of this many entries, at least a cache line


@dataclass(frozen=True)
class Buffer:
    """Where an array lies. All numbers count entries."""

    offset: int
    size: int
    strides: tuple[int, ...]


@dataclass(frozen=True)
class Arena:
    """A variable without a buffer lives in registers."""

    buffers: Mapping[Var, Buffer]
    margin: int
    size: int

    def position(self, entry: Entry) -> Index:
        """An entry's distance from the start of its array."""
        scaled = zip(entry.indices, self.buffers[entry.var].strides, strict=True)
        return Index((m, c * stride) for index, stride in scaled for m, c in index.terms)


def allocated(
    commands: Sequence[Command], lanes: Lanes, ports: Ports, width: int
) -> tuple[list[Command], Arena]:
    """The commands, followed by copies of the carried values that cannot be updated in place."""
    shared = _in_place(commands, ports.carried)
    commands = [
        *commands,
        *(_copy(a, b, lanes) for a, b in ports.carried.items() if b not in shared),
    ]
    loads: dict[Var, list[tuple[Entry, tuple[Loop, ...]]]] = {}
    last_use: dict[Var, int] = {}
    for number, command in enumerate(commands):
        for nest, around in walk([command]):
            for entry in nest.loads:
                loads.setdefault(entry.var, []).append((entry, around))
                last_use[entry.var] = number
    kept = {*ports.inputs, *ports.outputs}
    expiring: dict[int, list[Var]] = {}
    for var, number in last_use.items():
        expiring.setdefault(number, []).extend({var} - kept)

    buffers: dict[Var, Buffer] = {}
    free: dict[int, list[int]] = {}
    end = 0

    def place(var: Var, around: Iterable[Loop] = ()) -> None:
        nonlocal end
        times = {
            loop.letter.number: var in kept or not _is_momentary(loop, loads[var])
            for loop in around
        }
        if var in ports.streams or var in ports.ahead.values():
            sizes = shape_of(var)
            strides = tuple(math.prod(sizes[k + 1 :]) for k in range(len(sizes)))
            size = math.prod(sizes)
        else:
            strides, size = _strides(var, lanes[var], times, width)
        if free.get(size) and var not in kept:
            buffers[var] = Buffer(free[size].pop(), size, strides)
        else:
            buffers[var] = Buffer(end, size, strides)
            end += (chunks(size, _LINE) | 1) * _LINE  # odd, to spread arrays over the cache's sets

    for var in ports.inputs:
        place(var)
    buffers.update({new: buffers[old] for new, old in shared.items()})
    for number, command in enumerate(commands):
        for nest, around in walk([command]):
            for s in nest.statements:
                if s.var not in buffers and (s.var in loads or s.var in kept):
                    place(s.var, [loop for loop in around if loop.letter in s.target.letters])
        for var in expiring.get(number, ()):
            free.setdefault(buffers[var].size, []).append(buffers[var].offset)
    largest = max((buffer.size for buffer in buffers.values()), default=0)
    margin = (chunks(min(largest, 1 << 16), _LINE) + 8) * _LINE
    return commands, Arena(buffers, margin, end + 2 * margin)


def _in_place(commands: Sequence[Command], carried: Mapping[Var, Var]) -> dict[Var, Var]:
    """The new values that may overwrite the old, which nothing needs any more."""
    olds, shared = {new: old for old, new in carried.items()}, {}
    read_later: set[Var] = set()
    for command in reversed(commands):
        if isinstance(command, Nest):
            for s in command.statements:
                if (old := olds.get(s.var)) is not None and old not in read_later:
                    same = Entry(old, s.target.indices)
                    if all(entry is same for entry in command.loads if entry.var is old):
                        shared[s.var] = old
        read_later.update(entry.var for s in statements(command) for entry in s.entries)
    return shared


def _copy(old: Var, new: Var, lanes: Lanes) -> Nest:
    lane = None if (axis := lanes[old]) is None else Letter("axis", axis)
    return Nest((Assign(*whole(old), whole(new)[0], lane=lane),))


def _is_momentary(loop: Loop, loads: Iterable[tuple[Entry, tuple[Loop, ...]]]) -> bool:
    """Whether an array is only read in the step that writes it, so that one step's room will do."""
    return all(
        loop in around and entry.indices[loop.letter.number].letter == loop.letter
        for entry, around in loads
    )


def _strides(
    var: Var, lane: int | None, times: Mapping[int, bool], width: int
) -> tuple[tuple[int, ...], int]:
    """Time is outermost. `times` tells for each such axis whether its steps are kept."""
    sizes = shape_of(var)
    strides, size = [0] * len(sizes), 1
    for axis in sorted(range(len(sizes)), key=lambda k: (k != lane, k in times, -k)):
        if times.get(axis, True):
            if size and size % (16 * _LINE) == 0 and sizes[axis] > 1:
                size += _LINE  # so that the rows do not map to a few of the cache's sets
            strides[axis] = size
            size *= chunks(sizes[axis], width) * width if axis == lane else sizes[axis]
    return tuple(strides), size
