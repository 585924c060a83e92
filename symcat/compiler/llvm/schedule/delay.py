"""Delaying a large matrix's updates, where each step has one example.

If W changes by an outer product u_t ⊗ v_t, and is read only as W x_t, then within a block of steps

    W_t x_t = W_0 x_t + Σ_{s<t} (x_t · v_s) u_s.

Where x and v depend on the data alone, one matrix product gives every W_0 x_t and another every
x_t · v_s. A third applies all the updates at the block's end. Over the reals the descent is the
same, but W passes through the cache once for a block, and threads can share the products.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from symcat.compiler.backend import volume
from symcat.compiler.llvm.machine import Machine
from symcat.compiler.llvm.schedule.costs import cycles
from symcat.compiler.llvm.schedule.flatten import pruned
from symcat.compiler.llvm.schedule.increments import Writers, increments, writers_in
from symcat.compiler.llvm.schedule.loops import (
    Assign,
    Command,
    Loop,
    Ports,
    replaced,
    statements,
    temporary,
    whole,
)
from symcat.ir.index import Index, Letter, fresh
from symcat.ir.terms import ZERO, Entry, Monoid, Mul, Term, Test, mul
from symcat.ir.variables import Var

BLOCK = 16  # steps. The products x_t · v_s cost as much as this many more rows of W.
_STEP = Letter("step")


@dataclass(frozen=True)
class _Matrix:
    """`product` is W x. It, u and v are written in the letters of W's own axes."""

    old: Var
    product: Assign
    original: Assign  # the product in its own letters
    x: Term
    u: Term
    v: Term


def delayed(
    commands: Sequence[Command], ports: Ports, machine: Machine
) -> tuple[list[Command], Ports] | None:
    """The commands for a block of steps, if some matrix's updates can wait until its end."""
    if ports.rows != 1:
        return None
    writers = writers_in(commands)
    known = _known_ahead(commands, writers, ports)
    least = cycles(machine, *commands, is_laid_out=False) / 16 * machine.width
    least = max(least, 2 * machine.cache / machine.dtype.itemsize)
    large = (old for old in ports.carried if volume(old) > least)
    matrices = [*filter(None, (_matrix(old, commands, writers, ports, known) for old in large))]
    if not matrices:
        return None

    blocks = {var: replace(var, shape=(Index.of(BLOCK), *var.shape[1:])) for var in ports.streams}
    wide = {var: replace(var, shape=(Index.of(BLOCK), *var.shape)) for var in known & set(writers)}

    def at(step: Letter, s: Assign, arrays: Collection[Var] = known) -> Assign:
        """With those of these arrays that hold a whole block read at one step of it."""

        def rule(x: Entry) -> Entry:
            if x.var in blocks:
                return Entry(blocks[x.var], (x.indices[0] + Index.of(step), *x.indices[1:]))
            is_wide = x.var in wide and x.var in arrays
            return Entry(wide[x.var], (Index.of(step), *x.indices)) if is_wide else x

        return s.moved({}, rule)

    now, past = fresh(), fresh()
    early = (s for s in commands if isinstance(s, Assign) and s.var in wide)
    before: list[Command] = [replace(at(now, s), ranges={now: BLOCK, **s.ranges}) for s in early]
    inside, after = list(commands), list[Command]()
    for matrix in matrices:
        product, rows, columns = matrix.product, matrix.product.ranges, matrix.product.over
        x, v = (
            at(step, replace(product, body=term)).body
            for step, term in ((now, matrix.x), (past, matrix.v))
        )
        old, sizes = whole(matrix.old)
        first = temporary("first", {now: BLOCK, **rows})
        gram = temporary("gram", {now: BLOCK, past: BLOCK})
        kept = temporary("kept", {past: BLOCK, **rows})
        change = whole(Var("change", matrix.old.shape))[0]
        before += [
            Assign(first, {now: BLOCK, **rows}, old * x, columns),
            Assign(gram, {now: BLOCK, past: BLOCK}, x * v, columns),
            Assign(kept, {past: BLOCK, **rows}, ZERO),  # the last block may be short
        ]
        so_far = Entry(replace(product.var), product.target.indices)
        earlier = Test(">=", Index.of(now) - Index.of(past) - 1)
        corrected = [
            Assign(so_far, rows, gram * kept, {past: BLOCK}, (earlier,)),
            replace(product, body=first + so_far, over={}),
        ]
        place, step = inside.index(matrix.original), Index.of(_STEP)
        inside[place : place + 1] = (s.moved({now: step}) for s in corrected)
        inside.append(Assign(kept, rows, matrix.u, scatters=True).moved({past: step}))
        after += [
            Assign(change, sizes, kept * v, {past: BLOCK}),
            Assign(whole(ports.carried[matrix.old])[0], sizes, old + change),
        ]

    late = {s.var for s in statements(*after)}
    inside = replaced(inside, lambda s: [] if s.var in late else [at(_STEP, s, ())])
    needed = {*ports.outputs, *(s.var for s in statements(*commands) if s.var in ports.inputs)}
    result = pruned([*before, Loop(_STEP, BLOCK, "steps", tuple(inside)), *after], needed)
    waiting = {var for x in matrices for var in (x.old, ports.carried[x.old])}
    steps = statements(*(command for command in result if isinstance(command, Loop)))
    if any(entry.var in waiting for s in steps for entry in s.entries):
        return None
    return result, replace(ports.renamed(blocks), rows=BLOCK)


def _known_ahead(commands: Sequence[Command], writers: Writers, ports: Ports) -> set[Var]:
    """The arrays that depend on no parameter."""
    written = {s.var for s in statements(*commands)}
    known = {var for var in ports.inputs if var not in ports.carried and var not in written}
    for s in commands:
        if isinstance(s, Assign) and s is writers[s.var][-1] and s.var not in ports.inputs:
            read = {entry.var for each in writers[s.var] for entry in each.entries}
            known |= {s.var} if read - {s.var} <= known else set()
    return known


def _matrix(
    old: Var, commands: Sequence[Command], writers: Writers, ports: Ports, known: set[Var]
) -> _Matrix | None:
    """A parameter that one sum reads, whole, and that changes by one outer product."""
    sums = [s for s in statements(*commands) if s.over and any(x.var is old for x in s.entries)]
    changes = increments(old, ports.carried[old], writers)
    if len(sums) != 1 or len(changes) != 1 or writers.get(sums[0].var) != sums:
        return None
    (s,), ((scale, outer),), (own, sizes) = sums, changes, whole(old)
    given = next(entry for entry in s.entries if entry.var is old)
    names = {given.indices[axis.number].letter: axis for axis in sizes}
    if {letter: sizes[axis] for letter, axis in names.items()} != s.sizes:
        return None
    rows, columns = ({names[k]: n for k, n in ranges.items()} for ranges in (s.ranges, s.over))
    product = s.moved({letter: Index.of(names[letter]) for letter in (*s.ranges, *s.over)})
    product, is_plain = replace(product, ranges=rows, over=columns), s.monoid is Monoid.SUM
    if not is_plain or s.guards or len(names) < len(sizes) or math.prod(rows.values()) < BLOCK:
        return None
    if not (isinstance(product.body, Mul) and isinstance(outer, Mul)):
        return None
    if product.body.factors.count(own) != 1:
        return None
    x = mul(*(factor for factor in product.body.factors if factor is not own))
    v = mul(*(factor for factor in outer.factors if not factor.letters.isdisjoint(columns)))
    u = mul(scale, *(factor for factor in outer.factors if factor.letters.isdisjoint(columns)))
    is_known = all(term.letters.isdisjoint(rows) and known >= set(term.reads) for term in (x, v))
    return _Matrix(old, product, s, x, u, v) if is_known else None
