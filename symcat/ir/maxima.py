"""A maximum over a range is written as the entry at an argmax. This recognises it again."""

from collections.abc import Callable, Mapping

from symcat.ir.index import Index, Pick, at_axes
from symcat.ir.terms import Entry, Monoid, Reduce, Term, reduced, rewrite, substitute, subterms
from symcat.ir.variables import Var


def with_maxima(
    term: Term,
    definitions: Mapping[Var, Term],
    named: Callable[[Pick, Term], Term] = lambda pick, maximum: maximum,
) -> Term:
    """The term with each greatest or least entry as a MAX, or as what `named` gives for that."""

    def rule(node: Term) -> Term:
        for pick in node.picks if isinstance(node, Entry) else ():
            match substitute(definitions.get(pick.var, node), at_axes(pick.at)):
                case Reduce(Monoid.ARGMAX, letter, size, body):
                    best = substitute(body, {letter: Index.of(pick)})
                    if best in (node, -node):
                        maximum = named(pick, reduced(Monoid.MAX, letter, size, body))
                        return maximum if best is node else -maximum
        return node

    return rewrite(term, rule) if any(node.picks for node in subterms(term)) else term
