"""Copying rows of the data into the arena, and asking for memory before it is needed."""

import math
from collections.abc import Sequence

from symcat.compiler.backend import shape_of, volume
from symcat.compiler.llvm.emit.addresses import CACHED, MANY_PICKS
from symcat.compiler.llvm.emit.code import SSA, Body, Integer, State, constant, i64, suffix, vector
from symcat.compiler.llvm.machine import Machine
from symcat.compiler.llvm.schedule.loops import Gather
from symcat.compiler.llvm.schedule.memory import Buffer
from symcat.ir.variables import Var

_AHEAD, _MOST_AHEAD = 2**13, 4  # the bytes and the steps of rows that are fetched before their time


class Streams:
    """Within one function, which has the data, an order of their rows, and its length."""

    def __init__(
        self, code: Body, streams: Sequence[Var], arguments: Sequence[SSA], machine: Machine
    ) -> None:
        self._code, self._streams, self._bytes = code, streams, machine.dtype.itemsize
        self._data, self._order, self._count = arguments
        self._real, self._line = machine.real, machine.line

    def gather(self, gather: Gather, buffer: Buffer, array: SSA, first: SSA, alarm: SSA) -> None:
        """Fill an array whose row 0 is at `first` in the order.

        A number that is not finite sets the double at `alarm` to NaN.
        """
        code, real, line, stream = self._code, self._real, self._line, gather.stream
        shape, box, strides = shape_of(stream), gather.box, buffer.strides
        given = [math.prod(shape[k + 1 :]) for k in range(len(shape))]
        if not all(box):
            return
        later = max(1, _AHEAD // 2 // (given[0] * self._bytes))  # examples
        bits = f"i{8 * self._bytes}"

        def copy(axis: int, source: SSA, ahead: SSA, target: SSA) -> None:
            def row(k: Integer, state: State) -> State:
                there, here = (code.binary("mul", i64(k), x[axis]) for x in (given, strides))
                sources = (code.offset(real, pointer, there) for pointer in (source, ahead))
                copy(axis + 1, next(sources), next(sources), code.offset(real, target, here))
                return state

            def piece(start: Integer, state: State) -> State:
                (marks,) = state
                code.prefetch(code.offset(real, ahead, start))
                x = code.load(
                    vector(real, marks.lanes), code.offset(real, source, start), pure=False
                )
                code.store(x, code.offset(real, target, start))
                # x - x has no bit set, unless x is NaN or infinite.
                return [
                    code.binary("or", marks, code.cast("bitcast", code.binary("fsub", x, x), bits))
                ]

            def span(start: int, stop: int, lanes: int) -> None:
                (marks,) = code.count(start, stop, lanes, piece, [constant(bits, 0, lanes)])
                found = code.call(bits, f"llvm.vector.reduce.or.{suffix(marks)}", marks)
                nan = constant("double", math.nan)
                code.when(code.binary("icmp ne", found, 0), lambda: code.store(nan, alarm))

            if given[axis:] != [*strides[axis:]]:
                code.count(box[axis].start, box[axis].stop, 1, row)
                return
            inner = [*zip(box[axis:], given[axis:], strict=True)]
            start, last = (sum(values[end] * n for values, n in inner) for end in (0, -1))
            rest = (last + 1 - start) % line
            if start < last + 1 - rest:
                span(start, last + 1 - rest, line)
            if rest:
                span(last + 1 - rest, last + 1, rest)

        def example(k: Integer, state: State) -> State:
            position = code.binary("add", first, i64(k))
            ahead = self._example(stream, code.binary("add", position, later))
            target = code.offset(real, array, code.binary("mul", i64(k), strides[0]))
            copy(1, self._example(stream, position), ahead, target)
            return state

        code.count(box[0].start, box[0].stop, 1, example)

    def prefetch_rows(
        self, table: Var, buffer: Buffer, array: SSA, stream: Var, first: SSA
    ) -> None:
        """Ask for the rows that a coming batch names, if they are too few for a kernel to."""
        code, size = self._code, self._bytes
        batch, stride = shape_of(stream)[0], buffer.strides[0]
        if (
            buffer.size * size < CACHED
            or stride < max(buffer.strides)
            or volume(stream) > MANY_PICKS
        ):
            return
        distance = min(_MOST_AHEAD, _AHEAD // (volume(stream) * stride * size))
        first = code.binary("add", first, distance * batch)

        def example(k: Integer, state: State) -> State:
            tokens = self._example(stream, code.binary("add", first, i64(k)))

            def row(n: Integer, state: State) -> State:
                token = code.load(self._real, code.offset(self._real, tokens, n), pure=False)
                start = code.binary("mul", code.cast("fptosi", token, "i64"), stride)
                pointer = code.offset(self._real, array, start)
                length = volume(table) // shape_of(table)[0]
                for line in range(0, min(length, _AHEAD // size), self._line):
                    code.prefetch(code.offset(self._real, pointer, line))
                return state

            return code.count(0, volume(stream) // batch, 1, row)

        code.count(0, batch, 1, example)

    def _example(self, stream: Var, position: SSA) -> SSA:
        """Where the data hold the example at a position in the order, or else the last."""
        code, length = self._code, volume(stream) // shape_of(stream)[0]
        position = code.intrinsic("smin", position, code.binary("sub", self._count, 1))
        data = code.load("ptr", code.offset("ptr", self._data, self._streams.index(stream)))
        number = code.load("i64", code.offset("i64", self._order, position), pure=False)
        return code.offset(self._real, data, code.binary("mul", number, length))
