"""Choosing the steps of a proof. Nothing here is trusted: the kernel checks each one.

A sweep walks the equations in order and merges those that agree, opening only the few definitions
that have no partner on the other side. That takes time linear in the depth of a network. What is
left is then opened further and further, latest definitions first.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from symcat.ir.budget import Exhausted, checkpoint
from symcat.ir.index import Index, Shape
from symcat.ir.program import Equation, Scan, clocks, equations, upstream
from symcat.ir.terms import Apply, Reduce, Slice, Term, Test, is_sum, own_entry, subterms
from symcat.ir.variables import Var
from symcat.prover.recurrences.cycles import Cycle, only_moves
from symcat.prover.recurrences.guesses import Guess
from symcat.prover.tilings import tilings
from symcat.prover.trusted.kernel import Kernel, Stuck
from symcat.prover.trusted.normal.normaliser import Normaliser
from symcat.prover.trusted.normal.rational import Rational, Ring, Undefined
from symcat.prover.trusted.problem import Goal

_WIDEST_CONE = 10
_MOST_CANDIDATES = 8
_QUICK_WORK = 6_000  # the work that the sweep spends on one normal form


class Search:
    """`lookalikes` suggests pairs of variables that take equal values at a sample point."""

    def __init__(
        self,
        kernel: Kernel,
        lookalikes: Callable[[Sequence[Var], Sequence[Var]], list[tuple[Var, Var]]],
        guesses: Sequence[Guess] = (),
    ) -> None:
        problem = kernel.problem
        self._problem, self._kernel, self._budget = problem, kernel, kernel.budget
        self._ring = Ring(kernel.budget, problem.program.facts)
        self.lookalikes = lookalikes
        self._definitions = problem.program.definitions
        self._position = {var: k for k, var in enumerate(self._definitions)}
        # The representatives with members on both sides.
        right = (var for var in self._definitions if var not in problem.left)
        self._paired = {kernel.representative(var) for var in right} & problem.left
        self.guesses = [x for x in guesses if x.lemma.var in problem.lemmas]
        cycles = [Cycle(x, problem.program) for x in problem.program.steps if isinstance(x, Scan)]
        states = (var for x in cycles if self.guesses for var in x.states)
        # A lemma speaks of states as they are.
        self._states = {var for var in states if not only_moves(self._definitions[var])}
        self._paired |= self._states
        self._written: dict[Hashable, Var] = {}
        self._keys: dict[Hashable, frozenset[Rational] | None] = {}
        self._readers: dict[Var, list[Var]] = defaultdict(list)  # on the left side

    def open_goals(self) -> list[Goal]:
        return [goal for goal in self._problem.goals if not self._kernel.is_proved(goal)]

    def sweep(self) -> None:
        scans: list[Scan] = []
        for step in self._problem.program.steps:
            checkpoint()
            if isinstance(step, Scan):
                self._by_lemmas(step)
                for earlier in scans:
                    if _time(earlier) == _time(step):
                        self._induct(earlier, step)
                scans.append(step)
            for equation in equations([step]):
                self._place(equation, isinstance(step, Equation))

    def _place(self, equation: Equation, acyclic: bool) -> None:
        var, kernel = equation.var, self._kernel
        if kernel.representative(var) != var:
            return
        body = kernel.definition(var)
        if (twin := self._written.setdefault((var.shape, body), var)) != var:
            with suppress(Stuck):
                kernel.same_definition(twin, var)
                self._note(twin, var)
        elif var in self._problem.left:
            for read in body.reads:
                self._readers[read].append(var)
        elif acyclic and var.label != "request" and var not in self._problem.lemmas:
            # The next layer's slope will cancel a request.
            self._match(var)

    def _note(self, lhs: Var, rhs: Var) -> None:
        if (lhs in self._problem.left) != (rhs in self._problem.left) or not self._unpaired(lhs):
            self._paired.add(self._kernel.representative(lhs))

    def _unpaired(self, var: Var) -> bool:
        return var in self._definitions and var not in self._paired

    def _reads(self, var: Var) -> list[Var]:
        return [self._kernel.representative(read) for read in self._definitions[var].reads]

    def _cone(self, roots: Iterable[Var], opens: Callable[[Var], bool]) -> Iterator[Var]:
        """The roots, and what they reach through variables that open."""
        cone = [var for var in dict.fromkeys(roots) if var in self._definitions]
        seen = set(cone)
        for var in cone:
            yield var
            for read in self._reads(var):
                if read not in seen and read in self._definitions and opens(read):
                    seen.add(read)
                    cone.append(read)

    def _narrow_cone(self, var: Var, opens: Callable[[Var], bool]) -> list[Var] | None:
        """A variable's cone, or None if that is too wide for the sweep."""
        cone = list(itertools.islice(self._cone([var], opens), _WIDEST_CONE + 1))
        return cone if len(cone) <= _WIDEST_CONE else None

    def _is_light(self, var: Var) -> bool:
        """Whether a variable is cheap to open: it has no partner, or is computed entry by entry."""
        body = self._definitions[var]
        return self._unpaired(var) or not any(isinstance(t, Reduce | Slice) for t in subterms(body))

    def _match(self, var: Var) -> None:
        """Merge a variable of the right side with one that has the same normal form, if any."""
        if (cone := self._narrow_cone(var, self._unpaired)) is None:
            return
        support = [
            v for v in dict.fromkeys(r for c in cone for r in self._reads(c)) if v not in cone
        ]
        for opens in (self._unpaired, self._is_light):
            own = self._narrow_cone(var, opens)
            if own is None or (key := self._key(var, own)) is None:
                continue
            copies: list[tuple[Var, list[Var] | None]] = [
                (other, []) for other in support if other.shape == var.shape
            ]
            others = ((x, self._narrow_cone(x, opens)) for x in self._near(var, support))
            needed = frozenset[Var]().union(*(value.variables for value in key))
            for other, theirs in itertools.chain(copies, others):
                reach = {other, *(read for v in theirs or () for read in self._reads(v))}
                if theirs is None or not needed <= reach:
                    continue
                if self._key(other, theirs) == key:
                    with suppress(Stuck, Exhausted), self._budget.at_most(3 * _QUICK_WORK):
                        self._kernel.algebra(other, var, {*own, *theirs})
                        self._note(other, var)
                        return

    def _near(self, var: Var, support: Sequence[Var]) -> list[Var]:
        """Unpaired variables of the left side and of this shape, just downstream of the support."""
        found = [max(support, key=lambda v: self._position.get(v, -1))] if support else []
        found += [v for v in support if v not in found and len(self._readers[v]) <= _WIDEST_CONE]
        seen = set(found)
        for source in found:
            if len(found) > 4 * _WIDEST_CONE:
                break
            new = [v for v in self._readers[source][: 2 * _WIDEST_CONE] if v not in seen]
            seen.update(new)
            found += [v for v in new if self._kernel.representative(v) == v and self._unpaired(v)]
        alike = [
            v for v in found if v.shape == var.shape and self._unpaired(v) and v not in support
        ]
        return alike[:_MOST_CANDIDATES]

    def _key(self, var: Var, opened: Sequence[Var]) -> frozenset[Rational] | None:
        """A variable's normal form in each case, or None if that is not found quickly."""
        if (name := (var, *opened)) not in self._keys:
            self._keys[name] = None

            def resolve(var: Var, *_: object) -> tuple[Var, Term | None]:
                var = self._kernel.representative(var)
                return var, self._kernel.definition(var) if var in opened else None

            times = self._problem.program.time_axes
            normaliser = Normaliser(self._ring, resolve, self._problem.signs, times=times)
            with suppress(Exhausted, Undefined, RecursionError), self._budget.at_most(_QUICK_WORK):
                leaves = normaliser.leaves(
                    lambda case: normaliser.value(own_entry(var), case), normaliser.over(var.shape)
                )
                self._keys[name] = frozenset(value for _, value in leaves)
        return self._keys[name]

    def _by_lemmas(self, scan: Scan) -> None:
        """Prove the guesses about a recurrence's states, opening more until they hold."""
        find, times = self._kernel.representative, dict(clocks(scan))
        own = {x.lemma.var: state for x in self.guesses if (state := x.lemma.var.about) in times}
        present = {
            find(var): now
            for x in self.guesses
            if x.lemma.var in own
            for var, now in x.present.items()
        }

        def may_open(var: Var) -> bool:
            return var not in self._states or var in present

        def is_plain(var: Var) -> bool:
            return only_moves(self._definitions[var])

        opened = set(self._cone([*map(find, own), *times, *present], is_plain))
        with suppress(Exhausted), self._budget.at_most(self._budget.left // 2):
            while own:
                pairs = [(x, h, opened, times[h]) for x, h in own.items() if h is not None]
                try:
                    return self._kernel.induction(pairs, present)
                except Stuck as stuck:
                    closed = (stuck.variables & self._definitions.keys()) - opened
                    more = sorted(filter(may_open, closed), key=self._position.__getitem__)
                    if not more:
                        del own[pairs[stuck.position][0]]
                    opened.update(self._cone(more[-2:], is_plain))

    def _induct(self, earlier: Scan, later: Scan) -> None:
        """Guess which variables of two recurrences agree, and drop guesses until the rest hold."""
        find = self._kernel.representative
        ours, theirs = ([e.var for e in equations(scan.body)] for scan in (earlier, later))
        if all(find(var) != var for var in theirs) or any(
            find(x.lemma.var) == find(var) for x in self.guesses for var in (*ours, *theirs)
        ):
            return
        in_step = [var.shape for var in ours] == [var.shape for var in theirs]
        if in_step and self._by_induction(list(zip(ours, theirs, strict=True)), later, eager=True):
            return
        self._by_induction(self.lookalikes([find(var) for var in ours], theirs), later, eager=False)

    def _by_induction(self, guesses: list[tuple[Var, Var]], scan: Scan, *, eager: bool) -> bool:
        """With `eager`, each pair opens only itself, and one failure ends the attempt."""
        find, pairs, times = self._kernel.representative, [], dict(clocks(scan))
        for lhs, rhs in guesses:
            roots = [find(lhs), rhs]
            cone = roots if eager else self._cone(roots, self._unpaired_or_moved)
            pairs.append((lhs, rhs, set(cone), times[rhs]))
        while pairs:
            try:
                with self._budget.at_most(self._budget.left // 2):
                    self._kernel.induction(pairs)
            except Exhausted:
                return False
            except Stuck as stuck:
                if eager:
                    return False
                del pairs[stuck.position]
            else:
                for lhs, rhs, *_ in pairs:
                    self._note(lhs, rhs)
                return True
        return False

    def _unpaired_or_moved(self, var: Var) -> bool:
        return self._unpaired(var) or only_moves(self._definitions[var])

    def close(self, goal: Goal) -> None:
        """Prove a goal, or raise `Stuck` or `Exhausted`."""
        find, kernel = self._kernel.representative, self._kernel
        lhs, rhs = find(goal.lhs), find(goal.rhs)
        if lhs == rhs:
            return
        try:
            with self._budget.at_most(2 * self._budget.left // 3):
                self._by_parts(lhs, rhs)
        except (Stuck, Exhausted):
            needed = [find(var) for var in upstream(self._problem.program.steps, [lhs, rhs])]
            bodies = (self._definitions[var] for var in needed if var in self._definitions)
            sizes = [n for var in needed for n in var.shape]
            sizes += (term.size for term in subterms(*bodies) if is_sum(term))
            if not any(size.is_constant for size in sizes):
                raise
            kernel.algebra(lhs, rhs, set(self._cone([lhs, rhs], lambda var: True)), write_out=True)
        self._paired.add(find(lhs))

    def _by_parts(self, lhs: Var, rhs: Var) -> None:
        """If the whole is stuck, first prove those variables on the way that look equal."""
        try:
            with self._budget.at_most(2 * self._budget.left // 3):
                return self._in_tiles(lhs, rhs)
        except (Stuck, Exhausted):
            find = self._kernel.representative
            ours, theirs = (
                sorted(self._cone([x], self._unpaired), key=self._position.__getitem__)
                for x in (lhs, rhs)
            )
            alike = self.lookalikes(ours, [x for x in theirs if x not in ours])
            merged = [
                self._by_other_rules(pair, [*ours, *theirs], is_goal=pair == (lhs, rhs))
                for pair in dict.fromkeys([*alike[:_MOST_CANDIDATES], (lhs, rhs)])
            ]
            if not any(merged):
                raise
        if find(lhs) != find(rhs):
            self._in_tiles(find(lhs), find(rhs))

    def _by_other_rules(self, pair: tuple[Var, Var], cone: Sequence[Var], *, is_goal: bool) -> bool:
        """Whether a pair is newly merged by any rule that has not been tried on it."""
        kernel, (one, other) = self._kernel, map(self._kernel.representative, pair)
        ways = [partial(self._deepen, one, other, kernel.termwise)]
        for order, side in itertools.product(((one, other), (other, one)), (False, True)):
            ways.append(partial(self._deepen, *order, partial(kernel.inverse, on_left=side)))
        for k in self._running_axes(cone, one.shape):
            ways.append(partial(self._deepen, one, other, partial(kernel.stepwise, along=k)))
        ways += [partial(self._in_tiles, one, other)] * (not is_goal)
        for way in ways if one != other else ():
            with suppress(Stuck, Exhausted), self._budget.at_most(self._budget.left // 4):
                way()
                self._paired.add(kernel.representative(one))
                return True
        return False

    def _running_axes(self, cone: Sequence[Var], shape: Shape) -> list[int]:
        """The axes of a shape that are as long as a sum or a product that runs up to an index."""
        reductions = (
            x for x in subterms(*map(self._definitions.__getitem__, cone)) if isinstance(x, Reduce)
        )
        sizes = {x.size for x in reductions if any(isinstance(y, Test) for y in subterms(x))}
        return [k for k, size in enumerate(shape) if size in sizes]

    def _in_tiles(self, lhs: Var, rhs: Var) -> None:
        """Try the ranges whole and cut as the indices suggest, and last, with kinks as atoms."""
        cone = self._cone([lhs, rhs], lambda var: True)
        bodies = [self._definitions[var] for var in cone]
        rules = [partial(self._kernel.algebra, widths=x) for x in tilings(lhs.shape, bodies)]
        if any(
            isinstance(x, Apply) and x.function in ("abs", "max", "min") for x in subterms(*bodies)
        ):
            rules += [partial(rule, unsplit=True) for rule in rules[:2]]
        for rule in rules[:-1]:
            with suppress(Stuck, Exhausted), self._budget.at_most(self._budget.left // 2):
                return self._deepen(lhs, rhs, rule)
        return self._deepen(lhs, rhs, rules[-1])

    def _deepen(self, lhs: Var, rhs: Var, rule: Callable[[Var, Var, set[Var]], None]) -> None:
        opened, stride = set(self._cone([lhs, rhs], self._unpaired)), 1
        while True:
            try:
                return rule(lhs, rhs, opened)
            except Stuck as stuck:
                closed = [v for v in stuck.variables if v in self._definitions and v not in opened]
                if not closed:
                    raise
            closed.sort(key=lambda v: (self._unpaired_or_moved(v), self._position[v]), reverse=True)
            opened.update(self._cone(closed[:stride], self._unpaired))
            stride += 1


def _time(scan: Scan) -> tuple[int, Index, bool]:
    return scan.axis, scan.steps, scan.reverse
