"""Finding where threads must wait: a phase lasts until a share needs memory that another has used.

Each share has its own copy of the streams, and gathers only the part that it reads.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from symcat.compiler.backend import shape_of
from symcat.compiler.llvm.machine import Machine
from symcat.compiler.llvm.schedule.loops import (
    ROUND,
    SHARE,
    Command,
    Gather,
    Loop,
    Nest,
    Ports,
    Tally,
    extent,
    walk,
)
from symcat.compiler.llvm.schedule.memory import Arena
from symcat.compiler.llvm.schedule.sharing import Cut, cuts, stays_in_rows
from symcat.ir.index import Index
from symcat.ir.terms import Entry
from symcat.ir.variables import Var

_FIRST = "the first share"
_ANYWHERE = -1  # the place of all memory at once


@dataclass(frozen=True)
class Task:
    """Each of these shares runs the command, with its own number as `SHARE`."""

    command: Command
    shares: range = range(1)


@dataclass(frozen=True)
class Phase:
    """No share touches what another writes."""

    tasks: tuple[Task, ...]


@dataclass(frozen=True)
class Repeat:
    """A loop that every thread goes through, with these phases for its body."""

    loop: Loop
    body: tuple[Phase | Repeat, ...]


class _Use(NamedTuple):
    """Equal `owners` give each entry to the same share. None lets any share touch any."""

    place: int
    owners: Hashable
    writes: bool


def phased(
    commands: Sequence[Command], arena: Arena, ports: Ports, machine: Machine
) -> tuple[list[Phase | Repeat], int]:
    """One pass through the commands, and the number of shares that it has."""
    chosen = cuts(commands, arena, ports, machine) if machine.threads > 1 else {}
    shares, last = machine.threads if chosen else 1, [Tally()]
    result, is_gathered = list(commands), False
    for k, loop in enumerate(commands):
        if isinstance(loop, Loop) and loop.letter == ROUND:
            whole = (Gather(var, tuple(map(range, shape_of(var)))) for var in ports.streams)
            result[k], is_gathered = replace(loop, body=(*whole, *loop.body)), True
        elif isinstance(loop, Loop) and loop.kind == "steps":
            result[k], last = replace(loop, body=(*loop.body, *last)), []
    plan = _Planner(chosen, arena, ports, machine).planned([*result, *last], ())
    gathers = () if is_gathered else tuple(_gathers(plan, ports.streams, shares))
    if isinstance(plan[0], Phase):
        return [Phase((*gathers, *plan[0].tasks)), *plan[1:]], shares
    return [*[Phase(gathers)] * bool(gathers), *plan], shares


@dataclass
class _Open:
    """The phase so far."""

    tasks: list[Task] = field(default_factory=list)
    reads: dict[int, set[Hashable]] = field(default_factory=dict)
    writes: dict[int, set[Hashable]] = field(default_factory=dict)

    def admits(self, use: _Use) -> bool:
        earlier = self.writes.get(use.place, set())
        if use.writes:
            earlier = earlier | self.reads.get(use.place, set())
        return not earlier or (use.owners is not None and earlier == {use.owners})

    def add(self, tasks: Sequence[Task], uses: Sequence[_Use]) -> None:
        self.tasks += tasks
        for use in uses:
            (self.writes if use.writes else self.reads).setdefault(use.place, set()).add(use.owners)


@dataclass(frozen=True)
class _Planner:
    cuts: Mapping[Nest, Cut]
    arena: Arena
    ports: Ports
    machine: Machine

    def planned(
        self, commands: Sequence[Command], around: tuple[Loop, ...]
    ) -> list[Phase | Repeat]:
        plan: list[_Open | Repeat] = []
        for command in commands:
            is_cut = any(nest in self.cuts for nest, _ in walk([command]))
            if isinstance(command, Loop) and is_cut and not command.parts:
                plan.append(Repeat(command, tuple(self.planned(command.body, (*around, command)))))
                continue
            tasks, uses = self._shared(command, around)
            phase = plan[-1] if plan else None
            if not (isinstance(phase, _Open) and all(map(phase.admits, uses))):
                plan.append(phase := _Open())
            phase.add(tasks, uses)
        return [Phase(tuple(x.tasks)) if isinstance(x, _Open) else x for x in plan]

    def _shared(self, command: Command, around: tuple[Loop, ...]) -> tuple[list[Task], list[_Use]]:
        buffers, everything = self.arena.buffers, _Use(_ANYWHERE, None, False)
        if isinstance(command, Loop) and command.parts:
            # It writes only its threads' own memory, margins and all.
            uses = [use._replace(owners=None) for use in self._uses(command, None)]
            parts = (var for own in command.parts.values() for var in own)
            uses += (_Use(buffers[var].offset, None, True) for var in parts)
            return [Task(command, range(command.shares))], [*uses, everything]
        if isinstance(command, Nest) and (cut := self.cuts.get(command)):
            return [*_pieces(command, cut)], [*self._uses(command, cut), everything]
        spills = not all(
            stays_in_rows(x.first, loops, self.machine) for x, loops in walk([command], around)
        )
        return [Task(command)], [*self._uses(command, None), _Use(_ANYWHERE, _FIRST, spills)]

    def _uses(self, command: Command, cut: Cut | None) -> Iterator[_Use]:
        buffers, ports = self.arena.buffers, self.ports

        def use(entry: Entry, writes: bool) -> _Use:
            buffer = buffers[entry.var]
            if cut is None:
                return _Use(buffer.offset, _FIRST, writes)
            axes = (k for k, index in enumerate(entry.indices) if index.letter == cut.letter)
            return _Use(buffer.offset, next(((buffer, k, cut.length) for k in axes), None), writes)

        if isinstance(command, Loop):
            for inner in (*command.start, *command.body):
                yield from self._uses(inner, cut)
        elif isinstance(command, Nest):
            yield from (use(entry, False) for entry in command.loads)
            yield from (use(s.target, True) for s in command.statements if s.var in buffers)
        elif isinstance(command, Tally) and ports.error is not None:
            yield use(Entry(ports.error, ()), False)


def _pieces(nest: Nest, cut: Cut) -> Iterator[Task]:
    count, rest = divmod(nest.first.ranges[cut.letter], cut.length)
    for shares, size in ((range(count), cut.length), (range(count, count + 1), rest)):
        if size:
            start = Index.of(SHARE if len(shares) > 1 else shares.start) * cut.length
            moved = (s.moved({cut.letter: Index.of(cut.letter) + start}) for s in nest.statements)
            own = tuple(replace(s, ranges={**s.ranges, cut.letter: size}) for s in moved)
            yield Task(Nest(own), shares)


def _gathers(plan: Sequence[Phase | Repeat], streams: Sequence[Var], shares: int) -> Iterator[Task]:
    """Gathering also checks the data, so the first share takes all if a part would go unread."""
    boxes = [*_boxes(plan, streams, shares)]
    for var in streams:
        own = {share: box for share, stream, box in boxes if stream is var}
        is_read = np.zeros(shape_of(var), bool)
        for box in own.values():
            is_read[tuple(slice(axis.start, axis.stop) for axis in box)] = True
        if not is_read.all():
            own[0] = tuple(map(range, shape_of(var)))
        yield from (Task(Gather(var, box), range(share, share + 1)) for share, box in own.items())


def _boxes(
    plan: Sequence[Phase | Repeat], streams: Sequence[Var], shares: int
) -> Iterator[tuple[int, Var, tuple[range, ...]]]:
    """For each share and stream, the least box that holds what the share reads."""
    for share in range(shares):
        ends: dict[Var, list[list[tuple[int, int]]]] = {var: [] for var in streams}
        for nest, around in _nests(plan, share, ()):
            ranges = {**{x.letter: x.size for x in around}, **nest.first.sizes}
            own = {SHARE: Index.of(share)}
            for loop in (loop for loop in around if loop.parts):
                first, stop = (k * loop.size // loop.shares for k in (share, share + 1))
                own[loop.letter], ranges[loop.letter] = Index.of(loop.letter) + first, stop - first
            for entry in (entry for entry in nest.loads if entry.var in ends):
                ends[entry.var].append([extent(x.substitute(own), ranges) for x in entry.indices])
        for var, found in ends.items():
            box = tuple(
                range(
                    max(min(x[k][0] for x in found), 0), min(max(x[k][1] for x in found) + 1, size)
                )
                for k, size in enumerate(shape_of(var) if found else ())
            )
            if found and all(box):
                yield share, var, box


def _nests(
    plan: Sequence[Phase | Repeat], share: int, around: tuple[Loop, ...]
) -> Iterator[tuple[Nest, tuple[Loop, ...]]]:
    for part in plan:
        if isinstance(part, Repeat):
            yield from _nests(part.body, share, (*around, part.loop))
        else:
            yield from walk((task.command for task in part.tasks if share in task.shares), around)
