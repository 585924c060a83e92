"""From nodes to a program, with the equations that a person would have written.

Views disappear, and a step that is read once, entry by entry, is written where it is read. All
else keeps an equation, so nothing is computed twice. One exception keeps domains honest: in
`where(x > 0, log(x), 0)` the logarithm moves into the branch, however it is named or shared.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from symcat.frontend.sympy.reader import HEAVIEST
from symcat.frontend.tensors.node import Node, is_one, may_fail
from symcat.ir import terms as t
from symcat.ir.facts import Facts, tightened
from symcat.ir.guards import is_partial
from symcat.ir.index import Index, Letter, Quotient, Shape, at_axes
from symcat.ir.program import Equation, Program, Step, equations
from symcat.ir.terms import ONE, Entry, Term, apply, own_entry, rewrite, substitute, subterms
from symcat.ir.variables import Var


def ancestors(roots: Sequence[Node]) -> list[Node]:
    """The nodes and all that they read, each after its sources."""
    order: dict[Node, None] = {}
    seen, pending = set[Node](), [(root, False) for root in reversed(roots)]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            order[node] = None
        elif node not in seen:
            seen.add(node)
            pending += [(node, True), *((source, False) for source in reversed(node.sources))]
    return list(order)


def program(roots: Sequence[Node], kept: Collection[Var] = ()) -> Program:
    """The program of some nodes, whose declared tensors are its constants.

    The variables `kept` stay as they are, so that slopes can be taken in them.
    """
    nodes = ancestors(roots)
    loops = {id(node.loop): node.loop for node in nodes if node.loop}.values()
    kept = {*kept, *(var for equation in equations(loops) for var in equation.body.reads)}
    named = {node.var for node in nodes if node.is_named}
    bodies, same = _without_views(nodes, {*kept, *named})
    outputs = [same.get(root.var, root.var) for root in roots]
    hidden = _inlinable(bodies, {*outputs, *kept}, named)
    formulas: dict[Var, Term] = {}
    steps: list[Step] = []
    for var, body in bodies.items():
        body = _plainer(t.inlined(body, formulas))
        if var in hidden and body.weight <= HEAVIEST:
            formulas[var] = body
        else:
            steps.append(Equation(var, body))
    if loops:
        turns = {node.var: k for k, node in reversed([*enumerate(nodes)])}
        steps = sorted(
            [*steps, *loops],
            key=lambda x: min(turns.get(e.var, len(nodes)) for e in equations([x])),
        )
    premises = _fewest({known for root in roots for known in root.facts.known})
    roundings = tuple(dict.fromkeys(x for root in roots for x in root.roundings))
    result = Program((), tuple(steps), (), premises, roundings).giving(outputs)
    # A step whose node was lost would pass for a constant, and be given any value.
    assert all(var.symbol is not None for var in result.constants)
    return result


def _fewest(nonnegative: Collection[Index]) -> tuple[Index, ...]:
    """The same demands on the sizes, as a reader would want them: n ≥ 3 for 3⌊n/3⌋ ≥ 1, once."""
    kept = set[Index]()
    for index in map(tightened, nonnegative):
        match (index - index.constant).terms:
            case [((Quotient(_, divisor, dividend),), 1)]:
                index = dividend + index.constant * divisor
        kept.add(index)
    for index in sorted(kept):
        if Facts(frozenset(kept - {index})).entails(index):
            kept.remove(index)
    return tuple(sorted(kept))


def _without_views(
    nodes: Sequence[Node], apart: Collection[Var]
) -> tuple[dict[Var, Term], dict[Var, Var]]:
    """The equations with views and constants opened, and for each repeated one its first."""
    views: dict[Var, Term] = {}
    bodies: dict[Var, Term] = {}
    first: dict[object, Var] = {}
    same: dict[Var, Var] = {}
    for node in nodes:
        if node.body is None or (var := node.var) in bodies or var in same:
            continue
        body = t.inlined(substitute(node.body, {}, same), views)
        if var not in apart:
            is_view = isinstance(body, Entry) and not body.picks
            if is_view or not (body.reads or body.height or is_partial(body) or body.weight > 8):
                views[var] = body
            if (twin := first.setdefault((var.shape, var.below, body), var)) is not var:
                same[var] = twin
                continue
        bodies[var] = body
    return bodies, same


def _plainer(term: Term) -> Term:
    """With 1/(1 + exp(x)) as one function, whose slope does not overflow, and with a comparison
    such as `np.tril(ones) > 0` as the condition behind it."""

    def rule(node: Term) -> Term:
        match node:
            case t.Power(t.Add((one, t.Apply("exp", (x,)))), power) if one is ONE and power < 0:
                return apply("logistic", -x) ** -power
            case t.Select(t.Compare(relation, t.Select(test, a, b), t.Number() as c), yes, no):
                if isinstance(a, t.Number) and isinstance(b, t.Number):
                    sides = (yes if t.settled(t.Compare(relation, x, c)) else no for x in (a, b))
                    return t.select(test, *sides)
        return node

    return rewrite(term, rule)


class _Use(NamedTuple):
    """How an array is read: `whole` if at all its entries, and `once` if at each at most once."""

    whole: bool
    once: bool
    is_copy: bool = False


def _inlinable(bodies: dict[Var, Term], fixed: set[Var], named: Collection[Var]) -> set[Var]:
    entrywise: dict[Var, bool] = {}  # and whether it may be undefined
    for var, body in bodies.items():
        if not any(isinstance(part, t.Reduce | t.Matrix) for part in subterms(body)):
            entrywise[var] = may_fail(body) or any(entrywise.get(read) for read in body.reads)
    uses: dict[Var, list[_Use]] = defaultdict(list)
    hidden: set[Var] = set()
    for var, body in reversed(bodies.items()):
        if not (own_uses := uses[var]) and var not in fixed:
            continue
        whole, once = any(x.whole for x in own_uses), len(own_uses) == 1 and own_uses[0].once
        is_single = once and var not in named and (var in entrywise or own_uses[0].is_copy)
        if var not in fixed and (is_single or (entrywise.get(var) and not whole)):
            hidden.add(var)
        else:
            whole = once = True
        for part in subterms(body):
            fixed.update(pick.var for pick in part.picks)
            is_argmax = isinstance(part, t.Reduce) and part.monoid is t.Monoid.ARGMAX
            fixed.update(part.reads if is_argmax or isinstance(part, t.Slice) else ())
        for read, use in _uses(body, at_axes(var.shape), guarded=False):
            is_copy = var not in hidden and body is own_entry(read)
            uses[read].append(_Use(use.whole and whole, use.once and once, is_copy))
    return hidden


def _uses(
    term: Term, sizes: Mapping[Letter, Index], *, guarded: bool
) -> Iterator[tuple[Var, _Use]]:
    match term:
        case Entry(var, indices):
            running = {letter for letter, size in sizes.items() if not is_one(size)}
            covers, has_all = _covers(indices, var.shape, sizes), running <= term.letters
            # Written into a product of matrices or a convolution, it would be computed many times.
            is_operand = any(x.kind != "axis" for x in running) and (
                not has_all or len(running) > len(indices)
            )
            yield var, _Use(not guarded and (covers or is_operand), covers and has_all)
        case t.Reduce(_, _, size):
            letter, body = term.opened()
            yield from _uses(body, {**sizes, letter: size}, guarded=guarded)
        case t.Select(condition, then, otherwise):
            yield from _uses(condition, sizes, guarded=guarded)
            for side in (then, otherwise):
                yield from _uses(side, sizes, guarded=True)
        case _:
            for child in term.children:
                yield from _uses(child, sizes, guarded=guarded)


def _covers(indices: Sequence[Index], shape: Shape, sizes: Mapping[Letter, Index]) -> bool:
    pairs = [(i.letter, size) for i, size in zip(indices, shape, strict=True) if not is_one(size)]
    return len(dict(pairs)) == len(pairs) and all(x and sizes.get(x) == size for x, size in pairs)
