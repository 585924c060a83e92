"""Choosing the letter along which each nest is cut between threads.

Numbers move slowly from one core's cache to another's. So the costliest nests choose first, and
each later one prefers to work on the entries that its core already holds.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from symcat.compiler.backend import shape_of, volume
from symcat.compiler.llvm.machine import Machine
from symcat.compiler.llvm.schedule.costs import cycles, touched, transfer
from symcat.compiler.llvm.schedule.loops import (
    Assign,
    Command,
    Loop,
    Nest,
    Ports,
    chunks,
    extent,
    padded,
    shared_sums,
    slope,
    turns,
    walk,
)
from symcat.compiler.llvm.schedule.memory import Arena
from symcat.ir.index import Letter
from symcat.ir.terms import Entry
from symcat.ir.variables import Var

_OVERRUN = 256  # bytes that a core prefetches past the end of what it works on

# Who touches an array: the shares divide an axis, or the first has it all, or each may have all.
_Owners: TypeAlias = int | Literal["first", "any"]


class Cut(NamedTuple):
    """Each share takes `length` successive values of the letter, or what is left."""

    letter: Letter
    length: int


def _owners(entry: Entry, cut: Cut | None) -> _Owners:
    if cut is None:
        return "first"
    return next((k for k, index in enumerate(entry.indices) if cut.letter in index.letters), "any")


@dataclass(eq=False)
class _Node:
    nest: Nest
    around: tuple[Loop, ...]
    times: dict[Cut | None, float]  # for each way to run it


class _Edge(NamedTuple):
    """One node reads what another writes. `time` is lost unless the same core does both."""

    own: Entry
    other: _Node
    theirs: Entry
    time: float


def cuts(
    commands: Sequence[Command], arena: Arena, ports: Ports, machine: Machine
) -> dict[Nest, Cut]:
    """For each nest that is worth cutting. None is, if all together would gain little."""
    starts = {nest for loop in shared_sums(commands) for nest in loop.start}
    nodes = [
        _Node(x, around, dict(_ways(x, around, arena, machine)))
        for x, around in walk(commands)
        if x not in starts
    ]
    edges, chosen = _edges(nodes, ports, machine), dict[_Node, Cut | None]()

    def lost(node: _Node, cut: Cut | None) -> float:
        known = (edge for edge in edges[node] if edge.other in chosen)
        sides = ((_owners(x.own, cut), _owners(x.theirs, chosen[x.other]), x.time) for x in known)
        return sum(t * (1 + ("any" in (a, b))) for a, b, t in sides if a != b or a == "any")

    def total() -> float:
        return sum(node.times[cut] + lost(node, cut) / 2 for node, cut in chosen.items())

    def sweep() -> None:
        for node in sorted(nodes, key=lambda node: -max(node.times.values())):
            chosen[node] = min(node.times, key=lambda cut: node.times[cut] + lost(node, cut))

    sweep()
    sweep()
    # No single nest of a loop gains by leaving the others, though all of them together may.
    for loop in commands:
        if isinstance(loop, Loop) and not shared_sums([loop]):
            before, time = dict(chosen), total()
            chosen.update({node: None for node in nodes if loop in node.around})
            chosen.update(before if total() > time else {})
    sweep()
    if not shared_sums(commands) and total() > 0.9 * cycles(machine, *commands):
        return {}
    return {node.nest: cut for node, cut in chosen.items() if cut is not None}


def _ways(
    nest: Nest, around: Sequence[Loop], arena: Arena, machine: Machine
) -> Iterator[tuple[Cut | None, float]]:
    s, trips = nest.first, turns(around)
    time = cycles(machine, nest) * trips
    if loop := next((loop for loop in around if loop.parts), None):
        yield Cut(loop.letter, 1), time / loop.shares
        return
    yield None, time
    for letter, size in s.ranges.items() if stays_in_rows(s, around, machine) else ():
        unit = machine.width if letter == s.lane else 1
        length = chunks(chunks(size, unit), machine.threads) * unit
        if length < size and any(
            x.letters == {letter} and slope(x, letter) for x in s.target.indices
        ):
            cut = Cut(letter, length)
            stored = (x for x in nest.statements if x.var in arena.buffers)
            crossing = sum(_borders(x, cut, arena, machine) for x in stored) * trips
            yield cut, time * length / size + transfer(crossing, machine)


def _borders(s: Assign, cut: Cut, arena: Arena, machine: Machine) -> float:
    """The numbers that a core prefetches past the ends of its pieces, while another writes them."""
    piece = max(1, cut.length * abs(slope(arena.position(s.target), cut.letter) or 0))
    pieces = math.prod(s.ranges.values()) / machine.threads / piece
    return pieces * min(piece, _OVERRUN // machine.dtype.itemsize)


def _edges(nodes: Sequence[_Node], ports: Ports, machine: Machine) -> dict[_Node, list[_Edge]]:
    writers: dict[Var, list[tuple[_Node, Entry]]] = defaultdict(list)
    olds = {new: old for old, new in ports.carried.items()}
    for node in nodes:
        for s in node.nest.statements:
            for var in filter(None, (s.var, olds.get(s.var))):
                writers[var].append((node, s.target))
    edges: dict[_Node, list[_Edge]] = defaultdict(list)
    for node in nodes:
        for entry in node.nest.loads:
            for other, target in (x for x in writers[entry.var] if x[0] is not node):
                common = turns(loop for loop in node.around if loop in other.around)
                count = touched(node.nest.first, entry) * turns(node.around)
                count = min(count, common * volume(entry.var))
                moving = transfer(count * (machine.threads - 1) / machine.threads**2, machine)
                time = moving + common * machine.barrier / 2
                edges[node].append(_Edge(entry, other, target, time))
                edges[other].append(_Edge(target, node, entry, time))
    return edges


def stays_in_rows(s: Assign, around: Sequence[Loop], machine: Machine) -> bool:
    """Whether it stays within its rows. A scatter that adds 0 elsewhere still writes there."""
    if not s.scatters:
        return True
    ranges = s.reach({loop.letter: loop.size for loop in around}, machine.width)
    for index, size in zip(s.target.indices, shape_of(s.var), strict=True):
        least, most = extent(index, ranges)
        unit = machine.width if s.lane in index.letters else 1
        if least < 0 or most >= padded(size, unit):
            return False
    return True
