"""How a nest runs: the order of its loops, and the tile of results that it keeps in registers."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from symcat.compiler.llvm.machine import Machine
from symcat.compiler.llvm.schedule.loops import Assign, Nest, Sparse, chunks, slope
from symcat.compiler.llvm.schedule.memory import Arena
from symcat.ir.index import Letter
from symcat.ir.terms import Add, Entry, Mul, Term, Test
from symcat.ir.variables import Var


@dataclass(frozen=True)
class Tiling:
    order: tuple[Letter, ...]  # of the nest's ranges, outermost first
    summing: tuple[Letter, ...]  # likewise, of the letters that are summed over
    tile: Mapping[Letter, int]  # values of a letter, or vectors of them, in one tile
    sparse: Sparse | None = None  # a loop of either kind that skips zeros
    across: Letter | None = None  # squares are loaded along this letter, and transposed
    apart: int = 1  # the distance between the tile's values of a letter
    streamed: tuple[Entry, ...] = ()  # operands that are asked for some summands before their time
    finally_read: tuple[Entry, ...] = ()  # and what is asked for as a tile's sum begins


def tiling(nest: Nest, arena: Arena, machine: Machine, sparse: Collection[Var]) -> Tiling:
    s = nest.first
    stored = [t.target for t in nest.statements if t.var in arena.buffers]
    order = _by_stride(s.ranges, stored[:1], arena, s.lane)
    # The blocks of a sum come outermost.
    order = tuple(sorted(order, key=lambda letter: letter in s.target.letters))
    if s.over:
        return _with_prefetches(nest, _contraction(s, order, arena, machine), arena, machine)
    if s.lane is None:
        if s.scatters and order and s.ranges[order[-1]] >= 64:
            # Neighbours tend to add to the same place, and would wait for one another.
            return Tiling(order, (), {order[-1]: 4}, apart=s.ranges[order[-1]] // 4)
        return Tiling(order, (), {})
    work = sum(t.work + 1 for t in nest.statements)
    if work <= 4 and (across := _across(nest, arena, machine)):
        return Tiling(order, (), {across: machine.width}, across=across)
    vectors = chunks(s.ranges[s.lane], machine.width)
    tile = {s.lane: 1 if work > 12 else vectors if vectors <= 6 else 4}
    if vectors >= 4 and (skip := _skippable(nest, arena, sparse)):
        inner = (skip.letter, s.lane)
        return Tiling((*(k for k in order if k not in inner), *inner), (), tile, skip)
    return Tiling(order, (), tile)


def is_edge(guard: Test, s: Assign) -> bool:
    """Whether a guard is a straight edge across a long sum, so that few summands lie on it."""
    summed = guard.letters & s.over.keys()
    return (
        guard.relation == ">="
        and all(slope(guard.index, letter) for letter in guard.letters)
        and len(summed) == 1
        and all(letter != s.lane and s.over[letter] >= 16 for letter in summed)
    )


def _by_stride(
    letters: Collection[Letter], entries: Collection[Entry], arena: Arena, last: Letter | None
) -> tuple[Letter, ...]:
    """The order that walks through these entries' memory most nearly in sequence."""
    positions = [arena.position(entry) for entry in entries]

    def stride(letter: Letter) -> float:
        strides = (slope(position, letter) for position in positions)
        return sum(math.inf if each is None else abs(each) for each in strides)

    return tuple(sorted(letters, key=lambda k: (k == last, -stride(k))))


def _across(nest: Nest, arena: Arena, machine: Machine) -> Letter | None:
    """A letter along which some operand is contiguous, if that operand lies across the lanes."""
    s = nest.first
    for position in map(arena.position, nest.loads):
        if s.lane and slope(position, s.lane) not in (0, 1):
            for letter, size in s.ranges.items():
                if size >= machine.width and slope(position, letter) == 1:
                    return letter
    return None


def _skippable(nest: Nest, arena: Arena, sparse: Collection[Var]) -> Sparse | None:
    """A sparse factor whose zeros may be skipped, because there the nest changes no memory."""
    s = nest.first
    for factor in nest.loads:
        if factor.var in sparse and s.lane not in factor.letters:
            zeros: set[Term] = {factor}
            for t in nest.statements:
                if _vanishes(t.body, zeros):
                    zeros.add(t.target)
            stored = [t for t in nest.statements if t.var in arena.buffers]
            if all(_keeps(t, zeros, arena) for t in stored):
                for letter, size in s.ranges.items():
                    if size >= 8 and slope(arena.position(factor), letter) == 1:
                        return Sparse(letter, factor)
    return None


def _vanishes(term: Term, zeros: Collection[Term]) -> bool:
    if isinstance(term, Mul):
        return any(_vanishes(factor, zeros) for factor in term.factors)
    return term in zeros


def _keeps(s: Assign, zeros: Collection[Term], arena: Arena) -> bool:
    summands = s.body.terms if isinstance(s.body, Add) else (s.body,)
    match [term for term in summands if not _vanishes(term, zeros)]:
        case [Entry(var, indices)] if not s.scatters:
            return arena.buffers.get(var) is arena.buffers[s.var] and indices == s.target.indices
    return False


def _contraction(s: Assign, order: tuple[Letter, ...], arena: Arena, machine: Machine) -> Tiling:
    operands = [entry for entry in s.entries if entry is not s.target]
    summing = _by_stride(s.over, operands, arena, s.sparse.letter if s.sparse else s.lane)
    counts = {k: chunks(n, machine.width) if k == s.lane else n for k, n in s.ranges.items()}
    if s.sparse and s.lane:
        pieces = chunks(counts[s.lane], machine.registers - 2)
        order = order if s.scatters else _by_strips(s, order, operands, machine)
        return Tiling(order, summing, {s.lane: chunks(counts[s.lane], pieces)}, s.sparse)

    # Other guards become a loop's bound only if they are the same for the whole tile.
    bounds = [g.letters for g in s.guards if not (g.letters.isdisjoint(s.over) or is_edge(g, s))]
    free = [k for k in reversed(order) if not any(k in letters for letters in bounds)]
    free = [k for k in free if k in s.target.letters][:4]
    gathered = [e for e in operands if s.lane and slope(arena.position(e), s.lane) not in (0, 1)]
    most = 1 if gathered else max(1, machine.registers * 4 // max(s.work, 4))
    line = machine.line // machine.width  # vectors
    far = [
        x for x in operands if arena.buffers[x.var].size * machine.dtype.itemsize > machine.cache
    ]
    costs = {x: 0.5 if s.lane not in x.letters else 1.1 if x in far else 0.8 for x in operands}
    tiles = _tiles({k: counts[k] for k in free}, most)
    tile = min(tiles, key=lambda tile: _time(tile, counts, costs, s.lane, line))
    if operands:
        # The largest operand is read once: the letters that reuse it run within the others.
        largest = max(operands, key=lambda entry: arena.buffers[entry.var].size)
        reusing = (s.target.letters - largest.letters) | {s.lane}
        order = tuple(sorted(order, key=lambda letter: letter in reusing))
    order = _by_strips(s, order, operands, machine) if len(tile) > 1 else order
    # The larger side varies slowest, so that the smaller one's operands stay in registers.
    return Tiling(order, summing, dict(sorted(tile.items(), key=lambda item: -item[1])))


def _by_strips(
    s: Assign, order: tuple[Letter, ...], operands: Collection[Entry], machine: Machine
) -> tuple[Letter, ...]:
    """If the one operand along the lanes overflows the cache, it is used up strip by strip."""
    vectors, size = [entry for entry in operands if s.lane in entry.letters], machine.dtype.itemsize
    if s.lane not in s.ranges or len(vectors) != 1:
        return order
    own = vectors[0].letters.difference(*(x.letters for x in operands if x not in vectors))
    panel = math.prod(n for k, n in s.sizes.items() if k in own or k in s.over)
    # But results that overflow the next cache, and take few summands, are written in sequence.
    is_large = math.prod(s.ranges.values()) * size > machine.second_cache
    is_brief = is_large and not s.scatters and math.prod(s.over.values()) < 64
    if panel * size <= machine.cache or is_brief:
        return order
    return tuple(sorted(order, key=lambda k: (k not in vectors[0].letters, k in own)))


def _with_prefetches(nest: Nest, plan: Tiling, arena: Arena, machine: Machine) -> Tiling:
    """Processors foresee neighbouring cache lines, but not well those that lie rows apart."""
    s, size = nest.first, machine.dtype.itemsize
    if len(plan.tile) < 2 or s.lane is None or s.lane not in s.ranges:
        return plan
    large = [x for x in nest.loads if arena.buffers[x.var].size * size > 2 * machine.cache]
    large = [x for x in large if not x.picks and slope(arena.position(x), s.lane) == 1]
    strides = {x: slope(arena.position(x), plan.summing[-1]) or 0 for x in large}
    streamed = (x for x in large if strides[x] > machine.line)
    later = (x for x in large if x.letters.isdisjoint(s.over))
    return replace(plan, streamed=tuple(streamed), finally_read=tuple(later))


def _tiles(counts: Mapping[Letter, int], registers: int) -> Iterator[dict[Letter, int]]:
    yield {}
    for letter, count in counts.items():
        yield from ({letter: n} for n in range(2, min(count, registers * 7 // 8) + 1))
    for a, b in itertools.combinations(counts, 2):
        for m in range(2, min(counts[a], registers // 2) + 1):
            for n in range(2, min(counts[b], registers // m) + 1):
                if m * n + min(m, n) < registers:
                    yield {a: m, b: n}


def _time(
    tile: Mapping[Letter, int],
    counts: Mapping[Letter, int],
    operands: Mapping[Entry, float],
    lane: Letter | None,
    line: int,
) -> float:
    """Cycles for one summand of all results, at two products a cycle and a latency of four.

    `operands` has the cycles for one load of each.
    """
    sides = []
    for letter, n in tile.items():
        full, rest = divmod(counts[letter], n)
        sides.append([(letter, n, full), (letter, rest, 1)] if rest else [(letter, n, full)])
    time, variants = 0.0, 0
    for piece in itertools.product(*sides):
        loads = sum(
            cost * math.prod(n for letter, n, _ in piece if letter in entry.letters)
            for entry, cost in operands.items()
        )
        cycles = max(math.prod(n for _, n, _ in piece) / 2, loads, 4.3) + loads / 10
        time += cycles * math.prod(repeats for _, _, repeats in piece)
        variants += 1
    if lane and lane in tile and tile[lane] < counts[lane] and tile[lane] % line:
        time *= 1.05  # its strips would share cache lines
    # Each ragged edge is more code to compile.
    return time * (1 + 0.02 * variants) * math.prod(n for k, n in counts.items() if k not in tile)
