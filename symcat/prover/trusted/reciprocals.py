"""Division that may be taken out of a sum that a mask could empty, which 1/x itself may not.

For an array x, another holds 1/x where x is not 0, and 0 elsewhere. It has a value at every entry,
and equals 1/x wherever that has one.
"""

import itertools
from collections.abc import Mapping
from functools import partial

from symcat.ir import terms as t
from symcat.ir.facts import Facts
from symcat.ir.program import Program
from symcat.ir.signs import SATISFYING
from symcat.ir.terms import Term
from symcat.ir.variables import Var
from symcat.prover.trusted.conditions import own_needs
from symcat.prover.trusted.normal.cases import Case
from symcat.prover.trusted.normal.normaliser import Normaliser
from symcat.prover.trusted.normal.rational import Rational
from symcat.prover.trusted.positivity import Positivity


class Reciprocals:
    """`values` are the opened definitions, with such arrays in place of their divisions."""

    def __init__(self, values: Mapping[Var, Term]) -> None:
        self._arrays: dict[Var, Var] = {}
        self.values = {var: self.hidden(body) for var, body in values.items()}

    def hidden(self, term: Term) -> Term:
        """A term that is equal wherever this one has a value."""

        def rule(node: Term) -> Term:
            match node:
                case t.Power(t.Entry(var, at), p) if p < 0 and p.denominator == 1:
                    array = self._arrays.setdefault(var, Var(var.name, var.shape))
                    return t.entry(array, *at) ** -p
                case t.Power(base, p) if p < 0 and base is t.ZERO:
                    return t.ZERO
            return node

        return t.rewrite(term, rule)

    def shown(self, value: Rational, normaliser: Normaliser, case: Case) -> Rational:
        """The value, with those that have left all its sums written as divisions again."""
        changes = {}
        for (var, array), atom in itertools.product(self._arrays.items(), value.atoms):
            if atom.head == ("entry", array) and self._is_total(var, ()):
                x = t.entry(var, *atom.indices)
                inverse = normaliser.value(t.select(t.Compare("!=", x, t.ZERO), x**-1), case)
                changes[atom] = partial(pow, inverse)
        return case.reduced(value.replaced(changes)) if changes else value

    def _is_total(self, var: Var, within: tuple[Var, ...]) -> bool:
        """Whether an array opens to a formula with a value everywhere, since an empty sum does not
        vouch for its divisor. A closed array may be given any value where it has none."""
        var = next((x for x, array in self._arrays.items() if array == var), var)
        if (body := self.values.get(var)) is None:
            return True
        if var in within or not all(_is_true(x) for y in t.subterms(body) for x in own_needs(y)):
            return False
        return all(self._is_total(read, (*within, var)) for read in body.reads)


def _is_true(condition: Term) -> bool:
    """Of a condition on numbers, such as that 2 has a root."""
    if not isinstance(condition, t.Compare) or condition.reads or condition.letters:
        return False
    signs = Positivity(Program((), (), ()), {}).signs(condition.lhs - condition.rhs, Facts())
    return signs <= SATISFYING[condition.relation]
