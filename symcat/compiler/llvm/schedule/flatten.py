"""From equations to statements: each sum, and each costly invariant, gets an array of its own."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from symcat.compiler.llvm.schedule.loops import (
    Assign,
    Command,
    Loop,
    Ranges,
    is_slow,
    replaced,
    statements,
    temporary,
    whole,
)
from symcat.compiler.llvm.schedule.sums import (
    DEEPEST,
    Contraction,
    Definitions,
    contractions,
    scattered,
)
from symcat.ir.deltas import guarded
from symcat.ir.index import Letter
from symcat.ir.program import Equation, Program, Step, equations
from symcat.ir.terms import (
    ZERO,
    Add,
    Compare,
    Entry,
    Monoid,
    Reduce,
    Term,
    add,
    is_sum,
    substitute,
    subterms,
)
from symcat.ir.variables import Var


def flattened(program: Program) -> list[Command]:
    """Statements and loops that compute the program's outputs."""
    definitions, needed = Definitions(program), set(program.outputs)
    backwards: list[Command] = []
    for step in reversed(program.steps):
        defined = {equation.var for equation in equations([step])}
        if not needed.isdisjoint(defined):
            context = _StepContext(definitions, defined)
            commands = _commands([step], context, {})
            backwards += reversed(pruned([*context.before, *commands], needed))
    return backwards[::-1]


def pruned(commands: Sequence[Command], needed: set[Var]) -> list[Command]:
    """Only the statements that are needed. What these read is added to `needed`."""
    waiting = list(statements(*commands))[::-1]
    while any(s.var in needed for s in waiting):
        for s in list(waiting):
            if s.var in needed:
                needed.update(entry.var for entry in s.entries)
                waiting.remove(s)
    unused = set(waiting)
    return replaced(commands, lambda s: [s] * (s not in unused))


@dataclass
class _StepContext:
    """One step of a program. Arrays that read none of its `own` variables go in `before`."""

    definitions: Definitions
    own: set[Var]
    before: list[Command] = field(default_factory=list)


def _commands(steps: Iterable[Step], context: _StepContext, times: Ranges) -> list[Command]:
    commands: list[Command] = []
    for step in steps:
        if isinstance(step, Equation):
            commands += _Splitter(context, times, step).commands
        else:
            letter, size = Letter("axis", step.axis), int(step.steps)
            body = _commands(step.body, context, {**times, letter: size})
            commands.append(Loop(letter, size, "reverse" if step.reverse else "scan", tuple(body)))
    return commands


class _Splitter:
    """Writes one equation as `commands`. `times` are the letters of the scans around it."""

    def __init__(self, context: _StepContext, times: Ranges, equation: Equation) -> None:
        self._context, self._times = context, times
        self._done: dict[tuple[Term, tuple[Letter, ...]], Term] = {}
        self._depth = 0  # of the definitions that are open
        self.commands: list[Command] = []
        target, ranges = whole(equation.var)
        units = {Letter("axis", k): at for k, at in enumerate(target.indices) if at.is_constant}
        body = self._value(substitute(equation.body, units), ranges)
        self.commands.append(Assign(target, self._untimed(ranges), body))

    def _value(self, term: Term, running: Ranges, summing: bool = False) -> Term:
        """The term without sums, where it is evaluated once for all of `running`."""
        if isinstance(term, Entry):
            return self._entry(term, running, summing)
        if not term.children:
            return term
        key = (term, tuple(running))
        if key not in self._done:
            if is_sum(term):
                value = self._total([term], running)
            elif isinstance(term, Reduce):
                letter, body = term.opened()
                part = Contraction(body, {letter: max(int(term.size), 0)})
                value = self._reduced(part, running, term.monoid)
            elif self._repeats(term, running) and _worth_storing(term, summing):
                value = self._reduced(Contraction(term, {}), running)
            elif isinstance(term, Add):
                value = self._added(term.terms, running, summing)
            else:
                value = term.map(lambda child: self._value(child, running, summing))
            self._done[key] = value
        return self._done[key]

    def _entry(self, entry: Entry, running: Ranges, summing: bool) -> Term:
        definitions = self._context.definitions
        entry = definitions.viewed(entry)
        if summing or self._depth >= DEEPEST:
            return entry
        if (body := definitions.narrowed(entry, math.prod(running.values()))) is entry:
            return entry
        self._depth += 1
        value = self._value(body, running)
        self._depth -= 1
        return value

    def _added(self, terms: Sequence[Term], running: Ranges, summing: bool) -> Term:
        """The sums among the terms are taken together, even those that have been given names."""
        reads, opened = math.prod(running.values()), terms
        if self._depth < DEEPEST:
            opened = [self._context.definitions.opened(term, reads) for term in terms]
        rest = (t for t, body in zip(terms, opened, strict=True) if not is_sum(body))
        values = [self._value(term, running, summing) for term in rest]
        return add(*values, self._total([t for t in opened if is_sum(t)], running))

    def _repeats(self, term: Term, running: Ranges) -> bool:
        """Whether the same value would be computed several times."""
        ranges = self._untimed(running) if self._is_recurrent(term) else running
        return math.prod(n for letter, n in ranges.items() if letter not in term.letters) >= 4

    def _total(self, sums: Sequence[Term], running: Ranges) -> Term:
        """Sums, added. Scatters with the same factor share one array."""
        results: list[Term] = []
        scatters: dict[Term, list[Contraction]] = {}
        self._depth += 1
        for term in sums:
            repeats = math.prod(n for letter, n in running.items() if letter in term.letters)
            for part in contractions(term, repeats, self._context.definitions, self._depth - 1):
                if scattered(part, self._frame([part], running))[1]:
                    scatters.setdefault(part.factor, []).append(part)
                elif part.over:
                    total = add(*(self._reduced(p, running) for p in self._split(part, running)))
                    results.append(self._value(part.factor, running) * total)
                else:
                    only = guarded(part.needed_guards(running), part.body)
                    results.append(self._value(part.factor * only, running))
        for factor, parts in scatters.items():
            results.append(self._value(factor, running) * self._scatter(parts, running))
        self._depth -= 1
        return add(*results)

    def _split(self, part: Contraction, running: Ranges) -> Sequence[Contraction]:
        """Halve a product with a concatenation, if one half is better hoisted out of the scan."""
        if self._is_recurrent(part.body) and (halves := self._context.definitions.halves(part)):
            ranges = self._frame([part], running)
            reuse = math.prod(ranges.values()) // max(ranges.values(), default=1)
            if reuse < 4 and not all(self._is_recurrent(half.body) for half in halves):
                return halves
        return [part]

    def _reduced(self, part: Contraction, running: Ranges, monoid: Monoid = Monoid.SUM) -> Term:
        """A new array that holds a contraction, without its factor."""
        ranges = self._frame([part], running)
        target, home = self._array(ranges, [part])
        body = self._summand(part, {**running, **part.over}, bool(part.over))
        guards = part.needed_guards(running)
        home.append(Assign(target, ranges, body, part.over, guards, monoid))
        return target

    def _scatter(self, parts: Sequence[Contraction], running: Ranges) -> Term:
        """A new array, cleared, to which each contraction adds its summands."""
        free = self._frame(parts, running)
        target, home = self._array(free, parts)
        home.append(Assign(target, free, ZERO))
        for part in parts:
            part, places = scattered(part, free)
            at = Entry(target.var, tuple(index.substitute(places) for index in target.indices))
            letters = {k: n for k, n in {**free, **part.over}.items() if k not in places}
            ranges = {k: n for k, n in letters.items() if k in at.letters}
            over = {k: n for k, n in letters.items() if k not in ranges}
            body = self._summand(part, {**running, **part.over}, bool(over))
            guards = part.needed_guards(running)
            home.append(Assign(at, ranges, body, over, guards, scatters=True))
        return target

    def _summand(self, part: Contraction, sizes: Ranges, summing: bool) -> Term:
        used = {letter: size for letter, size in sizes.items() if letter in part.body.letters}
        return self._value(part.body, used, summing)

    def _frame(self, parts: Sequence[Contraction], running: Ranges) -> Ranges:
        """The axes of an array for these. Within a scan it holds only the present step."""
        terms = [term for part in parts for term in (part.body, *part.guards)]
        ranges = self._untimed(running) if any(map(self._is_recurrent, terms)) else running
        return {k: n for k, n in ranges.items() if any(k in term.letters for term in terms)}

    def _array(self, ranges: Ranges, parts: Sequence[Contraction]) -> tuple[Entry, list[Command]]:
        """A new array's entry, and where its statements belong."""
        is_recurrent = any(self._is_recurrent(part.body) for part in parts)
        return temporary("part", ranges), self.commands if is_recurrent else self._context.before

    def _is_recurrent(self, term: Term) -> bool:
        return not self._context.own.isdisjoint(term.reads)

    def _untimed(self, ranges: Ranges) -> Ranges:
        return {letter: size for letter, size in ranges.items() if letter not in self._times}


def _worth_storing(term: Term, summing: bool) -> bool:
    """A contraction's operands should be plain entries. Elsewhere only slow work is worth it."""
    if isinstance(term, Compare):
        return False
    return (summing and bool(term.reads)) or any(map(is_slow, subterms(term)))
