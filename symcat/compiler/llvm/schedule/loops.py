"""The loop language between equations and machine code: statements, nests and loops."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeAlias, TypeVar, cast

from symcat.compiler.backend import shape_of
from symcat.ir.index import Factor, Index, Letter, Lookup, Pick
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.terms import Apply, Entry, Monoid, Power, Term, Test, rewrite, substitute, subterms
from symcat.ir.variables import Var

Ranges: TypeAlias = Mapping[Letter, int]  # each letter runs from 0 to below its size
Moving: TypeAlias = Callable[[Entry], Entry]
T = TypeVar("T", bound=Term)

SHARE = Letter("share")  # which thread's part of the work this is
ROUND = Letter("round")  # which few examples of a batch the streams hold


@dataclass(frozen=True)
class Sparse:
    """A factor that is mostly 0, so that a loop over `letter` should visit only the rest."""

    letter: Letter
    factor: Entry


@dataclass(frozen=True, eq=False)
class Assign:
    """For all of `ranges`, `target` is the sum over `over` of `body` where all `guards` hold.

    The body holds no sum. A statement that `scatters` adds to its target, whose indices may then
    be any. `lane` is the letter that runs along the lanes of a vector.
    """

    target: Entry
    ranges: Ranges
    body: Term
    over: Ranges = field(default_factory=dict)
    guards: tuple[Test, ...] = ()
    monoid: Monoid = Monoid.SUM
    scatters: bool = False
    lane: Letter | None = None
    sparse: Sparse | None = None

    @property
    def var(self) -> Var:
        return self.target.var

    @property
    def sizes(self) -> Ranges:
        """Of all its letters, summed or not."""
        return {**self.ranges, **self.over}

    @cached_property
    def entries(self) -> tuple[Entry, ...]:
        """What it reads."""
        own = (self.target,) if self.scatters else ()
        values = (term for term in subterms(self.body) if isinstance(term, Entry))
        return (*values, *own, *self.picked)

    @cached_property
    def picked(self) -> tuple[Entry, ...]:
        """What its indices read. Those are loaded from memory, never passed in registers."""
        nodes = subterms(self.body, self.target, *self.guards)
        return tuple({Entry(pick.var, pick.at): None for node in nodes for pick in node.picks})

    @cached_property
    def work(self) -> int:
        """Roughly the number of instructions for one value of the body."""
        return sum(20 if is_slow(term) else len(term.children) for term in subterms(self.body))

    def reach(self, around: Ranges, width: int) -> Ranges:
        """Its sizes within these loops, with the lane's padded to whole vectors of this width."""
        sizes = {**around, **self.sizes}
        return {k: padded(n, width) if k == self.lane else n for k, n in sizes.items()}

    def moved(self, letters: Mapping[Letter, Index], rule: Moving = lambda x: x) -> Assign:
        """With the rule applied to each entry and pick, and then these letters replaced."""

        def on_pick(pick: Pick) -> Index:
            entry = rule(Entry(pick.var, pick.at))
            return Index.of(pick._replace(var=entry.var, at=entry.indices))

        def changed(term: T) -> T:
            ruled = rewrite(
                term,
                lambda node: rule(node) if isinstance(node, Entry) else node,
                lambda index: index.repicked(on_pick),
            )
            return cast(T, substitute(ruled, letters))

        sparse = self.sparse and Sparse(self.sparse.letter, changed(self.sparse.factor))
        guards, target = tuple(map(changed, self.guards)), changed(self.target)
        return replace(self, target=target, body=changed(self.body), guards=guards, sparse=sparse)


@dataclass(frozen=True, eq=False)
class Nest:
    """Statements that share their ranges and lane. At most one reduces, and it comes first."""

    statements: tuple[Assign, ...]

    @property
    def first(self) -> Assign:
        return self.statements[0]

    @cached_property
    def loads(self) -> tuple[Entry, ...]:
        """What it reads from memory. Its own results pass in registers."""
        own = {statement.target for statement in self.statements if not statement.scatters}
        found = (entry for statement in self.statements for entry in statement.entries)
        return tuple(dict.fromkeys(entry for entry in found if entry not in own))


@dataclass(frozen=True, eq=False)
class Loop:
    """The body runs once for each value of the letter.

    A "scan" fills arrays along the letter's axis, as a "reverse" one does from the end. Each turn
    of "steps" is a step of training. The turns of a "sum" only add to the arrays that `start`
    clears, so threads may divide them. `parts` then names each thread's copy of those arrays.
    """

    letter: Letter
    size: int
    kind: Literal["scan", "reverse", "steps", "sum"]
    body: tuple[Command, ...]
    start: tuple[Command, ...] = ()
    parts: Mapping[Var, tuple[Var, ...]] = field(default_factory=dict)

    @property
    def is_scan(self) -> bool:
        return self.kind in ("scan", "reverse")

    @property
    def shares(self) -> int:
        return max(map(len, self.parts.values()), default=1)

    def map(self, rule: Callable[[Sequence[Command]], Iterable[Command]]) -> Loop:
        return replace(self, start=tuple(rule(self.start)), body=tuple(rule(self.body)))


@dataclass(frozen=True)
class Gather:
    """Copy the next rows of the data into a stream, at least within this range of each axis."""

    stream: Var
    box: tuple[range, ...]


class Tally:
    """Count a step, and add its error to the total."""


Command: TypeAlias = Assign | Nest | Loop | Gather | Tally


@dataclass(frozen=True)
class Ports:
    """How a compiled program meets its caller."""

    inputs: tuple[Var, ...]
    outputs: tuple[Var, ...]
    carried: Mapping[Var, Var] = field(default_factory=dict)  # an input, and its next value
    streams: tuple[Var, ...] = ()  # inputs that are gathered row by row, so keep their layout
    sparse: frozenset[Var] = frozenset()  # arrays that are mostly 0: a hint, which may be wrong
    rows: int = 1  # of the data, for one pass through the commands
    error: Var | None = None  # an output that is added up over the steps

    def renamed(self, streams: Mapping[Var, Var]) -> Ports:
        inputs = tuple(streams.get(var, var) for var in self.inputs)
        return replace(self, inputs=inputs, streams=tuple(streams[var] for var in self.streams))

    def with_sparse_copies(self, commands: Iterable[Command]) -> Ports:
        """With the copies of sparse arrays, such as a flattened image, marked sparse too."""
        sparse = set(self.sparse)
        for s in statements(*commands):
            if isinstance(s.body, Entry) and s.body.var in sparse and not s.over:
                sparse.add(s.var)
        return replace(self, sparse=frozenset(sparse))


def walk(
    commands: Iterable[Command], around: tuple[Loop, ...] = ()
) -> Iterator[tuple[Nest, tuple[Loop, ...]]]:
    """Each nest with the loops around it. A bare statement counts as a nest of its own."""
    for command in commands:
        if isinstance(command, Loop):
            yield from walk(command.start, around)
            yield from walk(command.body, (*around, command))
        elif isinstance(command, Assign | Nest):
            yield (command if isinstance(command, Nest) else Nest((command,))), around


def shared_sums(commands: Iterable[Command]) -> list[Loop]:
    """The sums whose turns the threads divide."""
    return [*{loop: None for _, around in walk(commands) for loop in around if loop.parts}]


def turns(loops: Iterable[Loop]) -> int:
    """How often something runs within all of these loops."""
    return math.prod(loop.size for loop in loops)


def statements(*commands: Command) -> Iterator[Assign]:
    return (statement for nest, _ in walk(commands) for statement in nest.statements)


def replaced(
    commands: Iterable[Command], rule: Callable[[Assign], Iterable[Command]]
) -> list[Command]:
    """With each statement, inside loops too, replaced by what the rule gives for it."""
    result: list[Command] = []
    for command in commands:
        if isinstance(command, Loop):
            result.append(command.map(lambda inner: replaced(inner, rule)))
        else:
            result += rule(command) if isinstance(command, Assign) else [command]
    return result


def time_axes(commands: Iterable[Command]) -> dict[Var, set[int]]:
    """For each array, the axes along which scans fill it. They are outermost in memory."""
    return {
        s.var: {loop.letter.number for loop in around if loop.letter in s.target.letters}
        for nest, around in walk(commands)
        for s in nest.statements
        if not s.scatters
    }


def is_slow(term: Term) -> bool:
    """Whether the operation at the top of a term costs many multiplications."""
    if isinstance(term, Power):
        return term.exponent < 0 or term.exponent.denominator > 1
    return isinstance(term, Apply) and not PRIMITIVES[term.function].cheap


def whole(var: Var) -> tuple[Entry, Ranges]:
    """The entry that runs over all of a variable, and its ranges. Axes of length 1 have none."""
    letters = {Letter("axis", k): size for k, size in enumerate(shape_of(var))}
    at = tuple(Index() if size == 1 else Index.of(letter) for letter, size in letters.items())
    return Entry(var, at), {letter: size for letter, size in letters.items() if size != 1}


def temporary(name: str, ranges: Ranges) -> Entry:
    """The entry that runs over all of a new array, with an axis for each of these letters."""
    return Entry(Var(name, tuple(map(Index.of, ranges.values()))), tuple(map(Index.of, ranges)))


def unit_axis(entry: Entry, letter: Letter) -> int | None:
    """The axis along which the entry moves by one with the letter, if it moves in no other way."""
    moving = [k for k, index in enumerate(entry.indices) if letter in index.letters]
    return moving[0] if len(moving) == 1 and slope(entry.indices[moving[0]], letter) == 1 else None


def slope(index: Index, letter: Letter) -> int | None:
    """How much the index grows with the letter, if that is constant."""
    if letter not in index.letters:
        return 0
    if index.letter is not None:
        return 1
    parts = index.linear(letter)
    return parts[0].constant if parts and parts[0].is_constant else None


def extent(index: Index, ranges: Ranges) -> tuple[int, int]:
    """A lower and an upper bound of an index."""
    least = most = 0
    for monomial, coefficient in index.terms:
        ends = [coefficient]
        for atom in monomial:
            ends = [a * b for a in (min(ends), max(ends)) for b in _atom_extent(atom, ranges)]
        least, most = least + min(ends), most + max(ends)
    return least, most


def _atom_extent(atom: Factor, ranges: Ranges) -> tuple[int, int]:
    if isinstance(atom, Letter):
        return 0, max(ranges[atom] - 1, 0)
    if isinstance(atom, Lookup):
        return atom.table.least, atom.table.most
    if isinstance(atom, Pick):
        return 0, int(atom.below) - 1
    least, most = extent(atom.dividend, ranges)
    return least // atom.divisor, most // atom.divisor


def chunks(size: int, width: int) -> int:
    """How many pieces of a width cover a size."""
    return -(-size // width)


def padded(size: int, width: int) -> int:
    """A size, rounded up to a multiple of the width."""
    return chunks(size, width) * width
