"""Sums as contractions: a factor times one body, summed over several letters under guards."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from symcat.compiler.backend import volume
from symcat.compiler.llvm.schedule.loops import Ranges, extent
from symcat.ir.deltas import solutions
from symcat.ir.index import Index, Letter, at_axes, fresh
from symcat.ir.program import Equation, Program
from symcat.ir.terms import (
    ONE,
    ZERO,
    Add,
    Entry,
    Monoid,
    Mul,
    Number,
    Reduce,
    Select,
    Term,
    Test,
    is_sum,
    mul,
    substitute,
    subterms,
)

DEEPEST = 8  # definitions opened within one another
_MOST_SUMMANDS = 8  # that are taken apart


@dataclass(frozen=True)
class Contraction:
    """`factor * sum(body for over if guards)`."""

    body: Term
    over: Ranges
    guards: tuple[Test, ...] = ()
    factor: Term = ONE

    def fixing(self, letter: Letter, size: int, value: Index, spent: Test) -> Contraction:
        """With a guard solved for a letter, whose value must then lie in its range."""
        guards = [g for g in self.guards if g is not spent]
        guards = [Test(g.relation, g.index.substitute({letter: value})) for g in guards]
        guards += [Test(">=", value), Test(">=", size - 1 - value)]
        over = {other: n for other, n in self.over.items() if other != letter}
        return Contraction(substitute(self.body, {letter: value}), over, tuple(guards), self.factor)

    def needed_guards(self, ranges: Ranges) -> tuple[Test, ...]:
        """The guards that can fail."""
        sizes = {**ranges, **self.over}
        ends = ((guard, extent(guard.index, sizes)) for guard in self.guards)
        return tuple(g for g, (a, b) in ends if a < 0 or (g.relation == "==" and b > 0))


class Definitions:
    """The equations that are better opened where they are read than stored."""

    def __init__(self, program: Program) -> None:
        self._bodies = {s.var: s.body for s in program.steps if isinstance(s, Equation)}
        self._all = program.definitions
        self._uses = Counter(program.outputs)
        for var, body in reversed(program.definitions.items()):
            if isinstance(body, Entry) and var in self._bodies:
                self._uses[body.var] += self._uses[var]
            else:
                self._uses.update(term.var for term in subterms(body) if isinstance(term, Entry))
            self._uses.update(2 * [pick.var for term in subterms(body) for pick in term.picks])

    def viewed(self, entry: Entry) -> Entry:
        """The entry that this one merely renames, through slices and transposes."""
        while isinstance(body := self._bodies.get(entry.var), Entry) and all(
            isinstance(atom, Letter) for index in body.indices for atom in index.atoms()
        ):
            at = at_axes(entry.indices)
            entry = Entry(body.var, tuple(index.substitute(at) for index in body.indices))
        return entry

    def opened(self, term: Term, reads: int) -> Term:
        """The definition of an entry that is read so many times, if no work is then repeated."""
        if isinstance(term, Entry):
            var = (term := self.viewed(term)).var
            if var in self._bodies and self._uses[var] == 1 and reads <= volume(var):
                return substitute(self._bodies[var], at_axes(term.indices))
        return term

    def narrowed(self, entry: Entry, reads: int) -> Term:
        """The definition of an entry, in a scan or not, if part of its array is never read."""
        var = entry.var
        if var in self._all and self._uses[var] == 1 and reads < volume(var):
            return substitute(self._all[var], at_axes(entry.indices))
        return entry

    def halves(self, part: Contraction) -> tuple[Contraction, Contraction] | None:
        """A product with a concatenation of two arrays, as a product with each."""
        for factor in part.body.factors if isinstance(part.body, Mul) and not part.guards else ():
            if not isinstance(factor, Entry) or not isinstance(self._all.get(factor.var), Select):
                continue
            match substitute(self._all[factor.var], at_axes(factor.indices)):
                case Select(Test(">=", room), Entry() as first, Entry() as second):
                    letter, cut = (room.constant - room).letter, room.constant + 1
                    if letter is not None and 0 < cut < part.over.get(letter, 0):
                        factors, rest = part.body.children, part.over[letter] - cut
                        a = mul(*(first if f is factor else f for f in factors))
                        b = mul(*(second if f is factor else f for f in factors))
                        b = substitute(b, {letter: Index.of(letter) + cut})
                        head = replace(part, body=a, over={**part.over, letter: cut})
                        return head, replace(part, body=b, over={**part.over, letter: rest})
        return None


def contractions(
    term: Term, repeats: int, definitions: Definitions, depth: int
) -> Iterator[Contraction]:
    """A sum that is evaluated `repeats` times, as contractions that add up to it.

    Definitions are opened on the way, so a batch's gradient is one product of two matrices, and
    no example's gradient is ever stored.
    """
    pending = [(Contraction(term, {}), depth)]
    while pending:
        part, depth = pending.pop()
        reads = repeats * math.prod(part.over.values())
        body = definitions.opened(part.body, reads) if depth < DEEPEST else part.body
        if body is not part.body:
            pending.append((replace(part, body=body), depth + 1))
        elif (
            isinstance(body, Add)
            and len(body.terms) <= _MOST_SUMMANDS
            and all(_is_product(definitions.opened(summand, reads)) for summand in body.terms)
        ):
            pending += [(replace(part, body=t), depth + 1) for t in reversed(body.terms)]
        elif (inner := _peeled(part)) is not None:
            pending.append((inner, depth))
        elif body is not ZERO:
            yield _collapsed(part)


def _is_product(term: Term) -> bool:
    is_bilinear = isinstance(term, Mul) and len(term.reads) > 1
    return is_bilinear or is_sum(term) or isinstance(term, Select)


def _peeled(part: Contraction) -> Contraction | None:
    """With a sum, a guard or an invariant factor taken off the body, if it has one on top."""
    match part.body:
        case Reduce(Monoid.SUM, letter, size, body):
            if int(size) <= 1:
                only = substitute(body, {letter: Index()}) if int(size) == 1 else ZERO
                return replace(part, body=only)
            letter, body = part.body.opened()
            return replace(part, body=body, over={**part.over, letter: int(size)})
        case Select(Test() as guard, then, otherwise) if otherwise is ZERO:
            return replace(part, body=then, guards=(*part.guards, guard))
        case Mul(factors):
            # A factor under a guard may be infinite where the guard fails, so it stays there.
            invariant = [f for f in factors if not part.guards and f.letters.isdisjoint(part.over)]
            if outer := [f for f in factors if isinstance(f, Number) or f in invariant]:
                inside = mul(*(f for f in factors if f not in outer))
                return replace(part, body=inside, factor=mul(part.factor, *outer))
    return None


def _collapsed(part: Contraction) -> Contraction:
    """With each sum over a Kronecker delta replaced by its one term."""
    for guard, letter, value in _solutions(part.guards, part.over):
        # A delta that ties summed letters to free ones is left for a scatter.
        if value.letters.isdisjoint(part.over) or guard.letters <= part.over.keys():
            return _collapsed(part.fixing(letter, part.over[letter], value, guard))
    return part


def scattered(part: Contraction, free: Ranges) -> tuple[Contraction, dict[Letter, Index]]:
    """Solve deltas for free letters, so that each summand is computed once and sent to its place.

    Gives the contraction that remains, and the values of those letters.
    """
    places: dict[Letter, Index] = {}
    part = _with_deltas(part, free)
    while tied := [s for s in _solutions(part.guards, free) if s[2].letters & part.over.keys()]:
        guard, letter, value = tied[0]
        part = part.fixing(letter, free[letter], value, guard)
        places = {k: index.substitute({letter: value}) for k, index in places.items()}
        places[letter] = value
    return part, places


def _with_deltas(part: Contraction, free: Ranges) -> Contraction:
    """Guards that hold a free letter to a narrow window, as a delta and a sum over that window."""
    for pair in itertools.combinations(part.guards, 2):
        low, high = sorted(pair, key=lambda guard: guard.index.constant)
        room = low.index + high.index
        if low.relation == high.relation == ">=" and room.is_constant and room.constant >= 0:
            letters = [k for k in free if low.index.solve(k) and room.constant + 1 < free[k]]
            if letters and not low.letters.isdisjoint(part.over):
                place = fresh()
                others = [guard for guard in part.guards if guard not in pair]
                guards = (*others, Test("==", low.index - Index.of(place)))
                over = {**part.over, place: room.constant + 1}
                return _with_deltas(replace(part, over=over, guards=guards), free)
    return part


def _solutions(guards: Sequence[Test], unknowns: Ranges) -> Iterator[tuple[Test, Letter, Index]]:
    """Each delta, solved for each unknown that it gives, those with long ranges first."""
    longest = sorted(unknowns, key=lambda letter: -unknowns[letter])
    return (found for letter in longest for found in solutions(guards, [letter]))
