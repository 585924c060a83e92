"""The passes in order, and the machine code that results."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symcat.compiler.backend import NpArray, shape_of
from symcat.compiler.llvm.emit.driver import source
from symcat.compiler.llvm.machine import Machine, native
from symcat.compiler.llvm.schedule.blocking import blocked
from symcat.compiler.llvm.schedule.flatten import flattened
from symcat.compiler.llvm.schedule.layout import laid_out
from symcat.compiler.llvm.schedule.loops import Ports
from symcat.compiler.llvm.schedule.memory import allocated
from symcat.compiler.llvm.schedule.pipelining import pipelined
from symcat.compiler.llvm.schedule.tables import in_rows, rows_last
from symcat.ir.program import Program
from symcat.ir.variables import Var


class Compiled:
    """Machine code that works in an arena. Each call brings its own, so threads share nothing."""

    def __init__(
        self, program: Program, ports: Ports, machine: Machine, error: Var | None = None
    ) -> None:
        commands = flattened(replace(program, outputs=ports.outputs))
        commands, ports = in_rows(commands, ports.following(commands))
        commands, lanes = laid_out(commands, ports, machine.width)
        commands, lanes, ports = pipelined(blocked(commands, machine), lanes, ports, machine)
        commands, self._arena = allocated(rows_last(commands, ports), lanes, ports, machine.width)
        self._main = native(source(commands, self._arena, ports, error, machine))
        self._dtype = machine.dtype

    def memory(self, variables: Sequence[Var], arrays: Sequence[NpArray]) -> NpArray:
        """A new arena, aligned to a cache line, in which these variables hold these arrays."""
        room = np.empty(self._arena.size + 16, self._dtype)
        memory = room[-room.ctypes.data % 64 // room.itemsize :]
        for var, array in zip(variables, arrays, strict=True):
            self.view(memory, var)[...] = array
        return memory

    def view(self, memory: NpArray, var: Var) -> NpArray:
        """A variable's array within an arena, in its declared order of axes."""
        buffer, size = self._arena.buffers[var], memory.itemsize
        offset, strides = self._arena.margin + buffer.offset, [n * size for n in buffer.strides]
        return np.ndarray(shape_of(var), memory.dtype, memory.data, offset * size, strides)

    def run(
        self, memory: NpArray, data: Sequence[NpArray], order: NpArray, steps: int, total: float
    ) -> float:
        """The caller has checked the data and the order."""
        pointers = np.array([array.ctypes.data for array in data], np.uintp)
        return self._main(memory.ctypes.data, pointers.ctypes.data, order.ctypes.data, steps, total)
