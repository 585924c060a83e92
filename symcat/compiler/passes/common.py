"""Work that several equations repeat: costly functions of the same entries, and the same guards."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from symcat.compiler.passes.expansion import Store, expanded, points
from symcat.ir.facts import Facts
from symcat.ir.guards import Guard, is_in_range, is_total, projected, spanning, under
from symcat.ir.index import Index, Letter, at_axes
from symcat.ir.program import Equation, Program
from symcat.ir.sharing import canonical
from symcat.ir.terms import (
    Apply,
    Entry,
    Number,
    Reduce,
    Select,
    Term,
    reduced,
    select,
    substitute,
    subterms,
)
from symcat.ir.variables import Var

_CHEAP = ("max", "min", "abs")  # functions that cost less than a load
_LEAST_ENTRIES = 2**10  # fewer are as soon computed again


@dataclass(frozen=True)
class _Place:
    """The letters that run at a place in a term, and the guards that lead there."""

    sizes: Mapping[Letter, Index]
    guards: tuple[Guard, ...] = ()


def common(program: Program) -> Program:
    """An equal program. Recurrences stay as they are, since their arrays have time as an axis."""
    bodies = {step.var: step.body for step in program.steps if isinstance(step, Equation)}
    store, uses = Store(), Counter[object]()

    def form(term: Term, place: _Place) -> object:
        own = [(k, size) for k, size in place.sizes.items() if k in term.letters]
        return canonical(term, own)[:2]

    def tally(term: Term, place: _Place) -> Term | None:
        if (part := _costly(term, place)) is None:
            return None
        uses[form(part, place)] += 1
        return term

    for var, body in bodies.items():
        if any(map(_is_costly, subterms(body))):
            _visited(body, _Place(at_axes(var.shape)), tally)

    def rule(equation: Equation, times: int) -> Iterator[Equation]:
        var, new = equation.var, list[Equation]()

        def read(term: Term, place: _Place) -> Term | None:
            if (part := _costly(term, place)) is None or uses[form(part, place)] < 2:
                return _known(term, place, bodies)
            found, more = store.named(part, place.sizes, 0, "value")
            new.extend(store.kept(x, 0) for x in more)
            return found

        nodes = subterms(equation.body)
        if not times and any(isinstance(x, Select) or _is_costly(x) for x in nodes):
            body = _visited(equation.body, _Place(at_axes(var.shape)), read)
            equation = store.kept(Equation(var, body), 0)
            bodies[var] = equation.body
        yield from (*new, equation)

    return expanded(program, rule)


def _visited(term: Term, place: _Place, rule: Callable[[Term, _Place], Term | None]) -> Term:
    """The term with a rule applied to the outermost parts for which it gives a result."""
    done: dict[Term, Term] = {}

    def visit(term: Term) -> Term:
        if term not in done:
            done[term] = rule(term, place) or inside(term)
        return done[term]

    def inside(term: Term) -> Term:
        if isinstance(term, Reduce):
            letter, body = term.opened()
            body = _visited(body, replace(place, sizes={**place.sizes, letter: term.size}), rule)
            return reduced(term.monoid, letter, term.size, body)
        if isinstance(term, Select):
            sides = (
                _visited(x, replace(place, guards=(*place.guards, (term.condition, truth))), rule)
                for x, truth in ((term.then, True), (term.otherwise, False))
            )
            return select(term.condition, *sides)
        return term.map(visit) if term.children else term

    return visit(term)


def _is_costly(term: Term) -> bool:
    return isinstance(term, Apply) and term.function not in _CHEAP and bool(term.letters)


def _costly(term: Term, place: _Place) -> Term | None:
    """A costly function of many entries, with the guards that an array for it would need."""
    if not _is_costly(term) or term.height or points(term.letters, place.sizes) < _LEAST_ENTRIES:
        return None
    gone = [(k, size) for k, size in place.sizes.items() if k not in term.letters]
    facts = spanning(Facts(), [r for r in place.sizes.items() if r not in gone])
    guards, is_exact = projected(place.guards, gone, facts)
    part = under(guards, term)
    return part if is_exact or (is_total(part) and is_in_range(part, facts)) else None


def _known(term: Term, place: _Place, bodies: Mapping[Var, Term]) -> Term | None:
    """The number or the entry that an entry is a copy of, under the guards that hold here."""
    if not (isinstance(term, Entry) and place.guards and isinstance(bodies.get(term.var), Select)):
        return None
    body, truths = substitute(bodies[term.var], at_axes(term.indices)), dict(place.guards)
    while isinstance(body, Select) and body.condition in truths:
        body = body.then if truths[body.condition] else body.otherwise
    return body if isinstance(body, Number | Entry) else None
