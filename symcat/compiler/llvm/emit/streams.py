"""Copying rows of the data into the arena, and asking for memory before it is needed."""

from collections.abc import Sequence

from symcat.compiler.backend import shape_of, volume
from symcat.compiler.llvm.emit.addresses import CACHED, MANY_PICKS
from symcat.compiler.llvm.emit.code import SSA, Body, Integer, State, i64, vector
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
        self._real = "float" if self._bytes == 4 else "double"

    def gather(self, gather: Gather, buffer: Buffer, array: SSA, first: SSA) -> None:
        """Fill an array whose row 0 is at `first` in the order."""
        code, real, line, stream = self._code, self._real, 64 // self._bytes, gather.stream
        (rows, *box), (stride, *strides) = gather.box, buffer.strides
        if not all(box):
            return
        start, last = (sum(x[k] * n for x, n in zip(box, strides, strict=True)) for k in (0, -1))
        stop, rest = last + 1 - (last + 1 - start) % line, (last + 1 - start) % line

        def row(k: Integer, state: State) -> State:
            position = code.binary("add", first, i64(k))
            source = self._example(stream, position)
            ahead = self._example(stream, code.binary("add", position, 1))
            target = code.offset(real, array, code.binary("mul", i64(k), stride))

            def piece(start: Integer, state: State, lanes: int = line) -> State:
                code.prefetch(code.offset(real, ahead, start))
                value = code.load(vector(real, lanes), code.offset(real, source, start), pure=False)
                code.store(value, code.offset(real, target, start))
                return state

            code.count(start, stop, line, piece)
            return piece(stop, state, rest) if rest else state

        code.count(rows.start, rows.stop, 1, row)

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
                for line in range(0, min(length, _AHEAD // size), 64 // size):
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
