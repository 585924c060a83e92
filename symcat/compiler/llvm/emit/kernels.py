"""A nest as a function: loops over tiles, each tile's results held in registers."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import assert_never

from symcat.compiler.llvm.emit import elementary
from symcat.compiler.llvm.emit.addresses import Addresses, Slot
from symcat.compiler.llvm.emit.code import SSA, Body, Integer, Module, State, constant, i64, vector
from symcat.compiler.llvm.emit.values import Values
from symcat.compiler.llvm.machine import Machine
from symcat.compiler.llvm.schedule.loops import Assign, Nest, Ranges, Sparse, chunks, slope
from symcat.compiler.llvm.schedule.memory import Arena
from symcat.compiler.llvm.schedule.tiling import Tiling, is_edge
from symcat.ir.index import Index, Letter
from symcat.ir.terms import Entry, Monoid, Term, Test

_INLINE = 300  # the work beyond which primitives are called and not inlined
_AHEAD = 8  # summands, between asking for an operand and using it
_UNITS = {Monoid.SUM: 0, Monoid.PRODUCT: 1, Monoid.MAX: -math.inf}


def kernel(
    module: Module, nest: Nest, tiling: Tiling, times: Ranges, arena: Arena, machine: Machine
) -> tuple[str, list[int]]:
    """The function's name, and the offsets of the arrays that it takes after the scans' times."""
    code = Body(module)
    addresses = Addresses(code, arena, machine, nest.first.reach(times, machine.width))
    addresses.letters.update({letter: code.argument("i64") for letter in times})
    _Kernel(nest, tiling, arena, addresses).loops(tiling.order, {})
    return module.define(code), list(addresses.arrays)


class _Kernel:
    def __init__(self, nest: Nest, tiling: Tiling, arena: Arena, addresses: Addresses) -> None:
        self._nest, self._tiling, self._arena = nest, tiling, arena
        self._addresses, self._code, self._width = addresses, addresses.code, addresses.width
        self._first = s = nest.first
        self._outline = sum(statement.work for statement in nest.statements) > _INLINE
        self._lanes = 0 if s.lane is None else addresses.width

        # A guard becomes a bound of the innermost sum that it mentions, or else a mask.
        # One that crosses the tile is a mask just where it does so.
        self._bounds: dict[Letter, list[Test]] = {letter: [] for letter in s.over}
        self._inner_masks: list[Test] = []
        self._outer_masks: list[Test] = []
        for guard in s.guards:
            summed = [letter for letter in tiling.summing if letter in guard.letters]
            is_uniform = guard.letters.isdisjoint([*tiling.tile, s.lane])
            if not summed:
                self._outer_masks.append(guard)
            elif (is_uniform and slope(guard.index, summed[-1])) or is_edge(guard, s):
                self._bounds[summed[-1]].append(guard)
            else:
                self._inner_masks.append(guard)
        if s.scatters and s.lane and s.ranges.get(s.lane, 0) % self._width:
            self._outer_masks.append(_below(s.lane, s.ranges[s.lane]))

    def loops(self, letters: Sequence[Letter], tile: Mapping[Letter, int]) -> None:
        """The loops over these letters: whole tiles, then a smaller one for what is left."""
        if not letters:
            self._tile(tile)
            return
        letter, size = letters[0], self._first.ranges[letters[0]]
        unit = self._width if letter == self._first.lane else 1
        side = self._tiling.tile.get(letter, 1)
        whole, rest = divmod(chunks(size, unit), side)

        def body(value: Integer, state: State, side: int = side) -> State:
            self._addresses.letters[letter] = value
            self.loops(letters[1:], {**tile, letter: side})
            return state

        if (sparse := self._tiling.sparse) and sparse.letter == letter:
            self._nonzero(sparse, size, size, body, ())
        elif side > 1 and self._tiling.apart > 1:
            self._code.count(0, whole, 1, body)
            self._code.count(whole * side, size, 1, lambda value, state: body(value, state, 1))
        else:
            self._code.count(0, whole * side * unit, side * unit, body)
            if rest:
                body(whole * side * unit, (), rest)

    def _tile(self, tile: Mapping[Letter, int]) -> None:
        s, addresses, across = self._first, self._addresses, self._tiling.across
        steps = {k: self._width if k == s.lane else self._tiling.apart for k in self._tiling.tile}
        sides = [[(k, n * step) for n in range(tile[k])] for k, step in steps.items()]
        slots = [Slot(dict(shifts), s.lane) for shifts in itertools.product(*sides)]
        known: list[dict[Term, SSA]] = [{} for _ in slots]
        if across and s.lane and tile[across] == self._width:
            for entry in self._nest.loads:
                position = addresses.position(entry)[0]
                if slope(position, across) == 1 and slope(position, s.lane) not in (0, 1):
                    for k, value in enumerate(addresses.transposed(entry, slots[0], across)):
                        known[k][entry] = value
        self._prefetch(self._tiling.finally_read, slots, {})
        totals = self._reduction(slots) if s.over else [None] * len(slots)
        for slot, given, total in zip(slots, known, totals, strict=True):
            if s.lane in s.over:
                slot = Slot(slot.shifts)
            values = Values(addresses, slot, given, self._outline)
            result = self._masked(values, self._outer_masks, total or values(s.body), 0)
            values.known[s.target] = result
            self._others(values, slot)
            self._store(s, result, slot)

    def _prefetch(self, entries: Sequence[Entry], slots: Sequence[Slot], by: Ranges) -> None:
        """Ask once for each cache line of these entries, at a distance from the tile."""
        lane, line = self._first.lane, self._addresses.line
        firsts = [x for x in slots if lane is None or x.shifts.get(lane, 0) % line == 0]
        places = (Slot({**slot.shifts, **by}, lane) for slot in firsts)
        for pointer in {self._addresses.pointer(x, at): None for at in places for x in entries}:
            self._code.prefetch(pointer, is_near=True)

    def _others(self, values: Values, slot: Slot) -> None:
        """The statements after the first. Stores come last, as they may overwrite operands."""
        others = self._nest.statements[1:]
        for s in others:
            values.known[s.target] = values(s.body)
        for s in others:
            self._store(s, values.known[s.target], slot)

    def _masked(
        self, values: Values, masks: Sequence[Test], value: SSA, otherwise: SSA | float
    ) -> SSA:
        if not masks:
            return value
        return self._code.select(self._code.fold("and", map(values, masks)), value, otherwise)

    def _store(self, s: Assign, value: SSA, slot: Slot) -> None:
        if s.var not in self._arena.buffers:
            return
        code, pointer = self._code, self._addresses.pointer(s.target, slot)
        value = code.spread(value, 0 if slot.lane is None else self._width)
        if s.scatters:
            value = code.binary("fadd", code.load(value.type, pointer, pure=False), value)
        code.store(value, pointer)

    def _reduction(self, slots: Sequence[Slot]) -> Sequence[SSA | None]:
        s, code = self._first, self._code
        start = constant(self._addresses.real, _UNITS[s.monoid], self._lanes)
        totals = self._sums(self._tiling.summing, slots, self._inner_masks, [start] * len(slots))
        if s.lane not in s.over:
            return totals
        results = []
        for total in totals:
            while (half := total.lanes // 2) > 0:
                low, high = (code.shuffle(total, total, range(k, k + half)) for k in (0, half))
                if half == 1:
                    low, high = code.lane(total, 0), code.lane(total, 1)
                total = self._combined(low, high)
            results.append(total)
        return results

    def _combined(self, x: SSA, y: SSA) -> SSA:
        match monoid := self._first.monoid:
            case Monoid.SUM:
                return self._code.binary("fadd", x, y)
            case Monoid.PRODUCT:
                return self._code.binary("fmul", x, y)
            case Monoid.MAX | Monoid.ARGMAX:
                assert monoid is Monoid.MAX  # lowering leaves no argmax
                return elementary.extreme(self._code, x, y)
        assert_never(monoid)

    def _sums(
        self, letters: Sequence[Letter], slots: Sequence[Slot], masks: list[Test], totals: State
    ) -> State:
        """Add to each slot's total the summands for all values of these letters."""
        s, code = self._first, self._code
        if not letters:
            self._prefetch(self._tiling.streamed, slots, {self._tiling.summing[-1]: _AHEAD})
            return [self._summand(p, masks, total) for p, total in zip(slots, totals, strict=True)]
        letter, size = letters[0], s.over[letters[0]]

        def body(value: Integer, state: State, masks: list[Test] = masks) -> State:
            self._addresses.letters[letter] = value
            return self._sums(letters[1:], slots, masks, state)

        if s.sparse and s.sparse.letter == letter:
            return self._nonzero(s.sparse, size, self._range(letter, slots, max)[1], body, totals)
        if letter != s.lane:
            (start, stop), inner = (self._range(letter, slots, pick) for pick in (max, min))
            edges = partial(body, masks=[*masks, *self._bounds[letter]])
            if inner[0] != start:
                middle = code.intrinsic("smin", i64(inner[0]), i64(stop))
                totals, start = code.count(start, middle, 1, edges, totals), middle
            totals = code.count(start, inner[1], 1, body, totals)
            if inner[1] != stop:
                middle = code.intrinsic("smax", i64(inner[1]), i64(start))
                totals = code.count(middle, stop, 1, edges, totals)
            return totals
        whole = size - size % self._width
        totals = code.count(0, whole, self._width, body, totals)
        return body(whole, totals, [*masks, _below(letter, size)]) if whole < size else totals

    def _summand(self, slot: Slot, masks: Sequence[Test], total: SSA) -> SSA:
        s, values = self._first, Values(self._addresses, slot, {}, self._outline)
        if s.monoid is Monoid.SUM:
            result = values.added(total, s.body)
        else:
            result = self._combined(total, values(s.body))
        return self._masked(values, masks, result, total)

    def _range(
        self, letter: Letter, slots: Sequence[Slot], pick: Callable[..., int]
    ) -> tuple[Integer, Integer]:
        """The values of a summed letter for which its guards hold, in some slot (max) or all."""
        start: Integer = 0
        stop: Integer = self._first.over[letter]
        addresses, corner, lane = self._addresses, Slot({}), self._first.lane
        ends = [*slots, *(slot.moved(lane, self._width - 1) for slot in slots if lane)]
        for guard in self._bounds[letter]:
            slopes = {k: slope(guard.index, k) or 0 for k in guard.letters}
            most = pick(sum(slopes.get(k, 0) * n for k, n in x.shifts.items()) for x in ends)
            for index in [guard.index + most, -guard.index][: 1 + (guard.relation == "==")]:
                step, rest = slope(index, letter) or 0, index.substitute({letter: Index()})
                if step > 0:
                    least = addresses.quotient(step - 1 - rest, step, corner)
                    start = self._code.intrinsic("smax", i64(start), i64(least))
                else:
                    limit = addresses.quotient(rest - step, -step, corner)
                    stop = self._code.intrinsic("smin", i64(stop), i64(limit))
        return start, stop

    def _nonzero(
        self,
        sparse: Sparse,
        size: int,
        stop: Integer,
        body: Callable[[Integer, State], State],
        state: State,
    ) -> State:
        """Run the body below `stop` where the factor is not 0, by walking comparisons' set bits."""
        code, addresses = self._code, self._addresses
        length = min(128, 1 << (size - 1).bit_length())  # the end of each word's loop is a surprise
        room = max(64, length)
        type = f"i{room}"

        def word(start: Integer, state: State) -> State:
            addresses.letters[sparse.letter] = start
            pointer = addresses.pointer(sparse.factor, Slot({}))
            flags = code.binary("fcmp une", code.load(vector(addresses.real, length), pointer), 0)
            bits = code.pure(f"i{length}", f"bitcast {flags} to i{length}", flags)
            bits = code.cast("zext", bits, type)
            if stop != size or size % length:
                left = code.binary("sub", i64(stop), i64(start))
                excess = code.intrinsic("smax", code.binary("sub", room, left), 0)
                mask = code.binary("lshr", SSA(type, "-1"), code.cast("zext", excess, type))
                bits = code.binary("and", bits, mask)

            def visit(values: State) -> tuple[State, SSA]:
                lowest = code.call(type, f"llvm.cttz.{type}", values[0], SSA("i1", "true"))
                lowest = code.cast("trunc", lowest, "i64")
                results = body(code.binary("add", lowest, i64(start)), values[1:])
                left = code.binary("and", values[0], code.binary("sub", values[0], 1))
                return [left, *results], code.binary("icmp ne", left, 0)

            return code.repeat(code.binary("icmp ne", bits, 0), [bits, *state], visit)[1:]

        return code.count(0, stop, length, word, state)


def _below(letter: Letter, size: int) -> Test:
    return Test(">=", size - 1 - Index.of(letter))
