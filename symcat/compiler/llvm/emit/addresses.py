"""Indices as machine integers, and entries as loads."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from symcat.compiler.llvm.emit.code import SSA, Body, Integer, i64, suffix, table_element, vector
from symcat.compiler.llvm.machine import Machine
from symcat.compiler.llvm.schedule.loops import Ranges, extent, slope
from symcat.compiler.llvm.schedule.memory import Arena
from symcat.ir.index import Factor, Index, Letter, Lookup, Pick
from symcat.ir.terms import Entry

CACHED = 2**20  # bytes of a table that need no prefetching
_LATER = 16  # a row is asked for this many picks before its time; the arena's margin allows 64
MANY_PICKS = 4 * _LATER  # with more, a kernel looks ahead among them


@dataclass(frozen=True)
class Slot:
    """A place in a tile, by its distance from the tile's corner. It is a vector along `lane`."""

    shifts: Mapping[Letter, int]
    lane: Letter | None = None
    later: int = 0  # each pick stands for the one that lies this much further on in its array

    def moved(self, letter: Letter, by: int, lane: Letter | None = None) -> "Slot":
        return Slot({**self.shifts, letter: self.shifts.get(letter, 0) + by}, lane)


class Addresses:
    """For one function. `letters` holds the corner of the present tile.

    `ranges` bound every value that a letter takes, the padding of its last vector included.
    """

    def __init__(self, code: Body, arena: Arena, machine: Machine, ranges: Ranges) -> None:
        self.code, self.real = code, machine.real
        self.width, self.line = machine.width, machine.line
        self.letters: dict[Letter, Integer] = {}
        self.arrays: dict[int, SSA] = {}  # the function's argument for each offset in the arena
        self._arena, self._ranges, self._bytes = arena, ranges, machine.dtype.itemsize
        self._positions: dict[Entry, tuple[Index, bool]] = {}

    def integer(self, index: Index, slot: Slot) -> Integer:
        """The value in the first lane."""
        values, fixed = self._summands(index, slot)
        if not values:
            return fixed
        total = self.code.fold("add", values)
        return self.code.binary("add", total, fixed) if fixed else total

    def integers(self, index: Index, slot: Slot) -> SSA:
        """The value in each lane, or a scalar if it is the same in all."""
        code, lane = self.code, slot.lane
        if lane is None or lane not in index.letters:
            return i64(self.integer(index, slot))
        least, most = extent(index, self._ranges)
        element = "i32" if max(-least, most) < 2**31 else "i64"
        if (step := slope(index, lane)) is None:
            each = (self.integer(index, slot.moved(lane, k)) for k in range(self.width))
            return code.joined([code.cast("trunc", i64(value), element) for value in each])
        steps = ", ".join(f"{element} {k * step}" for k in range(self.width))
        first = code.cast("trunc", i64(self.integer(index, slot)), element)
        return code.binary("add", first, SSA(vector(element, self.width), f"<{steps}>"))

    def _summands(self, index: Index, slot: Slot) -> tuple[list[SSA], int]:
        """Variable parts, those of outer loops first, and the constant part."""
        values, fixed = [], 0
        for monomial, coefficient in index.terms:
            if len(monomial) == 1 and isinstance(monomial[0], Letter):
                fixed += coefficient * slot.shifts.get(monomial[0], 0)
                factors = [self.letters[monomial[0]]]
            else:
                factors = [self._atom(atom, slot) for atom in monomial]
            coefficient *= math.prod(factor for factor in factors if isinstance(factor, int))
            if variable := [factor for factor in factors if isinstance(factor, SSA)]:
                product = self.code.fold("mul", variable)
                scaled = coefficient != 1
                values.append(self.code.binary("mul", product, coefficient) if scaled else product)
            else:
                fixed += coefficient
        return sorted(values, key=lambda value: value.depth), fixed

    def _atom(self, atom: Factor, slot: Slot) -> Integer:
        if isinstance(atom, Letter):
            return self.integer(Index.of(atom), slot)
        if isinstance(atom, Pick):
            # Padding and inactive branches hold anything, so even NaN is brought into range.
            pointer = self.pointer(Entry(atom.var, atom.at), Slot(slot.shifts))
            if slot.later:
                pointer = self.code.offset(self.real, pointer, slot.later)
            value = self.code.load(self.real, pointer)
            whole = self.code.call("i64", f"llvm.fptoui.sat.i64.{suffix(value)}", value)
            return self.code.intrinsic("umin", whole, int(atom.below) - 1)
        if not isinstance(atom, Lookup):
            return self.quotient(atom.dividend, atom.divisor, slot)
        code, table = self.code, atom.table
        position = self.integer(atom.position, slot)
        if isinstance(position, int):
            return table[min(max(position, 0), len(table) - 1)]
        least, most = extent(atom.position, self._ranges)
        if least < 0 or most >= len(table):
            position = code.intrinsic("umin", position, len(table) - 1)
        element = table_element(table)
        pointer = code.offset(element, code.module.table(table), position)
        return code.cast("sext", code.load(element, pointer), "i64")

    def quotient(self, dividend: Index, divisor: int, slot: Slot) -> Integer:
        """Rounded down. The dividend is lifted above 0 first, where division rounds that way."""
        if divisor == 1:
            return self.integer(dividend, slot)
        lift = max(0, -(extent(dividend, self._ranges)[0] // divisor))
        lifted = self.integer(dividend + lift * divisor, slot)
        if isinstance(lifted, int):
            return lifted // divisor - lift
        result = self.code.binary("udiv", lifted, divisor)
        return self.code.binary("sub", result, lift) if lift else result

    def position(self, entry: Entry) -> tuple[Index, bool]:
        """The entry's place in its array, and whether that always lies within the arena."""
        if entry not in self._positions:
            position, margin = self._arena.position(entry), self._arena.margin - 64
            least, most = extent(position, self._ranges)
            size = self._arena.buffers[entry.var].size
            self._positions[entry] = position, -margin <= least and most < size + margin
        return self._positions[entry]

    def pointer(self, entry: Entry, slot: Slot) -> SSA:
        code, buffer = self.code, self._arena.buffers[entry.var]
        if buffer.offset not in self.arrays:
            self.arrays[buffer.offset] = code.argument("ptr")
        pointer = self.arrays[buffer.offset]
        position, is_safe = self.position(entry)
        if not is_safe:
            # A vector that starts beyond these ends holds no entry of the array.
            start = code.intrinsic("smax", i64(self.integer(position, slot)), -64)
            return code.offset(self.real, pointer, code.intrinsic("smin", start, buffer.size))
        values, fixed = self._summands(position, slot)
        for value in values:
            pointer = code.offset(self.real, pointer, value)
        return code.offset(self.real, pointer, fixed)

    def load(self, entry: Entry, slot: Slot) -> SSA:
        lane = slot.lane
        step = 0 if lane is None else slope(self.position(entry)[0], lane)
        if lane is None or step in (0, 1):
            if step and self._looks_ahead(entry):
                self.code.prefetch(self.pointer(entry, Slot(slot.shifts, lane, _LATER)))
            type = vector(self.real, self.width if step else 0)
            return self.code.load(type, self.pointer(entry, slot))
        return self.code.joined([self.load(entry, slot.moved(lane, k)) for k in range(self.width)])

    def _looks_ahead(self, entry: Entry) -> bool:
        """Whether it is one of many rows that are picked from a table too large for the cache."""
        buffers = self._arena.buffers
        is_large = buffers[entry.var].size * self._bytes >= CACHED
        return is_large and any(buffers[pick.var].size > MANY_PICKS for pick in entry.picks)

    def transposed(self, entry: Entry, corner: Slot, across: Letter) -> list[SSA]:
        """The entry's vectors at `width` successive values of a letter, along which it lies."""
        assert corner.lane is not None
        code, width = self.code, self.width
        # Processors shuffle cheaply within 16 bytes, so larger moves are left to the loads.
        side = min(width, 4 if self.real == "float" else 2)
        result: list[SSA] = []
        for start in range(0, width, side):
            rows = []
            for row in range(side):
                first = corner.moved(across, start)
                slots = (first.moved(corner.lane, k) for k in range(row, width, side))
                parts = [code.load(vector(self.real, side), self.pointer(entry, p)) for p in slots]
                while len(parts) > 1:
                    pairs = zip(parts[::2], parts[1::2], strict=True)
                    parts = [code.shuffle(a, b, range(2 * a.lanes)) for a, b in pairs]
                rows.append(parts[0])
            for _ in range(side.bit_length() - 1):
                rows = [
                    code.shuffle(rows[k], rows[k + side // 2], _interleaving(width, side, half))
                    for k in range(side // 2)
                    for half in (0, side // 2)
                ]
            result += rows
        return result


def _interleaving(width: int, side: int, half: int) -> list[int]:
    """Alternate lanes of two vectors, from one half of each group of `side` lanes."""
    return [k - k % side + half + k % side // 2 + k % 2 * width for k in range(width)]
