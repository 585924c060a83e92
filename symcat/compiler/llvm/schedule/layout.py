"""Choosing for each array the axis that lies along the lanes of a vector.

Arrays that are read entry by entry into one another share their choice. Each group in turn takes
the axis that makes the estimated time of the whole program least. A statement that still reads an
array across its lanes gets a transposed copy, where that is cheaper than gathering.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from symcat.compiler.backend import shape_of, volume
from symcat.compiler.llvm.schedule.loops import (
    ROUND,
    Assign,
    Command,
    Loop,
    Ports,
    Ranges,
    Sparse,
    chunks,
    extent,
    statements,
    turns,
    unit_axis,
    walk,
    whole,
)
from symcat.ir.index import Index, Letter
from symcat.ir.terms import Entry, Monoid, Mul, Term, rewrite
from symcat.ir.variables import Var

Lanes: TypeAlias = dict[Var, int | None]


class _Read(NamedTuple):
    """An operand that should have `axis` along the lanes, and the time that is lost if not."""

    entry: Entry
    axis: int
    time: float
    is_copied: bool  # rather than gathered, in that case


@dataclass(frozen=True)
class _Option:
    """One way to run a statement. Times are rough counts of cycles."""

    lane: Letter | None
    sparse: Sparse | None
    stores_along: int | None  # the axis that its target must have along the lanes
    time: float
    reads: tuple[_Read, ...]

    def total(self, lanes: Lanes) -> float:
        return self.time + sum(t for entry, axis, t, _ in self.reads if lanes[entry.var] != axis)


def laid_out(commands: Sequence[Command], ports: Ports, width: int) -> tuple[list[Command], Lanes]:
    """The commands with their lanes chosen and transposed copies added, and each array's axis."""
    options: dict[Assign, list[_Option]] = {}
    for command in commands:
        changing = _changing(command, ports)
        for nest, around in walk([command]):
            scans = [loop for loop in around if loop.is_scan]
            copies = dict.fromkeys(changing, float(turns(x for x in around if not x.is_scan)))
            # An array that a scan is still writing cannot be copied ahead of it.
            copies |= {s.var: math.inf for s in statements(*scans[:1])}
            s = nest.first
            options[s] = list(_options(s, turns(around), copies, ports.sparse, width))

    # A stream keeps its layout, so its last axis that is longer than 1 lies along the lanes.
    long = {var: [k for k, n in enumerate(shape_of(var)) if n > 1] for var in ports.streams}
    lanes: Lanes = {var: max(axes, default=None) for var, axes in long.items()}
    groups = _groups(list(options), ports)
    touching: dict[Var, list[Assign]] = defaultdict(list)
    for s in options:
        for var in {s.var, *(entry.var for entry in s.entries)}:
            touching[var].append(s)

    def best(s: Assign) -> _Option:
        possible = (o for o in options[s] if o.stores_along in (None, lanes[s.var]))
        return min(possible, key=lambda option: option.total(lanes))

    def time(choice: Lanes) -> float:
        lanes.update(choice)
        return sum(best(s).total(lanes) for s in {s: 0 for var in choice for s in touching[var]})

    def descended(axis: int | None) -> Lanes:
        """Start with this axis wherever it is possible, and change one group at a time."""
        for choices in groups:
            lanes.update(next((c for c in choices if axis in c.values()), choices[0]))
        earlier: Lanes = {}
        while lanes != earlier:
            earlier = dict(lanes)
            for choices in (choices for choices in groups if len(choices) > 1):
                present = {var: lanes[var] for var in choices[0]}
                lanes.update(min([present, *choices], key=time))
        return earlier

    chosen = min(map(descended, (None, 0, 1)), key=time)
    lanes.update(chosen)
    return _with_copies(commands, {s: best(s) for s in options}, lanes, ports), lanes


def _changing(command: Command, ports: Ports) -> set[Var]:
    """The arrays that differ between the turns of a loop that is no scan."""
    if not isinstance(command, Loop) or command.is_scan:
        return set()
    own = {s.var for s in statements(command)}
    own |= {old for old, new in ports.carried.items() if new in own}
    return own | set(ports.streams if command.letter == ROUND else ())


def _groups(all_statements: Sequence[Assign], ports: Ports) -> list[list[Lanes]]:
    """For each group of arrays, the choices open to it, with the declared order first."""
    frames = {var: whole(var) for var in ports.inputs if var not in ports.streams}
    frames.update({s.var: (s.target, s.ranges) for s in all_statements if not s.scatters})
    members = {var: [var] for var in frames}

    def join(a: Var, b: Var) -> None:
        small, large = sorted((members[a], members[b]), key=len)
        if small is not large:
            large += small
            members.update(dict.fromkeys(small, large))

    for old, new in ports.carried.items():
        join(old, new)
    for s in all_statements:
        for entry in () if s.scatters else s.entries:
            target, ranges = frames.get(entry.var, (None, {}))
            if entry is target and s.ranges in (ranges, _axes_of(entry)):
                join(s.var, entry.var)

    def choices(group: list[Var]) -> list[Lanes]:
        shared = [k for k in frames[group[0]][1] if all(k in frames[var][1] for var in group)]
        found = [{var: unit_axis(frames[var][0], k) for var in group} for k in reversed(shared)]
        return found or [dict.fromkeys(group)]

    return [choices(group) for group in {id(group): group for group in members.values()}.values()]


def _axes_of(entry: Entry) -> Ranges:
    sizes = zip(entry.indices, shape_of(entry.var), strict=True)
    return {index.letter: size for index, size in sizes if index.letter is not None}


def _options(
    s: Assign, trips: int, copies: Mapping[Var, float], sparse: Collection[Var], width: int
) -> Iterator[_Option]:
    """`copies` tells how often a copy of an array would be made, if not just once."""

    def copy_time(var: Var) -> float:
        return copies.get(var, 1) * (30 + volume(var) / 2)

    sizes = s.sizes
    results = trips * math.prod(s.ranges.values())
    each = max(s.work, 2) / 4 + (0 if s.over else 1)
    yield _Option(None, None, None, trips * math.prod(sizes.values()) * each + 1, ())
    for lane, size in sizes.items():
        axis = unit_axis(s.target, lane)
        if lane in s.ranges and axis is None:
            continue
        steps = trips * chunks(size, width) * math.prod(n for k, n in sizes.items() if k != lane)
        time = steps * each + (5 * results if lane in s.over else results / width)
        time += 2 * results / width if s.scatters else 0
        time += steps * sum(lane in guard.letters for guard in s.guards)
        reads = []
        for entry in s.entries:
            if lane in entry.letters and entry is not s.target and entry not in s.picked:
                gather, copy = steps * width, copy_time(entry.var)
                if (along := unit_axis(entry, lane)) is None:
                    time += gather * 1.5
                else:
                    reads.append(_Read(entry, along, min(gather, copy), copy < gather))
        yield _Option(lane, None, axis, time, tuple(reads))
        if lane in s.ranges and size >= 4 * width:
            for skip, along in _skippable(s, lane, sparse):
                read = _Read(skip.factor, along, copy_time(skip.factor.var), True)
                yield _Option(lane, skip, axis, time * 0.4, (*reads, read))


def _skippable(s: Assign, lane: Letter, sparse: Collection[Var]) -> Iterator[tuple[Sparse, int]]:
    if isinstance(s.body, Mul) and not s.guards and s.monoid is Monoid.SUM:
        for factor in s.body.factors:
            if isinstance(factor, Entry) and factor.var in sparse and lane not in factor.letters:
                for letter, size in s.over.items():
                    axis = unit_axis(factor, letter)
                    if axis is not None and factor.indices[axis].letter and size >= 8:
                        yield Sparse(letter, factor), axis


def _with_copies(
    commands: Sequence[Command], chosen: Mapping[Assign, _Option], lanes: Lanes, ports: Ports
) -> list[Command]:
    copies: dict[tuple[Var, int, int, int], Var] = {}
    due: list[Assign] = []  # the copies that have no place yet

    def transposed(entry: Entry, axis: int, ranges: Ranges) -> Entry:
        """The entry in a copy that holds only what is read along the axis."""
        var, index = entry.var, entry.indices[axis]
        least, most = extent(index, ranges)
        least, most = (max(0, min(end, shape_of(var)[axis] - 1)) for end in (least, most))
        size = most + 1 - least
        key = (var, axis, least, size)
        if key not in copies:
            copy = copies[key] = Var("transposed", _with(var.shape, axis, Index.of(size)))
            lanes[copy] = axis
            target, own = whole(copy)
            source = Entry(var, _with(target.indices, axis, target.indices[axis] + least))
            due.append(Assign(target, own, source, lane=target.indices[axis].letter))
        return Entry(copies[key], _with(entry.indices, axis, index - least))

    def settled(command: Command, times: Ranges) -> Command:
        if isinstance(command, Loop):
            times = {**times, command.letter: command.size}
            return replace(command, body=tuple(settled(inner, times) for inner in command.body))
        assert isinstance(command, Assign)
        option = chosen[command]
        moved: dict[Term, Entry] = {
            entry: transposed(entry, axis, {**times, **command.sizes})
            for entry, axis, _, copy in option.reads
            if copy and lanes[entry.var] != axis
        }
        body = rewrite(command.body, lambda term: moved.get(term, term)) if moved else command.body
        skip = option.sparse
        skip = skip and Sparse(skip.letter, moved.get(skip.factor, skip.factor))
        return replace(command, body=body, lane=option.lane, sparse=skip)

    def placed(changing: Collection[Var] | None) -> list[Assign]:
        """The copies that are due of these arrays, or of all."""
        ready = [s for s in due if changing is None or s.entries[0].var in changing]
        due[:] = [s for s in due if s not in ready]
        return ready

    result: list[Command] = []
    for command in commands:
        if isinstance(command, Loop) and not command.is_scan:
            changing, body = _changing(command, ports), list[Command]()
            for inner in command.body:
                inner = settled(inner, {command.letter: command.size})
                body += [*placed(changing), inner]
            for key in [key for key in copies if key[0] in changing]:
                del copies[key]
            start = tuple(settled(inner, {}) for inner in command.start)
            command = replace(command, start=start, body=tuple(body))
        else:
            command = settled(command, {})
        result += [*placed(None), command]
    return result


def _with(indices: tuple[Index, ...], axis: int, index: Index) -> tuple[Index, ...]:
    return (*indices[:axis], index, *indices[axis + 1 :])
