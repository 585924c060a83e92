"""Sharing nests between threads, and finding where the threads must wait for one another.

A nest is cut along the letter that costs least, counting the numbers that would have to move from
one core's cache to another's. A phase lasts until a share needs memory that another has used.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from symcat.compiler.backend import shape_of, volume
from symcat.compiler.llvm.machine import Machine
from symcat.compiler.llvm.schedule.costs import cycles, touched, transfer
from symcat.compiler.llvm.schedule.loops import (
    ROUND,
    SHARE,
    Assign,
    Chore,
    Command,
    Loop,
    Nest,
    Ports,
    Ranges,
    chunks,
    extent,
    slope,
    walk,
)
from symcat.compiler.llvm.schedule.memory import Arena
from symcat.ir.index import Index, Letter
from symcat.ir.terms import Entry

_FIRST = "first share"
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


def phased(
    commands: Sequence[Command], arena: Arena, ports: Ports, machine: Machine
) -> tuple[list[Phase | Repeat], int]:
    """One pass through the commands, and the number of shares that it has."""
    commands = _with_chores(commands, ports)
    if machine.threads > 1:
        sharing = _Sharing(arena, ports, machine)
        plan, time = sharing.planned(commands, {})
        is_parted = any(isinstance(command, Loop) and command.parts for command in commands)
        if is_parted or time < 0.9 * cycles(machine, *commands):
            return plan, machine.threads
    return [Phase(tuple(map(Task, commands)))], 1


def _with_chores(commands: Sequence[Command], ports: Ports) -> list[Command]:
    first, last, result = [Chore("gather")] * bool(ports.streams), [Chore("tally")], []
    for command in commands:
        if isinstance(command, Loop) and command.letter == ROUND:
            command, first = replace(command, body=(*first, *command.body)), []
        elif isinstance(command, Loop) and command.kind == "steps":
            command, last = replace(command, body=(*command.body, *last)), []
        result.append(command)
    return [*first, *result, *last]


@dataclass(frozen=True)
class _Use:
    """`owners` says which share touches which entries. None means that any may touch any."""

    place: int
    owners: Hashable
    count: int
    writes: bool


@dataclass
class _Way:
    """One way to share a command."""

    tasks: list[Task]
    uses: list[_Use]
    time: float


@dataclass
class _Open:
    """The phase so far."""

    tasks: list[Task] = field(default_factory=list)
    reads: dict[int, set[Hashable]] = field(default_factory=dict)
    writes: dict[int, set[Hashable]] = field(default_factory=dict)

    def admits(self, way: _Way) -> bool:
        for use in way.uses:
            earlier = self.writes.get(use.place, set())
            if use.writes:
                earlier = earlier | self.reads.get(use.place, set())
            if earlier and (use.owners is None or earlier != {use.owners}):
                return False
        return True

    def add(self, way: _Way) -> None:
        self.tasks += way.tasks
        for use in way.uses:
            (self.writes if use.writes else self.reads).setdefault(use.place, set()).add(use.owners)


class _Sharing:
    def __init__(self, arena: Arena, ports: Ports, machine: Machine) -> None:
        self._arena, self._ports, self._machine = arena, ports, machine
        self._cached: dict[int, Hashable] = {}  # for each place, the owners that last wrote it
        self._params = {arena.buffers[var].offset for var in ports.carried}

    def planned(
        self, commands: Sequence[Command], times: Ranges
    ) -> tuple[list[Phase | Repeat], float]:
        """The phases, and their time."""
        plan: list[Phase | Repeat] = []
        phase, total = _Open(), 0.0

        def close() -> _Open:
            plan.extend([Phase(tuple(phase.tasks))] * bool(phase.tasks))
            return _Open()

        def time(way: _Way) -> float:
            return (
                way.time + self._moving(way) + (0 if phase.admits(way) else self._machine.barrier)
            )

        for command in commands:
            way = min(self._ways(command, times), key=time)
            if isinstance(command, Loop) and not command.parts:
                cached = dict(self._cached)
                body, each = self.planned(command.body, {**times, command.letter: command.size})
                if command.kind != "sum" and command.size * each < time(way):
                    phase, total = close(), total + command.size * each + self._machine.barrier
                    plan.append(Repeat(command, tuple(body)))
                    continue
                self._cached = cached
            total += time(way)
            phase = phase if phase.admits(way) else close()
            phase.add(way)
            for use in way.uses:
                if use.writes or use.place in self._params:
                    self._cached[use.place] = use.owners
        close()
        return plan, total + self._machine.barrier

    def _moving(self, way: _Way) -> float:
        """The time to fetch what other cores hold. What is written must go back again."""
        count, threads = 0.0, self._machine.threads
        for use in way.uses:
            if use.owners is None or self._cached.get(use.place, use.owners) != use.owners:
                is_cut = use.owners not in (None, _FIRST)
                count += use.count / (threads if is_cut else 1) * (1 + (use.place in self._params))
        return transfer(count * (threads - 1) / threads, self._machine)

    def _ways(self, command: Command, times: Ranges) -> Iterator[_Way]:
        machine, buffers, threads = self._machine, self._arena.buffers, self._machine.threads
        time, everything = cycles(machine, command), _Use(_ANYWHERE, None, 0, False)
        if isinstance(command, Loop) and command.parts:
            # It writes only its threads' own memory, margins and all.
            uses = [replace(use, owners=None) for use in self._uses(command, None)]
            parts = (var for own in command.parts.values() for var in own)
            uses += (_Use(buffers[var].offset, None, 0, True) for var in parts)
            turns = chunks(command.size, command.shares) / command.size
            yield _Way([Task(command, range(command.shares))], [*uses, everything], time * turns)
            return
        is_tidy = all(self._is_tidy(x.first, around, times) for x, around in walk([command]))
        uses = [*self._uses(command, None), _Use(_ANYWHERE, _FIRST, 0, not is_tidy)]
        if command == Chore("gather"):
            rows, streams = shape_of(self._ports.streams[0])[0], self._ports.streams
            time, piece = 2 * transfer(volume(*streams), machine), chunks(rows, threads)
            cut = [
                _Use(buffers[x].offset, (buffers[x], 0, piece), volume(x), True) for x in streams
            ]
            tasks = [Task(command, range(chunks(rows, piece)))]
            yield _Way(tasks, [*cut, everything], time * piece / rows + self._machine.barrier / 2)
        yield _Way([Task(command)], uses, time)
        if isinstance(command, Nest) and is_tidy and time > self._machine.barrier:
            s = command.first
            for letter, size in s.ranges.items():
                unit = machine.width if letter == s.lane else 1
                piece = chunks(chunks(size, unit), threads) * unit
                if piece < size and _divides(s, letter):
                    uses = [*self._uses(command, (letter, piece)), everything]
                    # Short pieces of a row are bad for tiles, and share their ends' cache lines.
                    extra = 0.5 * machine.width / piece if letter == s.lane else 0
                    tasks = [*_pieces(command, letter, piece)]
                    yield _Way(tasks, uses, time * piece / size * (1 + extra))

    def _uses(self, command: Command, cut: tuple[Letter, int] | None) -> Iterator[_Use]:
        buffers, ports = self._arena.buffers, self._ports

        def use(s: Assign, entry: Entry, writes: bool) -> _Use:
            buffer, owners = buffers[entry.var], list[Hashable]()
            if cut is not None:
                axes = (k for k, index in enumerate(entry.indices) if index.letter == cut[0])
                owners += ((buffer, k, cut[1]) for k in axes)
            first = next(iter(owners), None) if cut else _FIRST
            return _Use(buffer.offset, first, touched(s, entry), writes)

        if isinstance(command, Loop):
            for inner in (*command.start, *command.body):
                yield from self._uses(inner, cut)
        elif isinstance(command, Chore):
            gathers = command.kind == "gather"
            arrays = ports.streams if gathers else filter(None, [ports.error])
            yield from (_Use(buffers[x].offset, _FIRST, volume(x), gathers) for x in arrays)
        elif isinstance(command, Nest):
            yield from (use(command.first, entry, False) for entry in command.loads)
            yield from (use(s, s.target, True) for s in command.statements if s.var in buffers)

    def _is_tidy(self, s: Assign, around: Sequence[Loop], times: Ranges) -> bool:
        """Whether it stays within its rows. A scatter that adds 0 elsewhere still writes there."""
        if not s.scatters:
            return True
        width = self._machine.width
        ranges = {**times, **{loop.letter: loop.size for loop in around}, **s.ranges, **s.over}
        if s.lane is not None:
            ranges[s.lane] = chunks(ranges[s.lane], width) * width
        for index, size in zip(s.target.indices, shape_of(s.var), strict=True):
            least, most = extent(index, ranges)
            if least < 0 or most >= (
                chunks(size, width) * width if s.lane in index.letters else size
            ):
                return False
        return True


def _divides(s: Assign, letter: Letter) -> bool:
    """Whether different values of the letter write different entries."""
    return any(x.letters == {letter} and slope(x, letter) for x in s.target.indices)


def _pieces(nest: Nest, letter: Letter, length: int) -> Iterator[Task]:
    count, rest = divmod(nest.first.ranges[letter], length)
    for shares, size in ((range(count), length), (range(count, count + 1), rest)):
        if size:
            start = Index.of(SHARE if len(shares) > 1 else shares.start) * length
            moved = (s.moved({letter: Index.of(letter) + start}) for s in nest.statements)
            own = tuple(replace(s, ranges={**s.ranges, letter: size}) for s in moved)
            yield Task(Nest(own), shares)
