"""The passes in order, and the machine code that results."""

import _thread
import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from symcat.compiler.backend import NpArray, shape_of
from symcat.compiler.llvm.emit.driver import source
from symcat.compiler.llvm.emit.team import counters
from symcat.compiler.llvm.machine import Machine, native
from symcat.compiler.llvm.schedule.blocking import blocked
from symcat.compiler.llvm.schedule.costs import START, cycles, worthwhile
from symcat.compiler.llvm.schedule.delay import delayed
from symcat.compiler.llvm.schedule.flatten import flattened
from symcat.compiler.llvm.schedule.fusion import fused
from symcat.compiler.llvm.schedule.layout import laid_out
from symcat.compiler.llvm.schedule.loops import Command, Ports
from symcat.compiler.llvm.schedule.memory import allocated
from symcat.compiler.llvm.schedule.partial_sums import in_shares
from symcat.compiler.llvm.schedule.rounds import in_rounds
from symcat.compiler.llvm.schedule.tables import in_rows, rows_last
from symcat.ir.program import Program
from symcat.ir.variables import Var


@dataclass(frozen=True)
class Draft:
    """A program's statements and loops, as far as they do not depend on the data."""

    commands: Sequence[Command]
    ports: Ports
    machine: Machine  # with as many threads as they can use


def drafted(program: Program, ports: Ports, machine: Machine) -> Draft:
    def with_threads(commands: Sequence[Command]) -> Machine:
        time = cycles(machine, *commands, is_laid_out=False)
        return replace(machine, threads=worthwhile(time, machine))

    commands = flattened(replace(program, outputs=ports.outputs))
    if rounds := in_rounds(commands, ports, with_threads(commands)):
        return Draft(*rounds, with_threads(commands))
    commands, ports = in_rows(commands, ports)
    commands, ports = delayed(commands, ports, machine) or (commands, ports)
    return Draft(commands, ports, with_threads(commands))


class Compiled:
    """Machine code that works in an arena. Each caller brings its own, so they share nothing."""

    def __init__(self, draft: Draft, sparse: Sequence[bool] = ()) -> None:
        """`sparse` tells for each stream whether it is mostly zeros."""
        commands, ports, machine = draft.commands, draft.ports, draft.machine
        ports = replace(ports, sparse=frozenset(itertools.compress(ports.streams, sparse)))
        ports = ports.with_sparse_copies(commands)
        commands, lanes = laid_out(commands, ports, machine.width)
        commands = fused([*in_shares(blocked(commands, machine), lanes, machine.threads)])
        commands, self._arena = allocated(rows_last(commands, ports), lanes, ports, machine)
        text, self.threads = source(commands, self._arena, ports, machine)
        self._main, self._dtype = native(text), machine.dtype
        self._threads_per_row = cycles(machine, *commands) / ports.rows / START / machine.barrier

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

    def run(self, memory: NpArray, tally: NpArray, data: Sequence[NpArray], order: NpArray) -> None:
        """The caller has checked the data and the order.

        When any thread returns, all is done: one that comes later touches only the counters.
        """
        pointers = np.array([array.ctypes.data for array in data], np.uintp)
        arrays = memory, tally, counters(self.threads), pointers, order

        arguments = *(array.ctypes.data for array in arrays), len(order)
        threads = min(self.threads, int(len(order) * self._threads_per_row) + 1)

        # A late thread does not hold on to the arena, or a busy machine would pile them up.
        def work(thread: int, _keeping: object = arrays[1:]) -> None:
            self._main(*arguments, thread)

        try:
            with contextlib.suppress(RuntimeError):  # no thread is to be had, and none is needed
                for thread in range(1, threads):
                    # `threading` would wait for it, under locks that Ctrl-C can leave held.
                    _thread.start_new_thread(work, (thread,))
        finally:
            # Others may have begun, so Ctrl-C must not come first. It could in a Python function.
            self._main(*arguments, 0)
