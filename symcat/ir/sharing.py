"""Common subexpressions, up to the order of axes, of factors and of summands."""

from collections.abc import Sequence

from symcat.ir.deltas import Range
from symcat.ir.index import Index, Letter, Shape, at_axes, axes
from symcat.ir.terms import Add, Entry, Mul, Term, add, entry, mul, rewrite, substitute, subterms
from symcat.ir.variables import Var


class Shared:
    """The arrays that have been defined, to be found by what they hold."""

    def __init__(self) -> None:
        self._alike: dict[tuple[frozenset[Var], int], list[tuple[Var, Term]]] = {}

    def add(self, var: Var, body: Term) -> None:
        if var.below is None:
            self._alike.setdefault((frozenset(body.reads), body.weight), []).append((var, body))

    def find(self, term: Term, ranges: Sequence[Range]) -> Term | None:
        """An entry that equals the term, of an array with an axis for each of the ranges."""
        if not (candidates := self._alike.get((frozenset(term.reads), term.weight))):
            return None
        *form, letters = canonical(term, ranges)
        for var, body in candidates:
            *other, own = canonical(body, list(at_axes(var.shape).items()))
            if other == form:
                return entry(var, *(Index.of(x) for _, x in sorted(zip(own, letters, strict=True))))
        return None


def canonical(term: Term, ranges: Sequence[Range]) -> tuple[Term, Shape, list[Letter]]:
    """A term as the equation of an array: its body, its shape, and the letter along each axis.

    Terms that differ only in the order of their parts or the names of their letters mostly agree.
    """
    term, sizes = ordered(term), dict(ranges)
    indices = (index for x in subterms(term) if isinstance(x, Entry) for index in x.indices)
    met = [letter for index in indices for letter in sorted(index.letters) if letter in sizes]
    letters = list(dict.fromkeys([*met, *sizes]))
    body = substitute(term, dict(zip(letters, axes(len(letters)), strict=True)))
    return body, tuple(sizes[letter] for letter in letters), letters


def ordered(term: Term) -> Term:
    """The term with its factors and summands sorted."""

    def rule(node: Term) -> Term:
        if isinstance(node, Add | Mul):
            return (add if isinstance(node, Add) else mul)(*sorted(node.children, key=_kind))
        return node

    return rewrite(term, rule) if term.children else term


def _kind(term: Term) -> tuple[int, str, list[Var]]:
    """What terms are sorted by. No letter enters it."""
    return term.weight, type(term).__name__, sorted(term.reads)
