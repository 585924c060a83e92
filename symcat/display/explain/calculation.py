"""An algebra step as a chain of equalities, which a reader can follow one line at a time.

The kernel compares normal forms and keeps no working, so the chain is found again here: open
definitions, latest first, until school algebra makes the two sides meet.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

from symcat.display.document.blocks import Line, Text, listed
from symcat.display.explain.listing import is_breakable
from symcat.display.explain.sheet import Sheet
from symcat.display.math.formula import EQUALS, Formula, width
from symcat.display.math.tidy.algebra import Monomial, collected, expanded, ordered, plain
from symcat.display.math.tidy.inlining import written_in
from symcat.ir.deltas import eliminated
from symcat.ir.terms import (
    ZERO,
    Add,
    Call,
    Entry,
    Mul,
    Number,
    OnTerm,
    Power,
    Term,
    Test,
    add,
    own_entry,
    rewrite,
    substitute,
    subterms,
)
from symcat.ir.variables import Var
from symcat.prover.trusted.problem import Inference

_MOST_LINES = 7
_HEAVIEST = 48  # the weight of a line
_WIDEST = 45  # ems


class Link(NamedTuple):
    """A term, and why it equals the one before it."""

    term: Term
    reason: Text
    kind: Literal["routine", "substitution", "algebra"] = "routine"


class Classes:
    """The variables that the steps so far have shown equal, each class known by its earliest."""

    def __init__(self, order: Sequence[Var]) -> None:
        self._positions = {var: k for k, var in enumerate(order, 1)}
        self._parents: dict[Var, tuple[Var, int]] = {}

    def position(self, var: Var) -> int:
        return self._positions.get(var, 0)

    def merge(self, step: Inference, number: int) -> None:
        ours, theirs = self._path(step.lhs), self._path(step.rhs)
        (first, _), (second, _) = sorted((ours, theirs), key=lambda x: self.position(x[0]))
        if first != second:
            self._parents[second] = first, number

    def _path(self, var: Var) -> tuple[Var, list[int]]:
        numbers = []
        while var in self._parents:
            var, number = self._parents[var]
            numbers.append(number)
        return var, numbers

    def earliest(self, var: Var) -> Var:
        return self._path(var)[0]

    def renamed(self, term: Term) -> Link:
        paths = {var: self._path(var) for var in term.reads}
        numbers = sorted({number for _, own in paths.values() for number in own})
        reason = ["by step" + "s" * (len(numbers) > 1) + " ", *listed([*map(str, numbers)])]
        return Link(substitute(term, {}, {var: x for var, (x, _) in paths.items()}), reason)


def chain(step: Inference, classes: Classes, sheet: Sheet) -> list[Link]:
    """From one of a step's variables to the other. Empty if that is long, or takes more than
    school algebra, or takes nothing but the two definitions and a change of order."""
    if step.rule != "algebra" or step.widths:
        return []
    ends = sorted((step.lhs, step.rhs), key=classes.position, reverse=True)
    sides = [_Side(var, step, classes, sheet) for var in ends]
    openable = {classes.earliest(var) for var in (*step.opened, *ends)} & sheet.shown.keys()
    if len(openable) > _MOST_LINES + 1:
        return []
    while True:
        first, second = (side.renamed(side.links) for side in sides)
        a, b = first[-1].term, second[-1].term
        if len(first + second) > _MOST_LINES + 3 or max(a.weight, b.weight) > _HEAVIEST:
            return []
        due = max(openable.intersection((*a.reads, *b.reads)), key=classes.position, default=None)
        # What occurs only once cannot cancel, which saves most of the attempts.
        if due is None or _occurrences(a, due) + _occurrences(b, due) > 1:
            if ordered(a) is ordered(b):
                return _joined(first, second)
            first, second = (side.shortened() for side in sides)
            if (gap := expanded(first[-1].term - second[-1].term)) is ZERO:
                return _joined(first, second)
            due = max(openable.intersection(gap.reads), key=classes.position, default=None)
        if due is None:
            return []
        openable.remove(due)
        for side in sides:
            side.open(due)


def _occurrences(term: Term, var: Var) -> int:
    own = isinstance(term, Entry) and term.var == var
    return own + sum(_occurrences(x, var) for x in term.children if var in x.reads)


def _joined(*halves: list[Link]) -> list[Link]:
    """Down one half and up the other. Algebra reads best downwards, as terms get shorter."""
    down, up = sorted(halves, key=lambda links: -sum(x.kind == "algebra" for x in links))
    is_same = ordered(down[-1].term) is ordered(up[-1].term)
    if is_same and all(link.kind == "routine" for link in down + up):
        return []
    reasons: list[Text] = [["rearranging" if is_same else "multiplying out both lines"]]
    reasons += ([*x.reason, *[", read upwards"] * (x.kind == "algebra")] for x in up[:0:-1])
    return down + [Link(x.term, reason) for x, reason in zip(up[::-1], reasons, strict=True)]


def lines(links: Sequence[Link], var: Var, sheet: Sheet) -> list[Line]:
    """A chain between arrays of this one's shape, without the lines that would look alike."""
    _, rows, ranges = sheet.printer.sides(var, *(link.term for link in links))
    found: list[Line] = []
    for link, before, row in zip(links[1:], rows, rows[1:], strict=False):
        if row != before:
            scope: Text = ["; ", ranges] if ranges and not found else []
            note = [*link.reason, *scope]
            found.append(Line(() if found else rows[0], (EQUALS, *row), note))
    if len(found) > _MOST_LINES or not all(map(_fits, rows)):
        return []
    sheet.lines.extend(replace(line, note=[ranges] * bool(ranges)) for line in found)
    return found


def _fits(row: Formula) -> bool:
    return width(row) <= _WIDEST and is_breakable(row)


class _Side:
    """One variable, with definitions written into it."""

    def __init__(self, var: Var, step: Inference, classes: Classes, sheet: Sheet) -> None:
        self._var, self._classes, self._sheet = var, classes, sheet
        self._own = classes.earliest(var)
        self._facts = step.problem.program.facts.over(var.shape)
        self.links = [Link(plain(var, own_entry(var)), [])]
        self._short: list[Link] = []

    def open(self, var: Var) -> None:
        """Write in the definition of a variable that is the earliest of its class."""
        reads = self.links[-1].term.reads
        if any(x != var and self._classes.earliest(x) == var for x in reads):
            self.links.append(self._classes.renamed(self.links[-1].term))
        term = written_in(self.links[-1].term, {var: self._sheet.shown[var]})
        if term is not self.links[-1].term:
            name: Text = ["by the definition of ", self._sheet.notation.symbol(var)]
            reason = name if self.links[1:] else ["by definition"]
            kind: Literal["routine", "substitution"]
            kind = "routine" if var == self._own else "substitution"
            self.links.append(Link(plain(self._var, term), [*reason], kind))
            self._short = []

    def renamed(self, links: list[Link]) -> list[Link]:
        """A chain, continued to the earliest variables."""
        last = self._classes.renamed(links[-1].term)
        return [*links, last] if last.term is not links[-1].term else links

    def shortened(self) -> list[Link]:
        """The chain so far, continued to as short a term as there is in the earliest variables."""
        if not self._short:
            own = [*self.links, *self._algebra(self.links[-1].term)]
            links = self.renamed(own)
            self._short = own if links is own else [*links, *self._algebra(links[-1].term)]
        return self._short

    def _algebra(self, term: Term) -> Iterator[Link]:
        before = None
        while term is not before:
            before = term
            for rule, reason in self._rules(term):
                if (new := rule(term)).weight < term.weight:
                    yield Link(term := new, reason, "algebra")

    def _rules(self, term: Term) -> Iterator[tuple[OnTerm, Text]]:
        nodes = list(subterms(term))
        losses = dict.fromkeys(x.function.inverts for x in nodes if isinstance(x, Call))
        if names := [self._sheet.notation.name(loss, upright=True) for loss in losses if loss]:
            yield partial(rewrite, rule=_inverted), ["by the inverse law of ", *listed(names)]
        if any(isinstance(x, Test) for x in nodes):
            yield partial(eliminated, facts=self._facts), ["by the ranges of the indices"]
        yield partial(rewrite, rule=_unbracketed), ["collecting terms"]
        yield partial(rewrite, rule=_cancelled), ["cancelling factors"]


def _inverted(term: Term) -> Term:
    """A loss's slope in x and its inverse undo each other, in either order."""
    match term:
        case Call(_, (x, Call(_, (same, value), ()) as inner), ()) if x is same:
            for inverse, slope in ((term, inner), (inner, term)):
                is_pair = inverse.function.inverts == slope.function
                if is_pair and (inverse.partials, slope.partials) == ((), ((0, ()),)):
                    return value
    return term


def _unbracketed(term: Term) -> Term:
    """A sum, with its brackets removed if some terms then cancel or combine."""
    if not isinstance(term, Add):
        return term
    parts: list[Term] = []
    for summand in term.terms:
        match summand:
            case Mul((Number() as number, Add(terms))):
                parts += (number * x for x in terms)
            case _:
                parts.append(summand)
    fewer = collected(parts)
    return add(*fewer) if len(fewer) < len(parts) else term


def _cancelled(term: Term) -> Term:
    product = Monomial.of(term).term if isinstance(term, Mul | Power) else term
    return product if product.weight < term.weight else term
