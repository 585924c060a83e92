"""Reading a parameter's next value as itself plus some increments."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from symcat.compiler.llvm.schedule.loops import Assign, Command, whole
from symcat.ir.terms import ONE, Add, Entry, Mul, Term, mul
from symcat.ir.variables import Var

Writers: TypeAlias = Mapping[Var, Sequence[Assign]]


def writers_in(commands: Iterable[Command]) -> Writers:
    """The statements outside loops that write each array."""
    writers: dict[Var, list[Assign]] = defaultdict(list)
    for command in commands:
        if isinstance(command, Assign):
            writers[command.var].append(command)
    return dict(writers)


def increments(old: Var, new: Var, writers: Writers) -> list[tuple[Term, Term]]:
    """Pairs of a scalar and an array whose products add up to `new - old`, if there are such."""
    parts, itself = [*_summands(whole(new)[0], ONE, writers)], (ONE, whole(old)[0])
    return [part for part in parts if part != itself] if parts.count(itself) == 1 else []


def _summands(term: Term, factor: Term, writers: Writers) -> Iterator[tuple[Term, Term]]:
    """The term as a sum of multiples, through the arrays that are computed entry by entry."""
    match term, writers.get(term.var, ()) if isinstance(term, Entry) else ():
        case Entry(), [s] if s.target is term and not (s.over or s.guards or s.scatters):
            yield from _summands(s.body, factor, writers)
        case Add(terms), _:
            yield from (found for x in terms for found in _summands(x, factor, writers))
        case Mul(factors), _ if len(varying := [x for x in factors if x.letters]) == 1:
            scalars = (x for x in factors if not x.letters)
            yield from _summands(varying[0], mul(factor, *scalars), writers)
        case _:
            yield factor, term
