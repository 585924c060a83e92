"""Equations that are being worked on, each with a record of its readers."""

from collections import defaultdict
from collections.abc import Mapping

from symcat.display.math.tidy.algebra import hoisted, lifted, settled
from symcat.display.math.tidy.inlining import opened
from symcat.ir.deltas import eliminated
from symcat.ir.facts import Facts
from symcat.ir.program import Program
from symcat.ir.terms import ZERO, Entry, Slice, Term, Test, rewrite, subterms
from symcat.ir.variables import Var


class Paper:
    """An equation needs its entry in `subjects`. Those that are `pinned` are never erased."""

    def __init__(
        self, program: Program, bodies: Mapping[Var, Term], subjects: Mapping[Var, Var]
    ) -> None:
        self.program, self._subjects = program, subjects
        self._about: dict[Var, list[Var]] = defaultdict(list)
        for var, subject in subjects.items():
            self._about[subject].append(var)
        self.bodies: dict[Var, Term] = {}
        self.readers: dict[Var, dict[Var, None]] = defaultdict(dict)
        self.pinned: set[Var] = set()
        for var, body in bodies.items():
            self.write(var, body)

    def write(self, var: Var, body: Term) -> None:
        for read in self.bodies.get(var, ZERO).reads:
            del self.readers[read][var]
        self.bodies[var] = body
        for read in body.reads:
            self.readers[read][var] = None

    def erase(self, var: Var) -> None:
        self.write(var, ZERO)
        del self.bodies[var]

    def facts(self, var: Var) -> Facts:
        return self.program.facts.over(var.shape)

    def decided(self, var: Var, body: Term) -> Term:
        """Without the guards that always hold, and the sums that a guard leaves one term of."""
        has_guards = any(isinstance(x, Test) for x in subterms(body))
        return eliminated(rewrite(body, lifted), self.facts(var)) if has_guards else body

    def is_subject(self, var: Var) -> bool:
        return any(other in self.bodies for other in self._about[var])

    def fold(self, var: Var, body: Term | None = None) -> None:
        """Write an equation into its readers, if nothing needs its name."""
        body, readers = body or self.bodies[var], [*self.readers[var]]
        nodes = subterms(*(self.bodies[reader] for reader in readers))
        is_whole = any(isinstance(x, Slice) and x.var is var for x in nodes)
        is_result = var in self.program.outputs
        if is_whole or var.below or var in body.reads or var in self.pinned:
            return
        if self.is_subject(var) or (is_result and not isinstance(body, Entry)):
            return

        def rule(term: Term) -> Term:
            return opened(term, {var: body}) if isinstance(term, Entry) else hoisted(term)

        for reader in readers:
            new = rewrite(self.bodies[reader], rule)
            new = rewrite(new, settled) if var.label == "value" else new
            self.write(reader, self.decided(reader, new))
        if not is_result:
            self.erase(var)

    def prune(self) -> None:
        """Erase what no result needs."""
        needed, pending = set[Var](), [*self.program.outputs, *self.pinned]
        while pending:
            if (var := pending.pop()) not in needed and var in self.bodies:
                needed.add(var)
                pending += (*self.bodies[var].reads, self._subjects.get(var, var))
        for var in self.bodies.keys() - needed:
            self.erase(var)
