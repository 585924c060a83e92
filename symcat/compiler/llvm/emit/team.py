"""How threads go through the phases together, whichever of them happen to be running.

Each share has a counter. In phase n it is 2n while the share is free, 2n + 1 once a thread has
claimed it, and 2n + 2 when it is done. A thread claims its own share, then any that stays free, and
then waits for the rest. So nothing waits for a thread that has no core, unless that holds a share,
and no result depends on who ran what.
"""

from collections.abc import Callable

import numpy as np

from symcat.compiler.backend import NpArray
from symcat.compiler.llvm.emit.code import SSA, Body, Integer, State, i64
from symcat.compiler.llvm.machine import Machine, yield_address

_APART = 16  # words between counters: processors fetch cache lines in pairs
_PATIENCE = 200  # looks at a free share before it is taken from an owner who was there last time
_SPINS = 2000  # looks at an unfinished share before the core is offered to another thread

_PAUSES = {
    "x86_64": ("llvm.x86.sse2.pause()", "llvm.x86.sse2.pause()"),
    "aarch64": ("llvm.aarch64.hint(i32)", "llvm.aarch64.hint(i32 1)"),
}

_FUNCTIONS = """
declare void @{declaration}

define internal i64 @claim(ptr %counter, i64 %free, i64 %patience) #0 {{
entry:
  br label %look
look:
  %left = phi i64 [%patience, %entry], [%fewer, %rest]
  %state = load atomic i64, ptr %counter monotonic, align 8
  %is_free = icmp eq i64 %state, %free
  br i1 %is_free, label %decide, label %lost
decide:
  %is_time = icmp eq i64 %left, 0
  br i1 %is_time, label %take, label %rest
rest:
  call void @{pause}
  %fewer = sub i64 %left, 1
  br label %look
take:
  %taken = add i64 %free, 1
  %outcome = cmpxchg ptr %counter, i64 %free, i64 %taken acquire monotonic
  %has_won = extractvalue {{i64, i1}} %outcome, 1
  %won = zext i1 %has_won to i64
  ret i64 %won
lost:
  ret i64 0
}}

define internal void @await(ptr %counter, i64 %done, ptr %yield) #0 {{
entry:
  br label %look
look:
  %spins = phi i64 [0, %entry], [%more, %rest], [%spins, %offer]
  %state = load atomic i64, ptr %counter acquire, align 8
  %is_done = icmp sge i64 %state, %done
  br i1 %is_done, label %end, label %decide
decide:
  %is_long = icmp eq i64 %spins, {spins}
  br i1 %is_long, label %offer, label %rest
rest:
  call void @{pause}
  %more = add i64 %spins, 1
  br label %look
offer:
  call void %yield()
  br label %look
end:
  ret void
}}
"""


def counters(shares: int) -> NpArray:
    """What the threads of one call have in common."""
    team = np.zeros((shares + 2) * _APART, np.uint64)
    team[0] = yield_address()
    return team


class Team:
    """Within one function, whose arguments are the counters and the number of its thread."""

    def __init__(self, code: Body, team: SSA, thread: SSA, shares: int, machine: Machine) -> None:
        self._code, self._team, self._thread, self._shares = code, team, thread, shares
        if shares > 1:
            declaration, pause = _PAUSES.get(machine.architecture, ["llvm.donothing()"] * 2)
            text = _FUNCTIONS.format(declaration=declaration, pause=pause, spins=_SPINS)
            code.module.declarations[text] = None
            # The thread's own: 2n, and its patience with each of the shares after its own.
            self._own = code.here("ptr", f"alloca [{shares + 1} x i64]")
            code.store(SSA(f"[{shares + 1} x i64]", "zeroinitializer"), self._own)

    def phase(self, run: Callable[[Integer], None]) -> None:
        """Have each share run by some thread, and wait until all are."""
        code, shares = self._code, self._shares
        if shares == 1:
            run(0)
            return
        free = code.load("i64", self._own, pure=False)
        done = code.here("i64", f"add {free}, 2")

        def attempt(k: Integer, state: State) -> State:
            share = code.binary("urem", code.binary("add", self._thread, i64(k)), shares)
            counter = self._counter(share)
            memory = code.offset("i64", code.offset("i64", self._own, 1), k)
            patience = code.load("i64", memory, pure=False)
            won = code.invoke("i64", "@claim", counter, free, patience, pure=False)
            is_others = code.binary(
                "icmp ugt", code.select(code.binary("icmp eq", won, 0), i64(k), 0), 0
            )
            code.store(code.select(is_others, i64(_PATIENCE), 0), memory)

            def work() -> None:
                run(share)
                code.here("void", f"store atomic {done}, {counter} release, align 8")

            code.when(code.binary("icmp ne", won, 0), work)
            return state

        def wait(share: Integer, state: State) -> State:
            offer = code.load("ptr", self._team)
            code.invoke("void", "@await", self._counter(share), done, offer, pure=False)
            return state

        code.count(0, shares, 1, attempt)
        code.count(0, shares, 1, wait)
        code.store(done, self._own)

    def _counter(self, share: Integer) -> SSA:
        place = self._code.binary("mul", self._code.binary("add", i64(share), 1), _APART)
        return self._code.offset("i64", self._team, place)
