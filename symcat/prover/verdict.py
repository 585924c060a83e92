"""The answer to "are these equal?"."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import sympy as sp

from symcat.categories.morphism import Morphism
from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import partial_derivative
from symcat.frontend.sympy.symbols import function_of
from symcat.ir.terms import having, own_entry
from symcat.ir.variables import Var
from symcat.presentation import Presented
from symcat.prover.refute.counterexample import Counterexample
from symcat.prover.trusted.conditions import Condition, sentences
from symcat.prover.trusted.kernel import Theorem
from symcat.prover.trusted.law import Law
from symcat.prover.trusted.normal.functions import INVERSE_LAW
from symcat.prover.trusted.problem import Inference, Problem

Status = Literal["proved", "refuted", "unknown"]


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Presented):
    """Proved, refuted or unknown. It is true only if proved.

    A verdict on several laws has one of its `parts` for each, and is proved if they all are.

    >>> import sympy as sp
    >>> from symcat import verify
    >>> x = sp.Symbol("x")
    >>> verdict = verify((x**2 - 1) / (x - 1), x + 1)
    >>> verdict.status, verdict.conditions
    ('proved', (Ne(x, 1),))
    """

    law: Law | None = None
    problem: Problem | None = None
    _evidence: Theorem | Counterexample | str = ""
    _domain: tuple[Condition, ...] = ()
    parts: tuple["Verdict", ...] = ()

    @property
    def status(self) -> Status:
        """One of "proved", "refuted" and "unknown"."""
        if self.parts:
            statuses = {part.status for part in self.parts}
            return (
                "refuted"
                if "refuted" in statuses
                else "unknown"
                if len(statuses - {"proved"})
                else "proved"
            )
        if isinstance(self._evidence, Theorem):
            return "proved"
        return "refuted" if isinstance(self._evidence, Counterexample) else "unknown"

    def __bool__(self) -> bool:
        return self.status == "proved"

    @property
    def counterexample(self) -> Counterexample | None:
        """The witness of a refutation."""
        found = (x for x in (self._evidence, *(p.counterexample for p in self.parts)))
        return next((x for x in found if isinstance(x, Counterexample)), None)

    @property
    def reason(self) -> str | None:
        """Why the verdict is unknown."""
        if self.status != "unknown":
            return None
        return next((part.reason for part in self.parts if part.reason), str(self._evidence))

    @property
    def steps(self) -> tuple[Inference, ...]:
        """The derivation: the steps that the kernel checked, in order."""
        own = self._evidence.steps if isinstance(self._evidence, Theorem) else ()
        return own + tuple(step for part in self.parts for step in part.steps)

    @property
    def domain(self) -> tuple[Condition, ...]:
        """The conditions, each with the sides that need it and a readable `str`."""
        return self._domain + tuple(x for part in self.parts for x in part.domain)

    @cached_property
    def conditions(self) -> tuple[sp.Basic, ...]:
        """Where both sides are defined, as SymPy relations. A free index means "for each"."""
        relations = dict.fromkeys(condition.relation for condition in self.domain)
        return tuple(relation for relation in relations if relation is not sp.true)

    @cached_property
    def assumptions(self) -> tuple[sp.Basic, ...]:
        """The caller's own hypotheses: declared signs, and the inverse law of an opaque loss."""
        found = [assumption for part in self.parts for assumption in part.assumptions]
        if problem := self.problem:
            found += [
                x for var, symbol in problem.hypotheses for x in _stated(problem, var, symbol)
            ]
            found += [
                sp.Ge(x.symbol, 0, evaluate=False) for x in problem.program.sizes if x.least == 0
            ]
            used = {use for step in self.steps for use in step.uses}
            x, y, g = sp.symbols("x y g")
            for function in problem.program.functions:
                if function.inverts and INVERSE_LAW + function.inverts.name in used:
                    slope, inverse = (
                        partial_derivative(function_of(function.inverts), 0),
                        function_of(function),
                    )
                    found += [sp.Eq(slope(x, inverse(x, g)), g), sp.Eq(inverse(x, slope(x, y)), y)]
        return tuple(dict.fromkeys(found))

    @property
    def scope(self) -> str:
        """What the statement ranges over, as in "for all m, n and any sigma"."""
        programs = [v.problem.program for v in self._singles() if v.problem]
        sizes = sorted({size.name for program in programs for size in program.sizes})
        functions = sorted({(f.inverts or f).name for p in programs for f in p.functions})
        phrases = [
            f"{word} {', '.join(x)}" for word, x in (("all", sizes), ("any", functions)) if x
        ]
        return f"for {' and '.join(phrases)}" if phrases else ""

    @property
    def comparison(self) -> str:
        """How two morphisms' parameters were matched, and which component was compared."""
        if self.law is None or not isinstance(self.law.lhs, Morphism):
            return ""
        eta, only = self.law.up_to, self.law.only
        how = "parameter by parameter" if eta is None else f"up to the reparametrisation {eta}"
        return how + (f", on {only} alone" if only else "")

    def _singles(self) -> list["Verdict"]:
        return [single for part in self.parts for single in part._singles()] or [self]

    def to_lean(self) -> str:
        """Self-contained Lean 4 source, whose kernel can check this verdict again.

        >>> import sympy as sp
        >>> from symcat import verify
        >>> x = sp.Symbol("x")
        >>> print(verify((x + 1) ** 2, x**2 + 2 * x + 1).to_lean().splitlines()[-1])
        #print axioms sides_agree
        """
        from symcat.prover import lean  # it is large, and seldom needed

        if self.status == "unknown":
            raise SymcatError(f"Cannot export to Lean: the verdict is unknown: {self.reason}.")
        parts = [
            lean.Export(
                number if self.parts else None,
                v.law.name,
                ", ".join(filter(None, ["The two sides agree", v.scope, v.comparison])),
                v.problem,
                v.domain,
                v.steps,
                v.counterexample,
            )
            for number, v in enumerate(self._singles(), 1)
            if v.status == self.status and v.law is not None and v.problem
        ]
        return lean.export(parts)

    def __repr__(self) -> str:
        if self.status != "proved":
            return f"{self.status}: {self.counterexample or self.reason}"
        lines = sentences(self.domain)
        where = "; ".join(lines[:6]) + (f"; and {len(lines) - 6} more" if len(lines) > 6 else "")
        given = "; ".join(map(str, self.assumptions))
        clauses = [
            f"proved {self.scope}".strip(),
            self.comparison if self.law is not None and self.law.up_to else "",
        ]
        clauses += [where and f"where {where}", given and f"assuming {given}"]
        return ", ".join(filter(None, clauses))


def _stated(problem: Problem, var: Var, symbol: sp.Symbol) -> list[sp.Basic]:
    value, sign = problem.writer.write(own_entry(var)), having(own_entry(var), problem.signs[var])
    stated = [problem.writer.write(sign)] if sign else []
    stated = [x.reversed if x.lhs.is_number else x for x in stated]
    return stated + ([sp.Q.integer(value)] if symbol.is_integer else [])
