"""Dividing the turns of a looped sum between threads, whether they are rounds or blocks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from symcat.compiler.llvm.schedule.layout import Lanes
from symcat.compiler.llvm.schedule.loops import Assign, Command, Loop, replaced, statements
from symcat.ir.terms import Entry, add
from symcat.ir.variables import Var


def in_shares(commands: Sequence[Command], lanes: Lanes, threads: int) -> Iterator[Command]:
    """Each thread adds to its own copy of a looped sum, and the copies are added in order."""
    for loop in commands:
        if isinstance(loop, Loop) and loop.kind == "steps":
            yield loop.map(lambda body: in_shares(body, lanes, threads))
            continue
        if not (isinstance(loop, Loop) and loop.kind == "sum" and min(threads, loop.size) > 1):
            yield loop
            continue
        totals = list(statements(*loop.start))
        own = {s.var: replace(s.var) for s in totals}
        parts = {var: tuple(replace(var) for _ in range(min(threads, loop.size))) for var in own}
        lanes.update({var: lanes[total] for total, var in own.items()})

        def apart(s: Assign, own: Mapping[Var, Var] = own) -> list[Assign]:
            return [replace(s, target=Entry(own.get(s.var, s.var), s.target.indices))]

        yield from replaced([replace(loop, parts={own[var]: parts[var] for var in own})], apart)
        for s in totals:
            yield replace(s, body=add(*(Entry(var, s.target.indices) for var in parts[s.var])))
