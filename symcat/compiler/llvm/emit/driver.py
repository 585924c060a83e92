"""The whole module: phases of kernels, once for each batch, with denormals flushed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from symcat.compiler.backend import shape_of
from symcat.compiler.llvm.emit.code import SSA, Body, Integer, Module, State, i64
from symcat.compiler.llvm.emit.kernels import kernel
from symcat.compiler.llvm.emit.streams import Streams
from symcat.compiler.llvm.emit.team import Team
from symcat.compiler.llvm.machine import Machine
from symcat.compiler.llvm.schedule.loops import (
    ROUND,
    SHARE,
    Command,
    Gather,
    Loop,
    Nest,
    Ports,
    Ranges,
    statements,
)
from symcat.compiler.llvm.schedule.memory import Arena
from symcat.compiler.llvm.schedule.phases import Phase, Repeat, phased
from symcat.compiler.llvm.schedule.tables import looked_up
from symcat.compiler.llvm.schedule.tiling import tiling
from symcat.ir.index import Letter

_ARGUMENTS = ("ptr",) * 5 + ("i64",) * 2


def source(
    commands: Sequence[Command], arena: Arena, ports: Ports, machine: Machine
) -> tuple[str, int]:
    """A module with `main(arena, tally, team, data, order, count, thread)`, and how many threads.

    `count` is the length of the order. The tally is three doubles. Each step adds its error to the
    first and 1 to the second, and data that are not finite make the third NaN.
    """
    module = Module()
    plan, shares = phased(commands, arena, ports, machine)
    steps = _Driver(module, commands, arena, ports, replace(machine, threads=shares)).function(plan)
    code = Body(module)
    arguments = [*map(code.argument, _ARGUMENTS)]
    mode = _float_mode(code, machine)
    if mode is not None:
        flush = 0x8040 if machine.architecture == "x86_64" else 1 << 24
        _set_float_mode(code, machine, code.binary("or", mode, flush))
    code.invoke("void", steps, *arguments, pure=False)
    if mode is not None:
        _set_float_mode(code, machine, mode)
    module.define(code, name="main")
    return str(module), shares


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


@dataclass(frozen=True)
class _Scope:
    first: SSA  # the position in the order of this pass's first row
    sizes: Ranges = field(default_factory=dict)  # of the loops that are open
    times: Mapping[Letter, SSA] = field(default_factory=dict)  # and their letters' values
    is_private: bool = False  # within a sum that threads divide

    def within(self, letter: Letter, size: int, value: Integer) -> "_Scope":
        sizes, times = {**self.sizes, letter: size}, {**self.times, letter: i64(value)}
        return replace(self, sizes=sizes, times=times)


class _Driver:
    """Writes the function that each thread runs."""

    def __init__(
        self,
        module: Module,
        commands: Sequence[Command],
        arena: Arena,
        ports: Ports,
        machine: Machine,
    ) -> None:
        self._code = code = Body(module)
        self._arena, self._ports, self._machine = arena, ports, machine
        self._base, self._tally, team, *data, thread = map(code.argument, _ARGUMENTS)
        self._count, self._tables = data[-1], looked_up(commands, ports)
        self._gathered = {arena.buffers[var].offset for var in ports.streams}
        self._streams = Streams(code, ports.streams, data, machine)
        self._team = Team(code, team, thread, machine.threads, machine)

    def function(self, plan: Sequence[Phase | Repeat]) -> str:
        def turn(first: Integer, state: State) -> State:
            self._follow(plan, _Scope(i64(first)))
            return state

        self._code.count(0, self._count, self._ports.rows, turn)
        return self._code.module.define(self._code)

    def _follow(self, plan: Sequence[Phase | Repeat], scope: _Scope) -> None:
        for part in plan:
            if isinstance(part, Phase):
                self._team.phase(partial(self._share, part, scope))
            else:
                self._turns(part.loop, scope, partial(self._follow, part.body))

    def _share(self, phase: Phase, scope: _Scope, share: Integer) -> None:
        code = self._code
        for task in phase.tasks:
            run = partial(self._run, [task.command], scope.within(SHARE, task.shares.stop, share))
            if len(task.shares) == self._machine.threads:
                run()
            else:
                place = code.binary("sub", i64(share), task.shares.start)
                code.when(code.binary("icmp ult", place, len(task.shares)), run)

    def _run(self, commands: Sequence[Command], scope: _Scope) -> None:
        for command in commands:
            if isinstance(command, Loop):
                inner = replace(scope, is_private=True) if command.parts else scope
                self._run(command.start, inner)
                self._turns(command, inner, partial(self._run, command.body))
            elif isinstance(command, Nest):
                self._call(command, scope)
            elif isinstance(command, Gather):
                self._gather(command, scope)
            else:
                self._count_step(scope)

    def _turns(self, loop: Loop, scope: _Scope, body: Callable[[_Scope], None]) -> None:
        code = self._code
        ends: Sequence[Integer] = 0, loop.size
        if loop.kind == "steps":
            ends = (
                0,
                code.intrinsic("smin", code.binary("sub", self._count, scope.first), loop.size),
            )
        elif loop.parts:
            shares = (code.binary("add", scope.times[SHARE], k) for k in (0, 1))
            ends = [
                code.binary("udiv", code.binary("mul", x, loop.size), loop.shares) for x in shares
            ]

        def turn(k: Integer, state: State) -> State:
            now = code.binary("sub", loop.size - 1, i64(k)) if loop.kind == "reverse" else k
            body(scope.within(loop.letter, loop.size, now))
            return state

        code.count(ends[0], ends[1], 1, turn)

    def _array(self, offset: int, scope: _Scope) -> SSA:
        code, start = self._code, i64(self._arena.margin + offset)
        if offset in self._gathered or (scope.is_private and offset >= self._arena.private):
            own = code.binary("mul", scope.times[SHARE], self._arena.spacing)
            start = code.here("i64", f"add {own}, {start.name}")
        return code.here("ptr", f"getelementptr {self._machine.real}, {self._base}, {start}")

    def _call(self, nest: Nest, scope: _Scope) -> None:
        code, arena, machine = self._code, self._arena, self._machine
        if any(s.var in arena.buffers for s in statements(nest)):
            terms = (term for s in nest.statements for term in (s.target, s.body, *s.guards))
            used = frozenset[Letter]().union(*(term.letters for term in terms))
            sizes = {letter: size for letter, size in scope.sizes.items() if letter in used}
            plan = tiling(nest, arena, machine, self._ports.sparse)
            name, offsets = kernel(code.module, nest, plan, sizes, arena, machine)
            arrays = [self._array(offset, scope) for offset in offsets]
            code.invoke("void", name, *(scope.times[k] for k in sizes), *arrays, pure=False)

    def _gather(self, gather: Gather, scope: _Scope) -> None:
        code, buffers, first, var = self._code, self._arena.buffers, scope.first, gather.stream
        if ROUND in scope.times:
            passed = code.binary("mul", scope.times[ROUND], shape_of(var)[0])
            first = code.binary("add", first, passed)
        array, alarm = (
            self._array(buffers[var].offset, scope),
            code.offset("double", self._tally, 2),
        )
        self._streams.gather(gather, buffers[var], array, first, alarm)
        for table in (table for table, stream in self._tables if stream is var):
            array = self._array(buffers[table].offset, scope)
            self._streams.prefetch_rows(table, buffers[table], array, var, first)

    def _count_step(self, scope: _Scope) -> None:
        code, amounts = self._code, dict[int, SSA | float]({1: 1.0})
        if (error := self._ports.error) is not None:
            pointer = self._array(self._arena.buffers[error].offset, scope)
            amounts[0] = code.cast(
                "fpext", code.load(self._machine.real, pointer, pure=False), "double"
            )
        for k, amount in amounts.items():
            pointer = code.offset("double", self._tally, k)
            code.store(
                code.binary("fadd", code.load("double", pointer, pure=False), amount), pointer
            )
