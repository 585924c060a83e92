"""Updating only those rows of a table that the data name.

Under plain descent, an embedding's next value is itself plus a multiple of a scatter. Sending each
summand straight to the table costs the same however many rows it has.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from symcat.compiler.llvm.schedule.flatten import pruned
from symcat.compiler.llvm.schedule.increments import increments, writers_in
from symcat.compiler.llvm.schedule.loops import (
    Assign,
    Command,
    Loop,
    Nest,
    Ports,
    statements,
    temporary,
    whole,
)
from symcat.compiler.llvm.schedule.sums import Contraction
from symcat.ir.deltas import guarded, nest, solutions
from symcat.ir.index import Index, Letter
from symcat.ir.terms import ZERO, Entry, Select, Term, Test
from symcat.ir.variables import Var


def in_rows(commands: Sequence[Command], ports: Ports) -> tuple[list[Command], Ports]:
    """With scatters into the parameters themselves, which are then no longer carried."""
    writers = writers_in(commands)
    read = {entry.var for s in statements(*commands) for entry in s.entries}
    carried, added = dict(ports.carried), list[Assign]()
    for old, new in ports.carried.items():
        sums = [(c, _scatters(x, old, writers)) for c, x in increments(old, new, writers)]
        if new not in read and sums and all(any(s.picked for s in found) for _, found in sums):
            del carried[old]
            for factor, found in sums:
                added += (x for s in found for x in _scaled(s, factor, ports.carried))
    if not added:
        return list(commands), ports
    gone = {new for old, new in ports.carried.items() if old not in carried}
    outputs = tuple(var for var in ports.outputs if var not in gone)
    needed = {*outputs, *(s.var for s in added)}
    return pruned([*commands, *added], needed), replace(ports, outputs=outputs, carried=carried)


def rows_last(commands: Sequence[Command], ports: Ports) -> list[Command]:
    """Those scatters follow everything that reads the old tables."""
    return sorted(
        (
            x.map(lambda body: rows_last(body, ports)) if isinstance(x, Loop) else x
            for x in commands
        ),
        key=lambda x: isinstance(x, Nest) and x.first.scatters and x.first.var in ports.inputs,
    )


def looked_up(commands: Sequence[Command], ports: Ports) -> list[tuple[Var, Var]]:
    """Each input whose rows a stream names, with that stream."""
    entries = (x for s in statements(*commands) for x in s.entries if x.var in ports.inputs)
    rows = ((x.var, index) for x in entries for index in x.indices[:1])
    pairs = [(table, x.var) for table, row in rows for x in row.picks if row == x.var.pick(*x.at)]
    return [pair for pair in dict.fromkeys(pairs) if pair[1] in ports.streams]


def _scatters(term: Term, table: Var, writers: Mapping[Var, Sequence[Assign]]) -> list[Assign]:
    """Scatters that add the term to the table, if it is made by scatters or is 0 off a delta."""
    target, sizes = whole(table)

    def sent(s: Assign, places: Mapping[Letter, Index]) -> Assign:
        at = Entry(table, tuple(index.substitute(places) for index in target.indices))
        ranges = {**s.ranges, **{letter: n for letter, n in sizes.items() if letter not in places}}
        return replace(s, target=at, ranges=ranges, scatters=True)

    match term, writers.get(term.var, ()) if isinstance(term, Entry) else ():
        case Entry(_, indices), [first, *rest] if first.target is term and first.body is ZERO:
            letters = {k: index.letter for k, index in enumerate(indices) if index.letter}
            moved = [sent(s, {x: s.target.indices[k] for k, x in letters.items()}) for s in rest]
            return moved if all(s.scatters for s in rest) else []
        case Select(Test()), _:
            _, guards, body = nest(term)
            part, places = Contraction(body, {}, tuple(guards)), dict[Letter, Index]()
            while found := [s for s in solutions(part.guards, sizes) if s[0].picks]:
                guard, letter, value = found[0]
                part = part.fixing(letter, sizes[letter], value, guard)
                places = {k: at.substitute({letter: value}) for k, at in places.items()}
                places[letter] = value
            s = Assign(target, {}, part.body, guards=part.needed_guards(sizes))
            return [sent(s, places)] if places else []
    return []


def _scaled(s: Assign, factor: Term, changing: Collection[Var]) -> Iterator[Assign]:
    """The scatter of a multiple. What it takes from parameters is read before any is written."""
    body = factor * s.body
    if any(var in changing for var in body.reads):
        body = guarded(s.guards, body)
        frame = {k: n for k, n in {**s.over, **s.ranges}.items() if k in body.letters}
        yield Assign(values := temporary("part", frame), frame, body)
        body = values
    yield replace(s, body=body)
