"""Work that several equations repeat: costly functions of the same entries, and the same guards."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cache

from symcat.compiler.passes.expansion import Store, expanded, points
from symcat.compiler.passes.places import Place
from symcat.ir.index import at_axes
from symcat.ir.program import Equation, Program
from symcat.ir.sharing import canonical
from symcat.ir.terms import Apply, Entry, Number, Select, Term, substitute, subterms
from symcat.ir.variables import Var

_CHEAP = ("max", "min", "abs")  # functions that cost less than a load
_LEAST_ENTRIES = 2**10  # fewer are as soon computed again


def common(program: Program) -> Program:
    """An equal program. Recurrences stay as they are, since their arrays have time as an axis."""
    bodies = {step.var: step.body for step in program.steps if isinstance(step, Equation)}
    store, uses = Store(), Counter[object]()

    def top(var: Var) -> Place:
        return Place(store, "value", 0, at_axes(var.shape))

    def form(term: Term, place: Place) -> object:
        own = [(k, size) for k, size in place.sizes.items() if k in term.letters]
        return canonical(term, own)[:2]

    def tally(term: Term, place: Place) -> Term | None:
        if (part := _costly(term, place)) is None:
            return None
        uses[form(part, place)] += 1
        return term

    def read(term: Term, place: Place) -> Term | None:
        if (part := _costly(term, place)) is None or uses[form(part, place)] < 2:
            return _known(term, place, bodies)
        return place.named(part)

    def rule(equation: Equation, times: int) -> Iterator[Equation]:
        var, nodes = equation.var, subterms(equation.body)
        if not times and any(isinstance(x, Select) or _is_costly(x) for x in nodes):
            body = _outermost(equation.body, place := top(var), read)
            equation = store.kept(Equation(var, body), 0)
            bodies[var] = equation.body
            yield from place.before
        yield equation

    for var, body in bodies.items():
        if any(map(_is_costly, subterms(body))):
            _outermost(body, top(var), tally)
    return expanded(program, rule)


def _outermost(term: Term, place: Place, rule: Callable[[Term, Place], Term | None]) -> Term:
    """The term with a rule applied to the outermost parts for which it gives a result."""

    @cache
    def visit(term: Term, place: Place) -> Term:
        return rule(term, place) or place.map(term, visit)

    return visit(term, place)


def _is_costly(term: Term) -> bool:
    return isinstance(term, Apply) and term.function not in _CHEAP and bool(term.letters)


def _costly(term: Term, place: Place) -> Term | None:
    """A costly function of many entries, with the guards that an array for it would need."""
    if not _is_costly(term) or term.height or points(term.letters, place.sizes) < _LEAST_ENTRIES:
        return None
    return place.guarded(term)


def _known(term: Term, place: Place, bodies: Mapping[Var, Term]) -> Term | None:
    """The number or the entry that an entry is a copy of, under the guards that hold here."""
    if not (isinstance(term, Entry) and place.guards and isinstance(bodies.get(term.var), Select)):
        return None
    body, truths = substitute(bodies[term.var], at_axes(term.indices)), dict(place.guards)
    while isinstance(body, Select) and body.condition in truths:
        body = body.then if truths[body.condition] else body.otherwise
    return body if isinstance(body, Number | Entry) else None
