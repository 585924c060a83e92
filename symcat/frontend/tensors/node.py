"""The value of a tensor: one equation, and the values that it reads. Nodes never change."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from symcat.errors import SymcatError
from symcat.frontend.sympy.integers import as_index, range_of
from symcat.frontend.sympy.operations import in_integers
from symcat.ir.facts import Facts
from symcat.ir.guards import is_partial
from symcat.ir.index import Index, Shape, at_axes, axes
from symcat.ir.program import Equation, Program, Rounding, Scan, equations
from symcat.ir.terms import (
    ONE,
    UNDEFINED,
    ZERO,
    Compare,
    Given,
    Select,
    Term,
    count,
    entry,
    given,
    select,
    substitute,
    subterms,
    unkinked,
)
from symcat.ir.variables import Var

Kind: TypeAlias = Literal["bool", "int", "float"]
KINDS: tuple[Kind, ...] = ("bool", "int", "float")
At: TypeAlias = Callable[..., Term]  # an array, as a function from indices to the entry there

_LIGHT = 48  # the weight up to which an integer or a condition is written where it is read


@dataclass(frozen=True, eq=False)
class Node:
    """`var` equals `body`, or is declared by the user if there is none.

    `facts` are what the sizes must satisfy, here and in all `sources`. Where the mask `absent`
    holds, the entry is −∞ instead. That `is_rare` if it takes a whole row of them, as in a maximum.
    With `is_unset`, such entries are those of `np.empty` that nothing was assigned to.
    """

    var: Var
    body: Term | None
    kind: Kind = "float"
    sources: tuple[Node, ...] = ()
    facts: Facts = Facts()  # noqa: RUF009
    roundings: tuple[Rounding, ...] = ()
    absent: Node | None = None
    is_rare: bool = False
    is_unset: bool = False
    is_flag: bool = False  # declared with below=2, so it stands for truths or for integers
    is_named: bool = False
    is_literal: bool = False  # it came from a number, so nobody can ask for the slope in it
    loop: Scan | None = None  # the recurrence that defines `var`, in place of a body
    # Steps that it may use by their formulas and not by their variables, so that a slope in one
    # would miss this use. A declared tensor here stands for every step that is computed from it.
    bypassed: frozenset[Var] = frozenset()

    @property
    def shape(self) -> Shape:
        return self.var.shape

    @property
    def rank(self) -> int:
        return len(self.var.shape)

    def at(self, *indices: Index) -> Term:
        """The entry, as a term for another node's equation."""
        body, has_slope = self.body, self.kind == "float" and not self.is_literal
        if body and not (has_slope or self.is_named or body.height or body.weight > _LIGHT):
            return substitute(body, at_axes(indices))
        if self.var.below is None:
            return entry(self.var, *indices)
        return count(self.var.pick(*indices))

    def index(self, *indices: Index) -> Index | None:
        """The entry as an index, if its range is known."""
        found = as_index(self.at(*indices))
        return self.var.pick(*indices) if found is None and self.var.below else found

    def over(self, shape: Shape, at: Sequence[Index] | None = None) -> Term:
        """The entry that broadcasting to a shape puts at these indices, or at the axes."""
        return self.at(*aligned(self.shape, axes(len(shape)) if at is None else at))


def made(
    name: str,
    shape: Iterable[Index],
    body: Term,
    sources: Sequence[Node] = (),
    kind: Kind = "float",
    *,
    needs: Iterable[Index] = (),
    below: Index | None = None,
) -> Node:
    """A new node. The sizes must leave each of `needs` at least 0, and each axis an entry."""
    shape = tuple(shape)
    known = frozenset[Index]().union(*(source.facts.known for source in sources))
    facts = Facts(known)
    for size in shape:
        if facts.entails(-size):
            raise SymcatError(
                f"This would give the shape {shown(shape)}, but a tensor cannot be empty. Check "
                "the bounds of the slice or the sizes."
            )
    for need in (*needs, *(size - 1 for size in shape)):
        if facts.entails(-need - 1):
            raise SymcatError(f"This needs {need} >= 0, which the sizes rule out. Check them.")
        facts = facts if facts.entails(need) else facts.plus(need)
    if kind != "float" and below is None:
        below = Index.of(2) if kind == "bool" else range_of(body, facts, shape)
    roundings = tuple(dict.fromkeys(x for source in sources for x in source.roundings))
    return Node(Var(name, shape, below=below), body, kind, tuple(sources), facts, roundings)


def selected(
    name: str,
    shape: Shape,
    choose: Callable[..., Term],
    arrays: Sequence[Node],
    others: Sequence[Node] = (),
    *,
    needs: Iterable[Index] = (),
) -> Node:
    """A node whose entries are those of some `arrays`, which `choose` gets as functions.

    It keeps their kind, their range and their entries of −∞.
    """
    if any(x.absent and not x.is_unset for x in arrays):
        arrays = [*map(written, arrays)]
    needs, sources = tuple(needs), (*arrays, *others)
    kind, ranges = widest(arrays), {array.var.below for array in arrays}
    body = choose(*(array.at for array in arrays))
    below = ranges.pop() if len(ranges) == 1 and kind != "float" else None
    result = flagged(made(name, shape, body, sources, kind, needs=needs, below=below), arrays)
    if masks := [array.absent for array in arrays if array.absent]:
        body = choose(*(x.absent.at if x.absent else lambda *_: ZERO for x in arrays))
        absent = made("mask", shape, body, (*masks, *others), "bool", needs=needs)
        return masked(result, absent, *arrays)
    return result


def masked(values: Node, absent: Node, *origins: Node) -> Node:
    """The values with −∞ under a mask, which came from those of the origins."""
    is_rare = bool(origins) and all(x.is_rare for x in origins if x.absent)
    if absent.body is ZERO:
        return replace(values, absent=None)
    is_unset = any(x.is_unset for x in origins)
    return replace(values, absent=absent, is_rare=is_rare, is_unset=is_unset)


def defined(x: Node) -> Node:
    """The finite entries. The others are undefined."""
    if not x.absent:
        return x
    body = branch(x.absent.at(*axes(x.rank)), UNDEFINED, x.at(*axes(x.rank)))
    return made("u", x.shape, body, (x, x.absent))


def written(x: Node) -> Node:
    """With the entries that were never set as undefined ones."""
    return defined(x) if x.is_unset else x


def may_fail(body: Term) -> bool:
    """Whether a term's own operations are undefined for some values of what it reads."""
    return any(is_partial(x) and (x.reads or x in UNDEFINED.children) for x in subterms(body))


def is_mask(node: Node) -> bool:
    return node.kind == "bool" or node.is_flag


def flagged(result: Node, operands: Sequence[Node]) -> Node:
    """The result of an operation that gives truths from truths, and so flags from flags."""
    is_flag = result.kind == "int" and all(map(is_mask, operands))
    return replace(result, is_flag=True) if is_flag else result


def check_meaning(operation: str, *nodes: Node) -> None:
    """Refuse what gives one result for truths and another for integers, if these may be either."""
    if any(x.is_flag for x in nodes) and all(map(is_mask, nodes)):
        raise SymcatError(
            f"A tensor with below=2 may hold truths or integers, and {operation} treats those "
            "differently. Say which with astype(bool) or astype(int)."
        )


def adopted(program: Program, sources: Sequence[Node] = ()) -> list[Node]:
    """Nodes for the outputs of a program, whose other variables are those of the sources."""
    start = made("u", (), ZERO, sources, needs=program.premises)
    facts, roundings = start.facts, tuple(dict.fromkeys(start.roundings + program.roundings))
    nodes: dict[Var, Node] = {}
    for step in program.steps:
        own = list(equations([step]))
        reads = (*sources, *(nodes[x] for e in own for x in e.body.reads if x in nodes))
        for var, body in ((e.var, e.body) for e in own):
            node = Node(var, body, _kind(var), reads, facts, roundings)
            if not isinstance(step, Equation):
                # Whoever holds a node without a body takes it for a declared one.
                inner = replace(node, body=None, loop=step)
                copy = Var(var.name, var.shape, below=var.below)
                node = replace(node, var=copy, body=inner.at(*axes(node.rank)), sources=(inner,))
            nodes[var] = node
    return [
        nodes.get(var) or Node(var, None, _kind(var), tuple(sources), facts, roundings)
        for var in program.outputs
    ]


def _kind(var: Var) -> Kind:
    return "float" if var.below is None else "int"


def widest(nodes: Iterable[Node], least: Kind = "bool") -> Kind:
    return max([least, *(node.kind for node in nodes)], key=KINDS.index)


def branch(flag: Term, yes: Term, no: Term) -> Term:
    """`yes` where a term is not 0, and `no` elsewhere. Conditions keep their comparisons."""
    if flag is ONE or flag is ZERO:
        return yes if flag is ONE else no
    if isinstance(flag, Given):
        return given(flag.condition, branch(flag.body, yes, no))
    if isinstance(flag, Select) and flag is unkinked(flag):
        then, otherwise = (branch(x, yes, no) for x in (flag.then, flag.otherwise))
        return then if then is otherwise else select(flag.condition, then, otherwise)
    return compared(Compare("!=", flag, ZERO), yes, no)


def compared(comparison: Term, yes: Term = ONE, no: Term = ZERO) -> Term:
    test, is_negation = in_integers(comparison)
    return select(test, no, yes) if is_negation else select(test, yes, no)


def broadcast(operation: str, *shapes: Shape) -> Shape:
    """NumPy's rule. A symbolic size matches only itself, or the number 1."""
    result = []
    for k in range(-max(map(len, shapes), default=0), 0):
        sizes = [*dict.fromkeys(s[k] for s in shapes if len(s) >= -k and not is_one(s[k]))]
        if len(sizes) > 1:
            raise SymcatError(
                f"{operation} cannot broadcast the shapes {' and '.join(map(shown, shapes))}: "
                f"{differing(*sizes[:2])} Check the order of the axes, or add one with x[:, None] "
                "or keepdims=True."
            )
        result.append(sizes[0] if sizes else Index.of(1))
    return tuple(result)


def differing(a: Index, b: Index) -> str:
    is_plain = a.is_constant and b.is_constant
    return f"{a} is not {b}." if is_plain else f"{a} and {b} need not be equal."


def aligned(shape: Shape, at: Sequence[Index]) -> list[Index]:
    """The indices into an array of this shape, when it is broadcast to one read at `at`."""
    own = at[len(at) - len(shape) :]
    return [Index() if is_one(size) else index for size, index in zip(shape, own, strict=True)]


def is_one(size: Index) -> bool:
    return size == Index.of(1)


def shown(shape: Shape) -> str:
    return str(tuple(shape))
