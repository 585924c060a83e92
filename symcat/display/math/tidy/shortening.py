"""Simplifying derivatives by algebra, by the names that their parts have, and by softmax's laws."""

from collections import defaultdict

from symcat.display.math.tidy.algebra import HEAVIEST, expanded, guards, simplified, within
from symcat.display.math.tidy.naming import Identity, identities, shortened, unguarded
from symcat.display.math.tidy.paper import Paper
from symcat.display.math.tidy.softmax import Softmax, softmaxes
from symcat.ir import terms as t
from symcat.ir.deltas import assuming, decided, eliminated
from symcat.ir.terms import ONE, ZERO, Entry, Term, is_sum, rewrite
from symcat.ir.variables import Var

DERIVED = ("adjoint", "request")


class Shortener:
    """Rewrites the equations on a paper. Each softmax that they spell out gets one of its own."""

    def __init__(self, paper: Paper) -> None:
        self._paper = paper
        self.softmaxes: dict[Var, Softmax] = {}
        self._identities: dict[Var, list[Identity]] = defaultdict(list)  # by what they replace
        self._short: dict[Var, Term] = {}  # what `shorten` last reached
        for var, body in paper.bodies.items():
            if var.label == "value" and var.below is None and body.weight <= HEAVIEST:
                for identity in identities(var, body):
                    self._identities[identity.base.reads[0]].append(identity)

    def find_softmaxes(self) -> list[Softmax]:
        found = list(softmaxes(self._paper.bodies))
        after = {x.identity.rest.reads[0]: x.identity.var for x in found}
        for softmax in found:
            identity = softmax.identity
            self.softmaxes[identity.var] = softmax
            self._paper.write(identity.var, softmax.body)
            own = self._identities[identity.base.reads[0]]
            own[:] = [*(x for x in own if x.var is not identity.var), identity]
            for reader in [*self._paper.readers[identity.rest.reads[0]]]:
                self._paper.write(
                    reader, shortened(self._paper.bodies[reader], identity, self._known)
                )
        # A new variable comes straight after the sum that it divides by.
        new = set(after.values()) - set(self._paper.program.definitions)
        after = {total: var for total, var in after.items() if var in new}
        order = (
            x for var in self._paper.bodies if var not in new for x in (var, after.get(var, var))
        )
        self._paper.bodies = {var: self._paper.bodies[var] for var in order}
        return found

    def _known(self, term: Term) -> Term:
        """A softmax adds up to 1, and a sum under [i = j] is one term."""
        if is_sum(term) and guards(term.body)[0]:
            single = eliminated(term, self._paper.program.facts)
            return term if guards(single)[0] else single
        if is_sum(term) and isinstance(x := term.body, Entry) and x.var in self.softmaxes:
            along = self.softmaxes[x.var].axis
            running = [k for k, index in enumerate(x.indices) if term.letter in index.letters]
            is_whole = x.indices[along].letter == term.letter and x.var.shape[along] == term.size
            return ONE if running == [along] and is_whole else term
        return term

    def shorten(self) -> None:
        for var, body in [*self._paper.bodies.items()]:
            if var.label not in DERIVED or self._short.get(var) is body or body.weight > HEAVIEST:
                continue
            body = rewrite(self._paper.decided(var, body), self._centred)
            body, before = simplified(body, self._known), None
            while body is not before:  # each turn that changes it makes it lighter
                before = body
                for identity in (x for read in before.reads for x in self._identities[read]):
                    if all(self._is_at_hand(x) for x in (identity.var, *identity.rest.reads)):
                        body = shortened(body, identity, self._known)
            body = rewrite(body, lambda term: unguarded(term, self._paper.bodies))
            if not self.softmaxes.keys().isdisjoint(body.reads):
                body = simplified(rewrite(body, self._cancelled), self._known)
            self._short[var] = body = self._as_cases(var, body)
            self._paper.write(var, body)

    def _is_at_hand(self, var: Var) -> bool:
        return var in self._paper.bodies or var not in self._paper.program.definitions

    def _centred(self, term: Term) -> Term:
        """The deviations from a mean add up to 0."""
        return self._cancelled(term) if is_sum(term) and isinstance(term.body, t.Add) else term

    def _cancelled(self, term: Term) -> Term:
        bare = term
        if is_sum(term):  # what is 0 anyway is 0 under a guard on the whole sum
            summand = unguarded(within(term.body, term.letter), self._paper.bodies)
            bare = t.summed(term.letter, term.size, summand)
        is_due = isinstance(term, t.Add | t.Reduce) and expanded(bare, self._known) is ZERO
        return ZERO if is_due else term

    def _as_cases(self, var: Var, body: Term) -> Term:
        """Two guarded summands, of which just one counts, as two cases."""
        match body:
            case t.Add((t.Select(t.Test() as test, a, no), t.Select(t.Test() as other, b, never))):
                yes, elsewhere = (assuming(self._paper.facts(var), test, x) for x in (True, False))
                is_split = decided(other, yes) is False and decided(other, elsewhere)
                return t.select(test, a, b) if is_split and no is never is ZERO else body
        return body
