"""Placing every array in one arena.

The axis along the lanes is innermost and padded to whole vectors, so no loop has a ragged end. The
padding is undefined, and sums mask it. The arena has a margin at each end, so that the inactive
side of a guard may be loaded and discarded; a load that could pass the margin is clamped.

The streams and the arrays of a sum that threads divide come last. Each share has a copy of them.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from symcat.compiler.backend import shape_of
from symcat.compiler.llvm.machine import Machine
from symcat.compiler.llvm.schedule.layout import Lanes
from symcat.compiler.llvm.schedule.loops import (
    Assign,
    Command,
    Loop,
    Nest,
    Ports,
    chunks,
    padded,
    shared_sums,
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
    private: int  # where the first thread's own region starts
    spacing: int  # between the threads' regions

    def position(self, entry: Entry) -> Index:
        """An entry's distance from the start of its array."""
        scaled = zip(entry.indices, self.buffers[entry.var].strides, strict=True)
        return Index((m, c * stride) for index, stride in scaled for m, c in index.terms)


def allocated(
    commands: Sequence[Command], lanes: Lanes, ports: Ports, machine: Machine
) -> tuple[list[Command], Arena]:
    """The commands, with copies of the carried values that cannot be updated in place."""
    commands, shared = _carrying(commands, ports.carried, lanes)
    sums = shared_sums(commands)
    parts = {var: own for loop in sums for var, own in loop.parts.items()}
    private = {*ports.streams, *(s.var for s in statements(*sums))}
    loads: dict[Var, list[tuple[Entry, tuple[Loop, ...]]]] = {}
    for nest, around in walk(commands):
        for entry in nest.loads:
            loads.setdefault(entry.var, []).append((entry, around))
    kept = {*ports.inputs, *ports.outputs}

    buffers: dict[Var, Buffer] = {}
    free: dict[tuple[bool, int], list[int]] = {}
    ends = [0, 0]  # of the common region and of a thread's own

    def place(var: Var, around: Iterable[Loop] = ()) -> None:
        times = {
            loop.letter.number: var in kept or not _is_momentary(loop, loads[var])
            for loop in around
        }
        # A stream is copied piece by piece, so its rows are not padded to whole vectors.
        lane = None if var in ports.streams else lanes[var]
        strides, size = _strides(var, lane, times, machine.width)
        if (room := free.get((var in private, size))) and var not in kept:
            buffers[var] = Buffer(room.pop(), size, strides)
        else:
            buffers[var] = Buffer(ends[var in private], size, strides)
            # An odd number of lines spreads the arrays over the cache's sets.
            ends[var in private] += (chunks(size, _LINE) | 1) * _LINE

    for var in ports.inputs:
        place(var)
    buffers.update({new: buffers[old] for new, old in shared.items()})
    for command, expiring in _lifetimes(commands, parts):
        for nest, around in walk(command):
            for s in nest.statements:
                if s.var not in buffers and (s.var in loads or s.var in kept):
                    place(s.var, [loop for loop in around if loop.letter in s.target.letters])
        # Common room is not reused, since another core's cache may still hold it.
        for var in expiring:
            if var not in kept and (var in private or machine.threads == 1):
                free.setdefault((var in private, buffers[var].size), []).append(buffers[var].offset)

    largest = max((buffer.size for buffer in buffers.values()), default=0)
    margin = (chunks(min(largest, 1 << 16), _LINE) + 8) * _LINE
    first, spacing = ends[0] + margin, ends[1] + margin
    for var in private & buffers.keys():
        buffers[var] = replace(buffers[var], offset=first + buffers[var].offset)
    for var, own in parts.items():
        for k, part in enumerate(own):
            buffers[part] = replace(buffers[var], offset=buffers[var].offset + k * spacing)
    size = margin + first + machine.threads * spacing
    return commands, Arena(buffers, margin, size, first, spacing)


def _lifetimes(
    commands: Sequence[Command], parts: Mapping[Var, Sequence[Var]]
) -> Iterator[tuple[Sequence[Command], list[Var]]]:
    """The commands in the order written, each with the arrays that nothing after it reads.

    A scan counts as one command. What another loop reads from before it lasts until its end.
    """
    wholes = {part: var for var, own in parts.items() for part in own}
    sequence: list[Sequence[Command]] = []
    last_use: dict[Var, int] = {}
    born: set[Var] = set()
    for command in commands:
        start, body = list[Command](), [command]
        if isinstance(command, Loop) and not command.is_scan:
            start, body = [*command.start], [*command.body]
        born.update(s.var for s in statements(*start))
        sequence.append(start)
        end = len(sequence) + len(body) - 1
        for inner in body:
            for var in (wholes.get(x.var, x.var) for nest, _ in walk([inner]) for x in nest.loads):
                last_use[var] = end if var in born else len(sequence)
            sequence.append((inner,))
        born.update(s.var for s in statements(*body))
    expiring: list[list[Var]] = [[] for _ in sequence]
    for var, number in last_use.items():
        expiring[number].append(var)
    return zip(sequence, expiring, strict=True)


def _carrying(
    commands: Sequence[Command], carried: Mapping[Var, Var], lanes: Lanes
) -> tuple[list[Command], dict[Var, Var]]:
    """Each new value becomes the old one at the end of the loop that computes it."""
    result, shared, carried = list(commands), dict[Var, Var](), dict(carried)
    for k, command in enumerate(commands):
        if isinstance(command, Loop) and command.kind == "steps":
            written = {s.var for s in statements(command)}
            own = {old: carried.pop(old) for old, new in list(carried.items()) if new in written}
            body, shared = _carrying(command.body, own, lanes)
            result[k] = replace(command, body=tuple(body))
    shared |= _in_place(result, carried)
    return [*result, *(_copy(a, b, lanes) for a, b in carried.items() if b not in shared)], shared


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
            if size and size % (8 * _LINE) == 0 and sizes[axis] > 1:
                size += _LINE  # so that the rows do not map to a few of the cache's sets
            strides[axis] = size
            size *= padded(sizes[axis], width) if axis == lane else sizes[axis]
    return tuple(strides), size
