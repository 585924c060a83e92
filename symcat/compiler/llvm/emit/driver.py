"""The whole module: kernels called in order, once for each batch, with denormals flushed."""

from collections.abc import Mapping, Sequence

from symcat.compiler.backend import shape_of, volume
from symcat.compiler.llvm.emit.addresses import CACHED, MANY_PICKS
from symcat.compiler.llvm.emit.code import SSA, Body, Integer, Module, State, i64, vector
from symcat.compiler.llvm.emit.kernels import kernel
from symcat.compiler.llvm.machine import Machine
from symcat.compiler.llvm.schedule.loops import Command, Loop, Nest, Ports, Ranges, statements
from symcat.compiler.llvm.schedule.memory import Arena
from symcat.compiler.llvm.schedule.tables import looked_up
from symcat.compiler.llvm.schedule.tiling import tiling
from symcat.ir.index import Letter
from symcat.ir.variables import Var

_ARGUMENTS = ("ptr", "ptr", "ptr", "i64", "double")
_AHEAD, _MOST_AHEAD = 2**13, 4  # the bytes and the steps of rows that are fetched before their time


def source(
    commands: Sequence[Command], arena: Arena, ports: Ports, error: Var | None, machine: Machine
) -> str:
    """A module with `main(arena, streams, order, steps, total)`, which adds up the errors."""
    module = Module()
    steps = _Driver(module, arena, ports, machine).function(commands, error)
    code = Body(module)
    arguments = [*map(code.argument, _ARGUMENTS)]
    mode = _float_mode(code, machine)
    if mode is not None:
        flush = 0x8040 if machine.architecture == "x86_64" else 1 << 24
        _set_float_mode(code, machine, code.binary("or", mode, flush))
    total = code.invoke("double", steps, *arguments, pure=False)
    if mode is not None:
        _set_float_mode(code, machine, mode)
    module.define(code, total, "main")
    return str(module)


def _float_mode(code: Body, machine: Machine) -> SSA | None:
    """The control register. On other architectures denormals stay: slower, but just as right."""
    if machine.architecture == "aarch64":
        return code.call("i64", "llvm.aarch64.get.fpcr", pure=False)
    if machine.architecture != "x86_64":
        return None
    slot = code.pure("ptr", "alloca i32")
    code.call("void", "llvm.x86.sse.stmxcsr", slot, pure=False)
    return code.load("i32", slot, pure=False)


def _set_float_mode(code: Body, machine: Machine, mode: SSA) -> None:
    if machine.architecture == "aarch64":
        code.call("void", "llvm.aarch64.set.fpcr", mode, pure=False)
    else:
        slot = code.pure("ptr", "alloca i32")
        code.store(mode, slot)
        code.call("void", "llvm.x86.sse.ldmxcsr", slot, pure=False)


class _Driver:
    """Writes the function that runs the program once for each step."""

    def __init__(self, module: Module, arena: Arena, ports: Ports, machine: Machine) -> None:
        self._code = code = Body(module)
        self._arena, self._ports, self._machine = arena, ports, machine
        self._real = "float" if machine.dtype.itemsize == 4 else "double"
        arguments = map(code.argument, _ARGUMENTS)
        self._base, self._data, self._order, self._steps, self._total = arguments

    def function(self, commands: Sequence[Command], error: Var | None) -> str:
        code, ports = self._code, self._ports

        def prologue(number: Integer, state: State) -> State:
            for var in ports.ahead:
                self._gather(var, var, i64(number))
            self._run(ports.prologue, {}, {})
            return state

        def step(number: Integer, state: State) -> State:
            for var in ports.streams:
                self._gather(var, var, i64(number))
            for var, early in ports.ahead.items():
                self._gather(var, early, self._later(i64(number), 1))
            for table, stream in looked_up(commands, ports):
                self._prefetch_rows(table, stream, i64(number))
            self._run(commands, {}, {})
            if error is None:
                return state
            pointer = self._array(self._arena.buffers[error].offset)
            value = code.cast("fpext", code.load(self._real, pointer, pure=False), "double")
            return [code.binary("fadd", state[0], value)]

        code.count(0, code.intrinsic("smin", self._steps, len(ports.prologue)), 1, prologue)
        (total,) = code.count(0, self._steps, 1, step, [self._total])
        return code.module.define(code, total)

    def _array(self, offset: int) -> SSA:
        start = i64(self._arena.margin + offset)
        return self._code.here("ptr", f"getelementptr {self._real}, {self._base}, {start}")

    def _run(self, commands: Sequence[Command], sizes: Ranges, times: Mapping[Letter, SSA]) -> None:
        code, arena, machine = self._code, self._arena, self._machine
        for command in commands:
            if isinstance(command, Loop):
                self._scan(command, sizes, times)
            elif isinstance(command, Nest) and any(
                s.var in arena.buffers for s in statements(command)
            ):
                plan = tiling(command, arena, machine, self._ports.sparse)
                name, offsets = kernel(code.module, command, plan, sizes, arena, machine)
                code.invoke("void", name, *times.values(), *map(self._array, offsets), pure=False)

    def _scan(self, loop: Loop, sizes: Ranges, times: Mapping[Letter, SSA]) -> None:
        def turn(k: Integer, state: State) -> State:
            now = self._code.binary("sub", loop.size - 1, i64(k)) if loop.reverse else i64(k)
            self._run(loop.body, {**sizes, loop.letter: loop.size}, {**times, loop.letter: now})
            return state

        self._code.count(0, loop.size, 1, turn)

    def _later(self, step: SSA, distance: int) -> SSA:
        last = self._code.binary("sub", self._steps, 1)
        return self._code.intrinsic("smin", self._code.binary("add", step, distance), last)

    def _example(self, stream: Var, position: SSA) -> SSA:
        """Where the data hold the example at a position in the order."""
        code, length = self._code, volume(stream) // shape_of(stream)[0]
        data = code.load("ptr", code.offset("ptr", self._data, self._ports.streams.index(stream)))
        number = code.load("i64", code.offset("i64", self._order, position), pure=False)
        return code.offset(self._real, data, code.binary("mul", number, length))

    def _prefetch_rows(self, table: Var, stream: Var, step: SSA) -> None:
        """Ask for the rows that a coming batch names, if they are too few for a kernel to."""
        code, buffer, size = self._code, self._arena.buffers[table], self._machine.dtype.itemsize
        batch, stride = shape_of(stream)[0], buffer.strides[0]
        if (
            buffer.size * size < CACHED
            or stride < max(buffer.strides)
            or volume(stream) > MANY_PICKS
        ):
            return
        distance = min(_MOST_AHEAD, _AHEAD // (volume(stream) * stride * size))
        first = code.binary("mul", self._later(step, distance), batch)

        def example(k: Integer, state: State) -> State:
            tokens = self._example(stream, code.binary("add", first, i64(k)))

            def row(n: Integer, state: State) -> State:
                token = code.load(self._real, code.offset(self._real, tokens, n), pure=False)
                start = code.binary("mul", code.cast("fptosi", token, "i64"), stride)
                pointer = code.offset(self._real, self._array(buffer.offset), start)
                length = volume(table) // shape_of(table)[0]
                for line in range(0, min(length, _AHEAD // size), 64 // size):
                    code.prefetch(code.offset(self._real, pointer, line))
                return state

            return code.count(0, volume(stream) // batch, 1, row)

        code.count(0, batch, 1, example)

    def _gather(self, stream: Var, var: Var, step: SSA) -> None:
        """Copy a batch's rows into the arena, prefetching each next row."""
        code, real = self._code, self._real
        batch = shape_of(var)[0]
        length, line = volume(var) // batch, 64 // self._machine.dtype.itemsize
        last = code.binary("sub", code.binary("mul", self._steps, batch), 1)
        destination = self._array(self._arena.buffers[var].offset)

        def row(k: Integer, state: State) -> State:
            position = code.binary("add", code.binary("mul", step, batch), i64(k))
            source = self._example(stream, position)
            following = code.intrinsic("smin", code.binary("add", position, 1), last)
            ahead = self._example(stream, following)
            target = code.offset(real, destination, code.binary("mul", i64(k), length))

            def piece(start: Integer, state: State, lanes: int = line) -> State:
                code.prefetch(code.offset(real, ahead, start))
                value = code.load(vector(real, lanes), code.offset(real, source, start), pure=False)
                code.store(value, code.offset(real, target, start))
                return state

            code.count(0, length - length % line, line, piece)
            return piece(length - length % line, state, length % line) if length % line else state

        code.count(0, batch, 1, row)
