"""Taking a batch a few examples at a time.

Examples meet only in sums over the batch. So each round can go forwards and backwards with a few
of them, while their arrays stay in the cache, and add to those sums. Threads that take different
rounds need not wait for one another until the update.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from symcat.compiler.backend import shape_of, volume
from symcat.compiler.llvm.machine import Machine
from symcat.compiler.llvm.schedule.costs import CALL, cycles, touched, transfer
from symcat.compiler.llvm.schedule.loops import (
    ROUND,
    Assign,
    Command,
    Loop,
    Ports,
    chunks,
    replaced,
    statements,
    turns,
    walk,
)
from symcat.ir.index import Index, Letter
from symcat.ir.terms import ZERO, Entry, Monoid
from symcat.ir.variables import Var


def in_rounds(
    commands: Sequence[Command], ports: Ports, machine: Machine
) -> tuple[list[Command], Ports] | None:
    """The commands with a loop over parts of the batch, if that is possible and pays."""
    if ports.rows == 1 or not (found := _examples(commands, ports)):
        return None
    axes, letters = found
    inside = [x for x in commands if any(s in letters for s in statements(x))]
    totals = [s for s in statements(*inside) if s in letters and s.var not in axes]
    if not totals or any(s not in inside or s.monoid is not Monoid.SUM for s in totals):
        return None
    summed = {s.var for s in totals}
    outside = [x for x in commands if x not in inside]
    clearing = [x for x in outside if isinstance(x, Assign) and x.var in summed]
    outside = [x for x in outside if x not in clearing]
    before = _needed_by(inside, outside)
    after = [x for x in outside if x not in before]
    own = {s.var for s in statements(*inside)} - summed
    if (
        any(s.body is not ZERO for s in clearing)
        or not summed.isdisjoint(_reads(*before, *inside))
        or not own.isdisjoint([*_reads(*outside), *ports.outputs])
        or (size := _size(inside, axes, summed, ports.rows, machine)) == ports.rows
    ):
        return None

    small = {
        var: replace(var, shape=(*var.shape[:k], Index.of(size), *var.shape[k + 1 :]))
        for var, k in axes.items()
    }

    def shrunk(s: Assign) -> Iterator[Assign]:
        letter = letters.get(s)
        ranges, over = (
            {k: size if k == letter else n for k, n in sizes.items() if k != letter or size > 1}
            for sizes in (s.ranges, s.over)
        )
        only = {letter: Index()} if letter and size == 1 else {}
        new = s.moved(only, lambda entry: Entry(small.get(entry.var, entry.var), entry.indices))
        yield replace(new, ranges=ranges, over=over, scatters=s.scatters or s.var in summed)

    start = (*clearing, *(Assign(s.target, s.ranges, ZERO) for s in totals if not s.scatters))
    body = tuple(replaced(_soonest(inside, totals), shrunk))
    rounds = Loop(ROUND, ports.rows // size, "sum", body, start)
    return [*before, rounds, *after], ports.renamed(small)


def _examples(
    commands: Sequence[Command], ports: Ports
) -> tuple[dict[Var, int], dict[Assign, Letter]] | None:
    """The axis of each array and the letter of each statement that run over the examples.

    There is no result if an example's position is used for anything but to find that example.
    """
    axes, letters = dict.fromkeys(ports.streams, 0), dict[Assign, Letter]()
    waiting = list(statements(*commands))
    while any(entry.var in axes for s in waiting for entry in (s.target, *s.entries)):
        for s in waiting:
            entries = (s.target, *s.entries)
            if (first := next((x for x in entries if x.var in axes), None)) is None:
                continue
            letter = first.indices[axes[first.var]].letter
            if letter is None or s.sizes.get(letter) != ports.rows:
                return None
            letters[s] = letter
            for entry in entries:
                for k, index in enumerate(entry.indices):
                    if index.letter == letter:
                        axes.setdefault(entry.var, k)
        waiting = [s for s in waiting if s not in letters]

    def elsewhere(s: Assign, letter: Letter) -> bool:
        def cleared(x: Entry) -> Entry:
            k = axes.get(x.var)
            return Entry(x.var, tuple(Index() if n == k else at for n, at in enumerate(x.indices)))

        rest, entries = s.moved({}, cleared), (s.target, *s.entries)
        return any(
            letter in term.letters for term in (rest.target, rest.body, *rest.guards)
        ) or any(x.indices[axes[x.var]].letter != letter for x in entries if x.var in axes)

    if (
        any(shape_of(var)[k] != ports.rows for var, k in axes.items())
        or any(var in axes and var not in ports.streams for var in ports.inputs)
        or any(elsewhere(s, letter) for s, letter in letters.items())
    ):
        return None
    return axes, letters


def _reads(*commands: Command) -> set[Var]:
    """A scatter's own target does not count."""
    return {x.var for s in statements(*commands) for x in s.entries if x is not s.target}


def _needed_by(readers: Sequence[Command], commands: Sequence[Command]) -> list[Command]:
    needed, found = _reads(*readers), []
    for command in reversed(commands):
        if any(s.var in needed for s in statements(command)):
            needed |= _reads(command)
            found.append(command)
    return found[::-1]


def _soonest(commands: Sequence[Command], totals: Sequence[Assign]) -> list[Command]:
    """Each total follows its operands while they are fresh, but parts no two that could fuse."""
    others = [x for x in commands if x not in totals]
    written = {s.var: k for k, x in enumerate(others) for s in statements(x)}
    gaps = [k for k, x in enumerate(others) if not isinstance(x, Assign) or x.over]
    places: dict[Command, float] = {x: k for k, x in enumerate(others)}
    for s in totals:
        last = max(written.get(entry.var, -1) for entry in s.entries)
        places[s] = next((k for k in gaps if k > last), len(others)) - 0.5
    return sorted(commands, key=places.__getitem__)


def _size(
    inside: Sequence[Command], axes: Mapping[Var, int], totals: set[Var], batch: int, on: Machine
) -> int:
    """The number of examples in a round that takes least time. The whole batch means no rounds."""
    nests = [(x.first, turns(around)) for x, around in walk(inside)]
    work, each = cycles(on, *inside, is_laid_out=False) / batch, [volume(x) / batch for x in axes]
    # Each round reads the weights again, and reads and writes the totals.
    fixed = sum(
        trips * (CALL + sum(touched(s, x) for x in (s.target, *s.entries) if x.var not in axes))
        for s, trips in nests
    ) + volume(*totals)

    def alone(size: int) -> float:
        # An array has left the cache before it is read, unless several of its size fit there.
        spilt = sum(
            size * n * min(1, 4 * size * n * on.dtype.itemsize / on.second_cache) for n in each
        )
        return size * work + (fixed + spilt) / 2 / on.width

    def time(size: int) -> float:
        if size < batch:
            meeting = transfer(volume(*totals), on)
            return chunks(batch // size, on.threads) * alone(size) + meeting * (on.threads > 1)
        meeting = (
            on.barrier * sum(trips for s, trips in nests if s.over)
            + transfer(volume(*axes), on) / 16
        )
        return alone(batch) / on.threads + meeting * (on.threads > 1)

    return min((size for size in range(batch, 0, -1) if batch % size == 0), key=time)
