"""One Lean theorem for each step of the kernel, in the kernel's order."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from symcat.ir.budget import Budget, Exhausted
from symcat.ir.index import axes
from symcat.ir.program import Scan, equations
from symcat.ir.terms import Power, Reduce, Slice, Term, Test, substitute, subterms
from symcat.ir.variables import Var
from symcat.prover.lean.expansion import Expansion
from symcat.prover.lean.givens import Givens
from symcat.prover.lean.hypotheses import Hypotheses
from symcat.prover.lean.induction import Induction
from symcat.prover.lean.notation import Translation
from symcat.prover.lean.ranges import span
from symcat.prover.lean.rewriting import Differ, Effort
from symcat.prover.lean.scopes import Context
from symcat.prover.lean.script import Proof, Script
from symcat.prover.lean.sums import triangle
from symcat.prover.lean.syntax import Unsupported
from symcat.prover.trusted.normal.rational import Undefined
from symcat.prover.trusted.problem import Inference, Problem

BINDERS = "(s : Setting K) (H : Hypotheses s)"
_FIRST_WORK = 15_000  # the work of a first attempt at a step
_TOTAL_WORK = 600_000  # the work of all attempts at a step
_MOST_RETRIES = 2
T = TypeVar("T")


class Steps:
    """Classes of equal variables as in the kernel, with the theorem behind each merge."""

    def __init__(self, problem: Problem, notation: Translation, hypotheses: Hypotheses) -> None:
        self._program, self._write, self._hypotheses = problem.program, notation, hypotheses
        self._assumed_cone = sorted(problem.assumed_cone)
        self._position = {var: k for k, var in enumerate(problem.program.definitions)}
        self._parent: dict[Var, tuple[Var, str]] = {}
        self._sizes = {
            x.name: x.term
            for x in hypotheses.stated
            if isinstance(x.term, Test) and not x.shape and not x.guards
        }
        self._script = Script([f"have := H.{name}" for name in self._sizes])
        self._scans = {
            equation.var: scan
            for scan in problem.program.steps
            if isinstance(scan, Scan)
            for equation in equations(scan.body)
        }

    def theorems(self, steps: Sequence[Inference]) -> Iterator[str]:
        def run(numbered: tuple[int, Inference]) -> object:
            number, step = numbered
            return self._scans.get(step.rhs, step.rhs) if step.rule == "induction" else number

        for scan, group in itertools.groupby(enumerate(steps, 1), run):
            numbered = list(group)
            number, step = numbered[0]
            try:
                if isinstance(scan, Scan):
                    yield from self._induction(numbered)
                elif step.rule == "induction":
                    raise Unsupported("it is not along a recurrence")
                else:
                    yield from self._single(number, step)
            except Unsupported as reason:
                raise Unsupported(f"step {number} ({step!r}): {reason}") from None

    def merged(self, var: Var) -> tuple[Var, str | None]:
        """A variable's representative, and the proof that they are equal."""
        names = []
        while var in self._parent:
            var, name = self._parent[var]
            names.append(f"({name} s H)")
        proof = names.pop() if names else None
        while names:
            proof = f"(Eq.trans {names.pop()} {proof})"
        return var, proof

    def _roots(self, step: Inference) -> tuple[Var, Var]:
        """The two representatives, the later one first."""
        roots = (self.merged(var)[0] for var in (step.lhs, step.rhs))
        first, second = sorted(roots, key=lambda var: self._position.get(var, -1))
        return second, first

    def _theorem(self, number: int, step: Inference, pair: tuple[Var, Var]) -> str:
        """The heading of a step's theorem. From here on, the pair counts as merged."""
        self._parent[pair[0]] = pair[1], f"step{number}"
        lhs, rhs = map(self._write.variable, pair)
        return f"/-- By {step.rule}. -/\ntheorem step{number} {BINDERS} : {lhs} = {rhs}"

    def _expansion(self, effort: Effort, budget: Budget) -> Expansion:
        return Givens(self._write, self._hypotheses, budget, effort, self._program, self.merged)

    def _scope(self) -> Context:
        """A scope that knows the hypotheses on sizes."""
        scope = Context(self._write)
        for test in self._sizes.values():
            scope, _ = scope.assuming(test, True)
        return scope

    def _single(self, number: int, step: Inference) -> Iterator[str]:
        later, earlier = pair = self._roots(step)
        if later == earlier:
            return
        if tactics := self._same_definition(later, earlier):
            yield f"{self._theorem(number, step, pair)} := by\n  " + "\n  ".join(tactics)
            return

        def prove(expansion: Expansion, scope: Context) -> Proof:
            return expansion.everywhere(
                Slice(later, ()), Slice(earlier, ()), scope, expansion.entrywise
            )

        scope, proof = self._attempts([step], prove)
        yield self._script.theorem(self._theorem(number, step, pair), scope, proof)

    def _same_definition(self, *pair: Var) -> list[str] | None:
        """Tactics for two definitions that read alike, once earlier steps are rewritten in."""
        write, definitions = self._write, self._program.definitions
        if not all(var in definitions for var in pair):
            return None
        reads = dict.fromkeys(read for var in pair for read in definitions[var].reads)
        renamed = write.naming({read: write.variable(self.merged(read)[0]) for read in reads})
        lhs, rhs = (renamed.text(definitions[var]) for var in pair)
        if lhs != rhs:
            return None
        at = [write.index(i) for i in axes(len(pair[0].shape))]
        a, b = (" ".join([f"{write.name(var)}.eq_def s", *at]) for var in pair)
        tactics = [" ".join(["funext", *at])] if at else []
        tactics.append(f"refine ({a}).trans (.trans ?_ ({b}).symm)")
        # Lean's definitions omit `Given` conditions, so variables read only there need no rewrite.
        written = " ".join(f"{write.text(definitions[var]).source} " for var in pair)
        used = (x for x in reads if x in self._parent and f"{write.name(x)} " in written)
        if paths := [path for x in used if (path := self.merged(x)[1])]:
            tactics.append(f"rewrite [{', '.join(paths)}]")
        return [*tactics, "rfl"]

    def _attempts(
        self, steps: Sequence[Inference], prove: Callable[[Expansion, Context], T]
    ) -> tuple[Context, T]:
        """The first proof, from the least effort upwards. A costly attempt is retried last."""
        opened = [var for step in steps for var in step.opened or (step.lhs, step.rhs)]
        opened += self._assumed_cone
        roots = (self.merged(var)[0] for var in opened)
        bodies = {x: self._over_roots(x) for x in roots if x in self._program.definitions}
        pending = deque((x, _FIRST_WORK, 0) for x in _efforts(bodies, steps[0]))
        tried, budget = [], Budget(_TOTAL_WORK)
        reason = "it needs an identity for which the exporter has no lemma"
        while pending:
            effort, work, retries = pending.popleft()
            tried.append(effort)
            expansion, scope = self._expansion(effort, budget), self._scope()
            try:
                with budget.at_most(work):
                    return scope, prove(expansion, scope)
            except Differ as differ:
                for more in self._remedies(expansion, differ) if retries < _MOST_RETRIES else ():
                    if more not in tried:
                        tried.append(more)
                        pending.appendleft((more, work, retries + 1))
            except Unsupported as error:
                reason = str(error)
            except (Exhausted, Undefined, RecursionError):
                if (tiled := _tiled(expansion)) not in tried:
                    tried.append(tiled)
                    pending.appendleft((tiled, work, retries))
                elif work == _FIRST_WORK:
                    pending.append((effort, _TOTAL_WORK // 3, retries))
                else:
                    reason = "its proof would be too large"
        uses = "; ".join(dict.fromkeys(use for step in steps for use in step.uses))
        raise Unsupported(f"{reason} (the kernel used: {uses})" if uses else reason)

    def _over_roots(self, var: Var) -> Term:
        body = self._program.definitions[var]
        return substitute(body, {}, {read: self.merged(read)[0] for read in body.reads})

    def _remedies(self, expansion: Expansion, differ: Differ) -> Iterator[Effort]:
        """Changes to an attempt that its failure suggests, the likeliest last."""
        effort = expansion.effort
        spans = {span(x) for x in subterms(differ.gap) if isinstance(x, Reduce)}
        rivals = (a for a, b in itertools.permutations(spans, 2) if a.key == b.key)
        ends = {(x.key, end) for x in rivals for end in (x.low, x.high) if differ.scope.sees(end)}
        yield replace(effort, points=tuple(sorted(ends.union(effort.points), key=str)))
        if any(map(triangle, subterms(differ.gap))):
            yield replace(effort, triangles=True)
        # A denominator may be non-zero by its own definition.
        doubted = {var for term in expansion.doubted for var in term.reads}
        opened = effort.opened | (doubted & self._program.definitions.keys())
        yield replace(effort, grain=expansion.functions.grain, opened=opened)
        yield _tiled(expansion)

    def _induction(self, numbered: Sequence[tuple[int, Inference]]) -> Iterator[str]:
        """One theorem for all pairs together, by induction on time, and then one for each."""
        write = self._write
        numbered = [(k, step) for k, step in numbered if len(set(self._roots(step))) == 2]
        pairs = [self._roots(step) for _, step in numbered]
        if len(dict(pairs)) < len(pairs) or dict(pairs).keys() & dict(pairs).values():
            raise Unsupported("the induction pairs a variable with two others")
        induction = Induction(write, pairs, [step for _, step in numbered])
        scope, proof = self._attempts([step for _, step in numbered], induction.proof)
        name = f"induction{numbered[0][0]}"
        heading = f"theorem {name} {BINDERS} :\n    {induction.statement()}"
        yield self._script.theorem(heading, scope, proof)
        for rank, ((number, step), pair) in enumerate(zip(numbered, pairs, strict=True)):
            instance = partial(induction.instance, f"{name} s H", rank)
            scope, later, earlier = self._scope(), Slice(pair[0], ()), Slice(pair[1], ())
            expansion = self._expansion(Effort(frozenset()), Budget(_TOTAL_WORK))
            proof = expansion.everywhere(later, earlier, scope, instance)
            yield self._script.theorem(self._theorem(number, step, pair), scope, proof)


def _tiled(expansion: Expansion) -> Effort:
    """An attempt's effort, with the tilings that its indices called for."""
    tilings = dict(expansion.effort.tilings)
    more = {size: width for size, width in expansion.wanted if size not in tilings}
    return replace(expansion.effort, tilings=(*tilings.items(), *more.items()))


def _efforts(opened: dict[Var, Term], step: Inference) -> Iterator[Effort]:
    """The efforts that can make a difference to these definitions, the least first."""
    nodes = list(subterms(*opened.values()))
    sizes = [n for var in opened for n in var.shape]
    sizes += [node.size for node in nodes if isinstance(node, Reduce)]
    is_fixed = any(n.is_constant and n.constant > 1 for n in sizes)
    has_arrays = any(isinstance(node, Slice) for node in nodes)
    # A sum of squares under a root keeps its sign only while it stays closed.
    roots = [x for x in nodes if isinstance(x, Power) and x.exponent.denominator > 1]
    under = [var for root in roots for var in root.reads]
    for var in under:
        if var in opened and not opened[var].height:
            under += [x for x in opened[var].reads if x not in under]
    closed = {var for var in under if var in opened and opened[var].height}
    for identities, signs in ((False, False), (True, False), (True, True)):
        for own in dict.fromkeys([frozenset(opened.keys() - closed), frozenset(opened)]):
            for write_out in (
                (True,) if step.rule == "written out" else (False, True)[: 1 + is_fixed]
            ):
                for arrays in (True,) if identities else (False, True)[: 1 + has_arrays]:
                    yield Effort(own, arrays, identities, signs, write_out, tilings=step.widths)
