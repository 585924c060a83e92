"""Guarded sums of products as plain matrix products of stored operands.

`Σ(j ≤ i) P[i, j] V[j, k]` becomes the product of V with a P that is 0 above its diagonal. A guard
on the result alone is applied after the product, and so is a factor that no summed letter is in.

Each operand is 0 wherever the guarded sum never read it. So an entry that belongs only to inactive
branches may be infinite or undefined, and still contributes exactly 0. A straight bound such as
j ≤ i stays on the sum too, for a back end that can skip what lies beyond it.
"""

import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from symcat.compiler.backend import volume
from symcat.compiler.passes.expansion import Store, confined, expanded, facts_of, points
from symcat.compiler.passes.places import Place
from symcat.compiler.patterns import is_delta
from symcat.ir.deltas import summed_over
from symcat.ir.guards import Guard, is_in_range, is_total, opened, projected, reached, under
from symcat.ir.index import Index, Letter, at_axes
from symcat.ir.program import Equation, Program
from symcat.ir.signs import holds
from symcat.ir.terms import Add, Mul, Term, Test, mul
from symcat.ir.variables import Var

_LEAST_WORK = 2**12  # a smaller sum gains nothing from arrays of its own
_LEAST_REUSE = 4  # of each entry of each operand
_LEAST_SHARE = 1 / 5  # of the summands that are active; a narrow band is cheaper as loop bounds
_SAMPLES = 512


def products(program: Program) -> Program:
    """An equal program."""
    store = Store()

    def rule(equation: Equation, times: int) -> Iterator[Equation]:
        var = equation.var
        place = Place(store, var.label, times, at_axes(var.shape))

        def visit(term: Term) -> Term:
            if isinstance(term, Add | Mul) and term.height:
                return term.map(visit)
            return (term.height and _product(term, var, place)) or term

        if not times:
            equation = Equation(var, visit(equation.body))
        yield from (*place.before, store.kept(equation, times))

    return expanded(program, rule)


def _product(term: Term, var: Var, place: Place) -> Term | None:
    """A sum in a variable's equation, written around a plain product if it gains by that."""
    ranges, guards, body = opened(term)
    sizes, summed = {**place.sizes, **dict(ranges)}, dict(ranges).keys()
    if not isinstance(body, Mul):
        return None
    deltas = [*filter(is_delta, guards)]
    guards = [guard for guard in guards if guard not in deltas]
    inner = [guard for guard in guards if not summed.isdisjoint(guard[0].letters)]
    fixed = [factor for factor in body.factors if summed.isdisjoint(factor.letters)]
    varying = [factor for factor in body.factors if factor not in fixed]
    operands = _operands(varying, sizes)
    work = points(mul(*varying).letters, sizes)
    room = min(work // _LEAST_REUSE, 4 * volume(var, *body.reads))
    if not (
        (guards or any(x.children for x in operands) or any(x.letters for x in fixed))
        and len(operands) == 2
        and work >= _LEAST_WORK
        and all(points(x.letters, sizes) <= room for x in operands)
        and all(any(c.letters <= x.letters for x in operands) for c, _ in inner)
        and all(not summed.isdisjoint(delta.letters) for delta, _ in deltas)
        and _share(guards, sizes) >= _LEAST_SHARE
    ):
        return None

    named = replace(place, sizes=sizes).named

    def masked(term: Term, letters: frozenset[Letter], needed: Sequence[Guard]) -> Term | None:
        """The term in these letters alone, where the needed guards can hold."""
        gone, facts = confined(sizes, letters)
        own, is_exact = projected(needed, gone, facts)
        if not is_in_range(under(own, term), facts):
            return None
        if not is_exact:
            over = [(k, size) for k, size in gone if any(k in c.letters for c, _ in needed)]
            own = [reached(needed, over, named), *own]
        return under(own, term)

    facts, stored = facts_of(sizes), []
    for operand in operands:
        # What only a guard on the result hides is discarded there, so it need not be 0.
        plain = under(inner, operand)
        is_safe = is_total(plain) and is_in_range(plain, facts)
        if (found := masked(operand, operand.letters, inner if is_safe else guards)) is None:
            return None
        stored.append(found)
    edges = [guard for guard in inner if guard[1] and _is_edge(guard[0], operands, summed)]
    total = summed_over(ranges, under([*deltas, *edges], mul(*map(named, stored))))
    outer = [guard for guard in guards if guard not in inner]
    if not (outer or any(x.reads or x.letters for x in fixed)):
        return mul(*fixed, total)
    # A factor may be infinite where the sum is empty.
    free = frozenset(sizes.keys() - summed)
    return masked(mul(*fixed, named(total)), free, guards if fixed else outer)


def _is_edge(condition: Term, operands: Sequence[Term], summed: Collection[Letter]) -> bool:
    """Whether it is a straight bound on indices that one of the operands cannot carry."""
    return (
        isinstance(condition, Test)
        and all(isinstance(atom, Letter) for atom in condition.index.atoms())
        and len(condition.letters.intersection(summed)) == 1
        and not all(condition.letters <= x.letters for x in operands)
    )


def _operands(factors: Sequence[Term], sizes: Mapping[Letter, Index]) -> list[Term]:
    """The factors in groups. Each joins the smallest one that holds all its letters."""
    spans = list(dict.fromkeys(factor.letters for factor in factors))
    widest = [span for span in spans if not any(span < other for other in spans)]
    groups: dict[frozenset[Letter], list[Term]] = {span: [] for span in widest}
    for factor in factors:
        holders = (span for span in widest if factor.letters <= span)
        groups[min(holders, key=lambda span: points(span, sizes))].append(factor)
    return [mul(*group) for group in groups.values()]


def _share(guards: Sequence[Guard], sizes: Mapping[Letter, Index]) -> float:
    """About how often the guards on indices hold. Those on data cost as much when they fail."""
    tests = [(c, truth) for c, truth in guards if isinstance(c, Test) and not c.reads]
    draw = random.Random(0).randrange

    def passes() -> bool:
        at = {letter: draw(max(int(size), 1)) for letter, size in sizes.items()}
        try:
            return all(holds(c.relation, c.index.evaluate(at)) == truth for c, truth in tests)
        except IndexError:  # a table's position, which a guard on data keeps in range
            return False

    return sum(passes() for _ in range(_SAMPLES)) / _SAMPLES if tests else 1
