"""The answer to "are these equal?"."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import sympy as sp

from symcat.categories.morphism import Morphism
from symcat.errors import SymcatError
from symcat.frontend.sympy.partials import partial_derivative
from symcat.frontend.sympy.symbols import function_of
from symcat.ir.facts import Facts
from symcat.ir.index import Letter
from symcat.ir.program import Program
from symcat.ir.signs import declared
from symcat.ir.terms import Test, having, nonnegative, own_entry
from symcat.ir.variables import Var
from symcat.presentation import Presented
from symcat.prover.refute.counterexample import Counterexample
from symcat.prover.statements import Statement, abridged, sentences, statements
from symcat.prover.trusted.kernel import Theorem
from symcat.prover.trusted.law import Law
from symcat.prover.trusted.normal.functions import INVERSE_LAW
from symcat.prover.trusted.problem import Condition, Inference, Problem
from symcat.prover.trusted.sides import OPTIMISER_RANGE

Status = Literal["proved", "refuted", "unknown"]
_KINDS = ("prime", "composite", "even", "odd", "integer", "noninteger", "rational", "irrational")
_PRECEDENCE: tuple[Status, ...] = ("refuted", "unknown", "proved")


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Presented):
    """Proved, refuted or unknown. It is true only if proved.

    A verdict on several laws has one of its `parts` for each, and is proved if they all are.
    One on a compiled model lists what remains `trusted` beyond the prover.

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
    _conditions: tuple[Condition, ...] = ()  # unless a theorem carries them
    parts: tuple["Verdict", ...] = ()
    _regions: tuple[str, ...] = ()  # in words, what a proof leaves out
    _case: Facts | None = None  # the sizes that this part is about, where others take the rest
    _assumed: tuple[sp.Basic, ...] = ()  # what chose the parts, and so may appear in none
    _ranging: tuple[Letter, ...] | None = None  # the sizes, if the parts have others in their place
    trusted: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        """Evidence counts only for the law that it is about."""
        found = self._evidence
        stray = isinstance(found, Theorem) and found.law is not self.law
        stray |= not isinstance(found, str) and found.problem is not self.problem
        if stray or (self.parts and (self.law is not None or self.problem is not None)):
            vars(self).update(_evidence="the evidence is about another law", parts=())

    @property
    def status(self) -> Status:
        """One of "proved", "refuted" and "unknown"."""
        if self.parts:
            statuses = {part.status for part in self.parts}
            return next(x for x in _PRECEDENCE if x in statuses)
        if self._theorem:
            return "proved"
        return "refuted" if isinstance(self._evidence, Counterexample) else "unknown"

    @property
    def _theorem(self) -> Theorem | None:
        return self._evidence if isinstance(self._evidence, Theorem) else None

    def __bool__(self) -> bool:
        return self.status == "proved"

    @property
    def counterexample(self) -> Counterexample | None:
        """The witness of a refutation."""
        found = (self._evidence, *(p.counterexample for p in self.parts))
        return next((x for x in found if isinstance(x, Counterexample)), None)

    @property
    def reason(self) -> str | None:
        """Why the verdict is unknown."""
        if self.status != "unknown":
            return None
        for part in (part for part in self.parts if part.reason):
            title = part.law.name if part.law is not None else ""
            return f"{part.reason} (in {title})" if title else part.reason
        return str(self._evidence)

    @property
    def steps(self) -> tuple[Inference, ...]:
        """The derivation: the steps that the kernel checked, in order."""
        own = self._theorem.steps if self._theorem else ()
        return own + tuple(step for part in self.parts for step in part.steps)

    @cached_property
    def domain(self) -> tuple[Statement, ...]:
        """The conditions, each with the sides that need it and a readable `str`."""
        if self.problem is None:
            return tuple(x for part in self.parts for x in part.domain if not part._is_case(x))
        assumed = {*map(nonnegative, self.problem.assumed_sizes)}
        conditions = tuple(x for x in self._all_conditions if x.term not in assumed)
        if self._theorem and self._theorem.strict:  # the right side's follow from the left's
            own = (x for x in conditions if x.side != "right")
            conditions = tuple(replace(x, side="both") if x.side == "left" else x for x in own)
        return statements(conditions, self.problem)

    def _is_case(self, condition: Condition) -> bool:
        """Whether a condition only says which sizes this part is about."""
        match condition.term:
            case Test(">=", index) if self._case is not None:
                return self._case.entails(index)
        return False

    @property
    def _all_conditions(self) -> tuple[Condition, ...]:
        return self._theorem.conditions if self._theorem else self._conditions

    @cached_property
    def conditions(self) -> tuple[sp.Basic, ...]:
        """Where both sides are defined, as SymPy relations. A free index means "for each"."""
        relations = dict.fromkeys(condition.relation for condition in self.domain)
        return tuple(relation for relation in relations if relation is not sp.true)

    @cached_property
    def assumptions(self) -> tuple[sp.Basic, ...]:
        """The caller's hypotheses: `assuming`, declared signs, and an opaque loss's inverse law."""
        found = [*self._assumed, *(x for part in self.parts for x in part.assumptions)]
        if problem := self.problem:
            found += [
                Statement(x.term, x.shape, x.guards, x.side, problem=problem).relation
                for x in problem.assumptions
            ]
            found += [
                x for var, symbol in problem.hypotheses for x in _declarations(problem, var, symbol)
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
        sizes = sorted({size.name for size in self._sizes})
        functions = sorted({(f.inverts or f).name for p in programs for f in p.functions})
        phrases = [
            f"{word} {', '.join(x)}" for word, x in (("all", sizes), ("any", functions)) if x
        ]
        if unmet := self._unmet:
            phrases[0] = f"those {', '.join(sizes)} at which its conditions can be met"
            phrases[0] += f" (no point was found at {abridged(unmet, 2, '; ')})"
        phrases += ["every mask"] * any(x.port == "noise" for p in programs for x in p.inputs)
        return f"for {' and '.join(phrases)}" if phrases else ""

    @property
    def _sizes(self) -> tuple[Letter, ...]:
        if self._ranging is not None:
            return self._ranging
        return tuple(x for v in self._singles() if v.problem for x in v.problem.program.sizes)

    @property
    def _unmet(self) -> list[str]:
        unmet = (
            sizes
            for v in self._singles()
            for sizes in (v._theorem.unmet if v._theorem else ())
            if not (self.parts and v._case and v._case.excludes(sizes))
        )
        settings = (", ".join(f"{x} = {n}" for x, n in sizes.items()) for sizes in unmet)
        return list(dict.fromkeys(settings))

    @property
    def _is_of_programs(self) -> bool:
        return any(v.law is not None and isinstance(v.law.lhs, Program) for v in self._singles())

    def _caveats(self) -> list[str]:
        """What narrows a proof, other than its scope, conditions and assumptions."""
        singles, found = self._singles(), []
        for law in (v.law for v in singles if v.law is not None):
            some = " in some laws" * bool(self.parts)
            found += [f"on {law.only} alone{some}"] * bool(law.only)
            if law.up_to is not None:
                found.append("up to a reparametrisation" + some if some else _up_to(law))
            if all(isinstance(side, tuple) and len(side) == 2 for side in (law.lhs, law.rhs)):
                found.append("comparing two pairs entry by entry (two laws go in a list)")
        if self._is_of_programs:
            found.append("wherever the original is defined")
            found += [f"trusting {'; '.join(self.trusted)}"] * bool(self.trusted)
        elif not any(v.problem and v.problem.goals for v in singles):
            found.append("with nothing to compare")
        found += [region for v in (self, *singles) for region in v._regions]
        roundings = (x for v in singles if v.problem for x in v.problem.program.roundings)
        readings = [f"{x.written} as {x.meant}" for x in roundings if x.written != x.meant]
        found += [f"reading {abridged(list(dict.fromkeys(readings)), 3)}"] * bool(readings)
        return list(dict.fromkeys(found))

    @property
    def comparison(self) -> str:
        """How two morphisms' parameters were matched, and which component was compared."""
        if self.law is None or not isinstance(self.law.lhs, Morphism):
            return ""
        eta, only = self.law.up_to, self.law.only
        how = "parameter by parameter" if eta is None else _up_to(self.law)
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

        if self._is_of_programs:
            raise SymcatError("Cannot export a verdict on a compiled model to Lean. Export laws.")
        if self.status == "unknown":
            raise SymcatError(f"Cannot export to Lean: the verdict is unknown: {self.reason}.")
        parts = [
            lean.Export(
                number if self.parts else None,
                v.law.name,
                ", ".join(filter(None, ["The two sides agree", v.scope, v.comparison])),
                v.problem,
                v._all_conditions,
                v.steps,
                v.counterexample,
            )
            for number, v in enumerate(self._singles(), 1)
            if v.status == self.status and v.law is not None and v.problem
        ]
        return lean.export(parts)

    def _qualified(self, most: int) -> str:
        """All that follows the word "proved", with at most so many conditions in full."""
        where = abridged(sentences(self.domain), most, "; ")
        problems = [v.problem for v in self._singles() if v.problem]
        state = [(p, var, x) for p in problems for var, x in p.hypotheses if x == OPTIMISER_RANGE]
        ranges = {relation for hypothesis in state for relation in _declarations(*hypothesis)}
        given = abridged(
            [str(x) for x in self.assumptions if x not in ranges]
            + ["an optimiser's counts and sums of squares are at least 0"] * bool(ranges),
            most,
            "; ",
        )
        clauses = [*self._caveats(), where and f"where {where}", given and f"assuming {given}"]
        return ", ".join(filter(None, [self.scope, *clauses]))

    def __repr__(self) -> str:
        if self.status == "refuted" and self._is_of_programs:
            law = next(v.law for v in self._singles() if v.counterexample)
            return f"refuted in {law}: {self.counterexample}"
        if self.status != "proved":
            return f"{self.status}: {self.counterexample or self.reason}"
        rest = self._qualified(6)
        return "proved" + (rest and (" " if self.scope else ", ") + rest)


def _up_to(law: Law) -> str:
    return f"up to the reparametrisation {law.up_to}"


def _declarations(problem: Problem, var: Var, symbol: sp.Symbol) -> list[sp.Basic]:
    """What a symbol was declared to be, as relations about its variable."""
    value, sign = problem.writer.write(own_entry(var)), having(own_entry(var), declared(symbol))
    found = [problem.writer.write(sign)] if sign else []
    found = [x.reversed if x.lhs.is_number else x for x in found]
    kind = next((fact for fact in _KINDS if getattr(symbol, f"is_{fact}")), None)
    return found + ([getattr(sp.Q, kind)(value)] if kind else [])
